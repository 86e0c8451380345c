"""Reads a workflow script, and refuses an unfit one, without running any of it."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

import msgspec

from bot.core.documents import read_text
from bot.core.errors import Refused

MAX_SCRIPT_BYTES = 1 << 20
GRAPH_SUFFIXES = (".yml", ".yaml")
GLOBALS = "phase, log, agent, parallel, pipeline, workflow, args, budget, console, Date"
SHOWN_CHARACTERS = 200


class ScriptDialect(StrEnum):
    QWEN = "qwen"
    HELIX = "helix"


@dataclass(frozen=True)
class DeclaredPhase:
    title: str
    detail: str | None = None


@dataclass(frozen=True)
class WorkflowMeta:
    name: str
    description: str = ""
    when_to_use: str | None = None
    phases: tuple[DeclaredPhase, ...] = ()


@dataclass(frozen=True)
class Script:
    path: Path
    source: str
    meta: WorkflowMeta | None
    dialect: ScriptDialect
    code: str
    """A function from the globals to the script's body, on the same lines as `source`."""


def is_graph(path: Path) -> bool:
    return path.suffix.lower() in GRAPH_SUFFIXES


def load_script(path: Path, dialect: ScriptDialect | None = None) -> Script:
    """Its folder decides the dialect, unless that is given."""
    from bot.workflow.js import syntax

    source = read_text(path, MAX_SCRIPT_BYTES)
    helix = (".mutagent", "workflows") in pairwise(path.absolute().parts)
    dialect = dialect or (ScriptDialect.HELIX if helix else ScriptDialect.QWEN)
    body = "//" + source[2:] if source.startswith("#!") else source
    try:
        root = syntax.parse(body)
        statement, value = syntax.find_meta(root) or (None, None)
        try:
            meta = _meta(syntax.read_meta(value), dialect) if value else None
        except ValueError as problem:
            raise syntax.InvalidScript(statement, f"meta is not valid: {problem}.") from None
        body = syntax.make_runnable(body, root, statement)
        # Two functions, so that the body may declare a name that is also a global's.
        mode = "'use strict';" if dialect is ScriptDialect.QWEN else ""
        code = f"(({{ {GLOBALS} }}) => async () => {{{mode}{body}\n}})"
        syntax.check_compiles(code)
        if dialect is ScriptDialect.QWEN:
            syntax.forbid_date_and_random(root)
    except syntax.InvalidScript as unfit:
        raise Refused(format_with_source(path, source, unfit.line, str(unfit))) from None
    return Script(path, source, meta, dialect, code)


def _meta(fields: object, dialect: ScriptDialect) -> WorkflowMeta:
    if not isinstance(fields, dict):
        raise ValueError("it must be an object")
    for key in ("name", "description") if dialect is ScriptDialect.QWEN else ("name",):
        if not isinstance(fields.get(key), str) or not fields[key].strip():
            raise ValueError(f"it needs a {key}, as a string")
    return msgspec.convert({**fields, "when_to_use": fields.get("whenToUse")}, WorkflowMeta)


def format_with_source(path: Path, source: str, line: int | None, message: str) -> str:
    """A message with its file, its line and that line's source."""
    if line is None:
        return f"{path}: {message}"
    lines = source.rstrip().split("\n")
    line = min(line, len(lines))
    return f"{path}:{line}: {message}\n  {line} | {lines[line - 1].strip()[:SHOWN_CHARACTERS]}"
