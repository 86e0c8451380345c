"""All the models of a run, behind one small interface."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from bot.core.config import Config
from bot.core.conversation import Conversation, Effort, Reply
from bot.core.errors import AgentFailed, Refused
from bot.core.usage import Usage
from bot.models.endpoints import Endpoint, endpoint_of, key_problem
from bot.models.names import Maker, ModelName, choose_model, choose_review_model
from bot.models.prices import cost_of, seller_of

if TYPE_CHECKING:
    from bot.models.service import Service, Timed


class Models:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._endpoints: dict[Maker, Endpoint] = {}
        self._services: dict[Maker, Service] = {}
        self._ready: set[ModelName] = set()
        self._preparing = asyncio.Lock()

    def require(self, name: ModelName) -> None:
        """Refuses a model whose URL or key cannot work. Makes no request."""
        if problem := key_problem(self._endpoint(name)):
            raise Refused(f"cannot use {name}: {problem}")

    def priced(self, name: ModelName) -> bool:
        return seller_of(self._endpoint(name), name.name) is not None

    def cost(self, name: ModelName, usage: Usage) -> float | None:
        return cost_of(self._endpoint(name), name.name, usage)

    async def prepare(self, name: ModelName) -> None:
        """What the first `reply` would wait for, for a caller that has something to do meanwhile."""
        if name not in self._ready:
            async with self._preparing:
                if name not in self._ready:
                    await asyncio.to_thread(self._prepare, name)

    async def reply(
        self,
        name: ModelName,
        conversation: Conversation,
        *,
        effort: Effort | None = None,
        stall_seconds: float = 0,
        timed: Timed = nullcontext,
        on_broken: Callable[[Usage], None] = lambda _: None,
    ) -> Reply:
        """Raises AgentFailed for a fault of this request's own, and Stopped for one that all would meet.

        Each attempt is made inside `timed`, and the pauses between them outside it. `on_broken` gets the
        estimated usage of each attempt that broke off, stalled or was cancelled.
        """

        def add_price(usage: Usage) -> Usage:
            return replace(usage, cost_usd=self.cost(name, usage))

        await self.prepare(name)
        reply = await self._services[name.maker].reply(
            name, conversation, effort, stall_seconds, timed, lambda usage: on_broken(add_price(usage))
        )
        return structs.replace(reply, usage=add_price(reply.usage))

    async def close(self) -> None:
        for service in self._services.values():
            await service.close()

    def _endpoint(self, name: ModelName) -> Endpoint:
        if name.maker not in self._endpoints:
            self._endpoints[name.maker] = endpoint_of(name.maker, self._config)
        return self._endpoints[name.maker]

    def _prepare(self, name: ModelName) -> None:
        """Does the slow imports, of the SDK and the prices, which a run with no request never needs."""
        try:
            self.require(name)
        except Refused as error:
            raise AgentFailed(str(error)) from None
        if name.maker not in self._services:
            from bot.models.service import Service

            service = Service(self._endpoint(name), self._config.retry_seconds, self._essential())
            self._services.setdefault(name.maker, service)
        self.priced(name)
        self._ready.add(name)

    def _essential(self) -> list[ModelName]:
        return [name for name in (choose_model(self._config), choose_review_model(self._config)) if name]
