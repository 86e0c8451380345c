"""The types that define a tool, and the limit on a tool's output."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from bot.agent.limits import AgentClock
from bot.core.data.conversation import ToolSpec
from bot.sandbox.commands import CommandRunner
from bot.sandbox.ignored.reading import open_installed
from bot.workspace.trees import ReadableTree, Tree

MAX_OUTPUT_CHARACTERS = 30_000


class ToolError(Exception):
    """A call failed, and the model is told why."""


@dataclass(frozen=True)
class ToolContext:
    """The tree, command runner and clock that one agent's tools use."""

    tree: Tree
    commands: CommandRunner
    clock: AgentClock
    writable: bool
    write_lock: asyncio.Lock
    """Shared by the agents of one tree, so that two edits of a file do not lose one."""

    async def find_files(self, path: str) -> ReadableTree:
        """Return what to read a path from: the installed packages if it is among them, or else the tree."""
        return await open_installed(self.commands.ignored_files, self.tree, path) or self.tree


@dataclass(frozen=True)
class Tool:
    """A tool that an agent can call: its definition for the model, and the function that runs it."""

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

    async def run(self, context: ToolContext) -> str:
        raise NotImplementedError

    @classmethod
    def tool(cls) -> Tool:
        """Build the Tool that validates a call's arguments into this class and runs it."""
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]
        parameters = {key: schema[key] for key in ("type", "properties", "required")}

        async def run(context: ToolContext, arguments: dict[str, Any]) -> str:
            # Models fill the parameters that they do not need with null.
            given = {key: value for key, value in arguments.items() if value is not None}
            try:
                parsed = msgspec.convert(given, cls, strict=False)
            except msgspec.ValidationError as error:
                raise ToolError(f"Invalid arguments: {error}") from None
            return await parsed.run(context)

        return Tool(ToolSpec(cls.name, " ".join(schema["description"].split()), parameters), run, cls.writes)


def truncate_output(text: str) -> str:
    """Cut the middle of long output. A log starts with what ran and ends with the outcome."""
    if len(text) <= MAX_OUTPUT_CHARACTERS:
        return text
    half = MAX_OUTPUT_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out. Ask for less.]\n{text[-half:]}"


def format_exit_code(code: int) -> str:
    """Return the line that ends a shell command's result."""
    return f"[Exit code {code}]"
