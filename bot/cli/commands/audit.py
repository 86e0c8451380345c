"""wf-bot audit"""

from typing import Any

import click

from bot.cli import options
from bot.cli.commands.review import parse_outputs
from bot.core.errors import Status


@click.command("audit", cls=options.Resumable)
@click.option("--path", "paths", metavar="GLOB", multiple=True, help="Only these files; repeatable.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Not these files.")
@click.option("--focus", metavar="TEXT", help="What to look for, in place of the usual lenses.")
@click.option("--post", is_flag=True, help="Keep one issue current with the findings.")
@click.option("--fix", is_flag=True, help="Open pull requests with verified fixes.")
@options.findings
@options.run_options
def command(**given: Any) -> Status:
    """Search the committed code for defects, riskiest first.

    \b
    Example:
      wf-bot audit --path src/ --focus "unchecked input" --max-cost 5
    """
    from bot.cli.journals import open_runs
    from bot.cli.start import start
    from bot.jobs.audit import AuditRequest, audit
    from bot.jobs.conclusion import Conclusion
    from bot.workflow.run import Run

    focus = " ".join((given["focus"] or "").split())
    request = AuditRequest(
        parse_outputs(given), given["paths"], given["exclude"], focus, given["full"], given["dry_run"]
    )

    async def job(run: Run) -> Conclusion:
        run.journal.record.title = focus or " ".join(request.paths)
        if not request.dry_run:
            return await audit(run, request)
        # A dry run has a blank journal, but its forecast must leave out what earlier audits have read.
        with open_runs(given["folder"]) as runs:
            run.memory = runs.memory
            return await audit(run, request)

    return start(job)
