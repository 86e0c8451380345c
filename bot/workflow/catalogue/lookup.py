"""Finds the file of the workflow that a command, a job or a script asks for."""

from contextlib import suppress
from pathlib import Path

from bot.core.documents import load_yaml, read_text
from bot.core.errors import Refused
from bot.core.library import Kind, Library
from bot.core.text.wording import did_you_mean
from bot.workflow.js.script import Script, WorkflowMeta, is_graph, load_script

SCRIPT_SUFFIXES = (".js", ".ts")
GRAPH_HEADER = ("name", "description", "when_to_use", "nodes")


def read_workflow_meta(path: Path) -> WorkflowMeta:
    """Read the name and description of a script or graph, without validating a graph's nodes."""
    if not is_graph(path):
        return load_script(path).meta or WorkflowMeta(path.stem)
    header = load_yaml(read_text(path), str(path)).normalize_keys({"properties": dict.fromkeys(GRAPH_HEADER)})
    if not isinstance(header, dict) or "nodes" not in header:
        raise Refused(f"{path}:1: it has no nodes, so it is not a graph.")
    name, description, when_to_use, _ = (str(header.get(key, "")).strip() for key in GRAPH_HEADER)
    return WorkflowMeta(name or path.stem, description, when_to_use or None)


def find_workflow(library: Library, name: str) -> Path:
    """Return the path of the workflow with this file name or declared name, or raise Refused."""
    if path := library.find(Kind.WORKFLOW, name):
        return path
    files = library.files(Kind.WORKFLOW)
    for path in files:
        with suppress(Refused):
            if read_workflow_meta(path).name.lower() == name.lower():
                return path
    raise Refused(f"There is no workflow named '{name}'.{did_you_mean(name, (path.stem for path in files))}")


def find_workflow_path(library: Library, reference: str) -> Path:
    """Return `reference` as a path if it looks like one, or else find the workflow of that name."""
    path = Path(reference)
    is_file = path.suffix.lower() in Kind.WORKFLOW.suffixes or len(path.parts) > 1
    return path if is_file else find_workflow(library, reference)


def find_script(library: Library, name: str) -> Path:
    """Find a workflow by name, preferring a script to a graph.

    A team's `review.yml` must not take the place of the script that `wf-bot review` runs.
    """
    scripts = (path for path in library.files(Kind.WORKFLOW) if not is_graph(path))
    found = next((path for path in scripts if path.stem.lower() == name.lower()), None)
    return found or find_workflow(library, name)


def load_nested_script(library: Library, reference: object) -> Script:
    """Load the script that a workflow() call refers to, by name or by {scriptPath}."""
    match reference:
        case str(name):
            path = find_script(library, name)
        case {"scriptPath": str(given), **others} if not others and "\0" not in given:
            path = _resolve_script_path(library, given)
        case _:
            raise Refused("workflow() takes a saved workflow's name, or {scriptPath}.")
    if path.suffix.lower() not in SCRIPT_SUFFIXES:
        raise Refused(f"workflow() runs scripts (.js or .ts), and {path} is not one.")
    return load_script(path)


def _resolve_script_path(library: Library, given: str) -> Path:
    """Return the real path of a `scriptPath`, or raise Refused if it is outside the workflow folders."""
    with suppress(OSError, RuntimeError):  # A name too long, or a loop of links.
        path = (library.root / given).resolve()
        for folder in library.folders(Kind.WORKFLOW):
            # A repository's own folder may be a link too, and must not lead out of the repository.
            escapes = folder.is_relative_to(library.root) and not path.is_relative_to(library.root.resolve())
            if path.is_relative_to(folder.resolve()) and not escapes and path.is_file():
                return path
    raise Refused(
        f"scriptPath '{given}' is not a file inside the workflow folders, such as .wf-bot/workflows."
    )
