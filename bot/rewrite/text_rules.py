"""A rule whose pattern is a regular expression."""

import re
from collections.abc import Iterator
from functools import partial

from bot.core.recipes import Rule
from bot.rewrite.conditions import Conditions, ParsedFile, RuleMatch
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.replacements import Replacement
from bot.syntax.patterns import compile_regex
from bot.syntax.source import TextEdit

GROUP = re.compile(r"\$\$|\$(\d+)|\$\{(\w+)\}|\\(\d+)|\\g<(\w+)>")
CONTEXT_CHARACTERS = 200


class TextRule:
    def __init__(self, rule: Rule, grammar: str) -> None:
        self.regex = compile_regex(rule.pattern)
        self.rewrite = rule.rewrite
        groups = [*map(str, range(self.regex.groups + 1)), *self.regex.groupindex]
        self.conditions = Conditions(rule, grammar, groups)
        for found in GROUP.finditer(rule.rewrite):
            if found.lastindex and found[found.lastindex] not in groups:
                raise ValueError(
                    f"the rewrite uses {found[0]}, and the groups are {', '.join(groups)}; $$ is a $"
                )

    def matches(self, reading: ParsedFile) -> Iterator[RuleMatch]:
        for found in self._found(reading.source.text):
            yield RuleMatch(found.span(), self.conditions, [], partial(self._replacement, reading, found))

    def _found(self, text: str) -> Iterator[re.Match[str]]:
        for found in self.regex.finditer(text):
            if found[0] and all(
                regex.fullmatch(_group(found, name)) for name, regex in self.conditions.where.items()
            ):
                yield found

    def _replacement(self, reading: ParsedFile, found: re.Match[str]) -> Replacement:
        text = GROUP.sub(
            lambda ref: _group(found, ref[ref.lastindex]) if ref.lastindex else "$", self.rewrite
        )
        start, end = found.span()
        before, after = (
            found.string[max(start - CONTEXT_CHARACTERS, 0) : start],
            found.string[end : end + CONTEXT_CHARACTERS],
        )
        again = self._found(before + text + after)
        if any(each.start() < len(before + text) and each.end() > len(before) for each in again):
            raise UnsafeRewrite("the rule matches its own output")
        return Replacement(TextEdit(start, end, text))


def _group(found: re.Match[str], name: str) -> str:
    return found[int(name) if name.isdigit() else name] or ""
