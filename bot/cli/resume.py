"""Rebuilds the command that started a run, in order to resume it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.main import cli
from bot.cli.options import Resumable
from bot.cli.repeated_options import refuse_conflicting_options
from bot.core.errors import Refused

if TYPE_CHECKING:
    from bot.journal.records import RunRecord


def build_resume_context(
    record: "RunRecord", folder: Path, as_json: bool, further: Sequence[str]
) -> click.Context:
    """Parse the run's command with `--resume` and the further options, without invoking it."""
    root = click.get_current_context().find_root()
    job = cli.get_command(root, record.job)
    if not isinstance(job, Resumable):
        raise Refused(f"Run {record.id} cannot be resumed. Repeat its `wf-bot {record.job}` command.")
    arguments = ["--resume", record.id, "-C", str(folder), *(["--json"] if as_json else []), *further]
    refuse_conflicting_options(job, arguments)
    return job.make_context(record.job, arguments, root)
