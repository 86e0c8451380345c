"""The saved workflows that a repository can run by name."""

from dataclasses import dataclass
from pathlib import Path

from bot.core.data.sites import Skipped
from bot.core.errors import Refused
from bot.core.library import BUILT_IN, FOLDER, Kind, Library
from bot.workflow.catalogue.lookup import read_workflow_meta
from bot.workflow.js.script import is_graph


@dataclass(frozen=True)
class SavedWorkflow:
    """One entry in the list of workflows that can be run by name."""

    name: str
    kind: str
    description: str
    when_to_use: str | None
    path: str
    built_in: bool
    internal: bool
    """Whether it is a script that a wf-bot command runs, or a repository's override of one."""
    revisions: list[int]


def list_workflows(library: Library) -> tuple[list[SavedWorkflow], list[Skipped]]:
    """Return the workflows in the library's folders, and the files that were skipped with the reasons."""
    saved: dict[str, SavedWorkflow] = {}
    skipped: list[Skipped] = []
    first_by_name: dict[str, Path] = {}
    for folder in library.folders(Kind.WORKFLOW):
        for path in sorted(folder.glob("*")):
            built_in = folder == BUILT_IN
            if path.name.endswith(".d.ts") or path.name.startswith(".") or (built_in and path.is_dir()):
                continue
            try:
                if not path.is_file() or path.suffix.lower() not in Kind.WORKFLOW.suffixes:
                    raise Refused(f"it is not a {', '.join(Kind.WORKFLOW.suffixes)} file")
                if (first := first_by_name.setdefault(path.stem.lower(), path)) == path:
                    saved[path.stem] = _read_entry(library, path, built_in)
                elif not built_in:
                    raise Refused(f"{first} has the same name")
            except Refused as problem:
                reason = str(problem).partition("\n")[0].removeprefix(str(path))
                skipped.append(
                    Skipped(str(path), f"line {reason[1:]}" if reason[1:2].isdigit() else reason.strip(": "))
                )
    return list(saved.values()), skipped


def locate_revisions(library: Library, name: str) -> Path:
    """Return the folder for a workflow's saved revisions, which may not exist."""
    return library.root / FOLDER / "revisions" / name.lower()


def list_revisions(library: Library, name: str) -> list[int]:
    """Return the numbers of a workflow's saved revisions, in ascending order."""
    return sorted(
        int(path.name) for path in locate_revisions(library, name).glob("*") if path.name.isdecimal()
    )


def is_internal(name: str) -> bool:
    """Return whether `name` is that of a script that a wf-bot command runs."""
    return (BUILT_IN / f"{name.lower()}.js").is_file()


def _read_entry(library: Library, path: Path, built_in: bool) -> SavedWorkflow:
    meta, graph = read_workflow_meta(path), is_graph(path)
    return SavedWorkflow(
        path.stem,
        "graph" if graph else "script",
        meta.description,
        meta.when_to_use,
        str(path),
        built_in,
        not graph and is_internal(path.stem),
        list_revisions(library, path.stem),
    )
