"""Reads the imports at the top level of Python, JavaScript, TypeScript and Go."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode

from bot.syntax.nodes import find_first_error, parse


@dataclass(frozen=True)
class Import:
    """One name that an import binds. Equal ones mean the same, however they are spelled."""

    module: str
    member: str
    """Empty for the module itself."""
    name: str
    """Empty when it binds none."""
    item: SgNode = field(compare=False)
    statement: SgNode = field(compare=False)

    def clashes(self, other: Import) -> bool:
        """Return whether two imports bind the same name to different things."""
        # `import os` and `import os.path` bind the same module.
        same = all(not each.member and each.module.partition(".")[0] == each.name for each in (self, other))
        return bool(self.name) and self.name == other.name and self != other and not same


def list_imports(root: SgNode, grammar: str) -> list[Import]:
    """Return a file's top-level imports. The list is empty for a grammar that has no import reader."""
    reader = IMPORT_READERS.get(grammar)
    return [found for statement in root.children() for found in reader(statement)] if reader else []


def list_nested_imports(root: SgNode, grammar: str) -> list[Import]:
    """Return Python's imports in functions, conditions and `try`. Other languages have none."""
    if grammar != "python":
        return []
    statements = root.find_all(
        any=[{"kind": "import_statement"}, {"kind": "import_from_statement"}], inside={"kind": "block"}
    )
    return [found for statement in statements for found in _read_python_imports(statement)]


def parse_imports(statements: tuple[str, ...], grammar: str) -> list[Import]:
    """Parse a rule's import statements. Raises ValueError for any other code."""
    if statements and grammar not in IMPORT_READERS:
        raise ValueError("`requires` and `imports` work for Python, JavaScript, TypeScript and Go")
    found = []
    for statement in statements:
        root = parse(statement.strip() + "\n", grammar)
        if find_first_error(root) or not (imports := list_imports(root, grammar)):
            example = {"python": "from os import path", "go": 'import "os"'}.get(
                grammar, 'import { a } from "b"'
            )
            raise ValueError(f"`{statement}` is not a whole import statement, such as `{example}`")
        found += imports
    return found


def _get_field_text(node: SgNode, name: str) -> str:
    child = node.field(name)
    return child.text() if child else ""


def _read_python_imports(statement: SgNode) -> Iterator[Import]:
    if statement.kind() not in ("import_statement", "import_from_statement", "future_import_statement"):
        return
    module = "__future__" if "future" in statement.kind() else _get_field_text(statement, "module_name")
    for item in statement.field_children("name"):
        path, alias = _get_field_text(item, "name") or item.text(), _get_field_text(item, "alias")
        if module:
            yield Import(module, path, alias or path, item, statement)
        else:
            yield Import(path, "", alias or path.partition(".")[0], item, statement)
    if statement.text().endswith("*"):
        yield Import(module, "*", "", statement, statement)


def _read_javascript_imports(statement: SgNode) -> Iterator[Import]:
    if statement.kind() in ("lexical_declaration", "variable_declaration"):
        yield from _read_require_calls(statement)
    if statement.kind() != "import_statement":
        return
    module = _get_field_text(statement, "source")[1:-1].removeprefix("node:")
    typed = "type " if any(child.kind() == "type" for child in statement.children()) else ""
    clause = statement.find(kind="import_clause")
    if clause is None:
        yield Import(module, "", "", statement, statement)
    for part in clause.named_children() if clause else ():
        if part.kind() != "named_imports":
            yield Import(module, typed, part.text().split()[-1], part, statement)
        for item in part.find_all(kind="import_specifier"):
            member = (typed or ("type " if item.text().startswith("type ") else "")) + _get_field_text(
                item, "name"
            )
            yield Import(
                module,
                member,
                _get_field_text(item, "alias") or _get_field_text(item, "name"),
                item,
                statement,
            )


def _read_require_calls(statement: SgNode) -> Iterator[Import]:
    for declarator in statement.named_children():
        call = re.fullmatch(
            r"""require\(["'](?:node:)?([^"']+)["']\)(?:\.(\w+))?""", _get_field_text(declarator, "value")
        )
        target = declarator.field("name")
        if call and target and target.is_leaf():
            yield Import(call[1], call[2] or "", target.text(), declarator, statement)
        elif call and target:
            for item in target.named_children():
                member, name = (
                    _get_field_text(item, "key") or item.text(),
                    _get_field_text(item, "value") or item.text(),
                )
                yield Import(call[1], member, name, item, statement)


def _read_go_imports(statement: SgNode) -> Iterator[Import]:
    for item in statement.find_all(kind="import_spec") if statement.kind() == "import_declaration" else ():
        module = _get_field_text(item, "path")[1:-1]
        name = _get_field_text(item, "name") or re.sub(r"[/.]v\d+$", "", module).rpartition("/")[
            2
        ].removeprefix("go-")
        yield Import(module, "", "" if name in ("_", ".") else name, item, statement)


IMPORT_READERS: dict[str, Callable[[SgNode], Iterator[Import]]] = {
    "python": _read_python_imports,
    "javascript": _read_javascript_imports,
    "typescript": _read_javascript_imports,
    "tsx": _read_javascript_imports,
    "go": _read_go_imports,
}
