"""The `wf-bot` command, and the one place where an error becomes a message and an exit code."""

import gc
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import click

from bot.cli import signals
from bot.cli.repeated_options import refuse_conflicting_options
from bot.core.errors import Cancelled, DiskFull, Refused, RunError, Status, explain_failure
from bot.core.memory import collect_garbage_less_often

# Each is the `command` of the module of that name. A module imports its job only when it runs.
COMMANDS = (
    "migrate",
    "fix",
    "review",
    "audit",
    "run",
    "ask",
    "publish",
    "status",
    "workflows",
    "recipes",
    "runs",
    "init",
    "doctor",
    "demo",
    "action",
)
EXIT_CODES = {
    Status.DONE: 0,
    Status.FAILED: 1,
    Status.REFUSED: 2,
    Status.STOPPED: 3,
    Status.WAITING: 3,
    Status.CANCELLED: 130,
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"bot.cli.commands.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group("wf-bot", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wf-bot")
def cli() -> None:
    """Migrate, review and audit code unattended.

    \b
    Example:
      wf-bot demo
    """


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code. Without `argv`, act as the process and handle signals."""
    if argv is not None:
        return run_command(argv)
    signals.install_handlers()
    collect_garbage_less_often()
    warnings.showwarning = lambda message, *_, **__: _show_warning(str(message))
    try:
        return run_command(sys.argv[1:])
    finally:
        signals.block()
        gc.freeze()  # Python would search every object for cycles as it exits.


@cache
def _show_warning(text: str) -> None:
    """Print a library's warning, such as that a model is deprecated, once and without its source line."""
    from bot.cli.output import show

    show(f"wf-bot: warning: {text}", err=True)


def run_command(argv: Sequence[str], *, last_value_wins: bool = False) -> int:
    """Run a command, print its error if it has one, and return the exit code.

    A command returns its Status, or nothing when it is done.
    """
    try:
        if not last_value_wins:
            refuse_conflicting_options(cli, argv)
        status = cli.main(list(argv), "wf-bot", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except (click.ClickException, click.Abort, KeyboardInterrupt, RunError, OSError) as error:
        with signals.ignored():
            from bot.cli.output import show_error

            ending = as_run_error(error)
            show_error(ending, as_json="--json" in argv)
        status = ending.status
    return EXIT_CODES.get(status, 0)


def as_run_error(error: BaseException) -> RunError:
    """Convert any exception to the error whose message and status the user sees."""
    match error:
        case click.UsageError(ctx=click.Context(command_path=path)):
            return Refused(f"{error.format_message()} See `{path} --help`.")
        case click.ClickException():
            return Refused(error.format_message())
        case OSError(filename=str(path), strerror=str(reason)) if error.errno not in DiskFull.ERRNOS:
            return RunError(f"Cannot use {path}: {reason}.")
        case Exception() if not isinstance(error, click.Abort):
            return explain_failure(error)
    return Cancelled("Interrupted.")
