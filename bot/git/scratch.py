"""Creates temporary repositories, for the demo and for testing recipes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from bot.git.content.commits import read_identity
from bot.git.locate import locate
from bot.git.repo import Repo


@asynccontextmanager
async def new_repository(folder: Path) -> AsyncIterator[Repo]:
    """Make the folder a repository, with its present files as the one commit on `main`."""
    with closing(Repo(await asyncio.to_thread(locate, folder))) as outside:
        await outside.git("init", "--template=", "--initial-branch=main", cwd=folder)
    with closing(Repo(await asyncio.to_thread(locate, folder))) as repo:
        name, email = await read_identity(repo)
        await repo.git("config", "commit.gpgSign", "false")  # A locked key should not stop scratch work.
        await repo.git("add", "--all", "--force")
        user = "-c", f"user.name={name}", "-c", f"user.email={email}"
        await repo.git(*user, "commit", "--allow-empty", "--message=Start")
        yield repo
