"""Fills a template with captured code, and parses the result to check that each capture means the same."""

import re
from collections.abc import Hashable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.rewrite.code.templates import Template
from bot.rewrite.layout import STRING_NEWLINE, UnsafeRewrite, protect_string_newlines, reindent
from bot.syntax.fragments import Fragment, parse_fragment
from bot.syntax.matching.spellings import spell_macros_as_calls
from bot.syntax.nodes import (
    Captures,
    get_inner_kind,
    get_span,
    is_comment,
    list_same_span_nodes,
    needs_parentheses,
    walk_leaves,
)
from bot.syntax.source import Source, Span, get_indent, split_around

CLOSING = re.compile(r"\s*,?\s*([)\]}])")
MEMBER_ACCESS = re.compile(r"\s*(\??\.|->)\s*")
NAME = re.compile(r"[\w$]+")
DIGITS = re.compile(r"[1-9]\d*")
MAX_LINE_WIDTH = 88
MAX_FILLINGS = 5000


class CaptureLayout(Enum):
    """How a capture is written into its placeholder."""

    PLAIN = auto()
    NEXT_LINE = auto()
    BLOCK = auto()
    """In parentheses, on lines of its own."""
    PARENTHESIZED = auto()
    DUMMY = auto()
    """Replaced by a dummy name, so that another capture can be tested alone."""


class FilledTemplate(NamedTuple):
    """The new code, its syntax tree, and the span of each capture in it."""

    text: str
    fragment: Fragment
    placeholders: list[Span]


Fillings = dict[Hashable, tuple[list[CaptureLayout], Fragment]]
"""How templates were filled so far, by a match's outline: its captures without their names and numbers."""


