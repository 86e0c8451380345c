"""wf-bot fix"""

from typing import Any

import click

from bot.cli import options
from bot.core.errors import Status


@click.command("fix", cls=options.Resumable)
@click.argument("goal", required=False)
@click.option("--base", metavar="REF", default="HEAD", help="The commit to start from; default HEAD.")
@click.option(
    "--check", "checks", metavar="CMD", multiple=True, help="Must pass; may hold {files} or {junit}."
)
@click.option("--setup", metavar="CMD", help="Runs once in each checkout, before checks.")
@click.option("--format", metavar="CMD", help="A formatter, with {files}, for each change.")
@click.option("--allow", metavar="GATE", multiple=True, help="A gate that this fix may trip.")
@options.run_options
def command(**given: Any) -> Status:
    """Make failing checks pass, on a new branch.

    \b
    Example:
      wf-bot fix --setup 'npm ci' --check 'npm test'
    """
    from bot.cli.job_requests import build_fix_request
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.fix import fix
    from bot.workflow.run import Run

    async def job(run: Run) -> Conclusion:
        request = await build_fix_request(run, given)
        run.journal.record.title = request.recipe.name
        return await fix(run, request)

    return start(job)
