"""Reads a role from Markdown, with the front matter that Qwen Code or Claude Code would take."""

import json
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from bot.agent.limits import Limits
from bot.agent.tools.names import (
    CLAUDE_CODE_SPELLINGS,
    MCP,
    READERS,
    SHELL,
    SPELLINGS,
    WRITERS,
    normalize_tool_name,
)
from bot.core.data.conversation import Effort
from bot.core.documents import FRONT_MATTER, Document, build_schema, read_text, split_front_matter
from bot.core.errors import AgentFailed, Refused
from bot.core.library import Kind, Library
from bot.core.settings.config import Count
from bot.core.text.wording import did_you_mean

DEFAULT_ROLE = "general-purpose"
MAX_HEADER_CHARACTERS = 100_000
INHERITED_MODELS = {"", "inherit", "default", "fast", "haiku", "sonnet", "opus"}
"""Words that name a model only inside another tool's settings."""
AVAILABLE_TOOL_SPELLINGS = {
    spelling for spelling, name in SPELLINGS.items() if name in (*READERS, *WRITERS, SHELL)
}


@dataclass(frozen=True)
class Role:
    """A kind of agent: its system prompt, model, tools and limits."""

    name: str
    description: str = ""
    prompt: str = ""
    model: str | None = None
    effort: Effort | None = None
    tools: tuple[str, ...] | None = None
    disallowed_tools: tuple[str, ...] = ()
    policy: str | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class _Header:
    """The front matter of a role's file."""

    name: str = ""
    description: str = ""
    model: str = ""
    effort: str = ""
    tools: list[str] | None = None
    allowed_tools: list[str] | None = None
    disallowed_tools: list[str] = field(default_factory=list)
    policy: str | None = None
    max_turns: Count | None = None
    max_tokens: Count | None = None
    max_tool_calls: Annotated[int, Meta(ge=0)] | None = None
    max_wall_time_ms: Count | None = None
    limits: Limits = field(default_factory=Limits)
    permission_mode: str = ""
    approval_mode: str = ""
    run_config: dict[str, Any] = field(default_factory=dict)
    model_config: dict[str, Any] = field(default_factory=dict)


def load_role(library: Library, name: str) -> Role:
    """Find the role by its file name or declared name and read it, or raise AgentFailed."""
    try:
        for path in library.files(Kind.ROLE):
            if name.lower() in (path.stem.lower(), _read_declared_name(path).lower()):
                return read_role(path)
    except Refused as error:
        raise AgentFailed(f"agent({{agentType}}): agent type '{name}' cannot be used: {error}") from error
    raise AgentFailed(f"agent({{agentType}}): agent type '{name}' not found")


def read_role(path: Path) -> Role:
    """Parse a role's Markdown file, or raise Refused."""
    document, body = split_front_matter(_quote_description(read_text(path)), str(path))
    if not document.data and not body:
        raise Refused(f"{path} is empty.")
    if not document.data and re.search(r"(?m)^---\s*\n(name|description|tools|policy):", body):
        raise Refused(f"{path}:1: the front matter must come first, or its restrictions would not hold.")
    header = _drop_foreign_keys(document).parse(_Header)
    model = header.model or str(header.model_config.get("model", ""))
    allowed = header.allowed_tools if header.tools is None else header.tools
    planning = "plan" in (header.permission_mode, header.approval_mode)
    if None not in (header.tools, header.allowed_tools) or (planning and header.policy):
        raise Refused(f"{path}: give tools or allowedTools, and policy or a plan mode, but not both.")
    return Role(
        name=header.name or path.stem,
        description=header.description.strip(),
        prompt=body,
        model=None if model.lower() in INHERITED_MODELS else model,
        effort=_parse_effort(header.effort, f"{path}:{document.line('effort')}"),
        tools=None if allowed is None else _parse_allowed_tools(allowed, f"{path}:{document.line('tools')}"),
        disallowed_tools=_parse_denied_tools(
            header.disallowed_tools, f"{path}:{document.line('disallowedTools')}"
        ),
        policy="read-only" if planning else header.policy,
        limits=_parse_limits(header, path),
    )


