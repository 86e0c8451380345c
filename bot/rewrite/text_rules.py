"""Rules whose pattern is a regular expression: finds their matches and builds their replacements."""

import re
from collections.abc import Iterator
from functools import partial

from bot.core.data.recipes import Rule
from bot.rewrite.conditions import Conditions, ParsedFile, RuleMatch
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.replacements import Replacement
from bot.syntax.matching.patterns import compile_regex
from bot.syntax.source import TextEdit

GROUP = re.compile(r"\$\$|\$(\d+)|\$\{(\w+)\}|\\(\d+)|\\g<(\w+)>")
CONTEXT_CHARACTERS = 200


class TextRule:
    """A compiled rule with a regular expression. Raises ValueError if it names an unknown group."""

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

    def find_matches(self, file: ParsedFile) -> Iterator[RuleMatch]:
        """Yield the rule's matches in a file. A match's replacement is built only when it is asked for."""
        for found in self._search(file.source.text):
            yield RuleMatch(found.span(), self.conditions, [], partial(self._build_replacement, file, found))

    def _search(self, text: str) -> Iterator[re.Match[str]]:
        """Yield the matches that are not empty and meet the `where` conditions."""
        for found in self.regex.finditer(text):
            if found[0] and all(
                regex.fullmatch(_get_group(found, name)) for name, regex in self.conditions.where.items()
            ):
                yield found

    def _build_replacement(self, file: ParsedFile, found: re.Match[str]) -> Replacement:
        """Build the replacement for one match. Raises UnsafeRewrite if the rule would match it again."""
        text = GROUP.sub(
            lambda ref: _get_group(found, ref[ref.lastindex]) if ref.lastindex else "$", self.rewrite
        )
        start, end = found.span()
        before, after = (
            found.string[max(start - CONTEXT_CHARACTERS, 0) : start],
            found.string[end : end + CONTEXT_CHARACTERS],
        )
        again = self._search(before + text + after)
        if any(each.start() < len(before + text) and each.end() > len(before) for each in again):
            raise UnsafeRewrite("the rule matches its own output")
        return Replacement(TextEdit(start, end, text))


def _get_group(found: re.Match[str], name: str) -> str:
    return found[int(name) if name.isdigit() else name] or ""
