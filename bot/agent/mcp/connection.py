"""The connection to one MCP server, over stdio or streamable HTTP."""

import asyncio
import json
import logging
import os
import shlex
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from string import Template
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from bot.agent.policy import list_mcp_tool_names
from bot.agent.tools.tool import Tool, ToolContext, ToolError
from bot.core.data.conversation import ToolSpec
from bot.core.errors import Stopped
from bot.core.secrets.redaction import clean_environment, redact, register_secret
from bot.core.settings.config import McpServer
from bot.sandbox.commands import CommandRunner

MAX_STDERR_CHARACTERS = 2000

# Otherwise the library prints a traceback over the live view for each stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpConnection:
    """Connects to one MCP server in the background, and stays connected until it is closed."""

    def __init__(
        self, name: str, server: McpServer, root: Path, commands: CommandRunner, start_seconds: float
    ) -> None:
        self._name, self._server, self._root, self._commands = name, server, root, commands
        self._tools: list[Tool] = []
        self._problem: str | None = None
        self._status = ""
        self._start_finished = asyncio.Event()
        self._stderr: TextIO = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        # The library's contexts must be left by the task that entered them, so one task holds them.
        self._task = asyncio.create_task(self._keep_open(start_seconds))

    async def list_tools(self) -> list[Tool]:
        """Wait for the server to start and return its tools. Raise Stopped if it failed or was lost."""
        await self._start_finished.wait()
        if self._problem:
            raise self._make_stop_error(self._problem)
        return self._tools

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        self._stderr.close()

    async def _keep_open(self, start_seconds: float) -> None:
        deadline = asyncio.timeout(start_seconds)
        try:
            async with deadline, AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await self._open_transport(stack)))
                self._tools = [self._wrap_tool(client, listed) for listed in await _fetch_tools(client)]
                deadline.reschedule(None)
                self._start_finished.set()
                await asyncio.Future()
        except Exception as error:  # Transports fail in many ways, which all mean the same here.
            what = "was lost" if self._start_finished.is_set() else "did not start"
            cause = f"no answer in {start_seconds:g} s" if deadline.expired() else _describe_error(error)
            self._problem = f"{what}: {cause}"
        finally:
            self._start_finished.set()

    async def _open_transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.command and not server.url:
            argv, own = [server.command, *server.args], _expand_variables(server.env)
            env = clean_environment() | own
            if server.sandboxed:
                self._commands.require_sandbox("it must run in the sandbox")
                # Its variables are set inside: outside, PATH or LD_PRELOAD would act on bubblewrap.
                env = {f"WF_BOT_ENV_{index}": f"{name}={own[name]}" for index, name in enumerate(own)}
                line = " ".join(["exec env --", *(f'"${name}"' for name in env), shlex.join(argv)])
                launch = self._commands.launch(line, self._root, agent=False, env=env)
                argv, env = await stack.enter_async_context(launch)
            parameters = StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=self._root)
            return stdio_client(parameters, errlog=self._stderr)
        if server.url and not server.command:
            # A call is bounded by its agent's time.
            http = httpx2.AsyncClient(
                headers=_expand_variables(server.headers), timeout=httpx2.Timeout(30, read=None)
            )
            http.event_hooks["response"].append(self._record_http_status)
            return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        raise ValueError("it needs either a command or a url")

    async def _record_http_status(self, response: httpx2.Response) -> None:
        """Remember an error status. The library omits it, and it tells a wrong token from a wrong URL."""
        if response.request.method == "POST":
            self._status = f" (HTTP {response.status_code})" if response.is_error else ""

    def _wrap_tool(self, client: Client, listed: types.Tool) -> Tool:
        name, *aliases = list_mcp_tool_names(self._name, listed.name)
        spec = ToolSpec(name, listed.description or "", {"properties": {}, **listed.input_schema})
        # A server's own hint that a tool is read-only is not trusted: only the user's settings count.
        writes = listed.name not in self._server.read_only
        return Tool(spec, partial(self._call_tool, client, listed.name), writes, tuple(aliases))

    async def _call_tool(self, client: Client, name: str, _: ToolContext, arguments: dict[str, Any]) -> str:
        await self.list_tools()
        try:
            result = await client.call_tool(name, arguments)
        except Exception as error:
            closed = isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED
            if closed or self._problem or isinstance(error, httpx2.TransportError):
                raise self._make_stop_error(
                    self._problem or f"was lost during {name}: {_describe_error(error)}"
                ) from error
            raise ToolError(_describe_error(error) + self._status) from error
        text = "\n".join(map(_format_content, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(redact(text) or "The tool failed.")
        return redact(text)

    def _make_stop_error(self, problem: str) -> Stopped:
        size = os.fstat(self._stderr.fileno()).st_size
        tail = os.pread(
            self._stderr.fileno(), 4 * MAX_STDERR_CHARACTERS, max(0, size - 4 * MAX_STDERR_CHARACTERS)
        )
        stderr = redact(tail.decode(errors="replace")).strip()[-MAX_STDERR_CHARACTERS:]
        what = redact(problem).rstrip(".") + self._status
        message = f"MCP server '{self._name}' {what}. Check it in mcp_servers, then resume."
        if self._server.sandboxed and self._server.command:
            message += " It runs in the sandbox, as do all of a repository that is not `trusted`."
        return Stopped(f"{message} It wrote:\n{stderr}" if stderr else message)


async def _fetch_tools(client: Client) -> list[types.Tool]:
    """Return all of the server's tools, sorted by name so that requests are the same in every run."""
    if client.server_capabilities.tools is None:
        return []
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return sorted(tools, key=lambda tool: tool.name)


def _expand_variables(values: Mapping[str, str]) -> dict[str, str]:
    """Replace each `$NAME` from the environment, and register secret values for redaction."""
    templates = {key: Template(value) for key, value in values.items()}
    plain = clean_environment()
    for name in (name for template in templates.values() for name in template.get_identifiers()):
        if name not in os.environ:
            raise ValueError(f"the variable {name} is not set")
        if name not in plain:
            register_secret(os.environ[name])
    return {key: template.safe_substitute(os.environ) for key, template in templates.items()}


def _format_content(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"[resource: {block.uri}]"
    return f"[{block.type} left out]"


def _describe_error(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
