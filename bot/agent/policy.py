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
LONGEST_NAME = 64
"""OpenAI's limit for a tool's name."""


@dataclass(frozen=True)
class Restriction:
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    read_only: bool = False
    policy: str = ""
    """The policy that it comes from. Empty for a role's or a call's own lists."""


def resolve_policy(name: str, config: Config) -> Restriction:
    if name in config.policies:
        if name in BUILT_IN_POLICIES:
            raise Refused(f"policy '{name}' is built in and cannot be redefined. Give yours another name.")
        own = config.policies[name]
        if problem := _unknown([entry for entry in own.allow + own.ask if entry != "*"], ()):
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
    """What a list may call an MCP tool. The first is what the model sees, in the letters providers accept."""
    whole = f"{MCP}{server}__{tool}"
    seen = _plain(whole)
    if len(seen) > LONGEST_NAME:
        seen = f"{seen[: LONGEST_NAME - 7]}_{digest(whole, length=6)}"
    return seen, whole, _plain(whole), MCP + server, _plain(MCP + server)


@dataclass(frozen=True)
class ToolPolicy:
    """All of an agent's restrictions together. A tool is asked about by every name that it goes by."""

    restrictions: tuple[Restriction, ...]

    @property
    def read_only(self) -> bool:
        return any(each.read_only for each in self.restrictions)

    def gives(self, names: Sequence[str], *, writes: bool) -> bool:
        listed = all(each.allow is None or _listed(names, each.allow) for each in self.restrictions)
        return listed and not self.denies(names, writes=writes)

    def denies(self, names: Sequence[str], *, writes: bool) -> bool:
        if self.read_only and writes and not (names[0] == SHELL and self._shell_wanted()):
            return True
        return any(_listed(_with_leader(names), each.deny) for each in self.restrictions)

    def asks(self, names: Sequence[str]) -> bool:
        return any(_listed(_with_leader(names), each.ask) for each in self.restrictions)

    def reaches(self, name: str, server: McpServer) -> bool:
        """Whether some tool of the server may be given, which decides whether it is started."""
        if self.read_only:
            return any(self.gives(list_mcp_tool_names(name, tool), writes=False) for tool in server.read_only)
        prefixes = list_mcp_tool_names(name, "")[1:3]
        entries = (entry for each in self.restrictions for entry in each.allow or ())
        named = [entry.removeprefix(p) for entry in entries for p in prefixes if entry.startswith(p)]
        return any(self.gives(list_mcp_tool_names(name, tool), writes=True) for tool in ("*", *named))

    def check(self, *, schema: bool, registered: Collection[str]) -> None:
        """Fails the agent for lists that cannot mean what their author meant."""
        own = [each for each in self.restrictions if not each.policy]
        for each in own:
            for option, entries in (("tools", each.allow or ()), ("disallowedTools", each.deny)):
                if problem := _unknown(entries, registered):
                    raise AgentFailed(f"{option}: {problem}")
        if schema and self.denies([OUTPUT], writes=False):
            raise AgentFailed(f"{OUTPUT} is denied, so an agent with a schema could not return its result")
        if any(each.allow for each in own):
            self._check_some_tool_is_left([each.allow for each in own if each.allow is not None])

    def _check_some_tool_is_left(self, lists: list[tuple[str, ...]]) -> None:
        named = {normalize_tool_name(entry) for allow in lists for entry in allow}
        shared = [name for name in named if all(_listed(_names_in(name), allow) for allow in lists)]
        if not shared:
            raise AgentFailed("tools shares no tool with the agentType's own list")
        if all(self.denies(_names_in(name), writes=name in WRITERS) for name in shared):
            raise AgentFailed(f"every tool in tools is denied: {', '.join(sorted(shared))}")

    def _shell_wanted(self) -> bool:
        own = (each.allow or () for each in self.restrictions if not each.policy)
        return any(normalize_tool_name(entry) == SHELL for allow in own for entry in allow)


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _listed(names: Sequence[str], entries: Iterable[str]) -> bool:
    return any(fnmatchcase(name, normalize_tool_name(entry)) for entry in entries for name in names)


def _with_leader(names: Sequence[str]) -> Sequence[str]:
    return (*names, RESTRICTED_WITH[names[0]]) if names[0] in RESTRICTED_WITH else names


def _names_in(entry: str) -> Sequence[str]:
    """An MCP tool in a list also goes by its server's name."""
    return entry, "__".join(entry.split("__")[:2])


def _unknown(entries: Iterable[str], registered: Collection[str]) -> str | None:
    for entry in entries:
        if entry not in SPELLINGS and entry not in registered and not entry.startswith(MCP):
            meant = SHELL if entry.lower() == "bash" else entry
            return f"'{entry}' names no tool.{did_you_mean(meant, SPELLINGS)}"
    return None
