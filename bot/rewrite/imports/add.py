"""Adds the imports that a rewrite needs."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

from bot.rewrite.imports.names import count_uses
from bot.rewrite.imports.read import Import, list_imports
from bot.syntax.nodes import get_span, is_comment, parse
from bot.syntax.source import Source, TextEdit

if TYPE_CHECKING:
    from ast_grep_py import SgNode

PROLOGUE = re.compile(
    r"""[rRuU]?["']|#!|#.*coding[:=]|///|package |/[/*][\s*]*@(flow|jsx|ts-nocheck|\w+-environment)"""
)


def add_import(source: Source, path: str, grammar: str, wanted: Import) -> Source:
    root = parse(source.text, grammar)
    present = list_imports(root, grammar)
    if wanted in present:
        return source
    if grammar == "go":
        return source.edited([_go(source, root, [each for each in present if each.module != "C"], wanted)])
    header = _header(root, present)
    kin = [
        each for each in header if each.module == wanted.module and _kind(each) == _kind(wanted) != "other"
    ]
    if kin:
        return source.edited(
            [_merged(source, [each for each in kin if each.statement == kin[0].statement], wanted)]
        )
    if grammar == "python":
        return source.edited([_python(source, root, header, wanted)])
    line = _script_statement(source, root, path, header, wanted)
    return source.edited(
        [_below(source, header[-1].statement, line) if header else _first(source, root, line, 1)]
    )


def _header(root: SgNode, present: list[Import]) -> list[Import]:
    """The imports that come before any other code."""
    statements = {each.statement for each in present}
    code = (node for node in root.children() if node not in statements and not _is_prologue(node))
    end = next((get_span(node)[0] for node in code if not is_comment(node)), sys.maxsize)
    return [each for each in present if get_span(each.statement)[0] < end]


def _is_prologue(node: SgNode) -> bool:
    first = node.child(0)
    is_code = node.kind() == "expression_statement" and first is not None and first.kind() != "string"
    return not is_code and bool(PROLOGUE.match(node.text()))


def _kind(found: Import) -> str:
    """Names of one kind, from one module, share a statement."""
    listed = found.member not in ("", "*") and not found.member.startswith("type ")
    return "member" if listed and found.item.kind() != "variable_declarator" else "other"


def _merged(source: Source, kin: list[Import], wanted: Import) -> TextEdit:
    text = _member(wanted, ": " if "declaration" in kin[0].statement.kind() else " as ")
    later = next((each for each in kin if each.member.lower() > wanted.member.lower()), None)
    start, end = get_span((later or kin[-1]).item)
    indent = source.text[source.line_start(start) : start]
    if indent.strip():
        return TextEdit(start, start, f"{text}, ") if later else TextEdit(end, end, f", {text}")
    if later:
        return TextEdit(start, start, f"{text},\n{indent}")
    if source.text[end] == "," and not re.search(r"[)}]", source.text[end : source.line_end(end)]):
        return _below(source, kin[-1].item, f"{indent}{text},")
    return TextEdit(end, end, f",\n{indent}{text}")


def _member(wanted: Import, renames: str) -> str:
    return wanted.member if wanted.name in (wanted.member, "") else f"{wanted.member}{renames}{wanted.name}"


def _python(source: Source, root: SgNode, header: list[Import], wanted: Import) -> TextEdit:
    def order(found: Import) -> tuple[int, bool, str]:
        top = found.module.partition(".")[0]
        section = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2 if top else 3
        return section, bool(found.member), found.module.lower()

    line = (
        f"from {wanted.module} import {_member(wanted, ' as ')}"
        if wanted.member
        else f"import {wanted.item.text()}"
    )
    if not header:
        return _first(source, root, line, 2)
    section = order(wanted)[0]
    earlier = [each for each in header if order(each) <= order(wanted)]
    peers = [each for each in header if order(each)[0] == section]
    if own := [each for each in earlier if order(each)[0] == section]:
        return _below(source, own[-1].statement, line)
    if peers:
        return _above(source, peers[0].statement, line)
    return (
        _below(source, earlier[-1].statement, f"\n{line}")
        if earlier
        else _above(source, header[0].statement, f"{line}\n")
    )


