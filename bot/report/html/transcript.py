"""Turns an agent's conversation into a readable transcript."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent

from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolResult
from bot.core.text.terminal import one_line
from bot.core.text.wording import format_value


@dataclass(frozen=True)
class TranscriptStep:
    """One prompt, reply, tool call or tool result in a transcript."""

    kind: str
    """prompt, reply, call or result."""
    title: str
    text: str
    failed: bool = False


def split_into_steps(conversation: Conversation) -> Iterator[TranscriptStep]:
    """Yield a conversation's steps, without the opaque parts that only the provider can read."""
    tools: dict[str, str] = {}
    for message in conversation.messages:
        match message:
            case Prompt():
                yield TranscriptStep("prompt", "Prompt", message.text)
            case Reply(ending=ending):
                if ending is not StopReason.COMPLETE:
                    yield TranscriptStep(
                        "reply", f"Reply, ended by {ending.replace('_', ' ')}", message.text, True
                    )
                elif message.text or not message.calls:
                    yield TranscriptStep("reply", "Reply", message.text)
                for call in message.calls:
                    tools[call.id] = call.name
                    yield TranscriptStep("call", f"Call {call.name}", _format_arguments(call.arguments))
            case ToolResult(failed=failed):
                title = f"{'Error from' if failed else 'Result of'} {tools.get(message.call, 'a call')}"
                yield TranscriptStep("result", title, message.text, failed)


def format_transcript(conversation: Conversation) -> list[str]:
    """Format a conversation for a terminal. All text is indented, so none can pass for a heading."""
    tools = ", ".join(tool.name for tool in conversation.tools) or "none"
    parts = [("System prompt", conversation.system), ("Tools offered", tools)]
    parts += [(step.title, step.text) for step in split_into_steps(conversation)]
    return [f"\n{one_line(title)}:\n{indent(text.rstrip() or '(empty)', '    ')}" for title, text in parts]


def _format_arguments(written: str) -> str:
    """Format a tool call's JSON arguments one per line, unescaped so that code stays readable."""
    try:
        arguments = json.loads(written).items()
    except (ValueError, AttributeError, RecursionError):
        return written
    lines = []
    for name, value in arguments:
        text = format_value(value)
        lines.append(f"{name}:\n{indent(text, '  ')}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)
