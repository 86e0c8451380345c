"""wf-bot run"""

import json
from pathlib import Path
from typing import Any

import click

from bot.cli import completion, options
from bot.core.errors import Refused, Status


@click.command("run", cls=options.Resumable)
@click.argument(
    "workflow",
    metavar="NAME-OR-FILE",
    required=False,
    callback=options.resolve_file,
    shell_complete=completion.workflows,
)
@click.option(
    "--args", metavar="JSON|@FILE", callback=options.resolve_file, help="What the workflow gets as args."
)
@options.policy
@options.changes
@options.run_options
def command(workflow: str | None, args: str | None, **given: Any) -> Status:
    """Run a workflow: a script or a graph. NAME@REVISION runs a saved revision.

    \b
    Example:
      wf-bot run survey --args '{"focus": "errors that are ignored"}'
    """
    import asyncio

    from bot.cli.job_requests import parse_publishing
    from bot.cli.start import start
    from bot.jobs.conclusion import Conclusion
    from bot.jobs.workflows.run import build_validation_context, launch_workflow
    from bot.workflow.catalogue.revisions import resolve_workflow
    from bot.workflow.run import Run

    if workflow is None:
        raise click.UsageError("Name a workflow or its file.")

    async def job(run: Run) -> Conclusion:
        publishing = parse_publishing(given) if given["pr"] else None
        found = await asyncio.to_thread(resolve_workflow, workflow, build_validation_context(run))
        return await launch_workflow(run, found, _parse_args(args), publishing, dry_run=given["dry_run"])

    return start(job)


def _parse_args(text: str | None) -> object:
    """Parse --args, which is JSON or the name of a JSON file after an @."""
    from bot.core.documents import read_text
    from bot.workflow.js.driver import MAX_ARGS_BYTES, UNDEFINED

    if text is None:
        return UNDEFINED
    origin = text[1:] if text.startswith("@") else "--args"
    try:
        return json.loads(read_text(Path(origin), MAX_ARGS_BYTES) if text.startswith("@") else text)
    except json.JSONDecodeError as error:
        raise Refused(
            f"{origin}:{error.lineno}: not valid JSON: {error.msg} (column {error.colno})."
        ) from error
    except ValueError as error:
        raise Refused(f"{origin} holds a number with too many digits. Give it as a string.") from error
    except RecursionError as error:
        raise Refused(f"{origin} is nested too deeply.") from error
