"""Finds where a file binds and uses names, to detect a name that is shadowed where a rule applies."""

import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.syntax.matching.patterns import has_metavariable
from bot.syntax.nodes import find_innermost_nodes, get_span, walk_leaves
from bot.syntax.source import Span, compile_words

NAME = re.compile(r"(type_|package_|simple_|shorthand_property_)?identifier(_pattern)?")
MAX_NAMES_PER_SEARCH = 1000
"""ast-grep refuses a regular expression that compiles to over 10 MiB."""
RECEIVERS = frozenset({"self", "cls", "this", "_"})
SCRIPT_GLOBALS = (
    "Array Buffer Date JSON Map Math Number Object Promise Set String URL console document process window"
)
GO_GLOBALS = (
    "any append bool byte cap clear close comparable copy delete error false float32 float64 int int8 int16 "
    "int32 int64 iota len make max min new nil panic print println recover rune string true uint uint8 "
    "uint16 uint32 uint64 uintptr"
)
GLOBALS = {"python": frozenset(dir(builtins)), "go": frozenset(GO_GLOBALS.split())} | dict.fromkeys(
    ("javascript", "typescript", "tsx"), frozenset(SCRIPT_GLOBALS.split())
)
SCOPE = re.compile(
    r"(function|method|constructor)_(definition|declaration|expression|item)$|^class_definition$"
    r"|^(arrow_function|func_literal|lambda|method|generator_function|generator_expression)$"
    r"|_comprehension$"
)
GROUP = re.compile(r"(pattern|expression)_list|(tuple|list|array|object|rest)_pattern|.*_splat_pattern")
BINDS_ALL = re.compile(
    r"(lambda_|formal_|method_|closure_)?parameters|typed_parameter|splat_pattern|as_pattern_target|(global|delete)_statement"
)
CASE_PATTERN = re.compile(r"(case|union|keyword)_pattern")
IMPORT = re.compile(r"import(?!_alias)|^use_declaration$|^using_directive$")
DEFINES_NAME = re.compile(r"_(item|signature|declarator|elem|specifier)$|^(pair|keyword_argument|method)$")
BINDS_FIELD = {
    field: re.compile(kinds)
    for field, kinds in {
        "left": r"(augmented_)?assignment|(object_)?assignment_pattern|for_(in_)?(statement|clause)"
        r"|short_var_declaration|range_clause|receive_statement",
        "name": r".*(parameter|_definition|_declaration|_declarator|_spec)|named_expression"
        r"|function_expression|type_alias",
        "alias": r"type_switch_statement",
        "pattern": r".*parameter|let_declaration",
        "parameter": r"arrow_function|catch_clause",
        "value": r"pair_pattern",
    }.items()
}


class Binding(NamedTuple):
    """A place where a name is defined, assigned or imported."""

    span: Span
    imported: bool


class NameBindings:
    """Looks up where one file binds a name, and caches the answers."""

    def __init__(
        self,
        root: SgNode,
        grammar: str,
        package_names: frozenset[str] = frozenset(),
        calls: Container[int] = (),
    ) -> None:
        """`package_names` are those that other files declare for this one, as in a Go package.

        `calls` are offsets at which a call is known to start. A name there binds nothing, and is passed over.
        """
        self._root, self._text, self._calls = root, root.text(), calls
        self._package_names = package_names
        self._globals = GLOBALS.get(grammar, frozenset())
        self._found: dict[str, dict[Span | None, list[Binding]]] = {}

    def find_bindings(self, name: str) -> dict[Span | None, list[Binding]]:
        """Return a name's bindings by the span of their scope. The key of the top level is None."""
        if name not in self._found:
            found = self._found[name] = defaultdict(list)
            for node in self._find_variable(name):
                imported = _is_imported(node)
                if imported or _is_binding(node):
                    scopes = _list_scopes(node, defines=True)
                    found[get_span(scopes[0]) if scopes else None].append(Binding(get_span(node), imported))
        return self._found[name]

    def _find_variable(self, name: str) -> list[SgNode]:
        origin = get_span(self._root)[0]
        offsets = (origin + found.start() for found in compile_words(name).finditer(self._text))
        unknown = [offset for offset in offsets if offset not in self._calls]
        nodes = find_innermost_nodes(self._root, unknown).values() if unknown else ()
        return [node for node in nodes if node.is_leaf() and node.text() == name and _is_variable(node)]

    def is_defined_at_top(self, name: str) -> bool:
        """Return whether the top level binds a name in another way than by an import."""
        return name in self._package_names or any(
            not each.imported for each in self.find_bindings(name).get(None, [])
        )

    def is_variable_at(self, node: SgNode) -> bool:
        """Return whether an identifier is a parameter or a local variable of a function around it."""
        bindings = self.find_bindings(node.text())
        return any(
            not each.imported for scope in _list_scopes(node) for each in bindings.get(get_span(scope), [])
        )

    def is_built_in(self, name: str) -> bool:
        return name in self._globals

    def is_shadowed(self, name: str, match: SgNode, *, introduced: bool) -> bool:
        """Return whether a name may mean something else at a match than the rule assumes.

        `introduced` is true for a name that only the rewrite has. A name in the pattern may be an ordinary
        local variable, so it counts as shadowed only if it also has a meaning in an outer scope.
        """
        if name in self._package_names and name in self._globals:
            return True
        bindings = self.find_bindings(name)
        if not bindings:
            return False
        start, end = get_span(match)
        outer = bindings.get(None, [])
        scopes = _list_scopes(match)
        # Python's functions do not see the names of the class around them.
        visible = [scope for at, scope in enumerate(scopes) if not at or scope.kind() != "class_definition"]
        local = [
            b for scope in visible for b in bindings.get(get_span(scope), []) if not start <= b.span[0] < end
        ]
        if local and (introduced or outer or name in self._globals):
            return bool(outer) or not all(binding.imported and binding.span[0] < start for binding in local)
        imported = {binding.imported for binding in outer if not start <= binding.span[0] < end}
        return len(imported) > 1 or (name in self._globals and False in imported)


