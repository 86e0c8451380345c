"""One attempt at a request: the conversation goes out and a whole reply comes back."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import structs

from bot.core.conversation import Conversation, Effort, Reply
from bot.core.usage import BYTES_A_TOKEN, Usage
from bot.models.faults import Cause, Fault
from bot.models.transport import Transport, encoded
from bot.models.wires import Wire


async def exchange(
    transport: Transport,
    wire: Wire,
    model: str,
    conversation: Conversation,
    effort: Effort | None,
    stall_seconds: float,
    on_broken: Callable[[Usage], None],
) -> Reply:
    """Raises Fault or Stalled. `on_broken` gets an estimate of what an unfinished reply may be billed."""
    body = encoded(wire.body(model, conversation, effort))
    reader = wire.reader()
    events = 0

    def take(event: dict[str, Any]) -> None:
        nonlocal events
        events += 1
        reader.take(event)

    try:
        await transport.stream(wire.path, body, take, stall_seconds)
        reply = reader.reply()
        if reply is None:
            raise Fault(Cause.TRANSIENT, "the stream ended before the reply did")
        return _with_unique_ids(structs.replace(reply, usage=_usage(reply, len(body))), conversation)
    except BaseException as error:
        if events or not isinstance(error, Fault):  # A request that was turned away costs nothing.
            on_broken(Usage(input_tokens=len(body) // BYTES_A_TOKEN, output_tokens=events))
        # Events are read untyped, so this is how one of the wrong shape shows.
        if isinstance(error, msgspec.DecodeError | KeyError | TypeError | AttributeError | RecursionError):
            raise Fault(Cause.TRANSIENT, f"the stream is malformed: {error!r}") from error
        raise


def _usage(reply: Reply, sent: int) -> Usage:
    """Estimated where the server reports none, so that budgets still hold."""
    usage = reply.usage
    written = len(reply.text) + sum(len(call.name + call.arguments) for call in reply.calls)
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    if not usage.tokens:
        usage = replace(usage, input_tokens=sent // BYTES_A_TOKEN, output_tokens=written // BYTES_A_TOKEN + 1)
    return replace(usage, requests=1, input_tokens=max(usage.input_tokens, cached))


def _with_unique_ids(reply: Reply, conversation: Conversation) -> Reply:
    """Some servers send no ids, or count from zero in every reply."""
    earlier = (message for message in conversation.messages if isinstance(message, Reply))
    taken = {"", *(call.id for message in earlier for call in message.calls)}
    calls = []
    for call in reply.calls:
        # Nine letters and digits, which is all that Mistral's chat templates accept.
        calls.append(structs.replace(call, id=f"c{secrets.token_hex(4)}") if call.id in taken else call)
        taken.add(call.id)
    return structs.replace(reply, calls=tuple(calls))
