"""What commands print: their result on stdout, and everything else on stderr."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from bot.core.errors import RunError, Status
from bot.core.secrets.redaction import may_hold_secret, redact_data
from bot.core.serial import dump_json
from bot.core.text.terminal import format_command, printable
from bot.report.summary import build_summary


def show(text: str, *, err: bool = False) -> None:
    """Print text, if there is any, in a form that is safe for a terminal."""
    if text:
        click.echo(printable(text), err=err)


def show_json(value: object) -> None:
    """Print a value as JSON, with secrets redacted."""
    text = dump_json(value)
    if may_hold_secret(text):
        text = dump_json(redact_data(value))
    with suppress(msgspec.DecodeError):  # With a lone surrogate or an infinite number, it stays on one line.
        text = msgspec.json.format(text)
    # The escape keeps GitHub's runner from reading a command in a string.
    click.echo(text.replace("##[", "##\\u005b"))


def show_result(text: str, fields: Mapping[str, object], as_json: bool, failure: str | None = None) -> None:
    """Print the result of a command that starts no run."""
    if as_json:
        show_json({"status": Status.FAILED if failure else Status.DONE, "error": failure, **fields})
    else:
        show(text)
    if failure:
        show(f"wf-bot: {failure}", err=True)


def show_error(error: RunError, *, as_json: bool) -> None:
    """Print an error on stderr, and with --json also on stdout."""
    show(f"wf-bot: {error}", err=True)
    if as_json:
        show_json(build_summary(error.status, str(error)))


def resume_command(run_id: str, folder: Path) -> str:
    """Return the command line that resumes a run."""
    return format_command(folder, "runs", "resume", run_id)
