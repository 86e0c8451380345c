"""wf-bot status"""

from pathlib import Path
from typing import Any

import click

from bot.cli import options
from bot.core.errors import Status


@click.command("status")
@click.argument("name")
@options.repositories
@options.common
def command(name: str, folder: Path, as_json: bool, **given: Any) -> Status:
    """Show a migration's sites, pull requests, CI and reviews.

    NAME is the migration's name or its goal. The repositories are those of its last run from this folder,
    or else this one. With --repos or --org, GitHub alone is enough.

    \b
    Example:
      wf-bot status use-timezone-aware-datetimes --org acme
    """
    import asyncio
    from contextlib import closing

    from bot.cli.job_requests import parse_selection
    from bot.cli.journals import open_runs
    from bot.cli.output import show_result
    from bot.core.settings.loading import load_config
    from bot.core.text.wording import counted
    from bot.git.locate import locate
    from bot.git.repo import Repo
    from bot.jobs.repos.status import find_status
    from bot.report.terminal.repos import describe_repositories, repo_status_to_json

    with closing(Repo(locate(folder))) as repo, open_runs(folder) as runs:
        config = load_config(repo.root, {})
        found = asyncio.run(find_status(repo, config, runs, name, parse_selection(given)))
    fields = {"name": found.name, "repos": [repo_status_to_json(row) for row in found.rows]}
    unread = counted(found.unread, "repository", "repositories")
    failure = f"{unread} could not be read on GitHub." if found.unread else None
    show_result(describe_repositories(found.rows), fields, as_json, failure)
    return Status.FAILED if failure else Status.DONE
