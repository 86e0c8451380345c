"""Adds the imports that a rewrite needs."""

import re
import sys

from ast_grep_py import SgNode

from bot.rewrite.imports.names import count_uses
from bot.rewrite.imports.read import Import, list_imports
from bot.rewrite.layout import is_under_directive
from bot.syntax.nodes import get_span, is_comment
from bot.syntax.source import Source, TextEdit
from bot.syntax.trees import parse_file

PROLOGUE = re.compile(
    r"""[rRuU]?["']|#!|#.*coding[:=]|///|package |/[/*][\s*]*@(flow|jsx|ts-nocheck|\w+-environment)"""
)
LICENCE = re.compile(r"(?i)copyright|licen[cs]e|spdx-|©|all rights reserved")


def add_import(source: Source, path: str, grammar: str, wanted: Import) -> Source:
    """Return the source with an import added in the file's own style, unless it is already there."""
    root = parse_file(source.text, grammar).root
    present = list_imports(root, grammar)
    if wanted in present:
        return source
    if grammar == "go":
        return source.apply_edits(
            [_add_go_import(source, root, [each for each in present if each.module != "C"], wanted)]
        )
    header = _list_leading_imports(root, present)
    siblings = [each for each in header if each.module == wanted.module and _can_share_statement(each)]
    if siblings and _can_share_statement(wanted):
        return source.apply_edits(
            [
                _add_to_statement(
                    source, [each for each in siblings if each.statement == siblings[0].statement], wanted
                )
            ]
        )
    if grammar == "python":
        return source.apply_edits([_add_python_import(source, root, header, wanted)])
    line = _format_javascript_import(source, root, path, header, wanted)
    return source.apply_edits(
        [
            _insert_below(source, header[-1].statement, line)
            if header
            else _add_first_import(source, root, line, 1)
        ]
    )


def _list_leading_imports(root: SgNode, present: list[Import]) -> list[Import]:
    """Return the imports that come before any other code."""
    statements = {each.statement for each in present}
    code = (node for node in root.children() if node not in statements and not _is_prologue(node))
    end = next((get_span(node)[0] for node in code if not is_comment(node)), sys.maxsize)
    return [each for each in present if get_span(each.statement)[0] < end]


def _is_prologue(node: SgNode) -> bool:
    """Return whether a node must stay above the imports, as a shebang, docstring or directive must."""
    first = node.child(0)
    is_code = node.kind() == "expression_statement" and first is not None and first.kind() != "string"
    return not is_code and bool(PROLOGUE.match(node.text()))


def _can_share_statement(found: Import) -> bool:
    """Return whether an import is a named member, which may be listed with others of its module."""
    listed = found.member not in ("", "*") and not found.member.startswith("type ")
    return listed and found.item.kind() != "variable_declarator"


def _add_to_statement(source: Source, siblings: list[Import], wanted: Import) -> TextEdit:
    """Return the edit that adds a member, in alphabetical order, to the statement that imports `siblings`."""
    text = _format_member(wanted, ": " if "declaration" in siblings[0].statement.kind() else " as ")
    later = next((each for each in siblings if each.member.lower() > wanted.member.lower()), None)
    start, end = get_span((later or siblings[-1]).item)
    indent = source.text[source.line_start(start) : start]
    if indent.strip():
        return TextEdit(start, start, f"{text}, ") if later else TextEdit(end, end, f", {text}")
    if later:
        return TextEdit(start, start, f"{text},\n{indent}")
    if source.text[end] == "," and not re.search(r"[)}]", source.text[end : source.line_end(end)]):
        return _insert_below(source, siblings[-1].item, f"{indent}{text},")
    return TextEdit(end, end, f",\n{indent}{text}")


def _format_member(wanted: Import, renames: str) -> str:
    """Return an imported member's name, followed by `renames` and its alias if it has one."""
    return wanted.member if wanted.name in (wanted.member, "") else f"{wanted.member}{renames}{wanted.name}"


