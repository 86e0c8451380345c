"""What one agent is asked to do, and with what."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from bot.agent.limits import Limits
from bot.agent.policy import Restriction
from bot.agent.roles import Role
from bot.agent.tools.tool import Tool
from bot.core.data.conversation import Effort, ToolCall
from bot.core.data.usage import Usage
from bot.models.names import ModelName
from bot.workspace.trees import Tree


@dataclass(frozen=True)
class Assignment:
    prompt: str
    role: Role
    model: ModelName
    tree: Tree
    effort: Effort | None = None
    """None takes the role's."""
    schema: dict[str, Any] | None = None
    restrictions: tuple[Restriction, ...] = ()
    """On top of the role's own lists and policy."""
    limits: Limits = field(default_factory=Limits)
    stall_seconds: float | None = None
    accept: Callable[[object], Awaitable[str | None]] | None = None
    """Judges each output that fits the schema. A string is a failure, which goes back to the model."""
    permit: Callable[[ToolCall], Awaitable[bool]] | None = None
    """Decides each call of a tool that a policy marks `ask`. It may raise Waiting."""
    extra_tools: tuple[Tool, ...] = ()
    """Given like structured_output: whatever the allow lists say, but not against a denial."""


class Meter(Protocol):
    """The run's budget."""

    def check(self) -> None:
        """Raises Stopped when no more may be spent."""

    def add(self, usage: Usage) -> None: ...
