"""The tools that change files or run commands."""

import asyncio
from typing import Annotated

from msgspec import Meta

from bot.agent.tools import names
from bot.agent.tools.edits import DecodedFile, replace_content, replace_text
from bot.agent.tools.tool import ToolContext, ToolDefinition, ToolError, format_exit_code
from bot.core.secrets.redaction import REDACTED, redact_for_model
from bot.git.content.secret_files import SecretFile
from bot.git.errors import TreeError
from bot.workspace.trees import Tree

MAX_COMMAND_MS = 600_000


class EditFile(ToolDefinition):
    """Replace exact text, without line numbers. It must occur once, unless `replace_all`."""

    name, writes = names.EDIT, True
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False

    async def run(self, context: ToolContext) -> str:
        async with context.write_lock:
            before = await context.tree.read(self.file_path)
            _refuse_placeholder(before, self.new_string)
            after, count = await asyncio.to_thread(
                replace_text, before, self.old_string, self.new_string, every=self.replace_all
            )
            await context.tree.write(self.file_path, after)
        return f"Edited {self.file_path}" + (f" in {count} places." if count > 1 else ".")


class WriteFile(ToolDefinition):
    """Create a file, or replace all of one."""

    name, writes = names.WRITE, True
    file_path: str
    content: str

    async def run(self, context: ToolContext) -> str:
        async with context.write_lock:
            before = await _read_if_present(context.tree, self.file_path)
            _refuse_placeholder(before, self.content)
            await context.tree.write(
                self.file_path, await asyncio.to_thread(replace_content, before, self.content)
            )
        return f"Wrote {self.file_path}."


class MoveFile(ToolDefinition):
    """Move or rename a file."""

    name, writes = names.MOVE, True
    file_path: str
    new_path: str

    async def run(self, context: ToolContext) -> str:
        async with context.write_lock:
            await _read_if_present(context.tree, self.file_path)  # Under another name, `.env` could be read.
            await context.tree.move(self.file_path, self.new_path)
        return f"Moved {self.file_path} to {self.new_path}."


class DeleteFile(ToolDefinition):
    """Delete a file."""

    name, writes = names.DELETE, True
    file_path: str

    async def run(self, context: ToolContext) -> str:
        async with context.write_lock:
            await _read_if_present(context.tree, self.file_path)  # Git may have no copy of `.env`.
            await context.tree.delete(self.file_path)
        return f"Deleted {self.file_path}."


class RunShellCommand(ToolDefinition):
    """Run a shell command in the repository's root. Expect no network, and no commit but HEAD in git.

    `timeout` is in milliseconds.
    """

    name, writes = names.SHELL, True
    command: str
    timeout: Annotated[int, Meta(ge=1)] = 120_000

    async def run(self, context: ToolContext) -> str:
        seconds = min(min(self.timeout, MAX_COMMAND_MS) / 1000, context.clock.require_time_left(self.name))
        installation = await context.tree.find_installation()
        async with context.tree.on_disk() as folder:
            done = await context.commands.run(
                self.command,
                folder,
                agent=True,
                writable=context.writable,
                timeout=seconds,
                installation=installation,
            )
        context.clock.spent += done.seconds
        if done.code is None:
            raise ToolError(f"{done.output}\n[Stopped at the timeout of {seconds * 1000:.0f} ms.]".lstrip())
        return f"{done.output}\n{format_exit_code(done.code)}".lstrip("\n")


async def _read_if_present(tree: Tree, path: str) -> bytes:
    """Return a file's bytes, or b"" if it cannot be read. A secret file raises SecretFile.

    If the path is invalid, the write that follows reports it.
    """
    try:
        return await tree.read(path)
    except SecretFile:
        raise
    except TreeError:
        return b""


def _refuse_placeholder(before: bytes, written: str) -> None:
    """Raise ToolError if a write would replace a redacted secret with the redaction placeholder."""
    if REDACTED in written and redact_for_model(old := DecodedFile.decode(before).content) != old:
        raise ToolError(f"This would replace hidden text with {REDACTED}. Use edit on other lines.")


TOOLS = tuple(each.tool() for each in (EditFile, WriteFile, MoveFile, DeleteFile, RunShellCommand))