def _add_python_import(source: Source, root: SgNode, header: list[Import], wanted: Import) -> TextEdit:
    """Return the edit that adds an import to its section: future, standard library, other or relative."""

    def order(found: Import) -> tuple[int, bool, str]:
        top = found.module.partition(".")[0]
        section = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2 if top else 3
        return section, bool(found.member), found.module.lower()

    line = (
        f"from {wanted.module} import {_format_member(wanted, ' as ')}"
        if wanted.member
        else f"import {wanted.item.text()}"
    )
    if not header:
        return _add_first_import(source, root, line, 2)
    section = order(wanted)[0]
    earlier = [each for each in header if order(each) <= order(wanted)]
    peers = [each for each in header if order(each)[0] == section]
    if own := [each for each in earlier if order(each)[0] == section]:
        return _insert_below(source, own[-1].statement, line)
    if peers:
        return _insert_above(source, peers[0].statement, line)
    return (
        _insert_below(source, earlier[-1].statement, f"\n{line}")
        if earlier
        else _insert_above(source, header[0].statement, f"{line}\n")
    )


def _format_javascript_import(
    source: Source, root: SgNode, path: str, header: list[Import], wanted: Import
) -> str:
    """Return an import or `require` statement in the file's own module system, quotes and semicolons."""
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
        target = f"{{ {_format_member(wanted, ': ')} }}" if wanted.member else wanted.name
        return (f"const {target} = " if target else "") + f"require({quoted}){end}"
    if wanted.member.removeprefix("type "):
        clause = (
            f"{{ {_format_member(wanted, ' as ').replace(f'{wanted.name} as {wanted.name}', wanted.name)} }}"
        )
    else:
        clause = wanted.member + (
            wanted.item.text() if wanted.item.kind() == "namespace_import" else wanted.name
        )
    return "import " + (f"{clause} from " if clause else "") + quoted + end


def _add_go_import(source: Source, root: SgNode, present: list[Import], wanted: Import) -> TextEdit:
    """Return the edit that adds an import in sorted order, with the standard library in its own group."""

    def order(found: Import) -> tuple[bool, str]:
        return "." in found.module.partition("/")[0], found.module

    text = wanted.item.text()
    if not present:
        package = root.find(kind="package_clause")
        return (
            _insert_below(source, package, f"\nimport {text}")
            if package
            else _add_first_import(source, root, f"import {text}", 1)
        )
    block = [each for each in present if "\n" in each.statement.text()]
    if not block:
        # An import that the rewrite left unused is about to go, and should leave no block of one behind.
        used = [each.statement for each in present if not each.name or count_uses(root, [each.name])]
        if not used:
            return _insert_below(source, present[-1].statement, f"import {text}")
        pair = sorted([*(each for each in present if each.statement == used[0]), wanted], key=order)
        gap = "\n\t" if order(pair[0])[0] == order(pair[-1])[0] else "\n\n\t"
        return TextEdit(*get_span(used[0]), f"import (\n\t{gap.join(each.item.text() for each in pair)}\n)")
    peers = [each for each in block if order(each)[0] == order(wanted)[0]]
    if earlier := [each for each in peers if each.module < wanted.module]:
        return _insert_below(source, earlier[-1].item, f"\t{text}")
    if peers:
        return _insert_above(source, peers[0].item, f"\t{text}")
    return (
        _insert_below(source, block[-1].item, f"\n\t{text}")
        if order(wanted)[0]
        else _insert_above(source, block[0].item, f"\t{text}\n")
    )


def _add_first_import(source: Source, root: SgNode, line: str, before_definition: int) -> TextEdit:
    """Return the edit that adds a file's first import.

    It goes below the prologue, the licence and the opening comments, but above a comment that describes code.
    """
    last, in_licence = None, False
    for node in root.children():
        if not (_is_prologue(node) or is_comment(node)):
            break
        start, end = get_span(node)
        ends_paragraph = source.text.startswith("\n\n", end)
        in_licence = bool(LICENCE.search(node.text())) or (
            in_licence and not is_under_directive(source, end + 1)
        )
        if _is_prologue(node) or ends_paragraph or in_licence:
            last = node
        in_licence &= not (ends_paragraph or source.text.startswith("/*", start))
    if last:
        spaced = source.text.startswith("\n\n", source.line_end(get_span(last)[1]))
        return _insert_below(source, last, f"\n{line}" + ("" if spaced else "\n"))
    blank = before_definition if source.text.startswith(("def ", "class ", "async def ", "@")) else 1
    return TextEdit(0, 0, line + "\n" * (blank + 1))


def _insert_below(source: Source, node: SgNode, line: str) -> TextEdit:
    end = source.line_end(get_span(node)[1])
    return TextEdit(end, end, f"\n{line}")


def _insert_above(source: Source, node: SgNode, line: str) -> TextEdit:
    start = source.line_start(get_span(node)[0])
    return TextEdit(start, start, f"{line}\n")
