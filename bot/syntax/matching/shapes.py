"""Computes a site's shape: its code without variable names and literals, which similar sites share."""

import re
from functools import lru_cache

from ast_grep_py import SgNode

from bot.core.data.sites import Site
from bot.syntax.matching.patterns import get_captured_spans
from bot.syntax.nodes import NodeMatch, get_span, is_comment, walk_leaves
from bot.syntax.respellings import MACRO_MARK
from bot.syntax.source import Source, Span

CODE_PREFIX = "code: "
NEAR_MISS_PREFIX = "near: "
MEMBER_OPERATORS = frozenset({".", "?.", "->", "::"})
LITERAL = re.compile(r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|\d[\w.]*)""")
BRACKETS = re.compile(r"\(.*\)|\[.*\]|\{.*\}", re.DOTALL)
SPREAD = re.compile("splat|spread|variadic")
MAX_LENGTH = 200


def compute_code_shape(match: NodeMatch) -> str:
    """Return the shape of a pattern's match, such as `code: arrow.get(_, tz=_)`.

    Captured code becomes `_`, unless it names what is called or the object that it is called on.
    """
    held = get_captured_spans(match.captures)
    found = walk_leaves(match.node, lambda node: get_span(node) in held or is_comment(node))
    nodes = [node for node in found if not is_comment(node)]
    texts = ["", *map(SgNode.text, nodes), ""]
    words = []
    for node, before, text, after in zip(nodes, texts, texts[1:], texts[2:], strict=False):
        if not node.is_named() or get_span(node) not in held:
            words.append("" if text == "," and after in (")", "]", "}") else text)
        elif before in MEMBER_OPERATORS or after in MEMBER_OPERATORS or after == "(":
            words.append(BRACKETS.sub("(…)", LITERAL.sub("_", text)))
        else:
            words.append(_mask_argument(node))
    return _join_shape(*words)


@lru_cache(256)  # Most sites share their shape with many others.
def _join_shape(*words: str) -> str:
    masked = " ".join(LITERAL.sub("_", word) for word in words)
    shape = re.sub(r"(?<!\w) | (?!\w)", "", " ".join(masked.split()))
    return CODE_PREFIX + shape.replace(",", ", ").replace(MACRO_MARK, "!")[:MAX_LENGTH]


def compute_text_shape(text: str) -> str:
    """Return the shape of a regular expression's match or a linter's message: its literals become `_`."""
    return "text: " + " ".join(LITERAL.sub("_", text).split())[:MAX_LENGTH]


def compute_near_miss_shape(source: Source, span: Span) -> str:
    """Return the shape of the near miss whose main name has this span, such as `near: typing.List[`."""
    before = re.search(r"(?:\w+(?:\??\.|->|::))?$", source.text[max(span[0] - MAX_LENGTH, 0) : span[0]])
    after = re.match(r"[(\[<!]?", source.text[span[1] : span[1] + 1])
    return f"{NEAR_MISS_PREFIX}{before and before[0]}{source.display(*span)}{after and after[0]}"


def is_near_miss(site: Site) -> bool:
    """Return whether a site is only code that resembles a pattern."""
    return site.shape.startswith(NEAR_MISS_PREFIX)


def is_pattern_match(site: Site) -> bool:
    """Return whether a site is a code pattern's match, rather than a line, a file or matched text."""
    return site.shape.startswith(CODE_PREFIX)


def _mask_argument(node: SgNode) -> str:
    """Return `_`, `name=_` or `*_` in place of a captured argument."""
    kind = node.kind()
    if kind == "keyword_argument" and (name := node.child(0)):
        return f"{name.text()}=_"
    return "*_" if SPREAD.search(kind) else "_"
