"""wf-bot demo"""

from pathlib import Path

import click

from bot.cli import options
from bot.core.errors import Status

NAME = "money-operator"
INTRODUCTION = """\
A sample project is in {folder}. Its code calls a deprecated scale(), and this command replaces that.
{model}

$ {command}
"""
NO_MODEL = "No model is used, whatever keys are set: a rule, the gates and the project's tests do the work."
WITH_MODEL = "A rule makes the changes, and {model} reviews them."
CLOSING = """
The branch changes these lines, and the checkout is as it was:

{diff}

The rule added parentheses where the meaning needs them, and dropped the imports that it left unused.
Then wf-bot broke the changed files on purpose and saw the tests fail, which proves that they test this edit.

Try next
  A wrong rule, which the tests keep off every branch. With a key in the environment, a model repairs it:
  {wrong}
  This run as a page:       wf-bot runs report last -C {folder}
  The demo with a reviewer: wf-bot demo --model anthropic:NAME
  In your own repository:   wf-bot init, then wf-bot recipes list"""


@click.command("demo")
@click.option("--model", metavar="PROVIDER:NAME", help="A reviewer. Without this, no key is used.")
@options.base_url
@click.option(
    "-C",
    "parent",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Where to make the scratch folder; default: the temporary folder.",
)
@options.as_json
def command(model: str | None, base_url: str | None, parent: Path | None, as_json: bool) -> Status:
    """Migrate a sample project in a scratch folder. Needs no key.

    \b
    Example:
      wf-bot demo
    """
    import asyncio
    import io
    import json
    import shlex
    from contextlib import nullcontext, redirect_stdout

    from bot.cli.output import show, show_json
    from bot.jobs.setup import demo

    folder = asyncio.run(demo.copy_sample(parent))
    lines = demo.build_migrate_arguments(folder, NAME, demo.CORRECT_REWRITE)
    lines += [[flag, value] for flag, value in (("--model", model), ("--base-url", base_url)) if value]
    about = WITH_MODEL.format(model=model) if model else NO_MODEL
    show(INTRODUCTION.format(folder=folder, model=about, command=demo.format_shell_command(lines)), err=True)
    arguments = [word for line in lines for word in line]
    with nullcontext() if model else demo.without_a_model():
        if as_json:
            with redirect_stdout(io.StringIO()) as printed:
                status = _run([*arguments, "--json"])
            show_json(
                json.loads(printed.getvalue())
                | {"folder": str(folder), "command": demo.format_shell_command(lines)}
            )
            return status
        status = _run(arguments)
    if status is Status.DONE:
        wrong = demo.format_shell_command(
            demo.build_migrate_arguments(folder, "wrong-rule", demo.WRONG_REWRITE)
        )
        changed = asyncio.run(demo.read_changed_lines(folder, NAME))
        diff = "\n".join(f"  {line}".rstrip() for line in changed)
        show(CLOSING.format(diff=diff, wrong=wrong, folder=shlex.quote(str(folder))))
    return status


def _run(arguments: list[str]) -> Status:
    from bot.cli.main import cli

    status: Status = cli.main([*arguments, "--yes"], "wf-bot", standalone_mode=False)
    return status
