"""The saved workflows, as a list for a terminal."""

from collections.abc import Sequence
from pathlib import Path

from bot.core.sites import Skipped
from bot.core.terminal import align_columns, format_list
from bot.core.wording import counted
from bot.workflow.catalogue.listing import SavedWorkflow


def describe_catalogue(saved: Sequence[SavedWorkflow], skipped: Sequence[Skipped], root: Path) -> str:
    """Format the saved and built-in workflows as a table, followed by the files that were skipped."""

    def short(text: str) -> str:
        return text.replace(f"{root}/", "")

    own = [each for each in saved if not (each.internal and each.built_in)]
    rows = [
        (
            each.name + (f" @{each.revisions[-1]}" if each.revisions else ""),
            each.kind,
            "built in" if each.built_in else short(each.path),
            " ".join(each.description.split()),
        )
        for each in own
    ]
    lines = align_columns(rows)
    if internal := [each.name for each in saved if each.internal and each.built_in]:
        lines += ["", f"Parts of wf-bot's own commands: {', '.join(internal)}"]
    reasons = [short(f"{each.path}: {each.reason}") for each in skipped]
    return "\n".join([*lines, *format_list(f"Skipped {counted(len(skipped), 'file')}", reasons)])
