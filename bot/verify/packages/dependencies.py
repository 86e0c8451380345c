"""Reads what a manifest declares, to tell a change to its dependencies from any other edit."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

_NODE = "dependencies devDependencies optionalDependencies peerDependencies overrides resolutions"
_PNPM = "overrides catalog catalogs patchedDependencies packageExtensions"
_PYTHON = "project.dependencies project.optional-dependencies dependency-groups"
_UV = "sources index dev-dependencies constraint-dependencies override-dependencies conflicts environments"
_POETRY = "dependencies dev-dependencies group source extras"
_CARGO = "dependencies dev-dependencies build-dependencies workspace.dependencies target patch"

SECTIONS = {
    "package.json": (*_NODE.split(), *(f"pnpm.{name}" for name in _PNPM.split())),
    "pnpm-workspace.yaml": tuple(_PNPM.split()),
    "pyproject.toml": (
        *_PYTHON.split(),
        *(f"tool.uv.{name}" for name in _UV.split()),
        *(f"tool.poetry.{name}" for name in _POETRY.split()),
    ),
    "Pipfile": ("packages", "dev-packages"),
    "Cargo.toml": tuple(_CARGO.split()),
}
"""By a manifest's name, the dotted keys under which it lists dependencies."""
_GO_REQUIREMENT = re.compile(r"^\s*(?:require\s+|.*=>\s*)?([^\s(]+)\s+(v\d\S*)\s*(?://.*)?$", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Declaration:
    """One value in a manifest, such as `"^2.1.3"` at `("dependencies", "ms")`."""

    keys: tuple[str, ...]
    value: str

    def __str__(self) -> str:
        return f"{'.'.join(self.keys)} {self.value}"


def read_declarations(name: str, text: str, more_sections: tuple[str, ...] = ()) -> set[Declaration]:
    """Return the dependencies in the manifest called `name`, whatever their order and layout."""
    if name == "go.mod":
        return {Declaration((module,), version) for module, version in _GO_REQUIREMENT.findall(text)}
    if name not in SECTIONS:  # one requirement a line, as pip reads them
        lines = (re.sub(r"(^|\s)#.*|\s", "", line) for line in text.splitlines())
        return {Declaration(("requirement",), line) for line in lines if line}
    document = parse_manifest(name, text)
    sections = (tuple(section.split(".")) for section in (*SECTIONS[name], *more_sections))
    return {found for keys in sections for found in _flatten(keys, look_up(document, *keys))}


def parse_manifest(name: str, text: str) -> Any:
    """Parse a JSON, YAML or TOML manifest. Return None if it is invalid, which the `syntax` gate reports."""
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        if name.endswith(".json"):
            return json.loads(text)
        # The base loader keeps a version such as 1.10 as text.
        return yaml.load(text, yaml.BaseLoader) if name.endswith(".yaml") else tomllib.loads(text)
    return None


def look_up(document: Any, *keys: str) -> Any:
    """Return the value under nested keys, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _flatten(keys: tuple[str, ...], value: Any) -> Iterator[Declaration]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten((*keys, key), inner)
    elif isinstance(value, list):
        for inner in value:
            # A list holds Python's requirements, in which spaces mean nothing.
            yield from _flatten(keys, inner.replace(" ", "") if isinstance(inner, str) else inner)
    elif value is not None:
        yield Declaration(keys, str(value))
