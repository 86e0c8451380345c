"""wf-bot doctor"""

from typing import Any

import click

from bot.cli import options
from bot.core.errors import Status

NAMES = ("git", "sandbox", "model", "github", "checks")
# A person is waiting, so an endpoint that is down is reported in seconds and not in minutes.
RETRY_SECONDS = 0.01


@click.command("doctor")
@click.option("--skip", type=click.Choice(NAMES), multiple=True, help="Do not try this; repeatable.")
@click.option("--model", metavar="PROVIDER:NAME", help="The model to try; default: the configured one.")
@options.base_url
@options.flex
@options.debug_log
@options.common
def command(**given: Any) -> Status:
    """Try git, the sandbox, the model, the GitHub token and the checks.

    It makes four requests to each model, of about 25,000 tokens in all, runs your checks on HEAD, and
    creates nothing on GitHub.

    \b
    Example:
      wf-bot doctor --skip checks
    """
    import asyncio
    from contextlib import closing
    from dataclasses import replace

    from bot.cli.output import show, show_json
    from bot.core.library import Library
    from bot.core.settings.loading import load_config
    from bot.git.locate import locate
    from bot.git.repo import Repo
    from bot.jobs.setup.doctor import Health, HealthCheck, run_diagnostics
    from bot.journal.runs import Runs
    from bot.workflow.run import open_run
    from bot.workflow.session import open_session

    location = locate(given["folder"])
    config = load_config(location.root, given)
    config = replace(config, retry_seconds=min(config.retry_seconds, RETRY_SECONDS))
    found: list[HealthCheck] = []

    async def diagnose(runs: Runs) -> None:
        with runs.start("doctor", {}) as journal:
            async with (
                open_session(config, journal.record.spent) as session,
                open_run(
                    session, Repo(location), config, Library(location.root), journal, runs.memory
                ) as run,
            ):
                async for each in run_diagnostics(run, given["skip"]):
                    found.append(each)
                    show(f"{each.health:<8} {each.name:<8} {each.detail}", err=given["as_json"])

    with closing(Runs(None)) as runs:
        asyncio.run(diagnose(runs))
    broken = [each.name for each in found if each.health is Health.BROKEN]
    status, error = (Status.FAILED, f"Broken: {', '.join(broken)}.") if broken else (Status.DONE, None)
    if given["as_json"]:
        show_json({"status": status, "error": error, "diagnoses": found})
    return status
