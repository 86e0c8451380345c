"""wf-bot init"""

from pathlib import Path

import click

from bot.cli import options


@click.command("init")
@click.option(
    "--action",
    metavar="OWNER/REPOSITORY@REF",
    help="Where the Action is; default: the commit on GitHub that wf-bot was installed from.",
)
@click.option("--no-workflows", is_flag=True, help="Write only the configuration.")
@options.common
def command(action: str | None, no_workflows: bool, folder: Path, as_json: bool) -> None:
    """Write a configuration and the GitHub workflows, overwriting nothing.

    \b
    Example:
      wf-bot init && wf-bot doctor
    """
    import asyncio
    from contextlib import closing

    from bot.cli.output import show_result
    from bot.core.errors import Refused
    from bot.git.locate import locate
    from bot.git.repo import Repo
    from bot.jobs.setup.init import describe, init

    location = locate(folder)
    if location.common_dir is None:
        raise Refused(f"{folder} is not in a git repository. Run `git init` first, or name one with -C.")
    with closing(Repo(location)) as repo:
        done = asyncio.run(init(repo, action, workflows=not no_workflows))
    show_result(describe(done), vars(done), as_json)
