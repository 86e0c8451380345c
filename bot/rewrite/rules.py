"""Applies rules to a file's sites. A site that no rule can safely rewrite is left, with the reason."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from bot.core.data.recipes import Rule
from bot.core.data.sites import Site
from bot.core.errors import Refused
from bot.git.repo import Repo
from bot.rewrite.code.rule import CodeRule
from bot.rewrite.conditions import ParsedFile, RuleMatch
from bot.rewrite.imports.add import add_import
from bot.rewrite.imports.names import GLOBALS
from bot.rewrite.imports.read import IMPORT_READERS, Import
from bot.rewrite.imports.remove import remove_unused_imports
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.packages import PackageNames, get_folder, read_package_names
from bot.rewrite.replacements import Replacement, ReplacementChecker
from bot.rewrite.targets import MAX_NESTING, map_sites_to_matches
from bot.rewrite.text_rules import TextRule
from bot.syntax.languages import detect_grammar, list_grammars
from bot.syntax.matching.patterns import compile_pattern
from bot.syntax.matching.shapes import is_near_miss, is_pattern_match
from bot.syntax.new_errors import find_certain_error, find_new_syntax_error
from bot.syntax.shortening import leave_out_unedited
from bot.syntax.source import Source, Span, TextEdit, read_source

ANY_TEXT = ""


class RewriteResult(NamedTuple):
    """A file's new content, the sites that were rewritten, and why the others were not."""

    data: bytes
    done: tuple[Site, ...]
    doubts: dict[str, str]
    """The reason for each site that was not rewritten, by its id."""
    dropped_imports: tuple[str, ...] = ()
    """The names of the imports that were removed. Only this file is known not to use them."""


class Rewriter:
    """Compiles rules and applies them to files. Raises Refused for a rule that is not valid."""

    def __init__(self, rules: Sequence[Rule], langs: Sequence[str] = ()) -> None:
        self._rules: dict[str, list[CodeRule | TextRule]] = {}
        for rule in rules:
            for grammar, compiled in _compile_rule(rule, (rule.lang,) if rule.lang else langs).items():
                self._rules.setdefault(grammar, []).append(compiled)
        for peers in self._rules.values():
            code = [rule for rule in peers if isinstance(rule, CodeRule)]
            for each in code:
                each.peers = code
        self.rules, self._langs = tuple(rules), tuple(langs)
        self.package_names: PackageNames = {}
        """What the Go packages declare of `go_names`. `create_rewriter` fills it in."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the rules as they were given, since syntax trees cannot be pickled."""
        return Rewriter, (self.rules, self._langs), {"package_names": self.package_names}

    @property
    def go_names(self) -> set[str]:
        """The names in the rules that another file of a Go package could give another meaning."""
        rules = self._rules.get("go", [])
        used = {name for rule in rules if isinstance(rule, CodeRule) for name in rule.names}
        imported = {each.name for rule in rules for each in rule.conditions.imports if each.name}
        return imported | (used & GLOBALS["go"])

    def apply(
        self, path: str, data: bytes, sites: Sequence[Site], kept_imports: frozenset[str] = frozenset()
    ) -> RewriteResult:
        """Rewrite the given sites of one file, and update its imports. The result has no new syntax error."""
        grammar = detect_grammar(path) or ANY_TEXT
        declared = self.package_names.get(get_folder(path), ()) if grammar == "go" else ()
        file = ParsedFile(read_source(data), grammar, frozenset(declared), kept_imports)
        rules = [*self._rules.get(grammar, []), *(self._rules.get(ANY_TEXT, []) if grammar else [])]
        needs_tree = any(isinstance(rule, CodeRule) for rule in rules)
        if needs_tree and file.tree.error and (error := find_certain_error(path, data)):
            return RewriteResult(data, (), {site.id: f"the file does not parse ({error})" for site in sites})
        matches = _find_all_matches(rules, file)
        targets = map_sites_to_matches(file.source, matches, sites)
        if needs_tree and any(is_pattern_match(site) and not targets[site.id] for site in sites):
            file.uses_views = True
            matches = _find_all_matches(rules, file)
            targets = map_sites_to_matches(file.source, matches, sites)
        doubts = {site.id: _explain_no_match(rules, file, site) for site in sites if not targets[site.id]}
        while True:
            wanted = {span for site in sites if site.id not in doubts for span in targets[site.id]}
            source, failed, dropped = _rewrite_matches(path, file, rules, matches, wanted)
            for site in sites:
                if reason := next((failed[span] for span in targets[site.id] if span in failed), None):
                    doubts.setdefault(site.id, reason)
            done = tuple(site for site in sites if site.id not in doubts)
            # A line or a file with several matches is done whole or not at all.
            if wanted - failed.keys() <= {span for site in done for span in targets[site.id]}:
                return RewriteResult(source.data, done, doubts, tuple(dropped))


async def create_rewriter(repo: Repo, commit: str, rules: Sequence[Rule], langs: Sequence[str]) -> Rewriter:
    """Return a rewriter for the files of a commit, which knows what their Go packages declare."""
    rewriter = Rewriter(rules, langs)
    if any(path.endswith(".go") for path in await repo.files(commit)):
        rewriter.package_names = await read_package_names(repo, commit, rewriter.go_names)
    return rewriter


