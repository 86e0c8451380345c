"""Opens a repository's journal for a command."""

from contextlib import closing
from pathlib import Path

from bot.git.locate import locate
from bot.journal.runs import Runs


def open_runs(folder: Path) -> closing[Runs]:
    """Open the repository's journal. If it has none, open an empty one in memory and create no files."""
    state_dir = locate(folder).state_dir
    return closing(Runs(state_dir if state_dir.exists() else None))
