"""Notices an agent that goes in circles. It reads the transcript alone, so it holds across a resume."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum

from msgspec.structs import replace

from bot.agent.tools.names import MCP, READ, READERS, WRITE, WRITERS, normalize_tool_name
from bot.agent.transcript import DROPPED, Turn, is_submission
from bot.core.data.conversation import ToolCall, ToolResult

MOST_REPEATS, MOST_FRUITLESS = 3, 8
"""The turns since the last progress that end an agent. Several searches may well find nothing."""
LONG_RESULT = 2000
"""In characters. A longer result is not sent twice, and to fetch it again counts as a repeat."""
NEW_SHARE = 0.05
"""A long read of a file that holds less new text than this is a repeat."""
ALREADY_SHOWN = "[Left out: an earlier result above holds all of this text, and it has not changed.]"
WARNING = (
    "\n\n[Your last calls brought nothing new, and one more such turn ends your work. "
    "Do something different, or finish with what you have.]"
)
_TIME_OR_ADDRESS = re.compile(r"\b\d+[.:]\d[\d.:]*|\b\d+ ?m?s\b|\b0x[0-9a-f]+")
_SILENT_SUCCESS = "[Exit code 0]"


class Gain(IntEnum):
    """What a call brought. A turn is as good as its best call."""

    REPEAT = 0
    """The same call with the same result, or a long result that was shown before."""
    FRUITLESS = 1
    """Another call, which showed nothing new and changed nothing."""
    PROGRESS = 2


class _History:
    """What an agent has done and been shown, and the turns since it last made progress."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self.idle: list[Gain] = []
        self._calls: set[tuple[str, str, str]] = set()
        self._written: set[str] = set()
        self._lines: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """By tool and file, since the file may last have changed."""
        for turn in turns:
            gains = [self.add(call, result) for call, result in turn.answered if not turn.cut]
            if Gain.PROGRESS in gains:
                self.idle.clear()
            elif gains:
                self.idle.append(max(gains))

    def has_shown(self, call: ToolCall, text: str) -> bool:
        """Whether a reading tool has given all of these lines before."""
        tool, arguments = normalize_tool_name(call.name), _arguments_of(call)
        return tool in READERS and self._lines[tool, _file_of(arguments)].issuperset(_parts_of(tool, text))

    def add(self, call: ToolCall, result: ToolResult) -> Gain:
        tool, arguments, text = (
            normalize_tool_name(call.name),
            _arguments_of(call),
            result.text.removesuffix(WARNING),
        )
        if text == ALREADY_SHOWN:
            return Gain.REPEAT
        if text == DROPPED or (is_submission(call) and not result.failed):
            return Gain.PROGRESS
        if tool not in (*READERS, *WRITERS):  # A command or a server may have changed any file.
            for key in [key for key in self._lines if key[0] == READ]:
                del self._lines[key]
        if tool not in READERS:
            text = _TIME_OR_ADDRESS.sub("", text)
        if (made := (tool, json.dumps(arguments, sort_keys=True), text)) in self._calls:
            return Gain.REPEAT
        self._calls.add(made)
        if tool in WRITERS and not result.failed:
            return self._add_edit(tool, _file_of(arguments))
        if result.failed and tool in (*READERS, *WRITERS):  # Such an error only echoes the arguments.
            return Gain.FRUITLESS
        if text == _SILENT_SUCCESS or (tool.startswith(MCP) and not result.failed and "\n" not in text):
            return Gain.PROGRESS  # It may have changed something that we cannot see.
        return self._add_output(tool, _file_of(arguments), text)

    def _add_edit(self, tool: str, path: str) -> Gain:
        self._lines.clear()
        if tool == WRITE:
            if path in self._written:
                return Gain.FRUITLESS
            self._written.add(path)
        return Gain.PROGRESS

    def _add_output(self, tool: str, path: str, text: str) -> Gain:
        shown = self._lines[tool, path]
        new = set(_parts_of(tool, text)) - shown
        shown |= new
        least = NEW_SHARE * len(text) if tool == READ and len(text) > LONG_RESULT else 0
        if sum(map(len, new)) > least:
            return Gain.PROGRESS
        return Gain.REPEAT if tool in READERS and len(text) > LONG_RESULT else Gain.FRUITLESS

    def is_stuck(self, spare: int = 0) -> bool:
        """Whether the agent is at a limit, or within `spare` turns of one."""
        return (
            self.idle.count(Gain.REPEAT) + spare >= MOST_REPEATS or len(self.idle) + spare >= MOST_FRUITLESS
        )


def find_repetition(turns: Sequence[Turn]) -> str | None:
    """Says why the agent must end, if it goes in circles."""
    if len(turns) < MOST_REPEATS or not (history := _History(turns)).is_stuck():
        return None
    tools = dict.fromkeys(call.name for turn in turns[-len(history.idle) :] for call in turn.calls)
    return f"the agent went in circles: {len(history.idle)} turns of {', '.join(tools)} brought nothing new"


def mark_repetition(turns: Sequence[Turn], call: ToolCall, result: ToolResult) -> ToolResult:
    """Leaves out a long result that the agent already has, and warns an agent that has one turn left."""
    if len(result.text) > LONG_RESULT and _History(turns).has_shown(call, result.text):
        result = replace(result, text=ALREADY_SHOWN)
    *earlier, turn = turns
    if earlier and len(turn.results) + 1 == len(turn.calls) and not is_submission(call):
        finished = Turn(turn.reply, [*turn.results, result])
        if _History([*earlier, finished]).is_stuck(spare=1):
            result = replace(result, text=result.text + WARNING)
    return result


def _parts_of(tool: str, text: str) -> list[str]:
    """Splits a result into what can be new. A search or a listing is whole: what it omits is news too."""
    return [text] if tool in READERS and tool != READ else text.splitlines()


def _arguments_of(call: ToolCall) -> dict[str, object]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"": call.arguments}


def _file_of(arguments: dict[str, object]) -> str:
    return posixpath.normpath(str(arguments.get("file_path", "")))
