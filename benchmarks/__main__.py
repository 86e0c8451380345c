"""python -m benchmarks"""

import os
import platform
import subprocess
import tempfile
import time
import traceback
from pathlib import Path

import click
import psutil

from benchmarks import rows
from benchmarks.bench import DEFAULT_CACHE, Bench
from benchmarks.cases import CASES
from benchmarks.measure import Undone
from tests.fakes.model import ModelServer


@click.command(epilog=f"Cases: {', '.join(CASES)}.")
@click.argument("names", metavar="[CASE]...", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--repeats", type=click.IntRange(min=1), default=1, help="Give the median of this many runs.")
@click.option(
    "--scale",
    type=click.FloatRange(min=0),
    default=1,
    help="Multiplies the sizes, for a quick look. The targets are meant for 1.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=DEFAULT_CACHE,
    show_default=True,
    help="Where Qwen Code and the corpora are kept.",
)
def main(names: tuple[str, ...], repeats: int, scale: float, cache: Path) -> None:
    """Measure wf-bot, beside Qwen Code where both can do the job, and print Markdown tables.

    Runs every case unless some are named. Exits with 1 if a case's work was not done.
    """
    cache.mkdir(parents=True, exist_ok=True)
    found: list[rows.Row] = []
    undone = []
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="wf-bot-benchmarks-") as scratch, ModelServer() as model:
        bench = Bench(Path(scratch).resolve(), cache, model, scale)
        for name in names or CASES:
            started = time.monotonic()
            try:
                runs = [list(CASES[name](bench)) for _ in range(repeats)]
            except Exception as error:  # The other cases' figures take long to get again.
                reason = error if isinstance(error, Undone) else traceback.format_exc()
                click.echo(f"{name}: {reason}", err=True)
                undone.append(name)
                model.errors.clear()
                continue
            medians = [rows.median(same) for same in zip(*runs, strict=True)]
            click.echo(f"{name} took {time.monotonic() - started:.0f} s", err=True)
            click.echo("\n".join(rows.line(row.cells()) for row in medians), err=True)
            found += medians
    click.echo(f"{rows.tables(found)}\n\n{_machine()} Load before: {load:.1f}. Repeats: {repeats}.")
    if undone:
        raise click.ClickException(f"no figures for {', '.join(undone)}; the reasons are above.")


def _machine() -> str:
    git = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True).stdout.split()[2]
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, git {git}."
    )


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
