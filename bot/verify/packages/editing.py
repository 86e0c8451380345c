"""Writes planned changes of dependencies into manifests, and keeps each file's layout."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import replace
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from bot.core.data.changes import Entry, File
from bot.core.data.packages import DependencyChange
from bot.core.errors import Refused
from bot.git.repo import Repo
from bot.verify.packages.dependencies import (
    CARGO_TABLES,
    NODE_TABLES,
    POETRY_TABLES,
    PYTHON_LISTS,
    Ecosystem,
    find_ecosystem,
    find_sections,
    is_plain_name,
    is_plain_version,
    look_up,
    read_declarations,
    read_text,
)

_EDITABLE = "package.json, pyproject.toml, a requirements file, Cargo.toml or go.mod"
_DEV_GROUPS = ("dev", "test", "tests", "testing")
_PYTHON_PARTS = re.compile(r"\s*([\w.-]+)\s*(\[[^\]]*\])?[^;#]*?(\s*[;#].*|\s*)")
"""A requirement's name, its extras, and its marker or comment."""


async def apply_dependency_changes(
    repo: Repo, commit: str, changes: Iterable[DependencyChange]
) -> tuple[Entry, ...]:
    """Return the edits to a commit's manifests that make these changes. Nothing is run or locked.

    Raises Refused for anything but a name and a version, and for a manifest that cannot be edited.
    """
    files = await repo.files(commit)
    before = {path: await read_text(repo, file) for path, file in files.items() if _find_editor(path)}
    texts = dict(before)
    for change in changes:
        for path in _choose_manifests(change, before):
            texts[path] = _edit_manifest(path, texts[path], change)
    return tuple(
        [
            Entry(path, files[path], await _write_like(repo, files[path], text))
            for path, text in sorted(texts.items())
            if text != before[path]
        ]
    )


def _choose_manifests(change: DependencyChange, texts: Mapping[str, str]) -> list[str]:
    if path := change.manifest.removeprefix("./"):
        if path not in texts:
            raise Refused(f"{change.name}: {path} is not an existing {_EDITABLE}. Have an author edit it.")
        return [path]
    name = _normalize(change.name)
    listing = [
        path for path, text in texts.items() if name in map(_normalize, read_declarations(path, text).names)
    ]
    at_top = [path for path in texts if "/" not in path]
    if not listing and len(at_top) != 1:
        raise Refused(f"{change.name}: say which manifest it belongs in. It can be a {_EDITABLE}.")
    return listing or at_top


def _edit_manifest(path: str, text: str, change: DependencyChange) -> str:
    ecosystem, edit = find_ecosystem(path), _find_editor(path)
    assert ecosystem and edit
    if not (is_plain_name(ecosystem, change.name) and is_plain_version(change.version)):
        raise Refused(
            f"{change.name} {change.version}: give only a name and a version from the project's own "
            "registry, with no URL, path or option."
        )
    if not (change.remove or change.version):
        raise Refused(f"{change.name}: give a version, or remove it.")
    try:
        edited = edit(text.replace("\r\n", "\n"), change)
    except (ValueError, TOMLKitError) as error:
        raise Refused(f"{path} cannot be edited: {error}") from error
    if read_declarations(path, edited).sources - read_declarations(path, text).sources:
        raise Refused(f"{change.name}: {change.version} is not a version that {path} can hold.")
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _find_editor(path: str) -> Callable[[str, DependencyChange], str] | None:
    name = path.rpartition("/")[2]
    editors = {
        "package.json": _edit_package_json,
        "pyproject.toml": _edit_pyproject,
        "Cargo.toml": _edit_cargo_toml,
        "go.mod": _edit_go_mod,
    }
    is_list = find_ecosystem(path) is Ecosystem.PYTHON and name != "Pipfile"
    return editors.get(name, _edit_requirements if is_list else None)


async def _write_like(repo: Repo, old: File, text: str) -> File:
    mark = codecs.BOM_UTF8 if (await repo.read(old.blob)).startswith(codecs.BOM_UTF8) else b""
    return replace(old, blob=await repo.write(mark + text.encode()))


def _normalize(name: str) -> str:
    return canonicalize_name(name.partition("[")[0])


def _edit_package_json(text: str, change: DependencyChange) -> str:
    document = json.loads(text)
    sections = [keys[0] for keys, table in find_sections(document, NODE_TABLES) if change.name in table]
    if not (sections or change.remove):
        sections = ["devDependencies" if change.dev else "dependencies"]
    for section in sections:
        old = document.get(section, {})
        new = {name: version for name, version in old.items() if name != change.name}
        if not change.remove:
            new = old | {change.name: change.version}
        if change.name not in old and list(old) == sorted(old):
            new = dict(sorted(new.items()))
        text = _replace_json_member(text, section, old if section in document else None, new)
    return text


def _replace_json_member(text: str, key: str, old: object, new: object) -> str:
    """Set one member of a JSON document's top object, and leave the bytes of the others as they are."""
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else None
    value = json.dumps(new, indent=indent, ensure_ascii=False).replace("\n", f"\n{indent}")
    for member in re.finditer(rf'"{key}"\s*:\s*', text):
        found_value, end = json.JSONDecoder().raw_decode(text, member.end())
        edited = text[: member.end()] + value + text[end:]
        if found_value == old and json.loads(edited).get(key) == new:
            return edited
    head = text[: text.rindex("}")].rstrip()
    comma, space = "," * (not head.endswith("{")), f"\n{indent}" if indent else " "
    return f'{head}{comma}{space}"{key}": {value}{text[len(head) :]}'


