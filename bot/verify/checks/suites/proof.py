"""Proves that a suite exercises the changed files, by breaking them and expecting it to fail."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlparse

from bot.core.data.changes import Entry, File
from bot.core.ids import digest
from bot.core.testfiles import is_test
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.syntax.languages import detect_grammar, get_language_name
from bot.verify.packages.manifests import defines_package, is_manifest

Package = tuple[str, str]
"""A folder, and a kind of file in it."""
Packages = Mapping[Package, Sequence[str]]

TRACEABLE = ("python", "javascript", "typescript")
_MIN_DISTINCT_BYTES = 20
_RAISE_IN_PYTHON = '\n\nraise RuntimeError("{}")\n'
_RAISE_IN_JAVASCRIPT = '\nthrow new Error("{}");\n'
_EXECUTED = "executed"
# Each probe is code, and a statement that runs it from a string so that linters and compilers let it by.
_PYTHON_PROBE = (
    "import os\nos.makedirs({record}, exist_ok=True)\n"
    "if len(os.listdir({folder})) == {count}: raise RuntimeError('wf-bot broke this file on purpose')",
    "\n\nexec({}, {{}})  # noqa  # fmt: skip\n",
)
_JAVASCRIPT_PROBE = (
    "const fs = process.getBuiltinModule ? process.getBuiltinModule('fs') : process.mainModule.require('fs');"
    "fs.mkdirSync({record}, {{recursive: true}});"
    "if (fs.readdirSync({folder}).length === {count}) throw new Error('wf-bot broke this file on purpose');",
    "\n// prettier-ignore\nFunction({})(); // eslint-disable-line\n",
)


def group_by_package(entries: Sequence[Entry], tree: Mapping[str, File]) -> dict[Package, list[str]]:
    """Group the changed files to break by their package and language.

    Test files are left out if other code changed, since a broken test proves nothing about that code.
    Manifests are left out, since a broken one would stop the suite from starting.
    """
    paths = [e.path for e in entries if e.new and e.new.mode in PLAIN_MODES and not is_manifest(e.path)]
    code_changed = any(detect_grammar(path) and not is_test(path) for path in paths)
    roots = {PurePosixPath(path).parent for path in tree if defines_package(path)}
    packages: dict[Package, list[str]] = {}
    for path in paths:
        if not (code_changed and is_test(path)):
            file = PurePosixPath(path)
            grammar = detect_grammar(path)
            kind = get_language_name(grammar) if grammar else file.suffix
            folder = _find_top_package(file, tree) or _find_package_folder(file, kind, roots)
            packages.setdefault((f"{folder}{' tests' if is_test(path) else ''}", kind), []).append(path)
    return packages


async def make_unparsable_entries(repo: Repo, tree: Mapping[str, File], packages: Packages) -> list[Entry]:
    """Return entries that replace each of the packages' files with a syntax error."""
    entries = []
    for package, paths in packages.items():
        blob = await repo.write(f"{_make_marker(package)} ) ( ] }} @: '\n".encode())
        entries += [Entry(path, tree[path], File(tree[path].mode, blob)) for path in paths if path in tree]
    return entries


async def make_raising_entries(repo: Repo, tree: Mapping[str, File], packages: Packages) -> list[Entry]:
    """Return entries that end each file with a statement that linters accept and that fails when run."""

    def build_statement(package: Package) -> str:
        statement = _RAISE_IN_PYTHON if package[1] == "python" else _RAISE_IN_JAVASCRIPT
        return statement.format(_make_marker(package))

    return await _append_to_files(repo, tree, packages, build_statement)


async def make_probed_entries(
    repo: Repo, tree: Mapping[str, File], packages: Packages, outbox: Path
) -> list[Entry]:
    """Return entries that end each file with a statement that records in `outbox` that its package ran.

    The statement raises an error once every package has run. An earlier error would hide the later packages.
    """

    def build_statement(package: Package) -> str:
        folder = outbox / _EXECUTED
        record = folder / _make_marker(package)
        code, statement = _PYTHON_PROBE if package[1] == "python" else _JAVASCRIPT_PROBE
        paths = {"folder": json.dumps(str(folder)), "record": json.dumps(str(record))}
        return statement.format(json.dumps(code.format(count=len(packages), **paths)))

    return await _append_to_files(repo, tree, packages, build_statement)


def select_executed(packages: Packages, outbox: Path) -> Packages:
    """Return the packages that ran in a run of the entries from `make_probed_entries`."""
    return {
        key: paths for key, paths in packages.items() if (outbox / _EXECUTED / _make_marker(key)).is_dir()
    }


