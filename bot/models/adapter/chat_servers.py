"""Chat Completions as local servers and gateways speak it, which is not always as OpenAI does."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

from openai.types.chat.chat_completion_chunk import ChatCompletionChunk, ChoiceDelta, ChoiceDeltaToolCall
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

from bot.models.adapter.messages import parse_arguments


class LenientChatModel(OpenAIChatModel):
    """Repairs the chunks of a stream before pydantic-ai reads them."""

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _RepairedStream


class _RepairedStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        calls = _CallNumbering()
        async for chunk in super().validate_chunks():
            if (usage := chunk.usage) and usage.total_tokens and usage.prompt_tokens:
                # xAI and Gemini bill reasoning as output, but count it only in the total.
                written = usage.total_tokens - usage.prompt_tokens
                usage.completion_tokens = max(usage.completion_tokens or 0, written)
            for choice in chunk.choices or ():
                choice.delta = choice.delta or ChoiceDelta()
                for piece in choice.delta.tool_calls or ():
                    calls.repair(piece)
            yield chunk


@dataclass
class _PartialCall:
    number: int
    id: str | None
    arguments: list[str]
    named: bool = False

    def is_ended_by(self, id_: str | None, name: str | None) -> bool:
        """Whether a piece with this id and name starts a new call."""
        if not (name and self.named):
            return False
        return id_ != self.id if id_ else parse_arguments("".join(self.arguments)) is not None


class _CallNumbering:
    """Some servers give all tool calls one index, or none. Others repeat the name in every piece."""

    def __init__(self) -> None:
        self._count = 0
        self._by_index: dict[int | None, _PartialCall] = {}

    def repair(self, piece: ChoiceDeltaToolCall) -> None:
        """Give the piece its call's own index, its name only once, and its arguments as text."""
        function = piece.function
        call = self._by_index.get(piece.index)
        if call is None or call.is_ended_by(piece.id, function.name if function else None):
            call = self._by_index[piece.index] = _PartialCall(self._count, piece.id, [])
            self._count += 1
        piece.index = call.number
        if function:
            arguments: object = function.arguments or ""
            function.arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call.arguments.append(function.arguments)
            function.name = None if call.named else function.name or None
            call.named |= bool(function.name)
