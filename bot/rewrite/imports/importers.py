"""Finds the imports that other files reach through a Python module, as in `from a import List` or `a.os`.

Modules are told apart only by the last part of their names, which errs toward keeping an import. In the
other languages, no file can see another's imports unless that one names them again to export them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from bot.git.repo import Repo
from bot.syntax.languages import detect_grammar
from bot.syntax.source import Source

MAY_NAME_MODULES = (".py", ".pyi", ".pyw", ".pyx", ".ipynb", ".toml", ".cfg", ".ini", ".rst", ".txt")
FROM_IMPORT = re.compile(r"\bfrom +([\w.]+) +import\b *(\((?:#.*|[^)#])*+\)|(?:\\\n|.)*)")
PLAIN_IMPORT = re.compile(r"^import (\w+)(?![\w.]* as )", re.MULTILINE)
ALIAS = re.compile(r"(?<!\w)(\w++) +as +(\w+)")
ANY_MODULE = "*"
"""Stands for a module whose name is computed, as in `patch(f"{MODULE}.os")`."""


async def find_imports_used_elsewhere(
    repo: Repo, commit: str, imports: Mapping[str, Collection[str]]
) -> dict[str, frozenset[str]]:
    """Return, by path, those of these files' imported names that a file of the commit may take from them."""
    imports = {path: each for path, each in imports.items() if detect_grammar(path) == "python"}
    names = {name for each in imports.values() for name in each}
    if not names:
        return {}
    files = await repo.files(commit)
    paths = await repo.files_containing(commit, [*names, "import *"])
    texts = (
        (path, Source(repo.objects.read(files[path].blob)).text)
        for path in paths
        if path.endswith(MAY_NAME_MODULES)
    )
    taken = await repo.objects.pipe.call(_collect_taken_names, texts, names)
    found = {
        path: frozenset(each) & (taken[_get_module_name(path)] | taken[ANY_MODULE])
        for path, each in imports.items()
    }
    return {path: each for path, each in found.items() if each}


def _collect_taken_names(texts: Iterable[tuple[str, str]], names: set[str]) -> defaultdict[str, set[str]]:
    """Return, by module, the names that the files take from it, directly or through `import *`."""
    taken: defaultdict[str, set[str]] = defaultdict(set)
    stars: list[tuple[str, str]] = []
    for path, text in texts:
        imports = [(_resolve_module(path, found[1]), found[2]) for found in FROM_IMPORT.finditer(text)]
        unexplained = names.intersection(re.findall(r"\w+", text))
        for module, name in _find_members(text, unexplained):
            taken[module].add(name)
        unexplained.difference_update(PLAIN_IMPORT.findall(text))
        for module, listed in imports:
            words = names.intersection(re.findall(r"\w+", listed))
            taken[module] |= words
            unexplained -= words
        for module, listed in imports:
            if listed.startswith("*"):
                taken[module] |= unexplained
                stars.append((_get_module_name(path), module))
    while late := [(importer, module) for importer, module in stars if taken[importer] - taken[module]]:
        for importer, module in late:
            taken[module] |= taken[importer]
    return taken


def _find_members(text: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the module and the name of each `a.os`, `"a:os"` and `patch.object(a, "os")`."""
    if not names:
        return
    any_name = "|".join(names)
    aliases = defaultdict(list)
    for module, alias in ALIAS.findall(text):
        aliases[alias].append(module)
    for owner, name in re.findall(rf"""(?<!\w)(\w++)(?:["']?[)\]]?\.|:|,\s*["'])(?=({any_name})\b)""", text):
        yield from ((module, name) for module in (owner, *aliases[owner]))
    for name in re.findall(rf"""(?:patch|setattr)\(\s*[^\n,]{{0,200}}?["'}}]\.({any_name})\b""", text):
        yield ANY_MODULE, name


def _resolve_module(path: str, module: str) -> str:
    """Return the last part of an imported module's name. Dots alone stand for a folder above the file."""
    folders = PurePosixPath(path).parts[:-1]
    if module.strip("."):
        return module.rpartition(".")[2]
    return folders[-len(module)] if len(module) <= len(folders) else ""


def _get_module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem
