"""The figures that cases give, and their Markdown tables."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace

Unit = Callable[[float], str]


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.0f} MiB"


def dollars(value: float) -> str:
    return f"${value:.3f}"


def count(value: float) -> str:
    return f"{value:,.0f}"


@dataclass(frozen=True)
class Comparison:
    """A figure of wf-bot's beside another. Less is better."""

    name: str
    unit: Unit
    ours: float
    other: float
    other_name: str
    most: float | None = None
    """The target: ours is at most this many times the other."""

    HEAD = ("Case", "wf-bot", "Against", "Ratio", "Target", "Result")

    def cells(self) -> Sequence[str]:
        against = f"{self.other_name}: {self.unit(self.other)}"
        figures = self.name, self.unit(self.ours), against, _times(self.ours / self.other)
        if self.most is None:
            return *figures, "none", ""
        target = _times(self.most) if self.most < 1 else f"within {_times(self.most)}"
        return *figures, target, "met" if self.ours <= self.most * self.other else "**missed**"


@dataclass(frozen=True)
class Growth:
    """One command on a small input and on a large one."""

    name: str
    small_input: str
    small: float
    large_input: str
    large: float
    memory: float
    pause: float

    HEAD = ("Command", "Small input", "Time", "Large input", "Time", "Peak memory", "Longest pause")

    def cells(self) -> Sequence[str]:
        times = self.small_input, seconds(self.small), self.large_input, seconds(self.large)
        return self.name, *times, mebibytes(self.memory), seconds(self.pause) if self.pause else ""


@dataclass(frozen=True)
class Agreement:
    """wf-bot's sites in a package beside those of the language's own parser, and what its rules wrote."""

    package: str
    judge: str
    expected: float
    found: float
    silently_missed: float
    """The judge's sites that are neither sites nor near misses."""
    near_misses: float
    rewritten: float
    remaining: float
    """The sites that the judge finds in the result."""
    new_errors: float

    HEAD = (
        "Package",
        "Judge",
        "Its sites",
        "Ours",
        "Missed silently",
        "Near misses",
        "Rewritten",
        "Its sites after",
        "New errors",
    )

    def cells(self) -> Sequence[str]:
        package, judge, *figures = astuple(self)
        return package, judge, *map(count, figures)


Row = Comparison | Growth | Agreement


def _times(ratio: float) -> str:
    return f"{ratio:.3g}x" if ratio >= 1 else f"{1 / ratio:.3g}x less"


def median(repeats: Sequence[Row]) -> Row:
    """One row from its repeats, figure by figure."""
    figures = [name for name, value in vars(repeats[0]).items() if isinstance(value, int | float)]
    medians = {name: statistics.median(getattr(row, name) for row in repeats) for name in figures}
    return replace(repeats[0], **medians)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def tables(rows: Sequence[Row]) -> str:
    shown = []
    for kind in Comparison, Growth, Agreement:
        if body := [row.cells() for row in rows if isinstance(row, kind)]:
            shown.append("\n".join(map(line, [kind.HEAD, ["---"] * len(kind.HEAD), *body])))
    return "\n\n".join(shown)
