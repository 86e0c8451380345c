"""A run's MCP servers, each started when the first agent needs it."""

import asyncio
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bot.agent.tools.tool import Tool
from bot.core.settings.config import Config
from bot.sandbox.commands import CommandRunner

if TYPE_CHECKING:
    from bot.agent.mcp.connection import McpConnection


class McpServers:
    """Holds one connection for each MCP server that an agent has needed."""

    def __init__(self, config: Config, root: Path, commands: CommandRunner) -> None:
        self._config, self._root, self._commands = config, root, commands
        self._connections: dict[str, McpConnection] = {}

    async def list_tools(self, names: Sequence[str]) -> list[Tool]:
        """Start the named servers if necessary, and return their tools.

        A server that does not start raises Stopped, because it would fail every other agent too.
        """
        if not names:
            return []
        # Importing the MCP library takes long enough to hold up the agents that are in flight.
        await asyncio.to_thread(importlib.import_module, "bot.agent.mcp.connection")
        from bot.agent.mcp.connection import McpConnection

        start_seconds = self._config.stall_seconds or self._config.agent_seconds
        for name in names:
            if name not in self._connections:
                self._connections[name] = McpConnection(
                    name, self._config.mcp_servers[name], self._root, self._commands, start_seconds
                )
        return [tool for name in names for tool in await self._connections[name].list_tools()]

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))
        self._connections.clear()
