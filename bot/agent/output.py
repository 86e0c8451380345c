"""A call's `schema`, as the tool that delivers the result. Imported only for an agent that has one."""

import json
import re
from functools import lru_cache
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from bot.agent.tools.names import OUTPUT
from bot.core.data.conversation import ToolSpec
from bot.core.errors import AgentFailed

DESCRIPTION = "Deliver your result and finish. It may follow your edits in the same reply."
KEY = "value"
NOT_AT_THE_TOP = {"anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"}
"""Providers want a tool's parameters to be a plain object."""
MOST_ERRORS = 5


class OutputSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._validator = _compiled(schema)
        kind = schema.get("type", "object" if "properties" in schema or not schema else None)
        self._wrapped = kind != "object" or not NOT_AT_THE_TOP.isdisjoint(schema)
        parameters = {"type": "object", "properties": {}, **schema}
        if self._wrapped:
            parameters = {"type": "object", "properties": {KEY: _moved(schema)}, "required": [KEY]}
        self.spec = ToolSpec(OUTPUT, DESCRIPTION, parameters)

    def value(self, arguments: dict[str, Any]) -> object:
        """Raises ValueError with what the model has to mend."""
        if self._wrapped and KEY not in arguments:
            raise ValueError(f"the result goes in the argument '{KEY}'")
        value = arguments[KEY] if self._wrapped else arguments
        try:
            errors = [best_match([error]) for error in self._validator.iter_errors(value)]
        except RecursionError:
            raise ValueError("the result, or the schema's references, nest too deeply") from None
        if errors:
            raise ValueError("; ".join(f"{e.json_path}: {_brief(e.message)}" for e in errors[:MOST_ERRORS]))
        return value


def compile_output_schema(schema: dict[str, Any]) -> OutputSchema:
    try:
        return _cached(json.dumps(schema))
    except RecursionError:
        raise AgentFailed("the schema does not compile: it nests too deeply") from None


@lru_cache(maxsize=64)
def _cached(text: str) -> OutputSchema:
    return OutputSchema(json.loads(text))


def _brief(message: str) -> str:
    """A message begins with the whole offending value, and ends with what is wrong."""
    return message if len(message) <= 600 else f"{message[:200]} … {message[-400:]}"


def _compiled(schema: dict[str, Any]) -> Any:
    draft = _draft_of(json.dumps(json.loads(json.dumps(schema), object_hook=_without_choices)))
    # An empty registry retrieves nothing, so a remote reference is never fetched.
    registry: Registry[Any] = Registry()
    root = specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)
    resolver = registry.resolver_with_root(root)
    _check_references(root, resolver)
    _check_required(schema, resolver, set())
    return draft(schema, registry=registry)


def _without_choices(node: dict[str, Any]) -> dict[str, Any]:
    """A sweep's schemas differ only in the ids that they list, so one slow check can serve them all."""
    choices = node.get("enum")
    if choices and isinstance(choices, list) and all(isinstance(choice, str) for choice in choices):
        node["enum"] = ["…"]
    return node


@lru_cache(maxsize=64)
def _draft_of(text: str) -> Any:
    """The validator of the draft in which the schema is valid."""
    schema, problem = json.loads(text), ""
    # Scripts for Qwen Code are written against draft 7, whose tuples the later drafts reject.
    for default in (Draft202012Validator, Draft7Validator):
        try:
            draft = validator_for(schema, default) if isinstance(schema.get("$schema"), str) else default
            draft.check_schema(schema)
        except SchemaError as error:
            problem = problem or f"{error.json_path}: {_brief(error.message)}"
        else:
            return draft
    raise AgentFailed(f"the schema does not compile: {problem}")


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    for key in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and (reference := resource.contents.get(key)):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise AgentFailed(
                    f"the schema does not compile: {key} '{reference}' is not within it, and none is fetched"
                ) from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def _check_required(schema: Any, resolver: Any, seen: set[int]) -> None:
    """Follows only what every result must satisfy: an impossible optional part harms nobody."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    for name in schema.get("required", ()):
        patterned = any(re.search(pattern, name) for pattern in schema.get("patternProperties", ()))
        inner = schema.get("properties", {}).get(name, patterned or schema.get("additionalProperties"))
        if inner is False:
            raise AgentFailed(f"the schema requires the property '{name}', which its own object forbids")
        _check_required(inner, resolver, seen)
    for part in schema.get("allOf", ()):
        _check_required(part, resolver, seen)
    if "$ref" in schema and "$id" not in schema:
        found = resolver.lookup(schema["$ref"])
        _check_required(found.contents, found.resolver, seen)


def _moved(node: Any) -> Any:
    """The schema with its references pointing to where it stands inside the wrapper."""
    if isinstance(node, list):
        return [_moved(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _moved(value) for key, value in node.items() if key != "$schema"}
    if isinstance(reference := node.get("$ref"), str):
        moved["$ref"] = re.sub(r"^#(?=/|$)", f"#/properties/{KEY}", reference)
    return moved
