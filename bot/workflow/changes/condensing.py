"""Shortens a diff that has no context lines, and maps line numbers through it."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from os.path import commonprefix
from typing import NamedTuple

from bot.git.content.diffs import HUNK
from bot.workflow.changes.forms import EditForm, extract_form, split_statements

FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
REDUNDANT = re.compile(r"^(diff --git |index |--- a/).*\n", re.MULTILINE)


class _Edit(NamedTuple):
    form: EditForm
    line: int
    result: str


def condense_diff(diff: str) -> str:
    """Return a diff in fewer tokens, with each edit unindented under its new line numbers.

    Identical edits appear once. Edits with the same form show that form once, and then each result.
    """
    return "".join(_condense_file(file) for file in FILE.split(diff) if file)


def _condense_file(diff: str) -> str:
    hunks = [(hunk, _split_hunk(int(hunk["new"]), hunk["body"])) for hunk in HUNK.finditer(diff)]
    uses = Counter(form for form, _ in {(edit.form, edit.result) for _, edits in hunks for edit in edits})
    whole: dict[str, list[str]] = defaultdict(list)
    alike: dict[EditForm, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for hunk, edits in hunks:
        if edits and all(uses[edit.form] > 1 for edit in edits):
            for form, line, result in edits:
                alike[form][result].append(str(line))
        else:
            whole[_dedent_hunk(hunk["body"])].append(hunk["new"])
    header = diff.partition("\n@@ ")[0] + "\n"
    parts = [REDUNDANT.sub("", header) if "\n+++ b/" in header else header]
    parts += (f"@@ {', '.join(lines)}\n{body}" for body, lines in whole.items())
    for form, results in alike.items():
        parts.append(f"@@ form\n{_prefix_lines('-', form.old)}{_prefix_lines('+', form.new)}")
        parts += (
            f"{', '.join(lines)}: {_prefix_lines('+', result)[1:]}" for result, lines in results.items()
        )
    return "".join(parts)


def _split_hunk(line: int, body: str) -> list[_Edit]:
    """Split a hunk into one edit for each statement. Return none unless every edit has a form."""
    rows = body.split("\n")[:-1]
    old, new = (split_statements([row[1:] for row in rows if row[0] == mark]) for mark in "-+")
    if len(old) != len(new) or "\n\\" in body:
        return []
    edits = []
    for before, after in zip(old, new, strict=True):
        indent = _find_common_indent([*before, *after])
        removed, result = ("\n".join(code.removeprefix(indent) for code in side) for side in (before, after))
        if (form := extract_form(removed, result)) is None:
            return []
        edits.append(_Edit(form, line, result))
        line += len(after)
    return edits


def _prefix_lines(mark: str, code: str) -> str:
    return "".join(f"{mark}{row}\n" for row in code.split("\n"))


def _dedent_hunk(body: str) -> str:
    """Remove the indentation that all the lines of a hunk share."""
    rows = body.split("\n")[:-1]
    # Where code is only added or removed, its indentation is all that says which block it is in.
    if not {"-", "+"} <= {row[0] for row in rows if row[1:].strip()}:
        return body
    indent = _find_common_indent([row[1:] for row in rows if row[0] != "\\"])
    return "".join(
        f"{row}\n" if row[0] == "\\" else f"{row[0]}{row[1:].removeprefix(indent)}\n" for row in rows
    )


def _find_common_indent(codes: list[str]) -> str:
    indents = [code[: len(code) - len(code.lstrip(" \t"))] for code in codes if code.strip()]
    return commonprefix(indents)  # noqa: RUF071  These are not paths.


def build_line_mapper(diff: str) -> Callable[[int], int]:
    """Return a function that maps a line number before one file's diff to its number afterwards."""
    ends, shifts = [], [0]
    for hunk in HUNK.finditer(diff):
        removed, added = int(hunk["old_length"] or 1), int(hunk["new_length"] or 1)
        ends.append(int(hunk["old"]) + (removed or 1))
        shifts.append(shifts[-1] + added - removed)
    return lambda line: max(1, line + shifts[bisect_right(ends, line)])