class TemplateFiller:
    """Fills one template with the captures of one match, keeping their layout where it can."""

    def __init__(
        self, template: Template, source: Source, span: Span, captures: Captures, fillings: Fillings
    ) -> None:
        self.template, self.source, self.span = template, source, span
        self.indent = source.indent_at(span[0])
        self.step = "\t" if "\t" in self.indent else " " * (2 if len(self.indent) % 4 else 4)
        self.captures = [_trim_list(captures[placeholder.name]) for placeholder in template.placeholders]
        self.spans = [
            (get_span(nodes[0])[0], get_span(nodes[-1])[1]) if nodes else (0, 0) for nodes in self.captures
        ]
        self.verbatim = {
            index: inside
            for index, placeholder in enumerate(template.placeholders)
            if placeholder.many
            and (inside := _find_bracket_contents(self.captures[index], *template.texts[index : index + 2]))
        }
        """The spans of lists that stay in the same kind of brackets. They are copied unchanged."""
        self.spans = [self.verbatim.get(index, span) for index, span in enumerate(self.spans)]
        self.texts = [
            protect_string_newlines(source.text[start:end], start, nodes)
            for (start, end), nodes in zip(self.spans, self.captures, strict=True)
        ]
        self.link_at = 0 if template.texts[0] else 1
        """Which of the template's texts has the first member access, if there is one."""
        self.link = self._find_chain_break()
        self._fillings, self._outline = fillings, self._find_outline()

    def _find_chain_break(self) -> re.Match[str] | None:
        """Find a line break in a chain of calls, after a receiver that starts both match and rewrite."""
        if self.link_at:
            end = self.spans[0][1] if self.spans[0][0] == self.span[0] else None
        else:
            name = NAME.match(self.source.text, self.span[0])
            end = name.end() if name else None
        link = MEMBER_ACCESS.match(self.source.text, end, self.span[1]) if end else None
        if link is None or "\n" not in link[0]:
            return None
        following = self.template.texts[self.link_at]
        return link if re.match(rf"\w*{re.escape(link[1])}", following) else None

    def fill(self) -> FilledTemplate:
        """Return the filled template, with parentheses around captures that need them.

        Raises UnsafeRewrite if a capture cannot keep its meaning.
        """
        layouts = [CaptureLayout.PLAIN] * len(self.texts)
        filled = self._try_layouts(layouts)
        if filled is None:
            layouts = [self._choose_layout(index) for index in range(len(layouts))]
            filled = self._try_layouts(layouts)
        if filled is None:
            raise UnsafeRewrite("the result does not parse")
        if self._outline and len(self._fillings) < MAX_FILLINGS:
            self._fillings[self._outline] = layouts, filled.fragment
        return self._break_long_line(filled, layouts) or filled

    def fill_as_before(self) -> FilledTemplate | None:
        """Fill the template as for an earlier match that differs only in names and numbers, or return None.

        This needs no parse, and the result has that match's syntax tree.
        """
        if not (known := self._fillings.get(self._outline)):
            return None
        layouts, fragment = known
        text, placeholders = self._render(layouts)
        return FilledTemplate(text, fragment, placeholders)

    def _find_outline(self) -> Hashable:
        """Return all that decides how the captures parse in the template, or None if that is not known."""
        are_whole = all(placeholder.is_node for placeholder in self.template.placeholders)
        if not are_whole or self.source.text.find("\n", *self.span) >= 0:
            return None
        captures = map(partial(_leave_out_names, self.source.text), self.spans, self.captures)
        return self.template, self.indent, *self.verbatim, *captures

    def _choose_layout(self, index: int) -> CaptureLayout:
        """Return the simplest layout in which a capture keeps its meaning. Raises UnsafeRewrite."""
        placeholder, text = self.template.placeholders[index], self.texts[index]
        wrapped = (
            [CaptureLayout.BLOCK, CaptureLayout.PARENTHESIZED]
            if "\n" in text
            else [CaptureLayout.PARENTHESIZED]
        )
        for layout in [
            CaptureLayout.PLAIN,
            *(wrapped if placeholder.is_node and not placeholder.many else []),
        ]:
            if self._try_layouts(
                [layout if other == index else CaptureLayout.DUMMY for other in range(len(self.texts))]
            ):
                return layout
        raise UnsafeRewrite(
            f"${placeholder.name} does not parse, or means something else, where the rewrite puts it"
        )

    def _break_long_line(self, filled: FilledTemplate, layouts: list[CaptureLayout]) -> FilledTemplate | None:
        """Break a long line before its last capture, if the old code had several lines. Otherwise None."""
        start, end = self.source.line_start(self.span[0]), self.span[1]
        if (
            not layouts
            or len(layouts) - 1 in self.verbatim
            or "\n" not in self.source.text[self.span[0] : end]
        ):
            return None
        limit = max(MAX_LINE_WIDTH, *map(len, self.source.text[start:end].split("\n")))
        text = self.source.text[start : self.span[0]] + filled.text
        placeholder = filled.placeholders[-1][0] + self.span[0] - start
        row = text[:placeholder].rpartition("\n")[2]
        if (
            len(row + text[placeholder:].partition("\n")[0]) <= limit
            or not row.strip()
            or not filled.placeholders[-1][0]
        ):
            return None
        last = self.template.placeholders[-1]
        options = (
            [CaptureLayout.NEXT_LINE, *([] if last.many else [CaptureLayout.BLOCK])] if last.is_node else []
        )
        return next(filter(None, (self._try_layouts([*layouts[:-1], layout]) for layout in options)), None)

    def _try_layouts(self, layouts: list[CaptureLayout]) -> FilledTemplate | None:
        """Fill the template with these layouts. None if it does not parse or a capture changes meaning."""
        text, placeholders = self._render(layouts)
        before, after = self.template.fragment.wrapper
        if self.template.grammar == "python" and self.indent:
            before, after = f"if _:\n{self.indent}", after.replace("\n", f"\n{self.indent}")
        parsed = text
        if self.link:  # In Python, only brackets outside the match allow the break.
            end, link = placeholders[0][1] if self.link_at else 0, self.link[0]
            parsed = text[:end] + text[end:].replace(link, link.replace("\n", " "), 1)
        fragment = parse_fragment(parsed, self.template.grammar, (before, after))
        if fragment is None:
            return None
        has_macro = self.template.grammar == "rust" and "!" in "".join(self.template.texts)
        as_calls = parse_fragment(spell_macros_as_calls(parsed), "rust") if has_macro else None
        found = (as_calls or fragment).find_nodes(placeholders)
        for index, (placeholder, nodes) in enumerate(
            zip(self.template.placeholders, self.captures, strict=True)
        ):
            at_risk = (
                placeholder.is_node
                and nodes
                and layouts[index] is not CaptureLayout.DUMMY
                and index not in self.verbatim
            )
            if at_risk and not _parses_the_same(nodes, found.get(placeholders[index])):
                return None
        return FilledTemplate(text, fragment, placeholders)

    def _render(self, layouts: list[CaptureLayout]) -> tuple[str, list[Span]]:
        """Return the filled text and the span of each capture in it."""
        prefix = self.source.text[
            max(self.source.line_start(self.span[0]), self.span[0] - 500) : self.span[0]
        ]
        texts = [re.sub(r"\n(?!\n)", f"\n{self.indent}", text) for text in self.template.texts]
        if self.link:
            texts[self.link_at] = texts[self.link_at].replace(self.link[1], self.link[0], 1)
        out, placeholders = texts[0], []
        for index, layout in enumerate(layouts):
            code, following = "_x" if layout is CaptureLayout.DUMMY else self.texts[index], texts[index + 1]
            closing = ""
            if not code:
                out, following = _drop_extra_comma(out, following)
            elif layout is not CaptureLayout.DUMMY:
                out, closing = self._surround_capture(index, layout, out, following, prefix)
                code = reindent(code, self.source, self.spans[index][0], (prefix + out).rpartition("\n")[2])
            placeholders.append((len(out), len(out) + len(code)))
            out += code + closing + following
        return out.replace(STRING_NEWLINE, "\n"), placeholders

    def _surround_capture(
        self, index: int, layout: CaptureLayout, out: str, following: str, prefix: str
    ) -> tuple[str, str]:
        """Return `out` extended up to the start of a capture, and the text to put after the capture."""
        indent = get_indent((prefix + out).rpartition("\n")[2])
        if layout is CaptureLayout.BLOCK:
            return f"{out}(\n{indent}{self.step}", f"\n{indent})"
        if layout is CaptureLayout.NEXT_LINE:
            return f"{out.rstrip(' ')}\n{indent}{self.step}", ""
        if layout is CaptureLayout.PARENTHESIZED:
            return f"{out}(", ")"
        # An argument that stays an argument keeps its line break, and the one before the closing bracket.
        start, end = self.spans[index]
        before = self.source.text[self.span[0] : start]
        gap = before[len(before.rstrip()) :]
        if (
            "\n" in gap
            and out.rstrip(" ")[-1:] == before.rstrip()[-1:]
            and out.rstrip(" ").endswith(tuple("([{,"))
        ):
            out = out.rstrip(" ") + gap
        closing = CLOSING.match(self.source.text, end, self.span[1])
        if closing and "\n" in closing[0] and "\n" in out and following.startswith(closing[1]):
            in_arguments = self.template.placeholders[index].many or "," in self.template.texts[index]
            return out, closing[0][:-1] if in_arguments else closing[0][:-1].replace(",", "")
        return out, ""


