"""Sorts a graph's nodes, and checks their names, dependencies and references.

A reference is `args`, `item` or a node's name, and then perhaps fields: `source.modules`.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from bot.core.text.wording import did_you_mean
from bot.workflow.graph.model import Graph, Keys, Node, Problem

NAME = re.compile(r"[^\W\d][\w-]{0,63}")
ARGS, ITEM = "args", "item"
MAX_CYCLES = 20
MAX_PROBLEMS = 50
"""Bounds the time taken: to suggest a name, each problem may be compared with every node."""
TEXT = {"type": "string"}
CHANGE = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("id", "path", "diff", "summary"), TEXT),
        "files": {"type": "array"},
        "left": {"type": "array"},
    },
}
PLACEHOLDER = re.compile(r"(?:\{\{|\$\{)\s*([\w-]+)[\w.\s-]*\}")


def sort_nodes(graph: Graph) -> tuple[list[str], list[list[str]]]:
    """Return the node names in dependency order, and the cycles that were broken to sort them."""
    needs = {name: [each for each in node.needs if each in graph.nodes] for name, node in graph.nodes.items()}
    cycles: list[list[str]] = []
    while len(cycles) < MAX_CYCLES:
        try:
            return list(TopologicalSorter(needs).static_order()), cycles
        except CycleError as error:
            cycles.append(cycle := error.args[1][::-1])
            needs[cycle[0]] = [each for each in needs[cycle[0]] if each != cycle[1]]
    return list(needs), cycles


def _list_references(node: Node) -> Iterator[tuple[Keys, str]]:
    """Yield each reference in a node, with the keys that locate it."""
    yield from ((("context", index), each) for index, each in enumerate(node.context))
    yield from ((("reviews", index), each) for index, each in enumerate(node.reviews or ()))
    if node.for_each:
        yield ("for_each", "from"), node.for_each.source
    if node.verify and node.verify.scope_from:
        yield ("verify", "scope_from"), node.verify.scope_from


def find_continued_change(graph: Graph, node: Node) -> str | None:
    """Return the node name or `item` whose change this node continues. None if `working_dir` is neither."""
    return node.working_dir if node.working_dir == ITEM or node.working_dir in graph.nodes else None


def find_graph_problems(graph: Graph) -> Iterator[Problem]:
    """Yield the graph's cycles, invalid names, and unknown or misused references."""
    for cycle in sort_nodes(graph)[1]:
        yield ("nodes", cycle[0], "needs"), f"a cycle: {' needs '.join(cycle)}."
    found = (
        (("nodes", name, *keys), f"{name}: {text}")
        for name, node in graph.nodes.items()
        for keys, text in _find_node_problems(graph, name, node)
    )
    yield from islice(found, MAX_PROBLEMS)
    for keys, text in islice(found, 1):
        yield keys, f"{text} Names and references after this one were not checked."


def _find_node_problems(graph: Graph, name: str, node: Node) -> Iterator[Problem]:
    if not NAME.fullmatch(name) or name in (ARGS, ITEM):
        yield (
            (),
            "a name is a letter and up to 63 letters, digits, - and _, and is not args or item.",
        )
    if node.role and node.agent_type:
        yield ("role",), "role and agentType are the same. Give one."
    for index, needed in enumerate(node.needs):
        if needed not in graph.nodes:
            yield (
                ("needs", index),
                f'it needs "{needed}", which is no node.{did_you_mean(needed, graph.nodes)}',
            )
    for found in PLACEHOLDER.finditer(node.prompt):
        if found[1] in (ARGS, ITEM) or found[1] in graph.nodes:
            advice = "Its item, its context and the outputs that it needs follow the prompt"
            if found[1] in graph.nodes and found[1] not in node.needs:
                advice = f'Add "{found[1]}" to its needs. That output then follows the prompt'
            yield ("prompt",), f'"{found[1]}" is not filled into a prompt. {advice}, so refer to it in words.'
    used = list(_list_references(node))
    used += [(("working_dir",), reference) for reference in [find_continued_change(graph, node)] if reference]
    for keys, reference in used:
        try:
            _check_use(
                str(keys[0]),
                reference,
                _infer_reference_schema(graph, node, reference, keys[0] != "for_each"),
            )
        except ValueError as problem:
            yield keys, str(problem)


def _check_use(key: str, reference: str, schema: Any) -> None:
    """Raise ValueError if a reference gives the wrong kind of value for the key that uses it."""
    if key == "for_each" and not _allows_type(schema, "array"):
        raise ValueError(f'for_each takes a list, and "{reference}" is not one.')
    if key == "working_dir" and schema is not CHANGE:
        raise ValueError(f'working_dir takes one change, and "{reference}" is not one. It needs verify.')
    if key == "reviews" and CHANGE not in (schema, schema.get("items")):
        raise ValueError(f'reviews takes changes, and "{reference}" makes none. It needs verify.')


def _infer_reference_schema(graph: Graph, node: Node, reference: str, has_item: bool) -> dict[str, Any]:
    """Return the JSON Schema of a reference's value, as far as it is known, or raise ValueError."""
    root, *path = reference.split(".")
    schema: Any
    if root == ARGS:
        schema = {} if graph.args is None else {"type": "object", "properties": graph.args}
    elif root == ITEM:
        if not (node.for_each and has_item):
            raise ValueError(f'"{reference}" is known only inside a for_each.')
        schema = _infer_reference_schema(graph, node, node.for_each.source, False).get("items")
    elif root not in graph.nodes:
        raise ValueError(f'"{root}" is not a node, args or item.{did_you_mean(root, graph.nodes)}')
    elif root not in node.needs:
        raise ValueError(f'it uses the output of "{root}" without depending on it. Add {root} to its needs.')
    else:
        schema = _infer_output_schema(graph.nodes[root])
    for key in path:
        schema = _infer_field_schema(schema, key, reference)
    return schema if isinstance(schema, dict) else {}


def _infer_output_schema(node: Node) -> dict[str, Any]:
    one = CHANGE if node.verify else {"type": "array"} if node.reviews else node.schema
    one = TEXT if one is None else one
    return {"type": "array", "items": one} if node.for_each else one


def _infer_field_schema(schema: Any, key: str, reference: str) -> Any:
    """Return the schema of a field. On a list, that is the flattened list of each item's field."""
    if not isinstance(schema, dict):
        return {}
    if schema.get("type") == "array":
        inner = _infer_field_schema(schema.get("items"), key, reference)
        return inner if inner.get("type") == "array" else {"type": "array", "items": inner}
    if not _allows_type(schema, "object"):
        raise ValueError(f'"{reference}" asks for a field of a {schema["type"]}. Only a schema gives fields.')
    known = schema.get("properties")
    if isinstance(known, dict) and key not in known:
        raise ValueError(f'"{reference}": there is no field "{key}".{did_you_mean(key, known)}')
    found = known[key] if isinstance(known, dict) else {}
    return found if isinstance(found, dict) else {}


def _allows_type(schema: dict[str, Any], kind: str) -> bool:
    return kind in str(schema.get("type", kind))
