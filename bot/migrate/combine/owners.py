"""Finds the owners of a path, by GitHub's rules for CODEOWNERS.

The `codeowners` library (0.9.0) departs from those rules, so it is not used. It treats a space in a path as a
folder separator, takes a mention in a trailing comment for an owner, and applies invalid lines that GitHub
skips, or raises on them.
"""

import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo

LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
MAX_BYTES = 3 * 1024 * 1024
"""GitHub loads no larger file."""

_WORD = re.compile(r"(?:\\.|\S)+")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?|[^@\s]+@[^@\s]+", re.ASCII)
_UNSUPPORTED = re.compile(r"^!|^\\#|(?<!\\)[\[\]]")


@dataclass(frozen=True, slots=True)
class _Rule:
    line: int
    parts: tuple[str, ...]
    owners: tuple[str, ...]

    def matches(self, names: list[str]) -> bool:
        reached = {0}
        for part in self.parts:
            if part == "**":
                reached = set(range(min(reached), len(names) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
            if not reached:
                return False
        return len(names) in reached


class Owners:
    def __init__(self, text: str = "") -> None:
        rules = [rule for number, line in enumerate(text.split("\n")) if (rule := _parse(number, line))]
        counts = Counter(part for rule in rules for part in rule.parts)
        # Filed under the rarest name that a matching path must hold, so that a path meets few of the rules.
        self._rules: dict[str, list[_Rule]] = {}
        for rule in rules:
            names = (part for part in rule.parts if not re.search(r"[*?\[]", part))
            self._rules.setdefault(min(names, key=counts.__getitem__, default=""), []).append(rule)

    def of(self, path: str) -> tuple[str, ...]:
        """Users and teams with their `@`, and email addresses. Empty for a path that nobody owns."""
        names = path.split("/")
        rules = [rule for name in {"", *names} for rule in self._rules.get(name, ())]
        rules.sort(key=lambda rule: -rule.line)
        return next((rule.owners for rule in rules if rule.matches(names)), ())


async def load_owners(repo: Repo, commit: str) -> Owners:
    files = await repo.files(commit)
    file = next((files[path] for path in LOCATIONS if path in files), None)
    data = await repo.read(file.blob) if file and file.mode in PLAIN_MODES else b""
    return Owners(data.decode("utf-8-sig", "replace") if len(data) < MAX_BYTES else "")


def _parse(number: int, line: str) -> _Rule | None:
    """None for a blank line, a comment, and a line that GitHub skips as invalid."""
    pattern, *rest = _WORD.findall(line) or ["#"]
    owners = " ".join(rest).partition("#")[0].split()
    if pattern.startswith("#") or _UNSUPPORTED.search(pattern) or not all(map(_OWNER.fullmatch, owners)):
        return None
    plain = re.sub(r"\\(.)", lambda match: f"[{match[1]}]" if match[1] in "*?[" else match[1], pattern)
    parts = [part for part in plain.split("/") if part]
    if "/" not in plain.rstrip("/"):
        parts.insert(0, "**")
    if plain.endswith(("/", "/**")):
        parts += ["*", "**"]
    elif not plain.endswith("/*"):  # Unlike in .gitignore, `docs/*` stops at the folder's own files.
        parts.append("**")
    return _Rule(number, tuple(parts), tuple(dict.fromkeys(owners)))
