"""Places where a rewrite would parse as intended and still change what the code does."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ast_grep_py import SgNode

from bot.rewrite.code.filling import FilledTemplate
from bot.rewrite.code.hidden import CodeMatch
from bot.rewrite.code.templates import Template
from bot.rewrite.layout import UnsafeRewrite
from bot.syntax.nodes import (
    CHAIN,
    find_errors,
    find_first_error,
    find_statement,
    get_span,
    has_misread_await,
)
from bot.syntax.source import Source
from bot.syntax.trees import SyntaxTree

FEATURE_TESTS = (
    r"typeof +{0}\.{1}\b(?![(.])",
    r"(?<![\w.]){0}\.{1}\s*(?:\?(?![.?])|&&|\|\||[!=]==)",
    r"(?:\bif *\(|!|&& *){0}\.{1} *[);]",
    r"""hasattr\({0}, *["']{1}["']""",
    r"""["']{1}["'] in {0}\b""",
)


def check_readable(tree: SyntaxTree, node: SgNode, names: set[str]) -> None:
    """Raise UnsafeRewrite if code that the grammar cannot read is near a match, or has one of the names."""
    if find_first_error(find_statement(node)) or any(each.kind() == "ERROR" for each in node.ancestors()):
        raise UnsafeRewrite("the grammar cannot read the code around it")
    if unsure := names & _list_unread_words(tree):
        raise UnsafeRewrite(f"the grammar cannot read code that may define `{min(unsure)}`")


@lru_cache(1)  # Each site of a file asks.
def _list_unread_words(tree: SyntaxTree) -> set[str]:
    return {word for error in find_errors(tree.root) for word in re.findall(r"[\w$]+", error.text())}


@lru_cache(8)  # Each site of a file asks.
def find_feature_test(text: str, calls: tuple[tuple[str, ...], ...]) -> str | None:
    """Return the first `object.method` of the calls whose existence the file tests, or None."""
    for owner, member in calls:
        if member in text and any(re.search(test.format(owner, member), text) for test in FEATURE_TESTS):
            return f"{owner}.{member}"
    return None


def check_handler(match: SgNode, calls: Iterable[tuple[str, ...]]) -> None:
    """Raise UnsafeRewrite if a match is what runs after the rule's new call has failed."""
    for handler in (
        outer for outer in match.ancestors() if outer.kind() in ("catch_clause", "except_clause")
    ):
        tried = "".join(each.text() for each in handler.prev_all())
        if call := next((name for name in map(".".join, calls) if f"{name}(" in tried), None):
            raise UnsafeRewrite(f"it runs when `{call}` has failed, so it is the fallback for it")


def check_await(match: SgNode, pattern: SgNode) -> None:
    """Raise UnsafeRewrite if the grammar has made the `await` before some code a part of the match."""
    if has_misread_await(match) and not has_misread_await(pattern):
        raise UnsafeRewrite("the grammar misreads the `await` before it, which the rewrite would move")


def check_base_type(match: SgNode, filled: FilledTemplate) -> None:
    """Raise UnsafeRewrite if a class would implement a type that has no name, such as `T[]`."""
    parent = match.parent()
    if (
        parent
        and parent.kind() == "implements_clause"
        and not re.fullmatch(r"(?s)[\w$.]+(<.*>)?", filled.text)
    ):
        raise UnsafeRewrite("a class can implement only a type that has a name")


def check_f_string(match: CodeMatch, old: str, new: str) -> None:
    """Raise UnsafeRewrite if a match is in a Python f-string that would not take the new code as it is."""
    for field in [outer for outer in match.ancestors if outer.kind() == "interpolation"]:
        string = field.parent()
        quote = string.text()[-1] if string else '"'
        if any(child.kind() == "=" for child in field.children()):
            raise UnsafeRewrite("the f-string prints this code's own text")
        # Before Python 3.12, an f-string cannot hold its own quote, a backslash, a comment or a line break.
        added = [each for each in (quote, "\\", "#", "\n") if new.count(each) > old.count(each)]
        if added or ":=" in new or (new.startswith("{") and get_span(field)[0] + 1 == match.span[0]):
            raise UnsafeRewrite("the result would mean something else inside an f-string, or not parse there")


def check_strings(template: Template, filled: FilledTemplate) -> None:
    """Raise UnsafeRewrite if a capture goes into one of the rewrite's strings, and does not fit there."""
    for placeholder, (start, end) in zip(template.placeholders, filled.placeholders, strict=True):
        if placeholder.forbidden:
            unescaped = re.sub(r"\\.", r"\\", filled.text[start:end])
            if any(each in unescaped for each in placeholder.forbidden):
                raise UnsafeRewrite(
                    f"${placeholder.name} goes into a string of the rewrite, which cannot hold its quotes, "
                    "backslashes or line breaks"
                )


def check_quoted_types(filled: FilledTemplate) -> None:
    """Raise UnsafeRewrite if a captured string becomes an operand of `|`, as `"A" | None` fails to run."""
    for start, end in filled.placeholders:
        beside = filled.text[:start].rstrip()[-1:] + filled.text[end:].lstrip()[:1]
        if "|" in beside and re.fullmatch(r"""(["']).*\1""", filled.text[start:end], re.DOTALL):
            raise UnsafeRewrite(f"{filled.text[start:end][:60]} is a string, which `|` does not take")


def check_optional_chain(source: Source, match: SgNode, filled: FilledTemplate) -> None:
    """Raise UnsafeRewrite if a `?.` before or in the match would no longer skip the rest of the chain."""
    link: SgNode | None = match
    while link and CHAIN.fullmatch(link.kind()):
        operator = link.child(1)
        link = link.child(0)
        if operator and operator.text() == "?.":
            kept = source.text[get_span(match)[0] : get_span(operator)[1]]
            is_chain = CHAIN.fullmatch(filled.fragment.kind)
            if "?." in filled.text and not (
                is_chain and "".join(filled.text.split()).startswith("".join(kept.split()))
            ):
                raise UnsafeRewrite("the rewrite would run even where `?.` now skips this code")
