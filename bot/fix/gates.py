"""The gates that only a fix has. They refuse edits that make the checks pass for the wrong reason."""

import re
import sys
from collections.abc import AsyncIterator, Container, Iterator, Sequence
from dataclasses import dataclass

from bot.core.data.changes import Change, Entry
from bot.core.testfiles import is_test
from bot.fix.upgrades import Upgrade, parse_version, read_versions
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_lock_file
from bot.verify.gates import GateFailure
from bot.verify.packages.dependencies import read_text
from bot.verify.packages.manifests import is_manifest

UPGRADES_GATE = "upgrades"
_KEEP_UPGRADE = "Keep the upgrade, and change the code to work with it."
_LIMIT = re.compile(r"(<=?|>=?|!=|~[=>]?|\^|=*)\s*(\d{1,9}(?:\.\d{1,9}){0,2})(\.[*x])?[\w.+-]*")
_NO_LIMIT = (sys.maxsize,)
_VERSION_FILE = re.compile(
    r"(^|/)(\.(python|node|ruby|java|go)-version|\.nvmrc|\.tool-versions|rust-toolchain(\.toml)?|runtime\.txt)$"
)
_IGNORED_ERROR = re.compile(
    r"^[ \t]*except\b[^:\n]*:(?:\s|#.*\n)*(?:pass|\.\.\.)[ \t]*(?:#.*)?\r?$"
    r"|^[ \t]*except(?: (?:Base)?Exception(?: as \w+)?)?:\s*(?:continue|return(?: None)?)[ \t]*\r?$"
    r"|\bsuppress\((?:Base)?Exception\)"
    r"|\bcatch ?(?:\([^()\n]*\))? ?\{(?:\s|//.*\n|/\*[^*]*\*/)*\}"
    r"|\.catch\((?:(?:\(\w*\)|\w+) ?=>|function ?\(\w*\)) ?(?:\{\s*\}|undefined|null)\)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class FixGates:
    """Refuses a fix that undoes an upgrade or hides an error."""

    repo: Repo
    upgrades: Sequence[Upgrade]
    branch_edits: Sequence[Entry]
    """What the branch did to the files, since the commit that the upgrades are counted from."""
    allow: Container[str]

    async def find_failures(self, change: Change) -> list[GateFailure]:
        """Return the ways in which a change holds a dependency back, or ignores an error."""
        failures = []
        for entry in change.entries:
            old, new = await read_text(self.repo, entry.old), await read_text(self.repo, entry.new)
            if is_manifest(entry.path) or _VERSION_FILE.search(entry.path):
                reasons = [reason async for reason in self._find_downgrades(entry)]
                for reason in reasons or await self._find_restored_lines(entry, old, new):
                    failures.append(GateFailure(UPGRADES_GATE, entry.path, f"{reason}. {_KEEP_UPGRADE}"))
            elif "suppressions" not in self.allow:
                failures += _find_ignored_errors(entry.path, old, new)
        return failures

    async def _find_downgrades(self, entry: Entry) -> AsyncIterator[str]:
        if is_lock_file(entry.path):  # Only the package manager writes these.
            return
        before, after = await read_versions(self.repo, entry)
        upgraded = {each.name: each.new for each in self.upgrades}
        for name in sorted(before.keys() | after.keys()):
            was = before.get(name, set()) | ({upgraded[name]} if name in upgraded else set())
            if name in upgraded and name not in after:
                yield f"it removes {name}, which this branch upgrades"
            for version in sorted(after.get(name, set()) - was):
                if _holds_back(version, was):
                    yield f"it holds {name} back at {version}"

    async def _find_restored_lines(self, entry: Entry, old: str, new: str) -> list[str]:
        """Find versions that the branch replaced and the change brings back, in a file of any format."""
        branch = next((each for each in self.branch_edits if each.path == entry.path), None)
        if branch is None or is_lock_file(entry.path):
            return []
        restored = (_split_lines(await read_text(self.repo, branch.old)) - _split_lines(old)) & _split_lines(
            new
        )
        return [f"it brings back `{line[:200]}`" for line in sorted(restored) if re.search(r"\d", line)]


def _holds_back(version: str, earlier: set[str]) -> bool:
    """Say whether a version or range starts or ends lower than the earlier ones, or excludes a release."""
    lower = parse_version(version)
    if not earlier:  # A new entry with only an upper limit pins what another package brings in.
        return not lower and "<" in version
    return (
        lower < max(map(parse_version, earlier))
        or _find_upper_limit(version) < max(map(_find_upper_limit, earlier))
        or version.count("!=") > max(each.count("!=") for each in earlier)
    )


def _find_upper_limit(version: str) -> tuple[int, ...]:
    """Return the version at which a range ends, as three numbers."""
    return max(
        min((_read_limit(*found) for found in _LIMIT.findall(choice)), default=_NO_LIMIT)
        for choice in version.split("||")
    )


def _read_limit(operator: str, text: str, wildcard: str) -> tuple[int, ...]:
    numbers = [int(each) for each in text.split(".")]
    if operator.startswith((">", "!")):
        return _NO_LIMIT
    if operator == "^":
        fixed = next((place for place, each in enumerate(numbers, 1) if each), len(numbers))
    elif operator.startswith("~"):
        fixed = min(len(numbers), 2) if operator == "~" else max(len(numbers) - 1, 1)
    elif wildcard:
        fixed = len(numbers)
    else:
        return parse_version(text)
    return (*numbers[: fixed - 1], numbers[fixed - 1] + 1, 0, 0)[:3]


def _find_ignored_errors(path: str, old: str, new: str) -> Iterator[GateFailure]:
    if len(_IGNORED_ERROR.findall(new)) > len(_IGNORED_ERROR.findall(old)):
        what = "the test" if is_test(path) else "the code"
        yield GateFailure("suppressions", path, f"{what} now catches an error and ignores it. Fix the cause.")


def _split_lines(text: str) -> set[str]:
    return {line.strip().rstrip(",") for line in text.splitlines()}
