"""Reads the changed files and the messages of recent commits."""

from collections import Counter

from bot.git.files.paths import split_nul
from bot.git.repo import Repo

RECENT_COMMITS = 500
MAX_MESSAGES = 20


async def count_recent_changes(repo: Repo, commit: str) -> Counter[str]:
    """Count the recent commits that changed each file."""
    command = ("log", f"--max-count={RECENT_COMMITS}", "--format=", "--name-only", "--no-renames", "-z")
    return Counter(split_nul(await repo.git(*command, commit, "--")))


async def read_messages(repo: Repo, base: str, head: str) -> str:
    """Return the messages of the newest commits that `head` adds, apart from merges."""
    command = ("log", "--no-merges", f"--max-count={MAX_MESSAGES}", "--format=%B")
    return (await repo.git(*command, f"{base}..{head}", "--")).decode(errors="replace").strip()
