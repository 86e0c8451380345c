"""Decides which tools an agent gets. Every restriction narrows, and none can undo another."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bot.agent.tools.names import (
    MCP,
    OUTPUT,
    READERS,
    RESTRICTED_WITH,
    SHELL,
    SPELLINGS,
    WRITERS,
    normalize_tool_name,
)
from bot.core.errors import AgentFailed, Refused
from bot.core.ids import digest
from bot.core.settings.config import Config, McpServer
from bot.core.text.wording import did_you_mean

BUILT_IN_POLICIES = ("read-only", "edit", "shell")
MAX_TOOL_NAME_LENGTH = 64
"""OpenAI's limit for a tool's name."""


@dataclass(frozen=True)
class Restriction:
    """One set of tool rules, from a policy, a role or an agent() call. If `allow` is None, it allows all."""

    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    read_only: bool = False
    policy: str = ""
    """The policy that it comes from. Empty for a role's or a call's own lists."""


def resolve_policy(name: str, config: Config) -> Restriction:
    """Return the rules of the built-in or configured policy `name`, or raise Refused."""
    if name in config.policies:
        if name in BUILT_IN_POLICIES:
            raise Refused(f"policy '{name}' is built in and cannot be redefined. Give yours another name.")
        own = config.policies[name]
        if problem := _find_unknown_tool([entry for entry in own.allow + own.ask if entry != "*"], ()):
            raise Refused(f"policy '{name}': {problem}")
        return Restriction(own.allow + own.ask, ask=own.ask, policy=name)
    if name == "edit":
        servers = config.mcp_servers.items()
        lookups = (
            list_mcp_tool_names(server, tool)[0] for server, listed in servers for tool in listed.read_only
        )
        return Restriction((*READERS, *WRITERS, *lookups), policy=name)
    if name in BUILT_IN_POLICIES:
        return Restriction(read_only=name == "read-only", policy=name)
    known = ", ".join([*BUILT_IN_POLICIES, *config.policies])
    raise Refused(f"policy '{name}' not found. There are: {known}.")


def list_mcp_tool_names(server: str, tool: str) -> tuple[str, ...]:
    """Return every name by which a tool list can refer to an MCP tool.

    The first is the name that the model sees. It uses only the characters that providers accept.
    """
    whole = f"{MCP}{server}__{tool}"
    shown = _sanitize_name(whole)
    if len(shown) > MAX_TOOL_NAME_LENGTH:
        shown = f"{shown[: MAX_TOOL_NAME_LENGTH - 7]}_{digest(whole, length=6)}"
    return shown, whole, _sanitize_name(whole), MCP + server, _sanitize_name(MCP + server)


@dataclass(frozen=True)
class ToolPolicy:
    """All of an agent's restrictions together. Its methods take every name of one tool."""

    restrictions: tuple[Restriction, ...]

    @property
    def read_only(self) -> bool:
        return any(each.read_only for each in self.restrictions)

    def allows(self, names: Sequence[str], *, writes: bool) -> bool:
        """Return whether every allow list includes the tool and nothing denies it."""
        listed = all(each.allow is None or _matches_any(names, each.allow) for each in self.restrictions)
        return listed and not self.denies(names, writes=writes)

    def denies(self, names: Sequence[str], *, writes: bool) -> bool:
        """Return whether a deny list or read-only mode excludes the tool."""
        if self.read_only and writes and not (names[0] == SHELL and self._lists_shell_explicitly()):
            return True
        return any(_matches_any(_add_related_tool(names), each.deny) for each in self.restrictions)

    def needs_permission(self, names: Sequence[str]) -> bool:
        """Return whether a person must approve each call of the tool."""
        return any(_matches_any(_add_related_tool(names), each.ask) for each in self.restrictions)

    def needs_server(self, name: str, server: McpServer) -> bool:
        """Return whether any tool of the MCP server may be allowed, so that it has to be started."""
        if self.read_only:
            return any(
                self.allows(list_mcp_tool_names(name, tool), writes=False) for tool in server.read_only
            )
        prefixes = list_mcp_tool_names(name, "")[1:3]
        entries = (entry for each in self.restrictions for entry in each.allow or ())
        named = [entry.removeprefix(p) for entry in entries for p in prefixes if entry.startswith(p)]
        return any(self.allows(list_mcp_tool_names(name, tool), writes=True) for tool in ("*", *named))

    def check(self, *, schema: bool, registered: Collection[str]) -> None:
        """Raise AgentFailed if the lists name an unknown tool, leave no tool, or deny the output tool."""
        own = [each for each in self.restrictions if not each.policy]
        for each in own:
            for option, entries in (("tools", each.allow or ()), ("disallowedTools", each.deny)):
                if problem := _find_unknown_tool(entries, registered):
                    raise AgentFailed(f"{option}: {problem}")
        if schema and self.denies([OUTPUT], writes=False):
            raise AgentFailed(f"{OUTPUT} is denied, so an agent with a schema could not return its result")
        if any(each.allow for each in own):
            self._check_some_tool_is_left([each.allow for each in own if each.allow is not None])

    def _check_some_tool_is_left(self, lists: list[tuple[str, ...]]) -> None:
        named = {normalize_tool_name(entry) for allow in lists for entry in allow}
        shared = [
            name for name in named if all(_matches_any(_add_server_name(name), allow) for allow in lists)
        ]
        if not shared:
            raise AgentFailed("tools shares no tool with the agentType's own list")
        if all(self.denies(_add_server_name(name), writes=name in WRITERS) for name in shared):
            raise AgentFailed(f"every tool in tools is denied: {', '.join(sorted(shared))}")

    def _lists_shell_explicitly(self) -> bool:
        own = (each.allow or () for each in self.restrictions if not each.policy)
        return any(normalize_tool_name(entry) == SHELL for allow in own for entry in allow)


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _matches_any(names: Sequence[str], entries: Iterable[str]) -> bool:
    return any(fnmatchcase(name, normalize_tool_name(entry)) for entry in entries for name in names)


def _add_related_tool(names: Sequence[str]) -> Sequence[str]:
    """Add the tool whose restrictions also cover this one, such as write_file for delete_file."""
    return (*names, RESTRICTED_WITH[names[0]]) if names[0] in RESTRICTED_WITH else names


def _add_server_name(entry: str) -> Sequence[str]:
    """Return the entry and, for an MCP tool, its server's name, which also matches it."""
    return entry, "__".join(entry.split("__")[:2])


def _find_unknown_tool(entries: Iterable[str], registered: Collection[str]) -> str | None:
    """Return a message about the first entry that names no tool, or else None."""
    for entry in entries:
        if entry not in SPELLINGS and entry not in registered and not entry.startswith(MCP):
            meant = SHELL if entry.lower() == "bash" else entry
            return f"'{entry}' names no tool.{did_you_mean(meant, SPELLINGS)}"
    return None
