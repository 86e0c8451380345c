"""Passes on what earlier agents read, so that the next one need not fetch it again."""

from collections.abc import Iterable, Iterator

from bot.agent.tools.names import READERS, normalize_tool_name
from bot.agent.transcript import DROPPED, split_into_turns
from bot.workflow.run import Run

MAX_CHARACTERS = 8000


def add_earlier_reads(run: Run, prompt: str, keys: Iterable[str]) -> str:
    """Add to a prompt the results of these calls' reading tools. None of the models' own words is added."""
    reads, room = [], MAX_CHARACTERS
    # An agent's last reads are the closest to what it concluded.
    for read in reversed(dict.fromkeys(_list_reads(run, keys))):
        if len(read) <= room:
            reads.append(read)
            room -= len(read)
    shown = run.library.prompt("reads", reads="\n".join(reversed(reads)))
    return f"{prompt}\n\n{shown}" if reads else prompt


def _list_reads(run: Run, keys: Iterable[str]) -> Iterator[str]:
    for conversation in filter(None, map(run.journal.transcript, keys)):
        for turn in split_into_turns(conversation):
            for call, result in turn.answered:
                if normalize_tool_name(call.name) in READERS and not result.failed and result.text != DROPPED:
                    yield f"<read {call.name} {call.arguments}>\n{result.text}\n</read>"
