"""Works out an agent's instructions, tools and limits. It starts nothing, so a preview can use it too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from bot.agent.limits import Limits, estimate_input_tokens, find_exceeded_limit
from bot.agent.output import OutputSchema, compile_output_schema
from bot.agent.policy import Restriction, ToolPolicy, resolve_policy
from bot.agent.roles import Role
from bot.agent.tools import reading, writing
from bot.agent.tools.names import SHELL
from bot.agent.tools.tool import Tool
from bot.core.data.conversation import Conversation, Prompt
from bot.core.errors import AgentFailed, Refused
from bot.core.library import Library
from bot.core.secrets.redaction import redact_for_model
from bot.core.settings.config import Config
from bot.sandbox.commands import CommandRunner

CONVENTION_FILES = ("agents.md", "claude.md", "qwen.md")
MAX_CONVENTION_CHARACTERS = 16_000


@dataclass(frozen=True)
class AgentSetup:
    """The prompts, tools and limits that an agent starts with."""

    system: str
    prompt: Prompt
    policy: ToolPolicy
    tools: tuple[Tool, ...]
    servers: tuple[str, ...]
    """The MCP servers that may add tools once they are started."""
    output: OutputSchema | None
    limits: Limits

    @property
    def first_request(self) -> Conversation:
        """The conversation to send first.

        The output tool differs most between agents, so it comes last and providers can cache the rest.
        """
        specs = [tool.spec for tool in self.tools] + ([self.output.spec] if self.output else [])
        return Conversation(self.system, specs, [self.prompt])

    @property
    def first_request_tokens(self) -> int:
        return estimate_input_tokens(self.first_request)

    @property
    def exceeded_limit(self) -> str | None:
        """A message if even the first request would exceed a limit, or else None."""
        return find_exceeded_limit(self.limits, self.first_request)

    @property
    def can_write(self) -> bool:
        return not self.policy.read_only and (bool(self.servers) or any(tool.writes for tool in self.tools))

    def with_allowed_tools(self, tools: Sequence[Tool]) -> "AgentSetup":
        """Return a copy that also has those of `tools` that the policy allows."""
        allowed = (tool for tool in tools if self.policy.allows(tool.names, writes=tool.writes))
        return replace(self, tools=(*self.tools, *allowed))


class SetupBuilder:
    """Builds each agent's setup from its role, the settings and the repository's conventions."""

    def __init__(self, config: Config, commands: CommandRunner, library: Library) -> None:
        self._config, self._commands, self._library = config, commands, library

    def build(
        self,
        prompt: str,
        role: Role,
        schema: dict[str, Any] | None = None,
        restrictions: Sequence[Restriction] = (),
        limits: Limits | None = None,
        extra_tools: Sequence[Tool] = (),
        shared: str = "",
    ) -> AgentSetup:
        """Return an agent's setup, or raise AgentFailed if its tool lists, policy or schema are invalid."""
        policy = ToolPolicy((*self._list_role_restrictions(role), *restrictions))
        policy.check(schema=schema is not None, registered=[tool.spec.name for tool in extra_tools])
        tools = [
            tool
            for tool in _select_built_in_tools(policy)
            if tool.spec.name != SHELL or self._has_shell(policy)
        ]
        tools += (tool for tool in extra_tools if not policy.denies(tool.names, writes=tool.writes))
        servers = self._config.mcp_servers
        return AgentSetup(
            system=f"{self._shared_prompt}\n\n{role.prompt}".strip(),
            prompt=Prompt(redact_for_model(prompt), len(redact_for_model(shared))),
            policy=policy,
            tools=tuple(tools),
            servers=tuple(name for name in sorted(servers) if policy.needs_server(name, servers[name])),
            output=None if schema is None else compile_output_schema(schema),
            limits=role.limits.narrow(limits or Limits()).with_defaults(self._config),
        )

    @cached_property
    def _shared_prompt(self) -> str:
        """The start of the system prompt. It is the same for every agent, so that providers cache it."""
        parts = [self._library.prompt("agent")]
        if conventions := read_conventions(self._library.root):
            parts += self._library.prompt("conventions"), f"<conventions>\n{conventions}\n</conventions>"
        return "\n\n".join(parts)

    def _list_role_restrictions(self, role: Role) -> list[Restriction]:
        try:
            named = [resolve_policy(role.policy, self._config)] if role.policy else []
        except Refused as error:
            raise AgentFailed(f"agent type '{role.name}': {error}") from error
        return [Restriction(role.tools, role.disallowed_tools), *named]

    def _has_shell(self, policy: ToolPolicy) -> bool:
        """Return whether the agent may have a shell. Only the sandbox can keep a shell read-only."""
        return self._commands.sandboxed or (self._config.unsandboxed_shell and not policy.read_only)


@lru_cache
def _select_built_in_tools(policy: ToolPolicy) -> list[Tool]:
    return [
        tool for tool in (*reading.TOOLS, *writing.TOOLS) if policy.allows(tool.names, writes=tool.writes)
    ]


def read_conventions(root: Path) -> str:
    """Return the text of AGENTS.md, CLAUDE.md and QWEN.md in `root`, without duplicates or secrets."""
    named = [path for path in root.glob("*") if path.name.lower() in CONVENTION_FILES]
    texts: dict[str, str] = {}
    for path in sorted(named, key=lambda path: (path.name.lower(), path.name)):
        # These files are often symbolic links to each other, but a link could also point to secrets.
        target = path.resolve()
        if target.is_file() and target.suffix.lower() == ".md" and target.is_relative_to(root.resolve()):
            with target.open(encoding="utf-8-sig", errors="replace") as file:
                texts.setdefault(
                    redact_for_model(file.read(2 * MAX_CONVENTION_CHARACTERS)).strip(), path.name
                )
    texts.pop("", None)
    sections, room = [], MAX_CONVENTION_CHARACTERS
    for text, name in texts.items():
        rest = f"\n[Cut short. Read {name} for the rest.]" if len(text) > room else ""
        sections.append(f"# {name}\n{text[:room]}{rest}")
        room = max(0, room - len(text))
    return "\n\n".join(sections)
