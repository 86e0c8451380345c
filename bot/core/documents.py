"""Reads the YAML and Markdown files that users write, and reports each problem with its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import yaml
from jsonschema import Draft202012Validator, ValidationError

from bot.core.errors import Refused
from bot.core.text.wording import did_you_mean

MAX_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 100
FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)

T = TypeVar("T")
Schema = dict[str, Any]


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read a UTF-8 file. Raise Refused if it is unreadable or larger than `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise Refused(f"{path} is larger than the limit of {limit >> 20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Refused(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error


@cache
def build_schema(type_: type) -> Schema:
    """Return a dataclass's JSON Schema, which forbids unknown keys. It is cached: never change it."""
    schema = msgspec.json.schema(type_)
    for definition in schema.get("$defs", {}).values():
        if "properties" in definition:
            definition["additionalProperties"] = False
    return schema


@dataclass(frozen=True)
class Document:
    """Parsed YAML that remembers its file and line numbers, for error messages."""

    origin: str
    data: Any
    node: yaml.Node | None

    def line(self, *keys: str | int) -> int:
        """Return the line number of the value at `keys`, or of its nearest parent that exists."""
        node = found = self.node
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found, node = _index_mapping(node).get(_canonical_key(key), (found, None))
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
                found = node = node.value[key]
        return found.start_mark.line + 1 if found else 1

    def normalize_keys(self, schema: Schema) -> Any:
        """Return the data with its keys spelled as the schema spells them."""
        return _normalize(self.data, schema, schema)

    def problems(self, schema: Schema) -> list[str]:
        """Validate the data against a schema, and return a `file:line: message` for each error."""
        errors = Draft202012Validator(schema).iter_errors(self.normalize_keys(schema))
        found = sorted((self.line(*keys), text) for error in errors for keys, text in _explain_error(error))
        return [f"{self.origin}:{line}: {text}" for line, text in found]

    def parse(self, type_: type[T]) -> T:
        """Convert the data to `type_`. Raise Refused, listing every problem, if it does not fit."""
        schema = build_schema(cast(type, type_))
        data = self.normalize_keys(schema)
        if problems := self.problems(schema):
            raise Refused("\n".join(problems))
        try:
            return msgspec.convert(data, type_, strict=False)
        except msgspec.ValidationError as error:
            raise Refused(f"{self.origin}: {error}") from error


def load_yaml(text: str, origin: str) -> Document:
    """Parse YAML text. `origin` names its source in error messages."""
    try:
        loader = yaml.SafeLoader(text)
        node = loader.get_single_node()
        if node is not None:
            _check_structure(node, origin)
        data = None if node is None else loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Refused(f"{origin}:{line}: not valid YAML: {error.problem}{_blame_spaces(text)}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise Refused(f"{origin}: not valid YAML: {error}") from error
    except RecursionError as error:
        raise Refused(f"{origin} nests deeper than the limit of {MAX_DEPTH} levels.") from error
    return Document(origin, {} if data is None else data, node)


def _blame_spaces(text: str) -> str:
    """Point out a tab or a no-break space where YAML needs a space, since an editor shows no difference."""
    if not (found := re.search(r"(?m)^ *[\t\xa0]+(?=\S)|^[\w -]*[:-]\xa0", text)):
        return ""
    line = text.count("\n", 0, found.start()) + 1
    return f". Line {line} has a tab or a no-break space: replace it with plain spaces."


def split_front_matter(text: str, origin: str) -> tuple[Document, str]:
    """Split Markdown into its YAML header, which may be empty, and its body."""
    if header := FRONT_MATTER.match(text):
        return load_yaml(header[1], origin), text[header.end() :].strip()
    if text.lstrip().startswith("---"):
        raise Refused(f'{origin}:1: the front matter is not closed by a line of "---".')
    return load_yaml("", origin), text.strip()


def _check_structure(root: yaml.Node, origin: str) -> None:
    """Refuse repeated keys, and documents that are too deep or large once aliases are expanded."""
    stack = [(root, 1)]
    for _ in range(MAX_VALUES):
        if not stack:
            return
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            stack.extend((child, depth + 1) for child in node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                if str(key.value) in seen:
                    raise Refused(f'{origin}:{key.start_mark.line + 1}: "{key.value}" is given twice.')
                seen.add(str(key.value))
                stack.append((child, depth + 1))
    raise Refused(f"{origin} holds more than the limit of {MAX_VALUES:,} values.")


@lru_cache(maxsize=16)
def _index_mapping(node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """Index a mapping's key and value nodes by canonical key. The first of equal keys wins."""
    return {_canonical_key(pair[0].value): pair for pair in reversed(node.value)}


def _canonical_key(key: object) -> str:
    """Reduce a key so that `max_files`, `Max-Files` and `maxFiles` are equal, as are `check` and `checks`."""
    return str(key).replace("-", "").replace("_", "").replace(" ", "").lower().removesuffix("s")


def _normalize(value: Any, schema: Any, root: Schema) -> Any:
    """Respell keys as the schema does, and wrap a single value in a list where the schema wants one."""
    if not isinstance(schema, dict):
        return value
    if "$ref" in schema:
        return _normalize(value, root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if options := [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]:
        return _normalize(value, options[0], root) if len(options) == 1 else value
    if schema.get("type") == "array" and value is not None:
        items = value if isinstance(value, list) else [value]
        return [_normalize(item, schema.get("items"), root) for item in items]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    spelling = {_canonical_key(name): name for name in properties if name not in value}
    named = {spelling.pop(_canonical_key(key), key): item for key, item in value.items()}
    return {
        key: _normalize(item, properties.get(key, schema.get("additionalProperties")), root)
        for key, item in named.items()
        if item is not None or key not in properties  # a key with nothing after it keeps its default
    }


def _explain_error(error: ValidationError) -> Iterator[tuple[list[str | int], str]]:
    """Yield the key path and a readable message for each problem in a validation error."""
    keys = list(error.absolute_path)
    if inner := [each for each in error.context or () if each.validator_value != "null"]:
        yield from _explain_error(max(inner, key=lambda each: len(each.path)))
    elif error.validator == "additionalProperties" and isinstance(error.instance, dict):
        known = cast(Schema, error.schema).get("properties", {})
        for key in error.instance.keys() - known:
            yield [*keys, key], f'unknown key "{key}".{did_you_mean(str(key), known)}'
    else:
        yield keys, f"{'.'.join(map(str, keys)) or 'the file'}: {error.message[-300:]}"
