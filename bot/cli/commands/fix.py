"""wf-bot fix"""

from typing import Any

import click

from bot.cli import options
from bot.core.errors import Status


@click.command("fix", cls=options.Resumable)
@click.argument("goal", required=False)
@options.base
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="Fix this pull request's CI and reviews.")
@click.option("--push", is_flag=True, help="With --pr: add the commits to its branch, and answer.")
@click.option("--propose", is_flag=True, help="With --pr: show the fix in a comment, and push nothing.")
@click.option("--head", metavar="COMMIT", help="With --pr: do nothing unless this is still its head.")
@click.option(
    "--unprompted", is_flag=True, help="With --pr: nobody asked, so try a commit once, and three in all."
)
@options.check
@options.setup
@options.formatter
@options.allow
@options.run_options
def command(**given: Any) -> Status:
    """Make failing checks pass, on a new branch or in a pull request.

    \b
    Example:
      wf-bot fix --setup 'npm ci' --check 'npm test'
      wf-bot fix --pr 42 --push
    """
    from bot.cli.job_requests import build_fix_request
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.fix import fix
    from bot.workflow.run import Run

    if given["pr"]:
        return _fix_pull(given)
    if stray := [name for name in ("push", "propose", "head", "unprompted") if given[name]]:
        raise click.UsageError(f"--{stray[0]} needs --pr, the pull request to fix.")

    async def job(run: Run) -> Conclusion:
        request = await build_fix_request(run, given)
        run.journal.record.title = request.recipe.name
        return await fix(run, request)

    return start(job)


def _fix_pull(given: dict[str, Any]) -> Status:
    """Run the job for a pull request, with the settings of its base."""
    import asyncio
    import tempfile
    from pathlib import Path

    from bot.cli.commands.review import load_subject_and_settings
    from bot.cli.job_requests import build_fix_recipe
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.feedback.attempt import FixDelivery, FixOptions
    from bot.jobs.feedback.pull import fix_pull
    from bot.workflow.run import Run

    if given["base"] != "HEAD":
        raise click.UsageError("Give --pr or --base, but not both.")
    if given["push"] and given["propose"]:
        raise click.UsageError("Give --push or --propose, but not both.")
    unpushed = FixDelivery.PROPOSE if given["propose"] else FixDelivery.LOCAL
    delivery = FixDelivery.PUSH if given["push"] else unpushed

    async def job(run: Run) -> Conclusion:
        run.journal.record.title = subject.name
        await run.base(subject.head)
        wanted = FixOptions(build_fix_recipe(run, given, ""), delivery, given["unprompted"], given["dry_run"])
        return await fix_pull(run, given["pr"], given["head"], wanted)

    with tempfile.TemporaryDirectory(prefix="wf-bot-base-") as folder:
        subject = asyncio.run(load_subject_and_settings(given, Path(folder)))
        return start(job, settings_root=Path(folder))
