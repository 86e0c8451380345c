"""Turns off each rule whose `unless` condition matches a file anywhere in the repository."""

import asyncio
from collections.abc import Callable, Sequence

from bot.core.data.recipes import Rule
from bot.core.globs import path_filter
from bot.core.text.wording import join_first
from bot.git.repo import Repo
from bot.syntax.matching.patterns import compile_regex
from bot.syntax.skips import scan_source_files
from bot.syntax.source import Source


class UnlessChecker:
    """Searches the files that it is given for the rules' `unless` conditions, and records the matches."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._regexes = {pair: compile_regex(pair[1]) for rule in rules for pair in rule.unless.items()}
        self._covers = {glob: path_filter([glob]) for glob, _ in self._regexes}
        self.places: dict[tuple[str, str], str] = {}
        """The `path:line` of the first match of each pair of glob and regular expression."""

    def reads(self, path: str) -> bool:
        """Return whether any `unless` condition applies to this path."""
        return any(covers(path) for covers in self._covers.values())

    def read(self, path: str, data: bytes) -> None:
        """Search one file, and record the conditions that it matches."""
        source = Source(data)
        for pair, regex in self._regexes.items():
            wanted = pair not in self.places and self._covers[pair[0]](path)
            if wanted and (found := regex.search(source.text)):
                self.places[pair] = f"{path}:{source.line_at(found.start())}"

    def get_blocking_place(self, rule: Rule) -> str | None:
        """Return the `path:line` that turns a rule off, or None."""
        return next(filter(None, map(self.places.get, rule.unless.items())), None)

    def list_applicable_rules(self) -> tuple[Rule, ...]:
        """Return the rules that no file read so far turns off."""
        return tuple(rule for rule in self._rules if not self.get_blocking_place(rule))


async def select_applicable_rules(
    repo: Repo, base: str, rules: Sequence[Rule], note: Callable[[str], None]
) -> tuple[Rule, ...]:
    """Return the rules that no `unless` turns off at a commit. `note` gets a message about the others."""
    if not any(rule.unless for rule in rules):
        return tuple(rules)
    checker = UnlessChecker(rules)
    paths = await asyncio.to_thread(sorted, filter(checker.reads, await repo.files(base)))
    async for _ in scan_source_files(repo, base, paths, checker.read):
        pass
    for place in dict.fromkeys(filter(None, map(checker.get_blocking_place, rules))):
        which = join_first(
            [f"`{rule.pattern}`" for rule in rules if checker.get_blocking_place(rule) == place], 1
        )
        note(f"Not applying the rule for {which}: {place} matches the recipe's `unless`.")
    return checker.list_applicable_rules()