def _edit_pyproject(text: str, change: DependencyChange) -> str:
    document = tomlkit.parse(text)
    listed = _edit_tables(document, POETRY_TABLES, change)
    for _, items in find_sections(document, PYTHON_LISTS):
        for index in reversed(range(len(items))):
            if isinstance(items[index], str) and _is_requirement_of(items[index], change):
                listed = True
                if change.remove:
                    del items[index]
                else:
                    items[index] = _format_requirement(change, items[index])
    if not (listed or change.remove):
        _add_to_pyproject(document, change)
    return tomlkit.dumps(document)


def _add_to_pyproject(document: Any, change: DependencyChange) -> None:
    poetry = look_up(document, "tool", "poetry") or {}
    if poetry and ({"group", "dev-dependencies"} & set(poetry) if change.dev else "dependencies" in poetry):
        old_style = change.dev and "dev-dependencies" in poetry
        keys = ("group", "dev") if change.dev and not old_style else ()
        table = _ensure_table(poetry, *keys, "dev-dependencies" if old_style else "dependencies")
        table[change.name] = change.version
        return
    if change.dev:
        patterns = [
            f"{table}.{name}"
            for table in ("dependency-groups", "project.optional-dependencies")
            for name in _DEV_GROUPS
        ]
        groups = [
            items for _, items in find_sections(document, " ".join([*patterns, "tool.uv.dev-dependencies"]))
        ]
        items = groups[0] if groups else _ensure_table(document, "dependency-groups").setdefault("dev", [])
    elif "project" in document and "dependencies" not in document["project"].get("dynamic", ()):
        items = document["project"].setdefault("dependencies", [])
    else:
        raise ValueError("it does not list the project's dependencies")
    items.append(_format_requirement(change))


def _edit_cargo_toml(text: str, change: DependencyChange) -> str:
    document = tomlkit.parse(text)
    if not (_edit_tables(document, CARGO_TABLES, change) or change.remove):
        own = ("dev-dependencies" if change.dev else "dependencies",)
        keys = own if "package" in document else ("workspace", "dependencies")
        _ensure_table(document, *keys)[change.name] = change.version
    return tomlkit.dumps(document)


def _edit_tables(document: Any, sections: str, change: DependencyChange) -> bool:
    """Change or remove the package in TOML tables of versions. Return whether any lists it."""
    tables = (table for _, table in find_sections(document, sections))
    places = [(table, key) for table in tables for key in table if _normalize(key) == _normalize(change.name)]
    for table, key in places:
        if change.remove:
            del table[key]
        elif not isinstance(table[key], dict):
            table[key] = change.version
        elif "workspace" not in table[key]:
            table[key]["version"] = change.version
    return bool(places)


def _ensure_table(table: MutableMapping[str, Any], *keys: str) -> MutableMapping[str, Any]:
    for key in keys:
        if key not in table:
            table[key] = tomlkit.table(is_super_table=key != keys[-1])
        table = table[key]
    return table


def _edit_requirements(text: str, change: DependencyChange) -> str:
    if "--hash=" in text:
        raise ValueError("it has hashes, so the tool that compiled it has to write it")
    lines = text.splitlines()
    own = [line for line in lines if _is_requirement_of(line, change)]
    if change.remove:
        lines = [line for line in lines if line not in own]
    elif own:
        lines = [_format_requirement(change, line) if line in own else line for line in lines]
    else:
        lines.append(_format_requirement(change))
    return "".join(f"{line}\n" for line in lines)


def _is_requirement_of(text: str, change: DependencyChange) -> bool:
    parts = _PYTHON_PARTS.fullmatch(text)
    return parts is not None and _normalize(parts[1]) == _normalize(change.name)


def _format_requirement(change: DependencyChange, old: str = "") -> str:
    """Write a Python requirement, with the `old` one's extras and marker. A bare version is a minimum."""
    version = re.sub(r"^\^?(?=\d)", "==" if "*" in change.version else ">=", change.version).removeprefix("*")
    parts = _PYTHON_PARTS.fullmatch(old)
    if not parts:
        return change.name + version
    return (change.name if "[" in change.name else parts[1] + (parts[2] or "")) + version + parts[3]


def _edit_go_mod(text: str, change: DependencyChange) -> str:
    line = re.compile(rf"(?m)^([ \t]*(?:require[ \t]+)?{re.escape(change.name)}[ \t]+)v\S+((?!.*=>).*\n?)")
    if change.remove:
        return line.sub("", text)
    version = f"v{change.version.removeprefix('v')}"
    if not re.fullmatch(r"v\d+\.\d+\.\d+\S*", version):
        raise ValueError(f"{change.name} needs a whole version, such as v1.2.3")
    edited, count = line.subn(rf"\g<1>{version}\g<2>", text)
    return edited if count else f"{text.rstrip()}\n\nrequire {change.name} {version}\n"
