"""Answers the comment that gave a command, since GitHub shows its job nowhere near it."""

from contextlib import closing

from bot.core.settings.config import Config
from bot.github.access import find_access
from bot.github.client import GitHub
from bot.github.issues import fetch_own_login
from bot.github.reviews import add_comment, edit_comment, fetch_comments, select_own_comments


async def answer(config: Config, issue: int, comment: int, markdown: str) -> None:
    """A job that is run again edits its first answer."""
    marker = f"<!-- wf-bot:answer {comment} -->\n"
    with closing(GitHub(await find_access(None), config)) as github:
        if earlier := select_own_comments(
            await fetch_comments(github, issue), marker, await fetch_own_login(github)
        ):
            await edit_comment(github, earlier[0], marker + markdown)
        else:
            await add_comment(github, issue, marker + markdown)