def _compile_rule(rule: Rule, langs: Sequence[str]) -> dict[str, CodeRule | TextRule]:
    """Compile a rule for each grammar in which it is valid. Raises Refused if there is none."""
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


def _find_all_matches(rules: list[CodeRule | TextRule], file: ParsedFile) -> dict[Span, RuleMatch]:
    """Return all matches by span, in the order of the rules. The first rule to match a span wins."""
    found: dict[Span, RuleMatch] = {}
    for rule in rules:
        for match in rule.find_matches(file) if rule.conditions.are_met(file) else ():
            found.setdefault(match.span, match)
    return found


def _explain_no_match(rules: list[CodeRule | TextRule], file: ParsedFile, site: Site) -> str:
    if is_near_miss(site):
        return "it only resembles the pattern"
    if any(rule.conditions.requires and rule.conditions.are_met(file) for rule in rules):
        return "no rule matches it"
    lacking = [each for rule in rules for each in rule.conditions.requires if each not in file.imports]
    return "no rule matches it" + (f" (the file lacks `{lacking[0].statement.text()}`)" if lacking else "")


def _rewrite_matches(
    path: str,
    original: ParsedFile,
    rules: list[CodeRule | TextRule],
    matches: dict[Span, RuleMatch],
    wanted: set[Span],
) -> tuple[Source, dict[Span, str], list[str]]:
    """Rewrite the `wanted` matches. Return the new source, why any failed, and the imports that were dropped.

    Nested matches are done from the inside out: each pass rewrites those that contain no other, and then
    searches again.
    """
    file, pending = original, {span: span for span in wanted}
    failed: dict[Span, str] = {}
    needed: list[Import] = []
    is_parsed = True  # Whether each pass has parsed exactly the edits that it kept.
    for _ in range(MAX_NESTING):
        replacements, doubts = _build_innermost_replacements(file, matches, list(pending.values()))
        checker = ReplacementChecker(path, file.source, _leave_out_other_code(file, rules, replacements))
        checker.check(replacements)
        is_parsed &= checker.passed_together
        doubts |= checker.doubts
        needed += [each for span in checker.accepted for each in matches[span].conditions.imports]
        failed |= {first: doubts[now] for first, now in pending.items() if now in doubts}
        edits = sorted(edit for each in checker.accepted.values() for edit in each.edits)
        waiting = {
            first: now
            for first, now in pending.items()
            if first not in failed and now not in checker.accepted
        }
        pending = dict(zip(waiting, _shift_spans(list(waiting.values()), edits), strict=True))
        file = replace(file, source=file.source.apply_edits(edits))
        if not pending:
            break
        matches = _find_all_matches(rules, file)
    failed |= dict.fromkeys(pending, f"it holds sites nested deeper than the limit of {MAX_NESTING}")
    source = file.source
    if source.data == original.source.data:
        return source, failed, []
    for each in dict.fromkeys(needed):
        source = add_import(source, path, file.grammar, each)
    dropped: list[str] = []
    if file.grammar in IMPORT_READERS:
        source, dropped = remove_unused_imports(source, original, path)
    if is_parsed and source.data == file.source.data:
        return source, failed, dropped
    if error := find_new_syntax_error(path, original.source.data, source.data):
        return original.source, dict.fromkeys(wanted, f"the rewritten file does not parse ({error})"), []
    return source, failed, dropped


def _leave_out_other_code(
    file: ParsedFile, rules: list[CodeRule | TextRule], replacements: dict[Span, Replacement]
) -> list[TextEdit]:
    """Return edits that remove the code on which the replacements have no bearing.

    A text rule may open a string or a bracket that ends anywhere, so with one the whole file is parsed.
    """
    if not replacements or any(isinstance(rule, TextRule) for rule in rules) or file.tree.error:
        return []
    edits = [edit for each in replacements.values() for edit in each.edits]
    return leave_out_unedited(file.root, file.grammar, edits)


def _build_innermost_replacements(
    file: ParsedFile, matches: dict[Span, RuleMatch], spans: list[Span]
) -> tuple[dict[Span, Replacement], dict[Span, str]]:
    """Build replacements for the innermost spans that do not overlap, and give the reason for unsafe ones."""
    chosen, doubts = {}, {}
    free_from = 0
    for span in sorted(spans, key=lambda span: (span[1], -span[0])):
        if span[0] < free_from:
            continue
        try:
            if span not in matches:
                raise UnsafeRewrite("no rule matches it once the sites that it overlaps are done")
            matches[span].conditions.check(file, span)
            replacement = matches[span].replacement()
        except UnsafeRewrite as doubt:
            doubts[span] = str(doubt)
            continue
        start, end = replacement.extent
        if start >= free_from:
            chosen[span], free_from = replacement, end
    return chosen, doubts


def _shift_spans(spans: list[Span], edits: list[TextEdit]) -> list[Span]:
    """Return where the spans are after the sorted edits have been applied."""
    ends = [edit.end for edit in edits]
    growth = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]
    return [
        (start + growth[bisect_right(ends, start)], end + growth[bisect_right(ends, end)])
        for start, end in spans
    ]
