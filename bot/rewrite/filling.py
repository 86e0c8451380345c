"""Fills a template with captured code, and parses the result to see that each capture means the same."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from bot.rewrite.layout import STRING_NEWLINE, UnsafeRewrite, protect_string_newlines, reindent
from bot.rewrite.templates import Template
from bot.syntax.fragments import Fragment, parse_fragment
from bot.syntax.nodes import get_span, is_comment, list_same_span_nodes, needs_parentheses
from bot.syntax.patterns import Captures
from bot.syntax.source import Source, Span, get_indent

if TYPE_CHECKING:
    from ast_grep_py import SgNode

NOT_A_VALUE = re.compile("keyword_argument|splat|spread|variadic_argument")
CLOSING = re.compile(r"\s*,?\s*([)\]}])")
MEMBER_ACCESS = re.compile(r"\s*(\??\.|->)\s*")
MAX_LINE_WIDTH = 88


class CaptureLayout(Enum):
    PLAIN = auto()
    NEXT_LINE = auto()
    BLOCK = auto()
    """In parentheses, on lines of its own."""
    WRAPPED = auto()
    BLANK = auto()
    """Left as a name, while another capture is tried."""


class FilledTemplate(NamedTuple):
    text: str
    fragment: Fragment
    holes: list[Span]


class TemplateFiller:
    """One template at one match."""

    def __init__(self, template: Template, source: Source, span: Span, captures: Captures) -> None:
        self.template, self.source, self.span = template, source, span
        self.indent = source.indent_at(span[0])
        self.step = "\t" if "\t" in self.indent else " " * (2 if len(self.indent) % 4 else 4)
        self.captures = [_trimmed(captures[hole.name]) for hole in template.holes]
        self.spans = [
            (get_span(nodes[0])[0], get_span(nodes[-1])[1]) if nodes else (0, 0) for nodes in self.captures
        ]
        self.verbatim = {
            index: inside
            for index, hole in enumerate(template.holes)
            if hole.many and (inside := _bracketed(self.captures[index], *template.texts[index : index + 2]))
        }
        """A list that fills the same brackets before and after keeps all that is between them."""
        self.spans = [self.verbatim.get(index, span) for index, span in enumerate(self.spans)]
        self.texts = [
            protect_string_newlines(source.text[start:end], start, nodes)
            for (start, end), nodes in zip(self.spans, self.captures, strict=True)
        ]
        self.link = self._broken_link()

    def _broken_link(self) -> re.Match[str] | None:
        """The line break in a chain of calls, after a receiver that starts both the match and the rewrite."""
        if not self.spans or self.template.texts[0] or self.spans[0][0] != self.span[0]:
            return None
        link = MEMBER_ACCESS.match(self.source.text, self.spans[0][1], self.span[1])
        return link if link and "\n" in link[0] and self.template.texts[1].startswith(link[1]) else None

    def result(self) -> FilledTemplate:
        for hole, nodes in zip(self.template.holes, self.captures, strict=True):
            if not hole.many and nodes and NOT_A_VALUE.search(nodes[0].kind()):
                raise UnsafeRewrite(
                    f"${hole.name} is `{nodes[0].text()[:60]}`, which is not a plain argument"
                )
        forms = [CaptureLayout.PLAIN] * len(self.texts)
        filled = self._tried(forms)
        if filled is None:
            forms = [self._form_for(index) for index in range(len(forms))]
            filled = self._tried(forms)
        if filled is None:
            raise UnsafeRewrite("the result does not parse")
        return self._narrower(filled, forms) or filled

    def _form_for(self, index: int) -> CaptureLayout:
        hole, text = self.template.holes[index], self.texts[index]
        wrapped = [CaptureLayout.BLOCK, CaptureLayout.WRAPPED] if "\n" in text else [CaptureLayout.WRAPPED]
        for form in [CaptureLayout.PLAIN, *(wrapped if hole.is_node and not hole.many else [])]:
            if self._tried(
                [form if other == index else CaptureLayout.BLANK for other in range(len(self.texts))]
            ):
                return form
        raise UnsafeRewrite(
            f"${hole.name} does not parse, or means something else, where the rewrite puts it"
        )

    def _narrower(self, filled: FilledTemplate, forms: list[CaptureLayout]) -> FilledTemplate | None:
        """Breaks a long line before its last capture, if the code was on several lines to begin with."""
        start, end = self.source.line_start(self.span[0]), self.span[1]
        if not forms or len(forms) - 1 in self.verbatim or "\n" not in self.source.text[self.span[0] : end]:
            return None
        limit = max(MAX_LINE_WIDTH, *map(len, self.source.text[start:end].split("\n")))
        text = self.source.text[start : self.span[0]] + filled.text
        hole = filled.holes[-1][0] + self.span[0] - start
        row = text[:hole].rpartition("\n")[2]
        if len(row + text[hole:].partition("\n")[0]) <= limit or not row.strip() or not filled.holes[-1][0]:
            return None
        last = self.template.holes[-1]
        options = (
            [CaptureLayout.NEXT_LINE, *([] if last.many else [CaptureLayout.BLOCK])] if last.is_node else []
        )
        return next(filter(None, (self._tried([*forms[:-1], form]) for form in options)), None)

    def _tried(self, forms: list[CaptureLayout]) -> FilledTemplate | None:
        text, holes = self._text(forms)
        before, after = self.template.fragment.setting
        if self.template.grammar == "python" and self.indent:
            before, after = f"if _:\n{self.indent}", after.replace("\n", f"\n{self.indent}")
        parsed = text
        if self.link:  # In Python, only brackets outside the match allow the break.
            end, link = holes[0][1], self.link[0]
            parsed = text[:end] + text[end:].replace(link, link.replace("\n", " "), 1)
        fragment = parse_fragment(parsed, self.template.grammar, (before, after))
        if fragment is None:
            return None
        found = fragment.at(holes)
        for index, (hole, nodes) in enumerate(zip(self.template.holes, self.captures, strict=True)):
            at_risk = (
                hole.is_node
                and nodes
                and forms[index] is not CaptureLayout.BLANK
                and index not in self.verbatim
            )
            if at_risk and not _same(nodes, found.get(holes[index])):
                return None
        return FilledTemplate(text, fragment, holes)

    def _text(self, forms: list[CaptureLayout]) -> tuple[str, list[Span]]:
        prefix = self.source.text[
            max(self.source.line_start(self.span[0]), self.span[0] - 500) : self.span[0]
        ]
        texts = [re.sub(r"\n(?!\n)", f"\n{self.indent}", text) for text in self.template.texts]
        if self.link:
            texts[1] = texts[1].replace(self.link[1], self.link[0], 1)
        out, holes = texts[0], []
        for index, form in enumerate(forms):
            code, following = "_x" if form is CaptureLayout.BLANK else self.texts[index], texts[index + 1]
            closing = ""
            if not code:
                out, following = _joined(out, following)
            elif form is not CaptureLayout.BLANK:
                out, closing = self._opened(index, form, out, following, prefix)
                code = reindent(code, self.source, self.spans[index][0], (prefix + out).rpartition("\n")[2])
            holes.append((len(out), len(out) + len(code)))
            out += code + closing + following
        return out.replace(STRING_NEWLINE, "\n"), holes

    def _opened(
        self, index: int, form: CaptureLayout, out: str, following: str, prefix: str
    ) -> tuple[str, str]:
        """The text up to a capture, and what closes the capture."""
        indent = get_indent((prefix + out).rpartition("\n")[2])
        if form is CaptureLayout.BLOCK:
            return f"{out}(\n{indent}{self.step}", f"\n{indent})"
        if form is CaptureLayout.NEXT_LINE:
            return f"{out.rstrip(' ')}\n{indent}{self.step}", ""
        if form is CaptureLayout.WRAPPED:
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
            in_arguments = self.template.holes[index].many or "," in self.template.texts[index]
            return out, closing[0][:-1] if in_arguments else closing[0][:-1].replace(",", "")
        return out, ""


def _trimmed(nodes: list[SgNode]) -> list[SgNode]:
    """Without the commas and comments at the edges of a list."""
    code = [index for index, node in enumerate(nodes) if node.kind() != "," and not is_comment(node)]
    return nodes[code[0] : code[-1] + 1] if code else []


def _bracketed(nodes: list[SgNode], before: str, after: str) -> Span | None:
    """The inside of the brackets that a list fills, if the texts around its hole have the same."""
    parent = nodes[0].parent() if nodes else None
    if parent is None or before[-1:] + after[:1] not in ("()", "[]", "{}"):
        return None
    first, *inside, last = parent.children() if parent.child(1) else [parent, parent]
    if (first.kind(), last.kind()) != (before[-1], after[0]) or len(_trimmed(inside)) != len(nodes):
        return None
    return get_span(first)[1], get_span(last)[0]


def _joined(before: str, after: str) -> tuple[str, str]:
    """Drops the comma that an empty list leaves over."""
    if after.lstrip().startswith(","):
        return before, after.lstrip()[1:].lstrip(" ")
    return (before.rstrip()[:-1] if before.rstrip().endswith(",") else before), after


def _same(captured: list[SgNode], placed: list[SgNode] | None) -> bool:
    if not placed or needs_parentheses(placed[0]):
        return False
    if len(captured) > 1:
        return len(captured) in (len(placed), len(list_same_span_nodes(placed[0])[-1].children()))
    inner = list_same_span_nodes(captured[0])[-1]
    return len(placed) == 1 and (
        inner.is_leaf() or inner.kind() == list_same_span_nodes(placed[0])[-1].kind()
    )
