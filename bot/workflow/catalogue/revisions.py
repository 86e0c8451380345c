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
MIN_FINGERPRINT_LENGTH = 8


@dataclass(frozen=True)
class Revision:
    """The contents of revision.json."""

    fingerprint: str
    file: str
    dialect: ScriptDialect | None
    roles: dict[str, Role]


def resolve_workflow(reference: str, context: ValidationContext) -> Workflow:
    """Find and inspect the workflow that a path, a name or NAME@REVISION refers to.

    The revision is a number, a fingerprint or `latest`.
    """
    name, _, revision = reference.rpartition("@")
    if NAME.fullmatch(name) and revision.isalnum():
        return _load_pinned_workflow(name, revision, context)
    return inspect_workflow(find_workflow_path(context.library, reference), context)


def check_workflow_name(library: Library, name: str) -> None:
    """Raise Refused if `name` is not valid for a saved workflow, or would override a built-in script."""
    if library.find(Kind.WORKFLOW, name) == BUILT_IN / f"{name.lower()}.js":
        raise Refused(f'wf-bot has a workflow of its own called "{name}". Choose another name.')
    if not NAME.fullmatch(name):
        raise Refused(f'"{name}" cannot name a saved workflow. Give a name of letters, digits, "-" and "_".')


def save_revision(library: Library, workflow: Workflow, fingerprint: str, name: str) -> int:
    """Save the workflow as a revision of `name`, and return the revision's number.

    `fingerprint` must match the workflow's. If the name is new, an editable copy also goes in the workflows
    folder.
    """
    check_workflow_name(library, name)
    if fingerprint.strip().lower() != workflow.require_valid().fingerprint:
        raise Refused(
            f"The fingerprint {fingerprint} is stale: {workflow.path}, a role or a policy of it has changed "
            "since that preview. Preview it again."
        )
    numbers, file = list_revisions(library, name), name + workflow.path.suffix.lower()
    dialect = workflow.script.dialect if workflow.script else None
    if not library.find(Kind.WORKFLOW, name) and dialect is not ScriptDialect.HELIX:
        _create_file(library.folders(Kind.WORKFLOW)[0] / file, workflow.source)
    if numbers and _read_revision(library, name, numbers[-1]).fingerprint == workflow.fingerprint:
        return numbers[-1]
    number = max(numbers, default=0) + 1
    folder = locate_revisions(library, name) / str(number)
    folder.mkdir(parents=True)
    _create_file(folder / file, workflow.source)
    record = dump_json(Revision(workflow.fingerprint, file, dialect, workflow.roles))
    _create_file(folder / RECORD, json.dumps(json.loads(record), indent=2) + "\n")
    return number


def _load_pinned_workflow(name: str, wanted: str, context: ValidationContext) -> Workflow:
    """Inspect a saved revision with its saved roles. Raise Refused if anything that it uses has changed."""
    number = _find_revision_number(context.library, name, wanted)
    revision = _read_revision(context.library, name, number)
    path = locate_revisions(context.library, name) / str(number) / Path(revision.file).name
    workflow = inspect_workflow(
        path, replace(context, pinned=revision.roles), revision.dialect
    ).require_valid()
    if workflow.fingerprint != revision.fingerprint:
        raise Refused(
            f"{name}@{number} is no longer what was saved: a policy or a workflow that it uses has changed, "
            f"or the files in {path.parent} have. Preview and save {path} again."
        )
    return workflow


def _find_revision_number(library: Library, name: str, wanted: str) -> int:
    numbers = list_revisions(library, name)
    for number in reversed(numbers):
        if wanted in (str(number), "latest"):
            return number
        long_enough = len(wanted) >= MIN_FINGERPRINT_LENGTH
        if long_enough and _read_revision(library, name, number).fingerprint.startswith(wanted):
            return number
    known = f"It has {', '.join(map(str, numbers))}." if numbers else "`wf-bot workflows save` makes one."
    raise Refused(f"{name} has no revision {wanted}. {known}")


def _read_revision(library: Library, name: str, number: int) -> Revision:
    path = locate_revisions(library, name) / str(number) / RECORD
    try:
        return load_json(read_text(path), Revision)
    except (ValueError, msgspec.ValidationError) as error:
        raise Refused(f"{path} is damaged: {error}.") from error


def _create_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)


def describe_saved_revision(library: Library, workflow: Workflow, name: str, number: int) -> str:
    """Return the message that says where a revision was saved and how to run it."""
    folder = (locate_revisions(library, name) / str(number)).relative_to(library.root)
    lines = [f"Saved in {folder}. Commit it to share it.", f"To run exactly this: wf-bot run {name}@{number}"]
    if (current := library.find(Kind.WORKFLOW, name)) and read_text(current) != workflow.source:
        lines.append(f"Without the @{number}, the name still means {current}.")
    return "\n".join(lines)