def _script_statement(source: Source, root: SgNode, path: str, header: list[Import], wanted: Import) -> str:
    """In the file's own module system, quotes and semicolons."""
    written = wanted.statement.text()
    module = re.findall(r"""["']([^"']+)["']""", written)[-1]
    model = header[-1].statement.text() if header else written
    quoted = f"'{module}'" if "'" in model else f'"{module}"'
    end = ";" if model.endswith(";") or (not header and ";\n" in source.text) else ""
    is_module = any(node.kind() in ("import_statement", "export_statement") for node in root.children())
    common = path.endswith(".cjs") or re.search(
        r"\brequire\(|\bmodule\.exports\b|^exports\.", source.text, re.M
    )
    if not is_module and path.endswith((".js", ".jsx", ".cjs")) and (common or "require(" in written):
        target = f"{{ {_member(wanted, ': ')} }}" if wanted.member else wanted.name
        return (f"const {target} = " if target else "") + f"require({quoted}){end}"
    if wanted.member.removeprefix("type "):
        clause = f"{{ {_member(wanted, ' as ').replace(f'{wanted.name} as {wanted.name}', wanted.name)} }}"
    else:
        clause = wanted.member + (
            wanted.item.text() if wanted.item.kind() == "namespace_import" else wanted.name
        )
    return "import " + (f"{clause} from " if clause else "") + quoted + end


def _go(source: Source, root: SgNode, present: list[Import], wanted: Import) -> TextEdit:
    def order(found: Import) -> tuple[bool, str]:
        return "." in found.module.partition("/")[0], found.module

    text = wanted.item.text()
    if not present:
        package = root.find(kind="package_clause")
        return (
            _below(source, package, f"\nimport {text}")
            if package
            else _first(source, root, f"import {text}", 1)
        )
    block = [each for each in present if "\n" in each.statement.text()]
    if not block:
        # An import that the rewrite left unused is about to go, and should leave no block of one behind.
        used = [each.statement for each in present if not each.name or count_uses(root, [each.name])]
        if not used:
            return _below(source, present[-1].statement, f"import {text}")
        pair = sorted([*(each for each in present if each.statement == used[0]), wanted], key=order)
        gap = "\n\t" if order(pair[0])[0] == order(pair[-1])[0] else "\n\n\t"
        return TextEdit(*get_span(used[0]), f"import (\n\t{gap.join(each.item.text() for each in pair)}\n)")
    peers = [each for each in block if order(each)[0] == order(wanted)[0]]
    if earlier := [each for each in peers if each.module < wanted.module]:
        return _below(source, earlier[-1].item, f"\t{text}")
    if peers:
        return _above(source, peers[0].item, f"\t{text}")
    return (
        _below(source, block[-1].item, f"\n\t{text}")
        if order(wanted)[0]
        else _above(source, block[0].item, f"\t{text}\n")
    )


def _first(source: Source, root: SgNode, line: str, before_definition: int) -> TextEdit:
    """A file's first import goes below its prologue and its opening comments, but above a comment on code."""
    last = None
    for node in root.children():
        if not (_is_prologue(node) or is_comment(node)):
            break
        if _is_prologue(node) or source.text.startswith("\n\n", get_span(node)[1]):
            last = node
    if last:
        spaced = source.text.startswith("\n\n", source.line_end(get_span(last)[1]))
        return _below(source, last, f"\n{line}" + ("" if spaced else "\n"))
    blank = before_definition if source.text.startswith(("def ", "class ", "async def ", "@")) else 1
    return TextEdit(0, 0, line + "\n" * (blank + 1))


def _below(source: Source, node: SgNode, line: str) -> TextEdit:
    end = source.line_end(get_span(node)[1])
    return TextEdit(end, end, f"\n{line}")


def _above(source: Source, node: SgNode, line: str) -> TextEdit:
    start = source.line_start(get_span(node)[0])
    return TextEdit(start, start, f"{line}\n")