async def find_covered(
    packages: Packages, attempt: Callable[[Packages], Awaitable[str | None]]
) -> set[Package]:
    """Return the packages that make the suite fail when they are broken.

    `attempt` runs the suite with the given packages broken, and returns its output if it failed. One failure
    may hide others, so it counts only for the packages that its output names, or for a single package.
    """
    output = await attempt(packages) if packages else None
    if output is None:
        return set()
    if len(packages) == 1:
        return set(packages)
    named = {package for package, paths in packages.items() if _mentions_package(output, package, paths)}
    rest = [package for package in packages if package not in named]
    parts = [rest] if named else [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
    found = await asyncio.gather(
        *(find_covered({key: packages[key] for key in part}, attempt) for part in parts)
    )
    return named.union(*found)


def failed_while_loading(output: str, package: Package) -> bool:
    """Say whether Python or Node failed on a broken file while loading it, and not in a syntax check."""
    marker = _make_marker(package)
    imported = rf'(in <module>|\bimport .*)\n([ ~^]+\n)?E? *File ".*", line 1\nE? *{marker}'
    required = f":1\n{marker}" in output and "node:internal/main/check_syntax" not in output
    return required or bool(re.search(imported, output))


def build_tracing_env(outbox: Path) -> dict[str, str]:
    """Return the variables that make Python and Node record in `outbox` each file that they load."""
    return {
        "PYTHONPYCACHEPREFIX": str(outbox / "python"),
        "PYTHONDONTWRITEBYTECODE": "",
        "NODE_V8_COVERAGE": str(outbox / "node"),
    }


def list_loaded_files(outbox: Path) -> Iterator[Path]:
    """Yield the files that Python and Node loaded in a run with `build_tracing_env`."""
    for cached in (outbox / "python").rglob("*.pyc"):
        yield "/" / cached.parent.relative_to(outbox / "python") / f"{cached.name.partition('.')[0]}.py"
    for record in (outbox / "node").glob("*.json"):
        with suppress(ValueError, LookupError, TypeError):
            urls = (
                [script["url"] for script in json.loads(record.read_bytes())["result"]]
                if record.is_file()
                else []
            )
            yield from (Path(unquote(urlparse(url).path)) for url in urls if url.startswith("file:"))


def is_copy(other: Path, path: str, original: bytes, tree: Container[str]) -> bool:
    """Say whether `other`, which the suite loaded from outside the tree, is a copy of the file at `path`."""
    file = PurePosixPath(path)
    if other.name != file.name:
        return False
    if (top := _find_top_package(file, tree)) and other.as_posix().endswith(
        (f"-packages/{file.relative_to(top.parent)}", *([f"/{path}"] if top.parent.name else []))
    ):
        return True
    distinct = len(original) >= _MIN_DISTINCT_BYTES
    return distinct and os.access(other, os.R_OK) and other.is_file() and other.read_bytes() == original


async def _append_to_files(
    repo: Repo, tree: Mapping[str, File], packages: Packages, build_statement: Callable[[Package], str]
) -> list[Entry]:
    entries = []
    for package, paths in packages.items():
        statement = build_statement(package).encode()
        for path in (path for path in paths if path in tree):
            data = await repo.read(tree[path].blob) + statement
            entries.append(Entry(path, tree[path], File(tree[path].mode, await repo.write(data))))
    return entries


def _find_package_folder(file: PurePosixPath, kind: str, roots: Container[PurePosixPath]) -> PurePosixPath:
    """Return the folder whose files are broken together with this one.

    Go tests each folder separately, and a Node package has `dist` and `examples` beside the tested code.
    """
    if kind == "go":
        return file.parent
    root = next((folder for folder in file.parents if folder in roots), PurePosixPath())
    below = file.parent.relative_to(root).parts
    return root / below[0] if below and kind in ("javascript", "typescript") else root


def _find_top_package(file: PurePosixPath, tree: Container[str]) -> PurePosixPath | None:
    """Return the outermost Python package that holds a file, if there is one."""
    folders = (folder for folder in reversed(file.parents) if folder.name and f"{folder}/__init__.py" in tree)
    return next(folders, None) if file.suffix == ".py" else None


def _make_marker(package: Package) -> str:
    return f"wf_bot_proof_{digest(ascii(package), length=8)}"


def _mentions_package(output: str, package: Package, paths: Sequence[str]) -> bool:
    """Say whether the output quotes the package's broken line, or gives that line's position."""
    places = (rf"(?<![\w./-])(\./)?{re.escape(path)}[:(]1\b" for path in paths if path in output)
    return _make_marker(package) in output or any(re.search(place, output) for place in places)
