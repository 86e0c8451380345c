"""Turns off the rules whose `unless` holds: what makes a rule unsure is often in another file."""

import asyncio
from collections.abc import Callable, Sequence

from bot.core.globs import path_filter
from bot.core.recipes import Rule
from bot.core.wording import join_first
from bot.git.repo import Repo
from bot.syntax.patterns import compile_regex
from bot.syntax.skips import scan_source_files
from bot.syntax.source import Source


class UnlessChecker:
    """Is shown a repository's files one by one."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._regexes = {pair: compile_regex(pair[1]) for rule in rules for pair in rule.unless.items()}
        self._covers = {glob: path_filter([glob]) for glob, _ in self._regexes}
        self.places: dict[tuple[str, str], str] = {}
        """Where each glob and regular expression first held."""

    def reads(self, path: str) -> bool:
        return any(covers(path) for covers in self._covers.values())

    def read(self, path: str, data: bytes) -> None:
        source = Source(data)
        for pair, regex in self._regexes.items():
            wanted = pair not in self.places and self._covers[pair[0]](path)
            if wanted and (found := regex.search(source.text)):
                self.places[pair] = f"{path}:{source.line_at(found.start())}"

    def place(self, rule: Rule) -> str | None:
        return next(filter(None, map(self.places.get, rule.unless.items())), None)

    def sure(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in self._rules if not self.place(rule))


async def select_applicable_rules(
    repo: Repo, base: str, rules: Sequence[Rule], note: Callable[[str], None]
) -> tuple[Rule, ...]:
    """The rules that hold at a commit. `note` is told of the others."""
    if not any(rule.unless for rule in rules):
        return tuple(rules)
    vetoes = UnlessChecker(rules)
    paths = await asyncio.to_thread(sorted, filter(vetoes.reads, await repo.files(base)))
    async for _ in scan_source_files(repo, base, paths, vetoes.read):
        pass
    for place in dict.fromkeys(filter(None, map(vetoes.place, rules))):
        which = join_first([f"`{rule.pattern}`" for rule in rules if vetoes.place(rule) == place], 1)
        note(f"Not applying the rule for {which}: {place} matches the recipe's `unless`.")
    return vetoes.sure()
