"""What a tool is, and how its output is bounded."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from bot.agent.limits import AgentClock
from bot.core.data.conversation import ToolSpec
from bot.sandbox.commands import CommandRunner
from bot.workspace.trees import Tree

MAX_OUTPUT_CHARACTERS = 30_000


class ToolError(Exception):
    """A call failed, and the model is told why."""


@dataclass(frozen=True)
class ToolContext:
    """What one agent's tools act on."""

    tree: Tree
    commands: CommandRunner
    clock: AgentClock
    writable: bool
    writing: asyncio.Lock
    """Shared by the agents of one tree, so that two edits of a file do not lose one."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[ToolContext, dict[str, Any]], Awaitable[str]]
    writes: bool = False
    aliases: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.spec.name, *self.aliases


class ToolDefinition(msgspec.Struct):
    """Defines a tool: the fields are its parameters and the docstring is what the model reads."""

    name: ClassVar[str]
    writes: ClassVar[bool] = False

    async def run(self, place: ToolContext) -> str:
        raise NotImplementedError

    @classmethod
    def tool(cls) -> Tool:
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]
        parameters = {key: schema[key] for key in ("type", "properties", "required")}

        async def run(place: ToolContext, arguments: dict[str, Any]) -> str:
            # Models fill the parameters that they do not need with null.
            given = {key: value for key, value in arguments.items() if value is not None}
            try:
                parsed = msgspec.convert(given, cls, strict=False)
            except msgspec.ValidationError as error:
                raise ToolError(f"Invalid arguments: {error}") from None
            return await parsed.run(place)

        return Tool(ToolSpec(cls.name, " ".join(schema["description"].split()), parameters), run, cls.writes)


def truncate_output(text: str) -> str:
    """Keeps both ends: a log begins with what ran and ends with how it went."""
    if len(text) <= MAX_OUTPUT_CHARACTERS:
        return text
    half = MAX_OUTPUT_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out. Ask for less.]\n{text[-half:]}"
