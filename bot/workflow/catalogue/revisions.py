"""Approved versions of a workflow. They are kept in the repository, so that a team can commit them.

`.wf-bot/revisions/NAME/N/` holds the workflow's file as it was, and `revision.json` with its roles.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from bot.agent.roles import Role
from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.core.library import BUILT_IN, Kind, Library
from bot.core.serial import dump_json, load_json
from bot.workflow.catalogue.context import ValidationContext
from bot.workflow.catalogue.listing import list_revisions, locate_revisions
from bot.workflow.catalogue.lookup import find_workflow_path
from bot.workflow.catalogue.workflow import Workflow, inspect_workflow
from bot.workflow.js.script import ScriptDialect

RECORD = "revision.json"
NAME = re.compile(r"\w[\w-]{0,63}")
SHORTEST_FINGERPRINT = 8


@dataclass(frozen=True)
class Revision:
    fingerprint: str
    file: str
    dialect: ScriptDialect | None
    roles: dict[str, Role]


def resolve_workflow(reference: str, surroundings: ValidationContext) -> Workflow:
    """A file, a name, or NAME@REVISION, where the revision is a number, a fingerprint or `latest`."""
    name, _, revision = reference.rpartition("@")
    if NAME.fullmatch(name) and revision.isalnum():
        return _pinned(name, revision, surroundings)
    return inspect_workflow(find_workflow_path(surroundings.library, reference), surroundings)


def check_workflow_name(library: Library, name: str) -> None:
    """A saved script of a command's name would take the place of that command's own."""
    if library.find(Kind.WORKFLOW, name) == BUILT_IN / f"{name.lower()}.js":
        raise Refused(f'wf-bot has a workflow of its own called "{name}". Choose another name.')
    if not NAME.fullmatch(name):
        raise Refused(f'"{name}" cannot name a saved workflow. Give a name of letters, digits, "-" and "_".')


def save_revision(library: Library, workflow: Workflow, fingerprint: str, name: str) -> int:
    """The revision's number. A name that no workflow has yet also gets the file, to be run and edited."""
    check_workflow_name(library, name)
    if fingerprint.strip().lower() != workflow.require_valid().fingerprint:
        raise Refused(
            f"The fingerprint {fingerprint} is stale: {workflow.path}, a role or a policy of it has changed "
            "since that preview. Preview it again."
        )
    numbers, file = list_revisions(library, name), name + workflow.path.suffix.lower()
    dialect = workflow.script.dialect if workflow.script else None
    if not library.find(Kind.WORKFLOW, name) and dialect is not ScriptDialect.HELIX:
        _write(library.folders(Kind.WORKFLOW)[0] / file, workflow.source)
    if numbers and _revision(library, name, numbers[-1]).fingerprint == workflow.fingerprint:
        return numbers[-1]
    number = max(numbers, default=0) + 1
    folder = locate_revisions(library, name) / str(number)
    folder.mkdir(parents=True)
    _write(folder / file, workflow.source)
    record = dump_json(Revision(workflow.fingerprint, file, dialect, workflow.roles))
    _write(folder / RECORD, json.dumps(json.loads(record), indent=2) + "\n")
    return number


def _pinned(name: str, wanted: str, surroundings: ValidationContext) -> Workflow:
    """Its roles are the saved ones. A policy is the repository's word, so a changed one refuses it."""
    number = _number(surroundings.library, name, wanted)
    revision = _revision(surroundings.library, name, number)
    path = locate_revisions(surroundings.library, name) / str(number) / Path(revision.file).name
    workflow = inspect_workflow(
        path, replace(surroundings, pinned=revision.roles), revision.dialect
    ).require_valid()
    if workflow.fingerprint != revision.fingerprint:
        raise Refused(
            f"{name}@{number} is no longer what was saved: a policy or a workflow that it uses has changed, "
            f"or the files in {path.parent} have. Preview and save {path} again."
        )
    return workflow


def _number(library: Library, name: str, wanted: str) -> int:
    numbers = list_revisions(library, name)
    for number in reversed(numbers):
        if wanted in (str(number), "latest"):
            return number
        long_enough = len(wanted) >= SHORTEST_FINGERPRINT
        if long_enough and _revision(library, name, number).fingerprint.startswith(wanted):
            return number
    known = f"It has {', '.join(map(str, numbers))}." if numbers else "`wf-bot workflows save` makes one."
    raise Refused(f"{name} has no revision {wanted}. {known}")


def _revision(library: Library, name: str, number: int) -> Revision:
    path = locate_revisions(library, name) / str(number) / RECORD
    try:
        return load_json(read_text(path), Revision)
    except (ValueError, msgspec.ValidationError) as error:
        raise Refused(f"{path} is damaged: {error}.") from error


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)


def describe_saved_revision(library: Library, workflow: Workflow, name: str, number: int) -> str:
    folder = (locate_revisions(library, name) / str(number)).relative_to(library.root)
    lines = [f"Saved in {folder}. Commit it to share it.", f"To run exactly this: wf-bot run {name}@{number}"]
    if (current := library.find(Kind.WORKFLOW, name)) and read_text(current) != workflow.source:
        lines.append(f"Without the @{number}, the name still means {current}.")
    return "\n".join(lines)
