"""wf-bot runs answer, wf-bot runs retry"""

from pathlib import Path

import click

from bot.cli import completion, options
from bot.core.errors import Refused, Status, Waiting


@click.command("answer")
@click.argument("run", shell_complete=completion.runs)
@click.argument("node")
@click.option("--allow", is_flag=True, help="Let it make the tool call.")
@click.option("--deny", is_flag=True, help="Refuse the tool call; the agent goes on without it.")
@click.option("--accept", is_flag=True, help="Accept its result.")
@click.option("--reject", is_flag=True, help="Fail the node; with --message, send the result back.")
@click.option("--message", "-m", metavar="TEXT", help="For the agent: a reply, a reason or a correction.")
@options.common
def answer(run: str, node: str, message: str | None, folder: Path, as_json: bool, **flags: bool) -> None:
    """Answer a node that waits, for the next resume. With no answer, show its whole question.

    \b
    Example:
      wf-bot runs answer last inspect --accept
    """
    from bot.cli.journals import open_runs
    from bot.cli.output import resume_command, show, show_json
    from bot.workflow.questions import controls
    from bot.workflow.questions.waits import WaitAnswer, WaitReason, find_unanswered_waits

    chosen = [flag for flag, given in flags.items() if given]
    if len(chosen) > 1:
        raise click.UsageError(f"Give one of --{' and --'.join(chosen)}.")
    if message is not None and (flags["allow"] or not message.strip()):
        raise click.UsageError("--allow takes no message." if flags["allow"] else "The message is empty.")
    reason = (
        WaitReason.PERMISSION
        if flags["allow"] or flags["deny"]
        else WaitReason.ACCEPTANCE
        if chosen
        else None
    )
    with open_runs(folder) as runs:
        journal = runs.find(run)
        if not chosen and message is None:
            raise Waiting(
                "\n".join(
                    wait.format_with_command(whole=True) for wait in controls.find_node_waits(journal, node)
                )
            )
        answered = controls.answer_node(
            journal, node, reason, WaitAnswer(flags["allow"] or flags["accept"], message)
        )
        left = find_unanswered_waits(journal)
    run_id, names = journal.record.id, [wait.node for wait in answered]
    if as_json:
        show_json({"run_id": run_id, "answered": names, "waiting": [wait.to_json() for wait in left]})
        return
    lines = [f"Answered {', '.join(names)}.", *(f"{wait.format_heading()}." for wait in left)]
    show("\n".join([*lines, f"To continue: {resume_command(run_id, folder)}"]))


@click.command("retry", context_settings={"ignore_unknown_options": True})
@click.argument("run", shell_complete=completion.runs)
@click.argument("node")
@click.argument("more", metavar="[OPTIONS OF THE RUN]", nargs=-1, type=click.UNPROCESSED)
@options.common
def retry(run: str, node: str, more: tuple[str, ...], folder: Path, as_json: bool) -> Status:
    """Do a node again, and what depends on it. Everything else is replayed.

    \b
    Example:
      wf-bot runs retry last inspect.2 --budget 1m
    """
    from bot.cli.journals import open_runs
    from bot.cli.output import show
    from bot.cli.resume import build_resume_context
    from bot.workflow.questions import controls

    with open_runs(folder) as runs:
        journal = runs.find(run)
        record = journal.record
        # Parse first, so that a mistyped option is refused before any result is forgotten.
        context = build_resume_context(record, folder, as_json, more)
        if context.params.get("dry_run"):
            raise Refused("A retry has no --dry-run.")
        with runs.hold(record.id):
            redone = controls.reset_node(journal, node)
    show(f"Doing again: {', '.join(redone)}", err=True)
    with context:
        status: Status = context.command.invoke(context)
    return status
