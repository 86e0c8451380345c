"""Reads and validates a workflow script without running it."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

import msgspec

from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.workflow.js import syntax

MAX_SCRIPT_BYTES = 1 << 20
GRAPH_SUFFIXES = (".yml", ".yaml")
GLOBALS = "phase, log, agent, parallel, pipeline, workflow, args, budget, console, Date"
MAX_SHOWN_CHARACTERS = 200


class ScriptDialect(StrEnum):
    """The tool whose workflow API a script is written for."""

    QWEN = "qwen"
    HELIX = "helix"


@dataclass(frozen=True)
class DeclaredPhase:
    """One entry of `meta.phases`."""

    title: str
    detail: str | None = None


@dataclass(frozen=True)
class WorkflowMeta:
    """What a workflow declares about itself, such as a script's `export const meta`."""

    name: str
    description: str = ""
    when_to_use: str | None = None
    phases: tuple[DeclaredPhase, ...] = ()


@dataclass(frozen=True)
class Script:
    """A validated workflow script that is ready to run."""

    path: Path
    source: str
    meta: WorkflowMeta | None
    dialect: ScriptDialect
    code: str
    """The source wrapped in a function that takes the globals. Its line numbers match those of `source`."""


def is_graph(path: Path) -> bool:
    """Return whether the file's suffix makes it a YAML graph rather than a script."""
    return path.suffix.lower() in GRAPH_SUFFIXES


def load_script(path: Path, dialect: ScriptDialect | None = None) -> Script:
    """Read and validate a script, or raise Refused. Its folder decides the dialect if none is given."""
    source = read_text(path, MAX_SCRIPT_BYTES)
    helix = (".mutagent", "workflows") in pairwise(path.absolute().parts)
    dialect = dialect or (ScriptDialect.HELIX if helix else ScriptDialect.QWEN)
    body = "//" + source[2:] if source.startswith("#!") else source
    try:
        root = syntax.parse(body)
        statement, value = syntax.find_meta(root) or (None, None)
        try:
            meta = _convert_meta(syntax.read_meta(value), dialect) if value else None
        except ValueError as problem:
            raise syntax.InvalidScript(statement, f"meta is not valid: {problem}.") from None
        body = syntax.make_runnable(body, root, statement)
        # Two functions, so that the body may declare a name that is also a global's.
        mode = "'use strict';" if dialect is ScriptDialect.QWEN else ""
        code = f"(({{ {GLOBALS} }}) => async () => {{{mode}{body}\n}})"
        syntax.check_compiles(code)
        if dialect is ScriptDialect.QWEN:
            syntax.forbid_date_and_random(root)
    except syntax.InvalidScript as invalid:
        raise Refused(format_with_source(path, source, invalid.line, str(invalid))) from None
    return Script(path, source, meta, dialect, code)


def _convert_meta(fields: object, dialect: ScriptDialect) -> WorkflowMeta:
    if not isinstance(fields, dict):
        raise ValueError("it must be an object")
    for key in ("name", "description") if dialect is ScriptDialect.QWEN else ("name",):
        if not isinstance(fields.get(key), str) or not fields[key].strip():
            raise ValueError(f"it needs a {key}, as a string")
    return msgspec.convert({**fields, "when_to_use": fields.get("whenToUse")}, WorkflowMeta)


def format_with_source(path: Path, source: str, line: int | None, message: str) -> str:
    """Return the message prefixed with its file and line, and followed by that line's source."""
    if line is None:
        return f"{path}: {message}"
    lines = source.rstrip().split("\n")
    line = min(line, len(lines))
    return f"{path}:{line}: {message}\n  {line} | {lines[line - 1].strip()[:MAX_SHOWN_CHARACTERS]}"
