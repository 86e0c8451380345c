"""wf-bot publish"""

from pathlib import Path
from typing import Any

import click

from bot.cli import completion, options
from bot.cli.commands.migrate import migration_options
from bot.core.errors import Refused, Status


@click.command("publish", cls=options.Resumable)
@click.argument("sources", metavar="[RUN-OR-FOLDER]...", nargs=-1, shell_complete=completion.runs)
@click.option("--goal", help="The goal that migrate had; default: the recipe's, or else the shards'.")
@migration_options
@click.option("--pr", is_flag=True, hidden=True)
@options.publishing
@options.run_options
def command(sources: tuple[str, ...], **given: Any) -> Status:
    """Open pull requests for what a run or its shards verified.

    The default is the last run. For folders of shards, repeat the options that migrate had; those about
    models and work are ignored. No model is called, and none of the repository's code runs.

    \b
    Example:
      wf-bot publish last
      wf-bot publish shards/ --recipe utcnow
    """
    from bot.cli.job_requests import build_migrate_request, parse_publishing, parse_selection
    from bot.cli.journals import open_runs
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.publish import merge_conclusions, publish_run, publish_shards
    from bot.jobs.repos.migrate import publish_repositories
    from bot.migrate.shards.files import read_goal, shard_files
    from bot.workflow.run import Run

    params = click.get_current_context().params
    places = {name: _folder(name, given["folder"]) for name in sources or ("last",)}
    folders = [folder for folder in places.values() if folder]
    if (selection := parse_selection(given)) and len(folders) < len(places):
        raise Refused("With --repos or --org, publish takes the folders that `migrate --out` wrote.")
    with open_runs(given["folder"]) as runs:
        # Found before this command's own run begins, which would be `last`.
        journals = [runs.find(name) for name, folder in places.items() if not folder]
        params["sources"] = (*(journal.record.id for journal in journals), *map(str, folders))
        if len(places) == len(journals) == 1:
            params["max_prs"] = params["max_prs"] or journals[0].record.publish_options.max_prs

        async def job(run: Run) -> Conclusion:
            conclusions = []
            if folders:
                paths = shard_files(folders)
                goal = given["goal"] or (None if given["recipe"] else read_goal(paths))
                request = build_migrate_request(run, given | {"goal": goal, "pr": True})
                if selection:
                    return await publish_repositories(run, request, selection, paths)
                conclusions.append(await publish_shards(run, request, paths))
            for journal in journals:
                conclusions.append(
                    await publish_run(run, journal, parse_publishing(given), dry_run=given["dry_run"])
                )
            return merge_conclusions(conclusions)

        return start(job)


def _folder(name: str, repository: Path) -> Path | None:
    """Return the folder of shards that `name` refers to, or None if it names a run."""
    if name == "last":
        return None
    for path in Path(name), repository / name:
        if path.is_dir():
            return path.resolve()
    if not name.isalnum():
        raise Refused(f"{name} is not a folder. Give the folder that `migrate --out` wrote, or a run's id.")
    return None
