"""wf-bot migrate"""

import re
from pathlib import Path
from typing import Any

import click

from bot.cli import options
from bot.core.errors import Status

HELP_SECTIONS = {
    "Options to start with": "--check --setup --dry-run --pr --model --max-cost --yes",
    "What to change (without these, a model finds it from the goal)": (
        "--recipe --pattern --lang --grep --sites-from --sites --path --exclude --since --base --limit"
    ),
    "How to change it": (
        "--guide --plan --rewrite --fixer --prepare --format --atomic --allow --no-learn --save-recipe"
    ),
    "Pull requests": "--name --target --draft --reopen --max-files --max-prs",
    "Models and cost": "--review-model --base-url --flex --budget --concurrency",
    "Many repositories, or many machines": "--repos --org --topic --shard --join --out",
}

# `publish` takes them too, so that one list of options serves both commands.
migration_options = options.combine(
    options.recipe,
    click.option(
        "--sites", metavar="FILE", callback=options.resolve_file, help="A file of path:line lines, or SARIF."
    ),
    click.option("--since", metavar="REF", help="Only the files that changed since REF."),
    options.base,
    click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Attempt only this many files."),
    click.option("--no-learn", is_flag=True, help="Have a model edit every file; learn no rewrite rule."),
    options.repositories,
)


def _parse_shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,3})/(\d{1,3})", text.strip())
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter(f"{text} is not a share. Give I/N with I from 1 to N, and N below 1,000.")
    return int(found[1]), int(found[2])


def _make_absolute(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    return text and str(Path(text).absolute())


@click.command("migrate", cls=options.Resumable, sections=HELP_SECTIONS)
@click.argument("goal", required=False)
@migration_options
@click.option(
    "--guide",
    metavar="FILE",
    callback=options.resolve_file,
    help="An upgrade guide or changelog, for the models to read.",
)
@click.option("--plan", is_flag=True, help="Have a model write a plan, even if you give a search.")
@click.option("--save-recipe", metavar="FILE", help="Write the plan and the learned rules as a recipe.")
@click.option(
    "--shard", metavar="I/N", callback=_parse_shard, help="Do only this share of the batches; needs --out."
)
@click.option(
    "--join",
    metavar="FOLDER",
    callback=_make_absolute,
    help="Check the shards in this folder together, and save what passes as one; needs --out.",
)
@click.option("--out", metavar="FOLDER", callback=_make_absolute, help="Save the result here, for publish.")
@click.option(
    "--pr", is_flag=True, help="Push the branches and open pull requests. With --out, only read earlier ones."
)
@options.publishing
@options.run_options
def command(**given: Any) -> Status:
    """Make a change across the code, checked and reviewed, on new branches.

    GOAL says in plain words what to change. Your checkout stays as it is, and nothing is pushed without --pr.

    \b
    Example:
      wf-bot migrate "Upgrade to pydantic 2" --check 'pytest -q'
      wf-bot migrate "Use timezone-aware datetimes" --pattern '$X.utcnow()' \\
        --lang python --check 'pytest -q' --pr
    """
    from bot.cli.job_requests import build_migrate_request, parse_selection
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.migrate import migrate
    from bot.jobs.publish import publish_shards
    from bot.jobs.repos.migrate import migrate_repositories
    from bot.migrate.shards.files import shard_files
    from bot.workflow.run import Run

    if given["shard"] and not given["out"]:
        raise click.UsageError("--shard needs --out FOLDER, where the share is saved for publish.")
    if given["join"] and (given["shard"] or not given["out"]):
        raise click.UsageError("--join takes all the shares, so it needs --out FOLDER and no --shard.")
    selection = parse_selection(given)
    if selection and given["join"]:
        raise click.UsageError("--join is not needed with --repos or --org: a shard has whole repositories.")

    async def job(run: Run) -> Conclusion:
        request = build_migrate_request(run, given)
        run.journal.record.title = request.recipe.name
        if selection:
            return await migrate_repositories(run, request, selection)
        if given["join"]:
            return await publish_shards(run, request, shard_files([Path(given["join"])]))
        return await migrate(run, request)

    return start(job)
