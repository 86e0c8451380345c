"""A site's shape: its code without the variable names and literal values that vary among its kin."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from bot.core.sites import Site
from bot.syntax.nodes import get_span, is_comment, walk_leaves
from bot.syntax.patterns import Captures, get_captured_spans

if TYPE_CHECKING:
    from ast_grep_py import SgNode

CODE = "code: "
MEMBER = frozenset({".", "?.", "->", "::"})
LITERAL = re.compile(r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|\d[\w.]*)""")
BRACKETS = re.compile(r"\(.*\)|\[.*\]|\{.*\}", re.DOTALL)
MAX_LENGTH = 200


def compute_code_shape(match: SgNode, captures: Captures) -> str:
    """Captured code is incidental, unless it says what is called or on what: `arrow.get(_, tz=_)`."""
    held = get_captured_spans(captures)
    found = walk_leaves(match, lambda node: get_span(node) in held or is_comment(node))
    nodes = [node for node in found if not is_comment(node)]
    texts = ["", *(node.text() for node in nodes), ""]
    words = []
    for node, before, text, after in zip(nodes, texts, texts[1:], texts[2:], strict=False):
        if not node.is_named() or get_span(node) not in held:
            words.append("" if text == "," and after in (")", "]", "}") else LITERAL.sub("_", text))
        elif before in MEMBER or after in MEMBER or after == "(":
            words.append(BRACKETS.sub("(…)", LITERAL.sub("_", text)))
        else:
            words.append(_argument(node))
    shape = re.sub(r"(?<!\w) | (?!\w)", "", " ".join(" ".join(words).split()))
    return CODE + shape.replace(",", ", ")[:MAX_LENGTH]


def compute_text_shape(text: str) -> str:
    """For a regular expression's match, or a linter's message."""
    return "text: " + " ".join(LITERAL.sub("_", text).split())[:MAX_LENGTH]


def is_pattern_match(site: Site) -> bool:
    """Whether a site is exactly what a pattern matched, rather than a line or a file that holds something."""
    return site.shape.startswith(CODE)


def _argument(node: SgNode) -> str:
    kind, first = node.kind(), node.child(0)
    if first and kind == "keyword_argument":
        return f"{first.text()}=_"
    return "*_" if re.search("splat|spread|variadic", kind) else "_"
