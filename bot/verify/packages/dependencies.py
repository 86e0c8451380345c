"""Reads what a manifest declares: the packages that it requires, and where it gets them."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import PurePosixPath
from typing import Any

import yaml
from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as PythonRequirement
from packaging.utils import canonicalize_name

from bot.core.data.changes import Entry, File
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.verify.packages.manifests import is_requirements_file


class Ecosystem(Enum):
    NODE = "node"
    PYTHON = "python"
    RUST = "rust"
    GO = "go"


@dataclass(frozen=True)
class _Sections:
    """Where a kind of manifest keeps what, as dotted keys in which `*` is any key."""

    ecosystem: Ecosystem
    tables: str = ""
    """Versions by package name."""
    lists: str = ""
    """Python requirements, such as `six>=1`."""
    sources: str = ""
    """Other places to get packages from."""
    recorded: str = ""
    """Anything else that a lock file or an installation depends on."""


NODE_TABLES = "dependencies devDependencies optionalDependencies peerDependencies"
POETRY_TABLES = "tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group.*.dependencies"
PYTHON_LISTS = (
    "project.dependencies project.optional-dependencies.* dependency-groups.* tool.uv.dev-dependencies"
)
CARGO_TABLES = (
    "dependencies dev-dependencies build-dependencies workspace.dependencies"
    " target.*.dependencies target.*.dev-dependencies target.*.build-dependencies"
)
_FORMATS = {
    "package.json": _Sections(
        Ecosystem.NODE,
        tables=f"{NODE_TABLES} overrides resolutions pnpm.overrides pnpm.packageExtensions.*.*",
        sources="pnpm.patchedDependencies pnpm.configDependencies",
        recorded="workspaces packageManager pnpm",
    ),
    "pnpm-workspace.yaml": _Sections(
        Ecosystem.NODE,
        tables="overrides catalog catalogs.* packageExtensions.*.*",
        sources="patchedDependencies configDependencies registry registries pnpmfile",
        recorded="*",
    ),
    "pyproject.toml": _Sections(
        Ecosystem.PYTHON,
        tables=POETRY_TABLES,
        lists=f"{PYTHON_LISTS} build-system.requires"
        " tool.uv.constraint-dependencies tool.uv.override-dependencies",
        sources="tool.uv.sources tool.uv.index tool.uv.index-url tool.uv.extra-index-url tool.uv.find-links"
        " tool.poetry.source",
        recorded="project.name project.version project.requires-python tool.uv tool.poetry.extras",
    ),
    "Pipfile": _Sections(
        Ecosystem.PYTHON, tables="packages dev-packages", sources="source", recorded="requires"
    ),
    "Cargo.toml": _Sections(
        Ecosystem.RUST,
        tables=CARGO_TABLES,
        sources="patch replace",
        recorded="package.name package.version workspace.package.version workspace.members features",
    ),
    "go.mod": _Sections(Ecosystem.GO),
}
_NAMES = {
    Ecosystem.NODE: re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*", re.ASCII),
    Ecosystem.PYTHON: re.compile(r"\w[\w.-]*(\[[\w, -]+\])?", re.ASCII),
    Ecosystem.RUST: re.compile(r"\w[\w-]*", re.ASCII),
    Ecosystem.GO: re.compile(r"\w[\w.~-]*(/\w[\w.~-]*)*", re.ASCII),
}
_VERSION = re.compile(r"([\w*^~<>=!][\w.*^~<>=!|,+ -]*)?", re.ASCII)
_ARCHIVE = re.compile(r"(?i).*\.(tgz|tar|tar\.\w+|whl|zip)")
_OWN_VERSION = re.compile(r"^(workspace:|catalog:|\$[@\w./-]+$)")
"""In Node, a reference to a version that the repository gives elsewhere."""
_SOURCE_KEYS = ("git", "url", "path", "file", "source", "index", "registry", "registry-index")
_GO_BLOCK = re.compile(r"^(\w+)[ \t]*(?:\((.*?)^\s*\)|([^\n]*))", re.MULTILINE | re.DOTALL)

Keys = tuple[str, ...]


@dataclass(frozen=True, order=True)
class Requirement:
    """One package in a manifest."""

    name: str
    version: str
    section: Keys = ()
    text: str = ""
    """For a Python requirement, the whole of it, with its extras and markers."""


@dataclass(frozen=True)
class Declarations:
    """All that a manifest says about dependencies, whatever its order and layout."""

    requirements: frozenset[Requirement] = frozenset()
    sources: frozenset[str] = frozenset()
    """The URLs, paths, registries and options that it names."""
    recorded: frozenset[str] = frozenset()

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.requirements}


def find_ecosystem(path: str) -> Ecosystem | None:
    """Return the ecosystem of a manifest that can be read here, or None for any other file."""
    if sections := _FORMATS.get(path.rpartition("/")[2]):
        return sections.ecosystem
    return Ecosystem.PYTHON if is_requirements_file(path) else None


def is_plain_name(ecosystem: Ecosystem, name: str) -> bool:
    """Say whether a package manager would take this for a name in its registry, and for nothing else."""
    return bool(_NAMES[ecosystem].fullmatch(name)) and not _ARCHIVE.fullmatch(name)


def is_plain_version(version: str) -> bool:
    """Say whether this is a version, a range or a tag, and not a URL, a path or an option."""
    has_option = re.search(r"\s-\S", version)
    return bool(_VERSION.fullmatch(version)) and not (has_option or _ARCHIVE.fullmatch(version))


async def read_text(repo: Repo, file: File | None) -> str:
    """Return a file's text, or nothing if there is no such file or it is a link."""
    if not file or file.mode not in PLAIN_MODES:
        return ""
    return (await repo.read(file.blob)).decode("utf-8-sig", errors="replace")


