"""Gates on what a change writes into files, and on what it loses from them."""

import re
from collections import Counter
from collections.abc import Sequence

from bot.verify.gates.edits import FileEdit, Violations
from bot.verify.gates.inputs import GateInput

PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc")

# By purpose and not by tool, so that a move from tslint to ESLint adds none.
SUPPRESSIONS = (
    rb"(?i:#\s?noqa\b)|pylint: ?(?:disable|skip-file)|ruff: ?(?:noqa|disable|ignore)|(?<=# )flake8: ?noqa"
    rb"|[et]slint[-:]disable|(?:biome|deno-lint|oxlint)-(?:ignore|disable)|stylelint-disable|jshint ignore"
    rb"|//\s?(?:nolint|lint:ignore)|NOLINT|#!?\[(?:allow|expect)\(|@Suppress(?:Warnings|FBWarnings)?\("
    rb"|NOPMD|CHECKSTYLE:OFF|rubocop:(?:disable|todo)|shellcheck disable|phpcs:(?:ignore|disable)"
    rb"|pragma warning ?\(?disable|diagnostic ignored|swiftlint:disable|noinspection ",
    rb"#\s?(?:type|pyright|ty|pyrefly): ?ignore|pytype: ?disable|pyre-(?:ignore|fixme)"
    rb"|@ts-(?:ignore|expect-error)|\$Flow(?:FixMe|Ignore)|@phpstan-ignore|@psalm-suppress",
    rb"pragma: ?no ?(?:cover|branch)|(?:istanbul|c8|v8) ignore|LCOV_EXCL",
    rb"#\s?nosec\b|nosemgrep|NOSONAR|gitleaks:allow|pragma: ?allowlist",
    # Those that silence a whole file, which removing a one-line suppression does not make up for.
    rb"(?:ruff|flake8): ?noqa|mypy: ?(?:ignore-errors|disable-error-code)|pylint: ?skip-file|@ts-nocheck"
    rb"|[et]slint[-:]disable(?!-)|#!\[allow\(",
)
CONFLICT = rb"(?m)^(?:<{7}|>{7}|\|{7})(?= |\r?$)"

_COMMENT = rb"(?:#|//|/\*|<!--|(?<!\S)--)"
_DOTS = rb"(?:\.\.\.|\xe2\x80\xa6)"
_PART = (
    rb"(?:code|file|class|function|method|test|implementation|content|import|module|logic|line|body)(?:e?s)?"
)
_SAME = rb"(?:unchanged|omitted|elided|(?:the )?same|as before|as is|here|goes here)"
PLACEHOLDER = (
    rb"(?im)(?:(?:%(comment)s[ \t(\[]{0,40}%(dots)s|^[ \t(\[]{0,40}%(dots)s(?= ))[ (\[]{0,3}"
    rb"(?:(?:the |keep |all )?(?:rest|remaining|remainder|existing|unchanged|same as|omitted|snip)\b"
    rb"|(?:other|previous|original|more) (?:\w+ )?%(part)s\b)"
    rb"|%(comment)s[ \t(\[]{0,40}(?:(?:the |all |keep )?"
    rb"(?:(?:rest|remainder)(?: of (?:the |this |your )?(?:\w+ )?%(part)s)?|everything else"
    rb"|(?:existing|remaining|other|previous|original) (?:\w+ )?%(part)s)"
    rb" ?(?:%(dots)s|(?:(?:is|are|remains?|stays?) )?%(same)s[ .)\]*/>\r-]{0,12}$)"
    rb"|rest of (?:the )?%(part)s[ .)\]*/>\r-]{0,12}$)"
    rb"|(?:omitted|truncated|elided) for brevity)"
) % {b"comment": _COMMENT, b"dots": _DOTS, b"part": _PART, b"same": _SAME}

MIN_LOST_LINES = 8
MIN_TAIL_LINES = 20


def check_suppressions(given: GateInput) -> Violations:
    """Refuse a new comment or annotation that silences a linter, a type checker or a coverage tool."""
    code = [edit for edit in given.edits if not edit.path.endswith(PROSE)]
    found = {edit.path: where for pattern in SUPPRESSIONS for edit, where in _find_new_matches(code, pattern)}
    for path, where in found.items():
        yield path, f"{where} is a new suppression. Remove it and fix what the tool reports."


def check_conflict_markers(given: GateInput) -> Violations:
    """Refuse new merge conflict markers."""
    for edit, where in _find_new_matches(given.edits, CONFLICT):
        yield edit.path, f"{where} is a conflict marker. Resolve the conflict."


def check_placeholders(given: GateInput) -> Violations:
    """Refuse a new comment that stands for omitted code, such as one that says the rest is unchanged."""
    for edit, where in _find_new_matches(given.edits, PLACEHOLDER):
        yield edit.path, f"{where} stands in for code that was left out. Restore the code itself."


def _find_new_matches(edits: Sequence[FileEdit], pattern: bytes) -> list[tuple[FileEdit, str]]:
    """Find the files that gained matches, unless the change as a whole only rewrote or moved them."""
    search = re.compile(pattern)
    if not any(search.search(line) for edit in edits for line in edit.added):
        return []
    gains, total = [], 0
    for edit in edits:
        added, removed = (
            [match for line in side.elements() if (match := search.search(line))]
            for side in (edit.added, edit.removed)
        )
        total += len(added) - len(removed)
        if len(added) > len(removed):
            last = added[-1]
            quoted = last[0].decode(errors="replace").strip()
            gains.append((edit, f"`{quoted}` on line {edit.find_line(last.string)}"))
    return gains if total > 0 else []


def check_truncation(given: GateInput) -> Violations:
    """Refuse an edit that empties a file, cuts off its end, or loses half of its lines outside the sites."""
    arrived = Counter(line.strip() for edit in given.edits for line in edit.added.elements())
    for edit in given.edits:
        if not edit.new_file:
            continue
        if edit.new.strip() and edit.removed.total() - edit.added.total() < MIN_LOST_LINES:
            continue
        sites = [site for site in given.sites.get(edit.old_path, ()) if site.text]
        wanted = {n for site in sites for n in range(site.line, site.end_line + 1)}
        before, after = _number_nonblank_lines(edit.old_lines), _number_nonblank_lines(edit.new_lines)
        lost = [n for n in before if n not in edit.kept and n not in wanted and not arrived[before[n]]]
        written = sum(count for line, count in edit.added.items() if line.strip())
        end = max((n for n in before if n in edit.kept and len(before[n]) > 3), default=0)
        tail = sum(n > end for n in lost) - sum(n > edit.kept.get(end, 0) for n in after)
        if lost and not after:
            yield edit.path, "the file was emptied. Restore it, or delete it if that is the goal."
        elif tail >= MIN_TAIL_LINES or len(lost) - written >= max(MIN_LOST_LINES, len(before) / 2):
            yield edit.path, f"{len(lost)} of {len(before)} lines are gone and were not sites. Restore them."


def _number_nonblank_lines(lines: list[bytes]) -> dict[int, bytes]:
    return {n: line.strip() for n, line in enumerate(lines, 1) if line.strip()}
