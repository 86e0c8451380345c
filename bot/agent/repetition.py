"""Detects an agent that repeats itself. It reads only the transcript, so it works after a resume."""

import json
import posixpath
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum

from msgspec.structs import replace

from bot.agent.tools.names import MCP, READ, READERS, RESUME_READING, WRITE, WRITERS, normalize_tool_name
from bot.agent.tools.tool import format_exit_code
from bot.agent.transcript import Turn, is_submission
from bot.core.data.conversation import Reply, ResultKind, ToolCall, ToolResult
from bot.core.errors import AgentFailed

MAX_REPEATS, MAX_IDLE_TURNS = 3, 8
"""An agent fails after this many turns without progress. Empty searches are normal, so they get more."""
LONG_RESULT = 2000
"""In characters. A longer result is not sent twice, and to fetch it again counts as a repeat."""
MIN_NEW_SHARE = 0.05
"""A long read of a file that holds less new text than this is a repeat."""
MIN_COMPRESSED_SHARE = 0.03
"""A long reply that compresses to less than this says one thing over and over. Code keeps about a fifth."""
ALREADY_SHOWN = "[Left out: an earlier result above holds all of this text, and it has not changed.]"
WARNING = (
    "\n\n[Your last calls brought nothing new, and one more such turn ends your work. "
    "Do something different, or finish with what you have.]"
)
_TIME_OR_ADDRESS = re.compile(r"\b\d+[.:]\d[\d.:]*|\b\d+ ?m?s\b|\b0x[0-9a-f]+")
_SILENT_SUCCESS = format_exit_code(0)


class WentInCircles(AgentFailed):
    """Ends an agent that repeats itself."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"the agent went in circles: {sign}")


class CallEffect(IntEnum):
    """Whether a tool call made progress. A turn counts as the best of its calls."""

    REPEAT = 0
    """The same call with the same result, or a long result that was shown before."""
    NOTHING_NEW = 1
    """Another call, which showed nothing new and changed nothing."""
    PROGRESS = 2


class _History:
    """What an agent has done and been shown, and the turns since it last made progress."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self.idle: list[CallEffect] = []
        self._calls: set[tuple[str, str, str]] = set()
        self._written: set[str] = set()
        self._lines: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """The lines shown, by tool and file. They are forgotten when a file may have changed."""
        for turn in turns:
            effects = [self.add(call, result) for call, result in turn.answered if not turn.cut]
            if CallEffect.PROGRESS in effects:
                self.idle.clear()
            elif effects:
                self.idle.append(max(effects))

    def has_shown(self, call: ToolCall, text: str) -> bool:
        """Return whether a reading tool has already shown all of these lines."""
        tool, arguments = normalize_tool_name(call.name), _parse_arguments(call)
        return tool in READERS and self._lines[tool, _get_file_path(arguments)].issuperset(
            _split_output(tool, text)
        )

    def add(self, call: ToolCall, result: ToolResult) -> CallEffect:
        """Record a call and its result, and return whether it made progress."""
        tool, arguments, text = (
            normalize_tool_name(call.name),
            _parse_arguments(call),
            result.text.removesuffix(WARNING),
        )
        if result.kind is ResultKind.ALREADY_SHOWN:
            return CallEffect.REPEAT
        if result.kind is ResultKind.DROPPED or (is_submission(call) and not result.failed):
            return CallEffect.PROGRESS
        # A command or a server may have changed any file.
        if tool not in (*READERS, *WRITERS, RESUME_READING):
            for key in [key for key in self._lines if key[0] == READ]:
                del self._lines[key]
        if tool not in READERS:
            text = _TIME_OR_ADDRESS.sub("", text)
        if (signature := (tool, json.dumps(arguments, sort_keys=True), text)) in self._calls:
            return CallEffect.REPEAT
        self._calls.add(signature)
        if tool in WRITERS and not result.failed:
            return self._add_edit(tool, _get_file_path(arguments))
        if result.failed and tool in (*READERS, *WRITERS):  # Such an error only echoes the arguments.
            return CallEffect.NOTHING_NEW
        if text == _SILENT_SUCCESS or (tool.startswith(MCP) and not result.failed and "\n" not in text):
            return CallEffect.PROGRESS  # It may have changed something that we cannot see.
        return self._add_output(tool, _get_file_path(arguments), text)

    def _add_edit(self, tool: str, path: str) -> CallEffect:
        self._lines.clear()
        if tool == WRITE:
            if path in self._written:
                return CallEffect.NOTHING_NEW
            self._written.add(path)
        return CallEffect.PROGRESS

    def _add_output(self, tool: str, path: str, text: str) -> CallEffect:
        shown = self._lines[tool, path]
        new = set(_split_output(tool, text)) - shown
        shown |= new
        minimum = MIN_NEW_SHARE * len(text) if tool == READ and len(text) > LONG_RESULT else 0
        if sum(map(len, new)) > minimum:
            return CallEffect.PROGRESS
        return CallEffect.REPEAT if tool in READERS and len(text) > LONG_RESULT else CallEffect.NOTHING_NEW

    def is_stuck(self, spare: int = 0) -> bool:
        """Return whether the agent is at a limit of turns without progress, or within `spare` of one."""
        return (
            self.idle.count(CallEffect.REPEAT) + spare >= MAX_REPEATS
            or len(self.idle) + spare >= MAX_IDLE_TURNS
        )


def find_repetition(turns: Sequence[Turn]) -> str | None:
    """Return the sign that the agent repeats itself or has made no progress for too long, or else None."""
    if turns and turns[-1].cut and _repeats_itself(turns[-1].reply):
        return "it wrote the same words until its reply was cut off"
    if len(turns) < MAX_REPEATS or not (history := _History(turns)).is_stuck():
        return None
    tools = dict.fromkeys(call.name for turn in turns[-len(history.idle) :] for call in turn.calls)
    return f"{len(history.idle)} turns of {', '.join(tools)} brought nothing new"


def mark_repetition(turns: Sequence[Turn], call: ToolCall, result: ToolResult) -> ToolResult:
    """Replace a long result that the agent has already seen, and add a warning if it has one turn left."""
    if len(result.text) > LONG_RESULT and _History(turns).has_shown(call, result.text):
        result = replace(result, text=ALREADY_SHOWN, kind=ResultKind.ALREADY_SHOWN)
    *earlier, turn = turns
    if earlier and len(turn.results) + 1 == len(turn.calls) and not is_submission(call):
        finished = Turn(turn.reply, [*turn.results, result])
        if _History([*earlier, finished]).is_stuck(spare=1):
            result = replace(result, text=result.text + WARNING)
    return result


def _repeats_itself(reply: Reply) -> bool:
    written = "".join([reply.text, *(call.arguments for call in reply.calls)]).encode(errors="replace")
    return len(written) > LONG_RESULT and len(zlib.compress(written)) < MIN_COMPRESSED_SHARE * len(written)


def _split_output(tool: str, text: str) -> list[str]:
    """Split a tool's output into the parts to compare with earlier output.

    A search or a listing is one part, since a line that it no longer has is new information too.
    """
    return [text] if tool in READERS and tool != READ else text.splitlines()


def _parse_arguments(call: ToolCall) -> dict[str, object]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"": call.arguments}


def _get_file_path(arguments: dict[str, object]) -> str:
    return posixpath.normpath(str(arguments.get("file_path", "")))
