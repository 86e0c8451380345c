"""A graph's `args`: each is a JSON Schema, and is required unless it has a default."""

import json
from collections.abc import Iterator
from typing import Any

from bot.agent.output import compile_output_schema
from bot.core.errors import AgentFailed, Refused
from bot.core.text.wording import did_you_mean
from bot.workflow.graph.model import Graph, Problem


def find_declaration_problems(graph: Graph) -> Iterator[Problem]:
    """Yield a problem for each declared arg whose schema is invalid or whose default does not fit it."""
    for name, schema in (graph.args or {}).items():
        try:
            _validate_value(schema, {"value": schema["default"]} if "default" in schema else {})
        except (AgentFailed, ValueError) as problem:
            yield ("args", name), f"args.{name}: {problem}".replace("$.properties.value.", "")


def resolve_args(graph: Graph, given: object) -> object:
    """Return the given args with the graph's defaults added, or raise Refused if they do not fit."""
    if (declared := graph.args) is None:
        return given
    if not isinstance(given, dict):
        raise Refused(f"args must be a JSON object. The graph takes {', '.join(declared) or 'none'}.")
    args = {name: schema["default"] for name, schema in declared.items() if "default" in schema} | given
    problems = [
        f'The graph takes no arg "{name}".{did_you_mean(name, declared)}'
        for name in args
        if name not in declared
    ]
    for name, schema in declared.items():
        if name not in args:
            purpose = f" ({schema['description']})" if "description" in schema else ""
            problems.append(f"args.{name} is missing{purpose}. Give --args '{{{json.dumps(name)}: …}}'.")
            continue
        try:
            _validate_value(schema, {"value": args[name]})
        except ValueError as problem:
            problems.append(f"args.{name}: {problem}")
    if problems:
        raise Refused("\n".join(problems))
    return args


def _validate_value(schema: dict[str, Any], holder: dict[str, object]) -> None:
    """Validate the schema, and `holder["value"]` against it if there is one."""
    try:
        compile_output_schema({"type": "object", "properties": {"value": schema}}).parse(holder)
    except ValueError as problem:
        raise ValueError(str(problem).replace("$.value: ", "").replace("$.value", "")) from None
