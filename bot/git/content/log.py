"""Reads the changed files and the messages of recent commits."""

from collections import Counter

from bot.git.files.paths import split_nul
from bot.git.repo import Repo

RECENT_COMMITS = 500
MAX_MESSAGES = 20


async def count_recent_changes(repo: Repo, commit: str) -> Counter[str]:
    """Count the recent commits that changed each file."""
    return Counter(path for paths in await list_recent_changes(repo, commit) for path in paths)


async def list_recent_changes(repo: Repo, commit: str) -> list[list[str]]:
    """List the paths that each recent commit changed."""
    # No path starts with a slash, so one marks the start of each commit.
    command = (
        "log",
        f"--max-count={RECENT_COMMITS}",
        "--format=tformat:/",
        "--name-only",
        "--no-renames",
        "-z",
    )
    commits = (b"\0" + await repo.git(*command, commit, "--")).split(b"\0/")[1:]
    return [list(filter(None, split_nul(each[2:] + b"\0"))) for each in commits]


async def read_messages(repo: Repo, base: str, head: str) -> str:
    """Return the messages of the newest commits that `head` adds, apart from merges."""
    command = ("log", "--no-merges", f"--max-count={MAX_MESSAGES}", "--format=%B")
    return (await repo.git(*command, f"{base}..{head}", "--")).decode(errors="replace").strip()


async def list_recent_commits(repo: Repo, commit: str, count: int) -> list[str]:
    """List a commit and those that its first parents lead to, newest first."""
    return (
        (await repo.git("rev-list", "--first-parent", f"--max-count={count}", commit, "--")).decode().split()
    )
