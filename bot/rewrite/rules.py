"""Applies rules to a file's sites. What a rule cannot do surely is a doubt, and the rest goes on."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from bot.core.errors import Refused
from bot.core.recipes import Rule
from bot.core.sites import Site
from bot.rewrite.code_rules import CodeRule
from bot.rewrite.conditions import ParsedFile, RuleMatch
from bot.rewrite.imports.add import add_import
from bot.rewrite.imports.read import IMPORT_READERS, Import
from bot.rewrite.imports.remove import remove_unused_imports
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.replacements import Replacement, ReplacementChecker
from bot.rewrite.targets import MAX_NESTING, map_sites_to_matches
from bot.rewrite.text_rules import TextRule
from bot.syntax.languages import detect_grammar, find_syntax_error, list_grammars
from bot.syntax.new_errors import find_new_syntax_error
from bot.syntax.nodes import find_first_error
from bot.syntax.patterns import compile_pattern
from bot.syntax.source import Source, Span, TextEdit

ANY_TEXT = ""


class RewriteResult(NamedTuple):
    data: bytes
    done: tuple[Site, ...]
    doubts: dict[str, str]
    """The reason for each other site, by its id."""


class Rewriter:
    def __init__(self, rules: Sequence[Rule], langs: Sequence[str] = ()) -> None:
        self._rules: dict[str, list[CodeRule | TextRule]] = {}
        for rule in rules:
            for grammar, compiled in _compiled(rule, (rule.lang,) if rule.lang else langs).items():
                self._rules.setdefault(grammar, []).append(compiled)
        for peers in self._rules.values():
            code = [rule for rule in peers if isinstance(rule, CodeRule)]
            for each in code:
                each.peers = code

    def apply(self, path: str, data: bytes, sites: Sequence[Site]) -> RewriteResult:
        grammar = detect_grammar(path) or ANY_TEXT
        reading = ParsedFile(Source(data), grammar)
        rules = [*self._rules.get(grammar, []), *(self._rules.get(ANY_TEXT, []) if grammar else [])]
        if any(isinstance(rule, CodeRule) for rule in rules) and find_first_error(reading.root):
            error = find_syntax_error(path, data) or "the grammar lacks some of its syntax"
            return RewriteResult(data, (), {site.id: f"the file does not parse ({error})" for site in sites})
        matches = _matches(rules, reading)
        targets = map_sites_to_matches(reading.source, matches, sites)
        doubts = {site.id: _unmatched(rules, reading) for site in sites if not targets[site.id]}
        while True:
            wanted = {span for site in sites if site.id not in doubts for span in targets[site.id]}
            source, failed = _rewritten(path, reading, rules, matches, wanted)
            for site in sites:
                if reason := next((failed[span] for span in targets[site.id] if span in failed), None):
                    doubts.setdefault(site.id, reason)
            done = tuple(site for site in sites if site.id not in doubts)
            # A line or a file with several matches is done whole or not at all.
            if wanted - failed.keys() <= {span for site in done for span in targets[site.id]}:
                return RewriteResult(source.data, done, doubts)


def _compiled(rule: Rule, langs: Sequence[str]) -> dict[str, CodeRule | TextRule]:
    compiled: dict[str, CodeRule | TextRule] = {}
    errors = []
    patterns = {} if rule.regex else compile_pattern(rule.pattern, langs)
    typed = rule.lang or rule.requires or rule.imports
    for grammar in patterns or (list_grammars(langs) if typed else [ANY_TEXT]):
        try:
            compiled[grammar] = (
                CodeRule(rule, patterns[grammar], grammar) if patterns else TextRule(rule, grammar)
            )
        except ValueError as error:
            errors.append(error)
    if not compiled:
        raise Refused(f"the rule for `{rule.pattern}`: {errors[0]}.")
    return compiled


def _matches(rules: list[CodeRule | TextRule], reading: ParsedFile) -> dict[Span, RuleMatch]:
    """The first rule that matches a span has it. Earlier rules' matches come first."""
    found: dict[Span, RuleMatch] = {}
    for rule in rules:
        for match in rule.matches(reading) if rule.conditions.are_met(reading) else ():
            found.setdefault(match.span, match)
    return found


def _unmatched(rules: list[CodeRule | TextRule], reading: ParsedFile) -> str:
    if any(rule.conditions.requires and rule.conditions.are_met(reading) for rule in rules):
        return "no rule matches it"
    lacking = [each for rule in rules for each in rule.conditions.requires if each not in reading.imports]
    return "no rule matches it" + (f" (the file lacks `{lacking[0].statement.text()}`)" if lacking else "")


def _rewritten(
    path: str,
    original: ParsedFile,
    rules: list[CodeRule | TextRule],
    matches: dict[Span, RuleMatch],
    wanted: set[Span],
) -> tuple[Source, dict[Span, str]]:
    """Works from the inside out: each pass does the matches that hold no other, and finds the rest anew."""
    reading, pending = original, {span: span for span in wanted}
    failed: dict[Span, str] = {}
    needed: list[Import] = []
    for _ in range(MAX_NESTING):
        placing = ReplacementChecker(path, reading.source)
        placing.settle(_innermost(reading, matches, list(pending.values()), placing.doubts))
        needed += [each for span in placing.accepted for each in matches[span].conditions.imports]
        failed |= {first: placing.doubts[now] for first, now in pending.items() if now in placing.doubts}
        edits = sorted(edit for each in placing.accepted.values() for edit in each.edits)
        waiting = {
            first: now
            for first, now in pending.items()
            if first not in failed and now not in placing.accepted
        }
        pending = dict(zip(waiting, _shifted(list(waiting.values()), edits), strict=True))
        reading = ParsedFile(reading.source.edited(edits), reading.grammar)
        if not pending:
            break
        matches = _matches(rules, reading)
    failed |= dict.fromkeys(pending, f"it holds sites nested deeper than the limit of {MAX_NESTING}")
    source = reading.source
    if source.data == original.source.data:
        return source, failed
    for each in dict.fromkeys(needed):
        source = add_import(source, path, reading.grammar, each)
    if reading.grammar in IMPORT_READERS:
        source = remove_unused_imports(source, original.root, path, reading.grammar)
    if error := find_new_syntax_error(path, original.source.data, source.data):
        return original.source, dict.fromkeys(wanted, f"the rewritten file does not parse ({error})")
    return source, failed


def _innermost(
    reading: ParsedFile, matches: dict[Span, RuleMatch], spans: list[Span], doubts: dict[Span, str]
) -> dict[Span, Replacement]:
    """Replacements that do not overlap. Adds to `doubts` as it goes."""
    chosen = {}
    free_from = 0
    for span in sorted(spans, key=lambda span: (span[1], -span[0])):
        if span[0] < free_from:
            continue
        try:
            if span not in matches:
                raise UnsafeRewrite("no rule matches it once the sites that it overlaps are done")
            matches[span].conditions.check(reading)
            replacement = matches[span].replacement()
        except UnsafeRewrite as doubt:
            doubts[span] = str(doubt)
            continue
        if replacement.extent[0] >= free_from:
            chosen[span], free_from = replacement, replacement.extent[1]
    return chosen


def _shifted(spans: list[Span], edits: list[TextEdit]) -> list[Span]:
    ends = [edit.end for edit in edits]
    growth = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]
    return [
        (start + growth[bisect_right(ends, start)], end + growth[bisect_right(ends, end)])
        for start, end in spans
    ]