def _read_declared_name(path: Path) -> str:
    """Return the `name` in a role's front matter, without parsing the YAML.

    A broken file then affects only its own role, and is reported instead of being passed over for another
    role of the same name.
    """
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = FRONT_MATTER.match(file.read(MAX_HEADER_CHARACTERS))
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    named = header and re.search(r"(?im)^name:[ \t]*['\"]?([^'\"#\n]*)", header[1])
    return named[1].strip() if named else ""


def _quote_description(text: str) -> str:
    """Quote a description such as `Use when: ...`, which Claude Code writes unquoted and YAML rejects."""
    header = FRONT_MATTER.match(text)
    bare = header and re.search(r"(?m)^description:[ \t]+([^\s'\"|>].*:\s.*)\n(?![ \t])", header[0])
    if not bare:
        return text
    return text[: bare.start(1)] + json.dumps(bare[1], ensure_ascii=False) + text[bare.end(1) :]


def _drop_foreign_keys(document: Document) -> Document:
    """Remove the keys that belong to other programs.

    An unknown key that looks meant to restrict the agent is kept, so that parsing reports it.
    """
    schema = build_schema(_Header)
    data, known = document.normalize_keys(schema), schema["$defs"]["_Header"]["properties"]
    if not isinstance(data, dict):
        return document

    def should_keep(key: str) -> bool:
        restricts = re.search(r"(?i)tool|allow|deny|denied|read.?only|^max|^permissions?$", key)
        return key in known or bool(restricts or get_close_matches(key.lower(), known, cutoff=0.75))

    return Document(document.origin, {key: data[key] for key in data if should_keep(str(key))}, document.node)


def _parse_effort(text: str, where: str) -> Effort | None:
    try:
        return None if text.lower() in ("", "inherit") else Effort.parse(text)
    except ValueError as problem:
        raise Refused(f"{where}: effort {problem}") from None


def _parse_tool_entries(items: list[str]) -> list[tuple[str, bool]]:
    """Return each tool's name, and whether it has a pattern in brackets, as `Bash(git diff:*)` does."""
    found = re.findall(r"([^\s,()]+)(\([^)]*\))?", ",".join(items))
    return [
        (CLAUDE_CODE_SPELLINGS.get(name, normalize_tool_name(name)), bool(has_pattern))
        for name, has_pattern in found
    ]


def _parse_allowed_tools(items: list[str], where: str) -> tuple[str, ...] | None:
    """Return the allowed tools, or None for all.

    Unknown tools are left out. So is a tool with a pattern in brackets, since we cannot enforce the
    pattern.
    """
    entries = _parse_tool_entries(items)
    if ("*", False) in entries:
        return None
    for name, _ in entries:
        if not _is_tool(name) and (
            near := get_close_matches(name, AVAILABLE_TOOL_SPELLINGS, n=1, cutoff=0.8)
        ):
            raise Refused(f"{where}: '{name}' names no tool.{did_you_mean(name, near)}")
    return tuple(dict.fromkeys(name for name, has_pattern in entries if _is_tool(name) and not has_pattern))


def _parse_denied_tools(items: list[str], where: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name for name, _ in _parse_tool_entries(items)))
    for name in names:
        if not _is_tool(name):
            raise Refused(f"{where}: '{name}' names no tool.{did_you_mean(name, SPELLINGS)}")
    return names


def _is_tool(name: str) -> bool:
    return name in SPELLINGS or name.startswith(MCP)


def _parse_limits(header: _Header, path: Path) -> Limits:
    turns, minutes = header.run_config.get("max_turns"), header.run_config.get("max_time_minutes")
    if not isinstance(turns, int | None) or not isinstance(minutes, int | float | None):
        raise Refused(f"{path}: runConfig's max_turns and max_time_minutes are numbers.")
    own = Limits(header.max_turns, header.max_tokens, header.max_tool_calls, header.max_wall_time_ms)
    theirs = Limits(turns, max_wall_time_ms=None if minutes is None else round(minutes * 60_000))
    return own.narrow(header.limits).narrow(theirs)
