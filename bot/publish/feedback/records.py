"""The hidden lines with which wf-bot's comments tell later runs, on any machine, what was done."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from bot.github.reviews import Comment, select_own_comments
from bot.publish.hidden import format_hidden_line, pack, read_hidden_line

KIND = "fix"
OPENING = f"<!-- wf-bot:{KIND} "


class FixRecord(Struct, frozen=True):
    """What one of wf-bot's comments or replies on a pull request stands for."""

    head: str = ""
    """The commit that an attempt worked on. A reply in a thread has none."""
    unprompted: bool = False
    answered: tuple[int, ...] = ()
    """The ids of the review comments and reviews that need no more work."""
    general: dict[int, int] = {}
    """The requests that hold for the whole migration, each with the number of its newest pull request then.
    Later pull requests were made with the request as guidance."""
    followed: tuple[int, ...] = ()
    """The general requests that were applied to this pull request."""


def add_record(record: FixRecord, text: str) -> str:
    """Return a comment's body. The record comes first, where a bot that quotes it would not put it."""
    return f"{format_hidden_line(KIND, pack(msgspec.json.encode(record)))}\n{text}"


def read_records(comments: Iterable[Comment], login: str | None) -> list[FixRecord]:
    """Decode the records in those of the comments that wf-bot wrote."""
    records = []
    for comment in select_own_comments(comments, OPENING, login):
        with suppress(ValueError, msgspec.DecodeError):
            first_line = comment.body.partition("\n")[0]
            records.append(msgspec.json.decode(read_hidden_line(KIND, first_line), type=FixRecord))
    return records
