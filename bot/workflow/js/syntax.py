"""Static checks on a script's syntax tree, and the reading of its `meta`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import quickjs
from ast_grep_py import SgNode, SgRoot

MAX_META_DEPTH = 20
TYPESCRIPT = (
    "type_annotation",
    "type_alias_declaration",
    "type_arguments",
    "type_parameters",
    "interface_declaration",
    "enum_declaration",
    "as_expression",
    "satisfies_expression",
    "non_null_expression",
    "optional_parameter",
)
MEMBER = r"""\s*(\??\.\s*({0})|\[['"]({0})['"]\])"""
FORBIDDEN = {
    "Date": f"^Date({MEMBER.format('now|parse|UTC')})?$",
    "Math": f"^Math{MEMBER.format('random')}$",
}
FUNCTIONS = {
    "program",
    "arrow_function",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
}
BLOCKS = {"statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body", "class"}
PATTERNS = {"formal_parameters", "array_pattern", "object_pattern", "rest_pattern"}
BINDING_FIELDS = {
    "variable_declarator": "name",
    "function_declaration": "name",
    "function_expression": "name",
    "class_declaration": "name",
    "class": "name",
    "arrow_function": "parameter",
    "catch_clause": "parameter",
    "for_in_statement": "left",
    "assignment_pattern": "left",
    "object_assignment_pattern": "left",
    "pair_pattern": "value",
}


class InvalidScript(Exception):
    """A script cannot be run. `line` is where the problem is, if that is known."""

    def __init__(self, where: SgNode | int | None, reason: str) -> None:
        super().__init__(reason)
        self.line = where.range().start.line + 1 if isinstance(where, SgNode) else where


def parse(source: str) -> SgNode:
    """Return a script's syntax tree, or raise InvalidScript if it uses TypeScript or imports."""
    root = SgRoot(source, "javascript").root()
    if root.find(kind="ERROR"):
        typed = SgRoot(source, "typescript").root()
        if not typed.find(kind="ERROR") and (node := typed.find(**_match_kinds(*TYPESCRIPT))):
            raise InvalidScript(
                node, "Scripts are plain JavaScript, even in .ts files. Remove the TypeScript."
            )
    if node := root.find(kind="import_statement") or root.find(
        kind="call_expression", has={"field": "function", "kind": "import"}
    ):
        raise InvalidScript(
            node, "A script cannot import anything. Do file, network and package work in an agent."
        )
    return root


def make_runnable(source: str, root: SgNode, meta: SgNode | None) -> str:
    """Return the source without its `meta` export, keeping every statement on its original line."""
    edits = []
    if meta:
        edits.append((meta.range().start.index, meta.range().end.index, ";" + "\n" * meta.text().count("\n")))
    # QuickJS records no line for destructuring, and would blame an earlier one. It does for `0;`.
    patterns = _match_kinds("object_pattern", "array_pattern")
    for node in root.find_all(
        all=[_match_kinds("lexical_declaration", "variable_declaration", "for_in_statement")],
        has={"any": [patterns, {"kind": "variable_declarator", "has": patterns}]},
        inside=_match_kinds("program", "statement_block"),
    ):
        edits.append((node.range().start.index, node.range().start.index, "0;"))
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        pieces += [source[done:start], text]
        done = end
    return "".join(pieces) + source[done:]


def check_compiles(code: str) -> None:
    """Raise InvalidScript if QuickJS cannot compile the code. It is stricter than the tree's parser."""
    if "\0" in code:
        raise InvalidScript(
            code.count("\n", 0, code.index("\0")) + 1, "A script cannot hold NUL. Write it as \\0."
        )
    try:
        quickjs.Context().compile(code)
    except quickjs.JSException as error:
        line = re.search(r"<input>:(\d+)", str(error))
        reason = str(error).partition("\n")[0]
        if "call stack" in reason:
            raise InvalidScript(None, "The script is nested too deeply.") from None
        raise InvalidScript(int(line[1]) if line else None, reason) from None


def forbid_date_and_random(root: SgNode) -> None:
    """Raise InvalidScript if the script calls the global Date or Math.random directly.

    Indirect calls are stopped by the prelude when they happen.
    """
    for name, called in FORBIDDEN.items():
        callees: Any = [{"has": {"field": field, "regex": called}} for field in ("function", "constructor")]
        if not (calls := root.find_all(all=[_match_kinds("call_expression", "new_expression")], any=callees)):
            continue
        uses = root.find_all(
            all=[_match_kinds("identifier", "shorthand_property_identifier_pattern")], regex=f"^{name}$"
        )
        shadowed = {scope for use in uses if (scope := _find_declaring_scope(use))}
        for call in calls:
            if shadowed.isdisjoint(call.ancestors()):
                callee = ".".join(re.findall(r"\w+", next(_list_children(call)).text()))
                advice = "Pass times and seeds in args."
                raise InvalidScript(
                    call, f"{callee}() is not allowed: a resume must replay the same calls. {advice}"
                )


def _find_declaring_scope(name: SgNode) -> SgNode | None:
    """Return the scope in which this identifier is declared, or None if it is only a use."""
    parent = name.parent()
    assert parent
    kind = parent.kind()
    if kind not in PATTERNS and not (kind in BINDING_FIELDS and parent.field(BINDING_FIELDS[kind]) == name):
        return None
    scopes = FUNCTIONS | BLOCKS
    for node in (parent if kind == "function_declaration" else name).ancestors():
        if node.kind() == "variable_declaration":
            scopes = FUNCTIONS
        if node.kind() in scopes:
            return node
    return None


def find_meta(root: SgNode) -> tuple[SgNode, SgNode] | None:
    """Return the `export const meta` statement and its value, or None. Other exports are refused."""
    found = None
    for statement in root.children():
        if statement.kind() != "export_statement":
            continue
        declaration = statement.field("declaration")
        parts = (
            list(_list_children(declaration))
            if declaration and declaration.text().startswith("const")
            else []
        )
        name, value = (parts[0].field("name"), parts[0].field("value")) if len(parts) == 1 else (None, None)
        if found or not name or not value or name.text() != "meta":
            raise InvalidScript(
                statement, "A script exports one `const meta = {…}` at most. Return its result."
            )
        found = statement, value
    return found


def read_meta(node: SgNode) -> object:
    """Convert the literal value of `meta` to Python, or raise InvalidScript."""
    if error := node.find(kind="ERROR"):
        raise InvalidScript(error, "SyntaxError in meta.")
    return _evaluate_literal(node, quickjs.Context(), 0)


def _evaluate_literal(node: SgNode, context: quickjs.Context, depth: int) -> object:
    if depth > MAX_META_DEPTH:
        raise InvalidScript(node, f"meta is nested more than {MAX_META_DEPTH} deep.")
    match node.kind():
        case "object":
            pairs = map(_split_pair, _list_children(node))
            return {
                _evaluate_literal(key, context, depth): _evaluate_literal(item, context, depth + 1)
                for key, item in pairs
            }
        case "array":
            return [_evaluate_literal(part, context, depth + 1) for part in _list_children(node)]
        case "property_identifier":
            return node.text()
        case "string" | "template_string" if not node.find(kind="template_substitution"):
            return _evaluate_token(node, context, ".toWellFormed()")
        case "number" | "true" | "false" | "null":
            return _evaluate_token(node, context)
        case "unary_expression" if re.fullmatch(r"[-+]\s*[\d.]+", node.text()):
            return _evaluate_token(node, context)
    raise InvalidScript(
        node, "meta must be a pure literal, with no variables, calls, spreads or interpolation."
    )


def _split_pair(node: SgNode) -> tuple[SgNode, SgNode]:
    key, value = node.field("key"), node.field("value")
    if not key or not value:
        raise InvalidScript(node, "meta must be a pure literal, with each entry written as `key: value`.")
    return key, value


def _evaluate_token(node: SgNode, context: quickjs.Context, suffix: str = "") -> object:
    """Evaluate one string, number, boolean or null in QuickJS, so that escapes mean the same."""
    try:
        return json.loads(context.eval(f"JSON.stringify({node.text()}{suffix})"))
    except (quickjs.JSException, ValueError):
        raise InvalidScript(node, "meta holds a string or number that cannot be read.") from None


def _match_kinds(*kinds: str) -> Any:
    """Return the ast-grep rule that matches a node of any of these kinds."""
    return {"any": [{"kind": kind} for kind in kinds]}


def _list_children(node: SgNode) -> Iterator[SgNode]:
    """Yield a node's children, without punctuation and comments."""
    return (child for child in node.children() if child.is_named() and child.kind() != "comment")
