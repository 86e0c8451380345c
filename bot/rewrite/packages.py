"""Reads the names that the files of a Go package declare, since each file sees those of the others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from bot.git.repo import Repo
from bot.rewrite.imports.names import NameBindings
from bot.syntax.source import Source
from bot.syntax.trees import parse_file

PackageNames = Mapping[str, frozenset[str]]
"""By folder, those of the rules' names that a Go file in it declares at its top level."""


async def read_package_names(repo: Repo, commit: str, names: Collection[str]) -> PackageNames:
    """Find which of the names each Go package of a commit declares. Generated files count too."""
    if not names:
        return {}
    files = await repo.files(commit)
    paths = [path for path in await repo.files_containing(commit, names) if path.endswith(".go")]
    contents = ((path, repo.objects.read(files[path].blob)) for path in paths)
    return await repo.objects.pipe.call(lambda: collect_package_names(contents, names))


def collect_package_names(files: Iterable[tuple[str, bytes]], names: Collection[str]) -> PackageNames:
    """Find which of the names the given Go files declare."""
    # Only a file with a line that may declare one is parsed.
    declaration = re.compile(
        rf"^(?:(?:func|type|var|const)[ (]+|[ \t]+)(?:\w+, *)*(?:{'|'.join(names)})\b(?![.:])", re.MULTILINE
    )
    found: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for path, data in files:
        if path.endswith(".go") and declaration.search(text := Source(data).text):
            bindings = NameBindings(parse_file(text, "go").root, "go")
            found[get_folder(path)] |= {name for name in names if bindings.is_defined_at_top(name)}
    return dict(found)


def get_folder(path: str) -> str:
    return str(PurePosixPath(path).parent)
