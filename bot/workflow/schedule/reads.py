"""Passes on what earlier agents read, so that the next one need not fetch it again."""

import re
from collections.abc import Iterable, Iterator

from bot.agent.tools.names import READERS, normalize_tool_name
from bot.agent.transcript import split_into_turns
from bot.core.data.conversation import ResultKind
from bot.workflow.run import Run

MAX_CHARACTERS = 6000
SHORT_CHARACTERS = 800
REACHES = (12, 5, 1)
"""The lines kept on each side of a match: the first of these that makes the result short enough."""
_NAME = re.compile(r"\b(?:\w*(?:_|[a-z][A-Z])\w*|\w{3,}(?=[(`])|(?<=\w\.)\w{3,}|(?<=->)\w+|\d{2,})")
"""What looks like a name from code or a line number, and not like a plain word."""


def add_earlier_reads(run: Run, prompt: str, shared: str, keys: Iterable[str]) -> str:
    """Add to a prompt the results of these calls' reading tools. None of the models' own words is added.

    Long results are cut to what bears on the prompt's own part, which follows `shared`.
    """
    wanted, known = set(_NAME.findall(prompt.removeprefix(shared))), set(prompt.split("\n"))
    reads, room = [], MAX_CHARACTERS
    # An agent's last reads are the closest to what it concluded.
    for request, result in reversed(dict.fromkeys(_list_reads(run, keys))):
        text = result if len(result) <= SHORT_CHARACTERS else _cut_to_names(result, wanted, known)
        if text and len(text) <= room:
            reads.append(f"<read {request}>\n{text}\n</read>")
            room -= len(reads[-1])
    shown = run.library.prompt("reads", reads="\n".join(reversed(reads)))
    return f"{prompt}\n\n{shown}" if reads else prompt


def _cut_to_names(result: str, wanted: set[str], known: set[str]) -> str:
    """Keep the lines near those that have a wanted name and are not known. Return "" if there are none."""
    rows = result.split("\n")
    hits = [
        index
        for index, row in enumerate(rows)
        if wanted.intersection(re.findall(r"\w+", row))
        and row.replace("\t", "+\t", 1) not in known
        and row not in known
    ]
    text = ""
    for reach in REACHES if hits else ():
        kept = {near for index in hits for near in range(index - reach, index + reach + 1)} | {0}
        text = "\n".join(row if at in kept else "…" for at, row in enumerate(rows) if {at, at - 1} & kept)
        if len(text) <= MAX_CHARACTERS // 2:
            break
    return text


def _list_reads(run: Run, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    for conversation in filter(None, map(run.journal.transcript, keys)):
        for turn in split_into_turns(conversation):
            for call, result in turn.answered:
                if (
                    normalize_tool_name(call.name) in READERS
                    and not result.failed
                    and result.kind is not ResultKind.DROPPED
                ):
                    yield f"{call.name} {call.arguments}", result.text
