"""Turns an agent's JSON Schema into the structured_output tool, and validates results against it."""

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
WRAPPER_KEY = "value"
KEYWORDS_THAT_NEED_WRAPPING = {"anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"}
"""Providers require a tool's parameters to be a plain object, so a schema with these is wrapped in one."""
MAX_ERRORS = 5


class OutputSchema:
    """A schema for an agent's result, with the definition of the tool that submits the result."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._validator = _build_validator(schema)
        kind = schema.get("type", "object" if "properties" in schema or not schema else None)
        self._wrapped = kind != "object" or not KEYWORDS_THAT_NEED_WRAPPING.isdisjoint(schema)
        parameters = {"type": "object", "properties": {}, **schema}
        if self._wrapped:
            parameters = {
                "type": "object",
                "properties": {WRAPPER_KEY: _rebase_references(schema)},
                "required": [WRAPPER_KEY],
            }
        self.spec = ToolSpec(OUTPUT, DESCRIPTION, parameters)

    def parse(self, arguments: dict[str, Any]) -> object:
        """Return the result in a tool call's arguments, or raise ValueError saying what is invalid."""
        if self._wrapped and WRAPPER_KEY not in arguments:
            raise ValueError(f"the result goes in the argument '{WRAPPER_KEY}'")
        value = arguments[WRAPPER_KEY] if self._wrapped else arguments
        try:
            errors = [best_match([error]) for error in self._validator.iter_errors(value)]
        except RecursionError:
            raise ValueError("the result, or the schema's references, nest too deeply") from None
        if errors:
            raise ValueError("; ".join(f"{e.json_path}: {_shorten(e.message)}" for e in errors[:MAX_ERRORS]))
        return value


def compile_output_schema(schema: dict[str, Any]) -> OutputSchema:
    """Return the compiled schema, or raise AgentFailed if it is invalid or nothing could satisfy it."""
    try:
        return _compile_cached(json.dumps(schema))
    except RecursionError:
        raise AgentFailed("the schema does not compile: it nests too deeply") from None


@lru_cache(maxsize=64)
def _compile_cached(text: str) -> OutputSchema:
    return OutputSchema(json.loads(text))


def _shorten(message: str) -> str:
    """Cut the middle of a long validation error. It starts with the whole value and ends with the fault."""
    return message if len(message) <= 600 else f"{message[:200]} … {message[-400:]}"


def _build_validator(schema: dict[str, Any]) -> Any:
    draft = _detect_draft(schema)
    # An empty registry retrieves nothing, so a remote reference is never fetched.
    registry: Registry[Any] = Registry()
    root = specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)
    resolver = registry.resolver_with_root(root)
    _check_references(root, resolver)
    _check_required(schema, resolver, set())
    return draft(schema, registry=registry)


def _detect_draft(schema: dict[str, Any]) -> Any:
    """Return the validator class of the JSON Schema draft in which the schema is valid."""
    problem = ""
    # Scripts for Qwen Code are written against draft 7, whose tuples the later drafts reject.
    for default in (Draft202012Validator, Draft7Validator):
        try:
            draft = validator_for(schema, default) if isinstance(schema.get("$schema"), str) else default
            draft.check_schema(schema)
        except SchemaError as error:
            problem = problem or f"{error.json_path}: {_shorten(error.message)}"
        else:
            return draft
    raise AgentFailed(f"the schema does not compile: {problem}")


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    """Raise AgentFailed if a reference points outside the schema."""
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
    """Raise AgentFailed if the schema both requires and forbids a property. Optional parts are skipped."""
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


def _rebase_references(node: Any) -> Any:
    """Return the schema with its local references adjusted for its place inside the wrapper object."""
    if isinstance(node, list):
        return [_rebase_references(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _rebase_references(value) for key, value in node.items() if key != "$schema"}
    if isinstance(reference := node.get("$ref"), str):
        moved["$ref"] = re.sub(r"^#(?=/|$)", f"#/properties/{WRAPPER_KEY}", reference)
    return moved
