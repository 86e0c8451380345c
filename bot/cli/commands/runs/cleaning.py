"""Implements `wf-bot runs clean`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from bot.cli.journals import open_runs
from bot.cli.output import show, show_json
from bot.core.errors import Refused, Status
from bot.core.text.terminal import format_list
from bot.core.text.wording import counted
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.jobs.clean import clean


def clean_runs(
    folder: Path, names: Sequence[str], older_than: float | None, *, force: bool, as_json: bool
) -> None:
    """Remove the named runs, or all, and print what was removed and kept. `older_than` is in seconds."""
    with open_runs(folder) as runs, closing(Repo(locate(folder))) as repo:
        records = [runs.find(name).record for name in names] or runs.all()
        chosen = {
            record.id: record.status
            for record in records
            if older_than is None or time.time() - (record.ended or record.attempt_started) >= older_than
        }
        cleaned = asyncio.run(clean(repo, runs, chosen, force=force))
    force_would_help = any(chosen[run_id] is not Status.RUNNING for run_id in cleaned.kept) and not force
    hint = ["--force removes those that have ended, and their work is lost."] if force_would_help else []
    if names and cleaned.kept and not cleaned.removed:
        raise Refused("\n".join([*cleaned.kept.values(), *hint]))
    if as_json:
        kept = [{"run_id": run_id, "reason": reason} for run_id, reason in cleaned.kept.items()]
        show_json({"removed": cleaned.removed, "kept": kept, "branches": cleaned.branches})
        return
    lines = [f"Removed {counted(len(cleaned.removed), 'run')}."]
    lines += format_list("Their worktrees' commits stay on these branches", cleaned.branches)
    show("\n".join([*lines, *format_list("Kept", list(cleaned.kept.values())), *hint]))