async def read_before_and_after(repo: Repo, entry: Entry) -> tuple[Declarations, Declarations]:
    """Return what a file declared before an edit, and what it declares after it."""
    if not find_ecosystem(entry.path):
        return Declarations(), Declarations()
    old, new = await read_text(repo, entry.old), await read_text(repo, entry.new)
    return read_declarations(entry.path, old), read_declarations(entry.path, new)


def read_declarations(path: str, text: str) -> Declarations:
    """Read a manifest for which `find_ecosystem` has an answer."""
    name = PurePosixPath(path).name
    if name == "go.mod":
        found = list(_read_go_mod(text))
        recorded = text.split()
    elif sections := _FORMATS.get(name):
        document = parse_manifest(name, text)
        found = list(_read_document(sections, document))
        places = find_sections(document, f"{sections.tables} {sections.lists} {sections.recorded}")
        recorded = [line for keys, value in places for line in flatten(keys, value)]
    else:
        lines = (
            re.sub(r"(^|\s)#.*|\s--hash=\S+", "", line) for line in re.sub(r"\\\r?\n", " ", text).split("\n")
        )
        found, recorded = [_read_python(line.strip(), ()) for line in lines if line.strip()], []
    return Declarations(
        frozenset(each for each in found if isinstance(each, Requirement)),
        frozenset(each for each in found if isinstance(each, str)),
        frozenset(recorded),
    )


def parse_manifest(name: str, text: str) -> Any:
    """Parse a JSON, YAML or TOML manifest. Return None if it is invalid, which the `syntax` gate reports."""
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        if name.endswith(".json"):
            return json.loads(text)
        # The base loader keeps a version such as 1.10 as text.
        return yaml.load(text, yaml.BaseLoader) if name.endswith((".yaml", ".yml")) else tomllib.loads(text)
    return None


def look_up(document: Any, *keys: str) -> Any:
    """Return the value under nested keys, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def find_sections(document: Any, patterns: str) -> Iterator[tuple[Keys, Any]]:
    """Yield the keys and the value of each section that one of the dotted patterns matches."""
    for pattern in patterns.split():
        found: list[tuple[Keys, Any]] = [((), document)]
        for wanted in pattern.split("."):
            tables = [(keys, table) for keys, table in found if isinstance(table, dict)]
            found = [((*keys, k), table[k]) for keys, table in tables for k in table if wanted in ("*", k)]
        yield from found


def flatten(keys: Keys, value: Any) -> Iterator[str]:
    """Yield a line `dotted.keys = value` for each value inside nested tables and lists."""
    return (f"{'.'.join(path)} = {leaf}" for path, leaf in _list_leaves(keys, value))


def _list_leaves(keys: Keys, value: Any) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _list_leaves((*keys, key), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _list_leaves(keys, inner)
    elif value is not None:
        yield keys, str(value)


def _read_document(sections: _Sections, document: Any) -> Iterator[Requirement | str]:
    """Yield each requirement, and each line that names a source."""
    read_table = _read_node_table if sections.ecosystem is Ecosystem.NODE else _read_toml_table
    for keys, table in find_sections(document, sections.tables):
        if isinstance(table, dict):
            yield from read_table(keys, table)
    for keys, items in find_sections(document, sections.lists):
        if isinstance(items, list):
            yield from (_read_python(item, keys) for item in items if isinstance(item, str))
    for keys, value in find_sections(document, sections.sources):
        yield from (line for line in flatten(keys, value) if not line.endswith(".workspace = True"))
    if isinstance(pinned := look_up(document, "packageManager"), str) and re.search("[:/]", pinned):
        yield f"packageManager = {pinned}"


def _read_node_table(section: Keys, table: dict[str, Any]) -> Iterator[Requirement | str]:
    for keys, version in _list_leaves((), table):
        # An override's key may be a path of packages with ranges, such as `a>b@1` or `**/b`.
        name = re.sub(r"(?<=.)@[^/]*$", "", keys[-1])
        name = found[0] if (found := re.search(r"(@[\w.-]+/)?[\w.-]+$", name)) else name
        if not is_plain_version(_OWN_VERSION.sub("", version)):
            yield f"{name} = {version}"
        elif not _OWN_VERSION.match(version) and is_plain_name(Ecosystem.NODE, name):
            yield Requirement(name, version, section)


def _read_toml_table(section: Keys, table: dict[str, Any]) -> Iterator[Requirement | str]:
    for name, value in table.items():
        for choice in value if isinstance(value, list) else [value]:
            details = choice if isinstance(choice, dict) else {"version": choice}
            version = str(details.get("version", ""))
            if sources := [key for key in _SOURCE_KEYS if key in details]:
                yield from (f"{name}.{key} = {details[key]}" for key in sources)
            elif not is_plain_version(version):
                yield f"{name} = {version}"
            elif name != "python" and not details.get("workspace"):
                yield Requirement(str(details.get("package", name)), version, section)


def _read_python(text: str, section: Keys) -> Requirement | str:
    with suppress(InvalidRequirement):
        parsed = PythonRequirement(text)
        if not parsed.url and is_plain_name(Ecosystem.PYTHON, parsed.name):
            return Requirement(canonicalize_name(parsed.name), str(parsed.specifier), section, str(parsed))
    return text


def _read_go_mod(text: str) -> Iterator[Requirement | str]:
    for verb, block, single in _GO_BLOCK.findall(re.sub(r"(?m)^[ \t]+", "", text)):
        for line in (block or single).splitlines():
            code, _, comment = line.partition("//")
            words = code.replace('"', "").split()
            if verb == "require" and len(words) == 2:
                yield Requirement(words[0], words[1], ("indirect",) if "indirect" in comment else ())
            elif verb == "replace" and words:
                yield f"replace {' '.join(words)}"
