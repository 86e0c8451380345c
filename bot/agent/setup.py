"""Works out an agent's instructions, tools and limits. It starts nothing, so a preview can use it too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from bot.agent.conventions import conventions
from bot.agent.limits import Limits, estimate_input_tokens, find_exceeded_limit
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

if TYPE_CHECKING:
    from bot.agent.output import OutputSchema


@dataclass(frozen=True)
class AgentSetup:
    system: str
    prompt: str
    policy: ToolPolicy
    tools: tuple[Tool, ...]
    servers: tuple[str, ...]
    """The MCP servers that may add tools once they are started."""
    output: "OutputSchema | None"
    limits: Limits

    @property
    def opening(self) -> Conversation:
        """The first request. The schema differs most between agents, so it is the last tool."""
        specs = [tool.spec for tool in self.tools] + ([self.output.spec] if self.output else [])
        return Conversation(self.system, specs, [Prompt(self.prompt)])

    @property
    def first_request_tokens(self) -> int:
        return estimate_input_tokens(self.opening)

    @property
    def problem(self) -> str | None:
        """Why the limits cannot hold even the first request."""
        return find_exceeded_limit(self.limits, self.opening)

    @property
    def can_write(self) -> bool:
        return not self.policy.read_only and (bool(self.servers) or any(tool.writes for tool in self.tools))

    def offered(self, tools: Sequence[Tool]) -> "AgentSetup":
        """With those of `tools` that the policy gives."""
        given = (tool for tool in tools if self.policy.gives(tool.names, writes=tool.writes))
        return replace(self, tools=(*self.tools, *given))


class SetupBuilder:
    def __init__(self, config: Config, commands: CommandRunner, library: Library) -> None:
        self._config, self._commands, self._library = config, commands, library

    def brief(
        self,
        prompt: str,
        role: Role,
        schema: dict[str, Any] | None = None,
        restrictions: Sequence[Restriction] = (),
        limits: Limits | None = None,
        extra_tools: Sequence[Tool] = (),
    ) -> AgentSetup:
        """Raises AgentFailed for lists, a policy or a schema with which no agent could start."""
        policy = ToolPolicy((*self._restrictions_of(role), *restrictions))
        policy.check(schema=schema is not None, registered=[tool.spec.name for tool in extra_tools])
        tools = [tool for tool in _built_in(policy) if tool.spec.name != SHELL or self._has_shell(policy)]
        tools += (tool for tool in extra_tools if not policy.denies(tool.names, writes=tool.writes))
        servers = self._config.mcp_servers
        return AgentSetup(
            system=f"{self._common}\n\n{role.prompt}".strip(),
            prompt=redact_for_model(prompt),
            policy=policy,
            tools=tuple(tools),
            servers=tuple(name for name in sorted(servers) if policy.reaches(name, servers[name])),
            output=None if schema is None else _output(schema),
            limits=role.limits.narrowed(limits or Limits()).or_defaults(self._config),
        )

    @cached_property
    def _common(self) -> str:
        """The same for every agent, and ahead of the role, so that providers cache it."""
        parts = [self._library.prompt("agent")]
        if stated := conventions(self._library.root):
            parts += self._library.prompt("conventions"), f"<conventions>\n{stated}\n</conventions>"
        return "\n\n".join(parts)

    def _restrictions_of(self, role: Role) -> list[Restriction]:
        try:
            named = [resolve_policy(role.policy, self._config)] if role.policy else []
        except Refused as error:
            raise AgentFailed(f"agent type '{role.name}': {error}") from error
        return [Restriction(role.tools, role.disallowed_tools), *named]

    def _has_shell(self, policy: ToolPolicy) -> bool:
        """Nothing but the sandbox can keep a shell from writing."""
        return self._commands.sandboxed or (self._config.unsandboxed_shell and not policy.read_only)


@lru_cache
def _built_in(policy: ToolPolicy) -> list[Tool]:
    return [tool for tool in (*reading.TOOLS, *writing.TOOLS) if policy.gives(tool.names, writes=tool.writes)]


def _output(schema: dict[str, Any]) -> "OutputSchema":
    from bot.agent.output import compile_output_schema

    return compile_output_schema(schema)