def find_variables(root: SgNode, names: Sequence[str]) -> Iterator[SgNode]:
    """Yield the nodes where one of the names is a variable, and not a member or a keyword argument."""
    for first in range(0, len(names), MAX_NAMES_PER_SEARCH):
        words = "|".join(names[first : first + MAX_NAMES_PER_SEARCH]).replace("$", "[$]")
        yield from filter(_is_variable, root.find_all(regex=f"^(?:{words})$"))


def count_uses(root: SgNode, names: Sequence[str]) -> Counter[str]:
    """Count how often each name occurs as a variable outside import statements."""
    return Counter(node.text() for node in find_variables(root, names) if not is_in_import(node))


def find_free_and_bound_names(nodes: list[SgNode]) -> tuple[set[str], set[str]]:
    """Return the names that code takes from outer scopes, and the names that it binds itself."""
    found = [
        leaf
        for node in nodes
        for leaf in walk_leaves(node)
        if _is_variable(leaf) and not has_metavariable(leaf)
    ]
    bound = {leaf.text() for leaf in found if _is_binding(leaf)}
    free = {leaf.text() for leaf in found if not is_in_import(leaf)}
    return free - bound - RECEIVERS, bound - RECEIVERS


def is_in_import(node: SgNode) -> bool:
    """Return whether a node is part of an import. TypeScript's `import A = b.C` is a use of `b`."""
    return any(IMPORT.search(outer.kind()) for outer in node.ancestors())


def is_definition(node: SgNode) -> bool:
    """Return whether an identifier gives a name to something: a variable, a function, a key or a label."""
    parent = node.parent()
    if parent and DEFINES_NAME.search(parent.kind()):
        return node in (parent.field("name"), parent.field("key"), parent.field("declarator")) or _is_binding(
            node
        )
    return _is_binding(node)


def _is_variable(node: SgNode) -> bool:
    parent = node.parent()
    if parent is None or not NAME.fullmatch(node.kind()):
        return False
    field = {"attribute": "attribute", "keyword_argument": "name", "qualified_type": "name"}.get(
        parent.kind()
    )
    return field is None or parent.field(field) != node


def _is_binding(node: SgNode) -> bool:
    """Return whether an identifier is being defined or assigned, rather than read."""
    parent = node.parent()
    if parent and parent.kind() == "dotted_name":  # Alone in a `case`, a name captures the subject.
        outer = parent.parent()
        return parent.child(1) is None and outer is not None and bool(CASE_PATTERN.fullmatch(outer.kind()))
    if parent and parent.kind() == "type" and (brackets := parent.parent()):
        return (owner := brackets.parent()) is not None and owner.field("type_parameters") == brackets
    if parent and parent.kind() == "as_pattern":
        return node.prev() is not None
    while parent and GROUP.fullmatch(parent.kind()):
        node, parent = parent, parent.parent()
    if parent is None:
        return False
    kind = parent.kind()
    fields = (field for field, kinds in BINDS_FIELD.items() if kinds.fullmatch(kind))
    return bool(BINDS_ALL.fullmatch(kind)) or any(node in parent.field_children(field) for field in fields)


def _is_imported(node: SgNode) -> bool:
    """Return whether an import or a `require` binds this identifier."""
    for outer in node.ancestors()[:4]:
        if outer.kind() == "variable_declarator" and _is_binding(node):
            value = outer.field("value")
            return value is not None and value.text().startswith("require(")
        if "import" in outer.kind():
            named = node.parent() if outer.kind() != "import_specifier" else node
            if alias := outer.field("alias"):
                return alias == node
            is_first = named is None or named.kind() != "dotted_name" or named.child(0) == node
            return is_first and outer.kind() != "relative_import" and outer.field("module_name") != named
    return False


def _list_scopes(node: SgNode, *, defines: bool = False) -> list[SgNode]:
    """Return the scopes around a node, innermost first. With `defines`, skip the one that it names."""
    statement = parent.kind() if defines and (parent := node.parent()) else ""
    if statement == "global_statement":
        return []
    scopes = [outer for outer in node.ancestors() if SCOPE.search(outer.kind())]
    if statement == "named_expression":  # `:=` binds outside the comprehension that it is in.
        return [
            scope for scope in scopes if not scope.kind().endswith(("comprehension", "generator_expression"))
        ]
    return scopes[1:] if defines and scopes and scopes[0].field("name") == node else scopes
