"""wf-bot ask"""

from collections.abc import Sequence
from typing import Any

import click

from bot.cli import options
from bot.core.errors import Refused, Status

SUGGESTABLE_COMMANDS = ("migrate", "review", "audit")


@click.command("ask", cls=options.Resumable)
@click.argument("request", nargs=-1)
@click.option("--save", metavar="NAME", help="Once it is approved, keep the workflow under this name.")
@options.policy
@options.changes
@options.run_options
def command(request: tuple[str, ...], save: str | None, **given: Any) -> Status:
    """Pick or draft a workflow from words, show it, and run it once you approve.

    Nothing runs without your approval or --yes, with or without a terminal.
    --dry-run stops at the preview, and pays for the planning alone.

    \b
    Example:
      wf-bot ask "check that every route validates its body"
    """
    from bot.cli.job_requests import parse_publishing
    from bot.cli.start import start
    from bot.jobs.workflows.ask import AskRequest, ask

    if not (words := " ".join(request).strip()):
        raise click.UsageError("Say what you want done.")
    if given["dry_run"] and given["resume"]:
        raise click.UsageError(
            "--dry-run would plan anew. A resume without --yes shows the plan that it has."
        )
    publishing = parse_publishing(given) if given["pr"] else None
    asked = AskRequest(words, given["yes"], save, publishing, given["dry_run"], given["folder"])
    return start(lambda run: ask(run, asked, _check_command))


def _check_command(words: Sequence[str]) -> None:
    """Refuse a command that a model suggests unless it parses. The command is never run."""
    from importlib import import_module

    if not words or words[0] not in SUGGESTABLE_COMMANDS:
        raise Refused(f"command must start with one of: {', '.join(SUGGESTABLE_COMMANDS)}.")
    suggested = import_module(f"bot.cli.commands.{words[0]}").command
    try:
        suggested.make_context(words[0], list(words[1:]), help_option_names=[]).close()
    except click.ClickException as error:
        raise Refused(f"wf-bot {words[0]}: {error.format_message()}") from error