def _leave_out_names(text: str, span: Span, nodes: list[SgNode]) -> tuple[str, ...]:
    """Return the kinds of the nodes in a span, and its text without their names and the values of numbers."""
    names = (leaf for node in nodes for leaf in walk_leaves(node) if leaf.kind().endswith("identifier"))
    pieces = split_around(text, span, map(get_span, names))
    return *(node.kind() for node in nodes), DIGITS.sub("1", "\n".join(pieces))


def _trim_list(nodes: list[SgNode]) -> list[SgNode]:
    """Remove the commas and comments at both ends of a list of nodes."""
    code = [index for index, node in enumerate(nodes) if node.kind() != "," and not is_comment(node)]
    return nodes[code[0] : code[-1] + 1] if code else []


def _find_bracket_contents(nodes: list[SgNode], before: str, after: str) -> Span | None:
    """Return the span inside the brackets that a list fills, if its placeholder has the same brackets."""
    parent = nodes[0].parent() if nodes else None
    if parent is None or before[-1:] + after[:1] not in ("()", "[]", "{}"):
        return None
    first, *inside, last = parent.children() if parent.child(1) else [parent, parent]
    if (first.kind(), last.kind()) != (before[-1], after[0]) or len(_trim_list(inside)) != len(nodes):
        return None
    return get_span(first)[1], get_span(last)[0]


def _drop_extra_comma(before: str, after: str) -> tuple[str, str]:
    """Return the texts before and after an empty list, without the comma that is no longer needed."""
    if after.lstrip().startswith(","):
        return before, after.lstrip()[1:].lstrip(" ")
    return (before.rstrip()[:-1] if before.rstrip().endswith(",") else before), after


def _parses_the_same(captured: list[SgNode], placed: list[SgNode] | None) -> bool:
    """Return whether captured code has the same structure in its new place."""
    if not placed or needs_parentheses(placed[0]):
        return False
    if len(captured) > 1:
        return len(captured) in (len(placed), len(list_same_span_nodes(placed[0])[-1].children()))
    inner = list_same_span_nodes(captured[0])[-1]
    is_closed = inner.is_leaf() or inner.kind() == "token_tree"  # That is a Rust macro's pair of brackets.
    return len(placed) == 1 and (is_closed or get_inner_kind(inner) == get_inner_kind(placed[0]))
