"""The interface through which a run calls its models."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from bot.core.data.conversation import Conversation, Effort, Reply
from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed, Refused
from bot.core.settings.config import Config
from bot.models.endpoints import Endpoint, find_endpoint_problem, resolve_endpoint
from bot.models.names import ModelName, choose_model, choose_review_model
from bot.models.prices import calculate_cost, find_price_list, is_billed
from bot.models.providers import Provider

if TYPE_CHECKING:
    from bot.models.client import EndpointClient, Timed


class Models:
    """Sends requests to any model, through one shared client for each provider."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._endpoints: dict[Provider, Endpoint] = {}
        self._clients: dict[Provider, EndpointClient] = {}
        self._ready: set[ModelName] = set()
        self._without_flex: set[ModelName] = set()
        self._preparing = asyncio.Lock()

    def require(self, name: ModelName) -> None:
        """Raise Refused if the URL, key or SDK of the model cannot work. This makes no request."""
        if problem := find_endpoint_problem(self._get_endpoint(name)):
            raise Refused(f"cannot use {name}: {problem}")

    def has_price(self, name: ModelName) -> bool:
        """Whether the model's price is known."""
        return find_price_list(self._get_endpoint(name), name.name) is not None

    def is_billed(self, name: ModelName) -> bool:
        """Whether somebody pays for the model's requests, as far as its URL and name tell."""
        return is_billed(self._get_endpoint(name), name.name)

    def uses_flex(self, name: ModelName) -> bool:
        """Whether the model's requests go to a flex tier."""
        offered = self._get_endpoint(name).operator.flex and "claude" not in name.name
        return self._config.flex and offered and name not in self._without_flex

    def cost(self, name: ModelName, usage: Usage) -> float | None:
        """Return the price of the usage in US dollars, or None if it is not known."""
        return calculate_cost(self._get_endpoint(name), name.name, usage, self.uses_flex(name))

    async def prepare(self, name: ModelName) -> None:
        """Load the model's SDK and prices in a thread, so that the first `reply` need not wait for them."""
        if name not in self._ready:
            async with self._preparing:
                if name not in self._ready:
                    await asyncio.to_thread(self._load_client, name)

    async def reply(
        self,
        name: ModelName,
        conversation: Conversation,
        *,
        effort: Effort | None = None,
        stall_seconds: float = 0,
        timed: Timed = lambda: nullcontext(lambda _: None),
        on_broken: Callable[[Usage], None] = lambda _: None,
    ) -> Reply:
        """Send the conversation to the model and return its reply, retrying temporary errors.

        Raises AgentFailed if only this request is affected, and Stopped if every request would fail.
        Each attempt runs inside `timed`, and the pauses between attempts outside it. `on_broken` gets
        the estimated usage of each attempt that broke off, stalled or was cancelled.
        """

        def add_price(usage: Usage) -> Usage:
            return replace(usage, cost_usd=self.cost(name, usage))

        await self.prepare(name)
        reply = await self._clients[name.provider].reply(
            name,
            conversation,
            effort,
            self.uses_flex(name),
            stall_seconds,
            timed,
            lambda usage: on_broken(add_price(usage)),
        )
        return structs.replace(reply, usage=add_price(reply.usage))

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    def _get_endpoint(self, name: ModelName) -> Endpoint:
        if name.provider not in self._endpoints:
            self._endpoints[name.provider] = resolve_endpoint(name.provider, self._config)
        return self._endpoints[name.provider]

    def _load_client(self, name: ModelName) -> None:
        """Create the client. This imports the SDK and the prices, which a run with no request never needs."""
        try:
            self.require(name)
        except Refused as error:
            raise AgentFailed(str(error)) from None
        if name.provider not in self._clients:
            from bot.models.client import EndpointClient

            client = EndpointClient(
                self._get_endpoint(name), self._config, self._list_required_models(), self._without_flex
            )
            self._clients.setdefault(name.provider, client)
        self._clients[name.provider].load(name)
        self.has_price(name)
        self._ready.add(name)

    def _list_required_models(self) -> list[ModelName]:
        return [name for name in (choose_model(self._config), choose_review_model(self._config)) if name]
