"""wf-bot review"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli import options
from bot.core.errors import Status

if TYPE_CHECKING:
    from bot.jobs.findings_delivery import DeliveryOptions
    from bot.review.subject import ReviewSubject


@click.command("review", cls=options.Resumable)
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="The pull request to review.")
@click.option("--base", metavar="REF", help="What to compare with; default: the default branch.")
@click.option("--head", metavar="REF", help="What to review; default: the checkout, with uncommitted work.")
@click.option("--post", is_flag=True, help="Post the review on the pull request.")
@click.option("--fix", is_flag=True, help="Make verified fixes: a branch, and with --pr a pull request.")
@click.option("--recipes-only", is_flag=True, help="Flag only new matches of the recipes; use no model.")
@options.findings
@options.run_options
def command(**given: Any) -> Status:
    """Review a pull request, a branch, or your uncommitted work.

    \b
    Example:
      wf-bot review --pr 42 --post --fail-on high
    """
    import asyncio
    import tempfile

    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.review import ReviewRequest, review
    from bot.review.subject import REVIEW_SUBJECT, ReviewSubject
    from bot.workflow.run import Run

    if given["pr"] and (given["base"] or given["head"]):
        raise click.UsageError("Give --pr, or --base and --head, but not both.")
    if given["post"] and not given["pr"]:
        raise click.UsageError("--post needs --pr, the pull request to post on.")
    outputs = parse_outputs(given)

    async def job(run: Run) -> Conclusion:
        async def present() -> ReviewSubject:
            return found

        subject = await run.load_or_compute(REVIEW_SUBJECT, present)
        run.journal.record.title = subject.name
        request = ReviewRequest(subject, outputs, given["full"], given["recipes_only"], given["dry_run"])
        return await review(run, request)

    with tempfile.TemporaryDirectory(prefix="wf-bot-base-") as folder:
        found = asyncio.run(load_subject_and_settings(given, Path(folder)))
        return start(job, settings_root=Path(folder))


def parse_outputs(given: dict[str, Any]) -> "DeliveryOptions":
    """Read the options that say where findings go. Refuse a SARIF file that cannot be written."""
    from bot.core.data.findings import Severity
    from bot.jobs.findings_delivery import DeliveryOptions

    sarif = given["sarif"] and Path(given["sarif"])
    if sarif and not sarif.parent.is_dir():
        raise click.UsageError(f"--sarif: there is no folder {sarif.parent}.")
    if sarif and not sarif.exists() and not os.access(sarif.parent, os.W_OK):
        raise click.UsageError(f"--sarif: the folder {sarif.parent} is not writable.")
    return DeliveryOptions(
        given["post"], given["fix"], given["fail_on"] and Severity(given["fail_on"]), sarif, given["prove"]
    )


async def load_subject_and_settings(given: dict[str, Any], folder: Path) -> "ReviewSubject":
    """Find the change to review, and copy the settings for its review into the empty `folder`."""
    from contextlib import closing

    from bot.core.settings.loading import load_config
    from bot.git.locate import locate
    from bot.git.repo import Repo
    from bot.review import settings
    from bot.review.subject import resolve_local_subject, resolve_pull_subject

    config = load_config(folder, given)
    with closing(Repo(locate(given["folder"]))) as repo:
        if given["pr"]:
            from bot.github.connection import connect

            with closing(await connect(repo, config)) as connection:
                subject = await resolve_pull_subject(connection, given["pr"])
        else:
            subject = await resolve_local_subject(repo, config, given["base"], given["head"])
        await settings.export_settings(repo, subject.trusted, folder)
        await settings.export_untracked_settings(repo, folder)
    return subject
