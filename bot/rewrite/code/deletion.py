"""Deletes a statement, for a rule whose rewrite is empty."""

import re

from ast_grep_py import SgNode

from bot.rewrite.conditions import ParsedFile
from bot.rewrite.layout import (
    UnsafeRewrite,
    delete_own_lines,
    find_joining_statement,
    is_under_directive,
    relocate_comments,
)
from bot.rewrite.replacements import Replacement
from bot.syntax.matching.patterns import Pattern
from bot.syntax.nodes import (
    get_span,
    is_comment,
)
from bot.syntax.source import TextEdit

BODY = re.compile(r"statements$|statement_list|block$|body|program|module|source_file|compound_statement")
SCRIPTS = ("javascript", "typescript", "tsx")


def is_in_block(node: SgNode) -> bool:
    parent = node.parent()
    return parent is not None and bool(BODY.search(parent.kind()))


def build_deletion(file: ParsedFile, statement: SgNode, patterns: list[Pattern]) -> Replacement:
    """Build the replacement that deletes a statement, for an empty rewrite. Raises UnsafeRewrite."""
    source = file.source
    edit = delete_own_lines(source, get_span(statement))
    if (
        edit is None
        or not is_in_block(statement)
        or is_under_directive(source, edit.start)
        or relocate_comments(source, statement, get_span(statement), [])
    ):
        raise UnsafeRewrite(
            "an empty rewrite removes only a statement that has its lines to itself, with no comment"
        )
    earlier = previous.text() if (previous := statement.prev()) and not is_comment(previous) else ""
    is_ended = earlier.endswith(";") and not any(pattern.may_match(earlier) for pattern in patterns)
    if file.grammar in SCRIPTS and not is_ended and (following := find_joining_statement(statement)):
        start = get_span(following)[0]
        return Replacement(edit, other_edits=(TextEdit(start, start, ";"),))
    return Replacement(edit)
