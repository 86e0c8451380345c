"""wf-bot action: what action.yml runs."""

import io
import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from bot.cli import options
from bot.cli.main import run_command
from bot.core.errors import RunError, Status


@click.command("action", hidden=True)
@click.argument("stage", type=click.Choice(["plan", "run"]))
@options.common
def command(stage: str, folder: Path, as_json: bool) -> Status:
    """One step of the GitHub Action, which takes its inputs from the environment.

    \b
    Example:
      wf-bot action plan && wf-bot action run
    """
    from bot.action.steps import ActionSteps, append, set_outputs
    from bot.cli.output import show_json
    from bot.report.markdown import step

    steps = ActionSteps(folder)
    try:
        result = steps.plan() if stage == "plan" else steps.run(_run_for_json)
    except RunError as error:
        result = {"status": error.status, "error": str(error)}
    if result:
        set_outputs(step.build_outputs(result))
        append("GITHUB_STEP_SUMMARY", step.format_step_summary(result))
        for annotation in step.build_annotations(result):
            click.echo(str(annotation), err=as_json)
    if as_json:
        show_json(result or {"status": Status.DONE, "error": None})
    return Status(result["status"]) if result and result["status"] in tuple(Status) else Status.DONE


def _run_for_json(argv: Sequence[str]) -> dict[str, Any]:
    """Run a wf-bot command and return its JSON.

    It runs in this process, so that the runner's cancel signal reaches it and it can save its work.
    """
    with redirect_stdout(io.StringIO()) as printed:
        # The options typed for one run follow the workflow's, and are meant to override them.
        run_command(argv, last_value_wins=True)
    try:
        return dict(json.loads(printed.getvalue()))
    except ValueError:
        raise RunError(f"`wf-bot {argv[0]}` gave no result. Check the input options.") from None
