"""What one agent is asked to do, and with what."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from bot.agent.allowance import Allowance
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
    """The task of one agent: its prompt, role, model, tree and limits."""

    prompt: str
    role: Role
    model: ModelName
    tree: Tree
    shared: str = ""
    """The start of the prompt that other agents get too."""
    effort: Effort | None = None
    """If None, the role's effort is used."""
    schema: dict[str, Any] | None = None
    restrictions: tuple[Restriction, ...] = ()
    """Tool restrictions that apply in addition to the role's own."""
    limits: Limits = field(default_factory=Limits)
    allowance: Allowance | None = None
    """How much the agent may read before it is asked whether it needs more. If None, it is never asked."""
    stall_seconds: float | None = None
    accept: Callable[[object], Awaitable[str | None]] | None = None
    """Checks each result that fits the schema. Returns None to accept it, or a reason for the model."""
    permit: Callable[[ToolCall], Awaitable[bool]] | None = None
    """Says whether a call may run, for tools that a policy marks `ask`. It may raise Waiting."""
    extra_tools: tuple[Tool, ...] = ()
    """Tools that the agent gets even if no allow list names them. A deny list still removes them."""


class Meter(Protocol):
    """Records what agents spend against the run's budget."""

    def check(self) -> None:
        """Raise Stopped if the budget is used up."""

    def add(self, usage: Usage) -> None:
        """Record the usage of one model request."""


RunAgent = Callable[[Assignment], Awaitable[object]]
"""Runs an agent on an assignment, and returns its result."""
