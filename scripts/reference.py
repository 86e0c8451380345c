"""Writes docs/reference/cli.md from the commands' own help: `python -m scripts.reference`."""

import inspect
import re
import textwrap
from pathlib import Path

import click

from bot.cli.main import cli

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "cli.md"
HEAD = """\
# Command line

Made from each command's `--help` by `python -m scripts.reference`. Options go after the command.
[Runs](runs.md) has the exit codes, and [Configuration](configuration.md) the variables and files.
"""


def commands(command=cli, parent=None, name="wf-bot"):
    """The context of a command and of each under it, in the order of `--help`."""
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), context, child)


def help_of(command):
    """What a command's help says, and its examples."""
    about, *examples = re.split(r"\x08\nExamples?:\n", inspect.cleandoc(command.help))
    return about.strip(), textwrap.dedent("".join(examples)).strip()


def reference():
    shown = [
        each for each in commands() if not (isinstance(each.command, click.Group) or each.command.hidden)
    ]
    rows = {each.command_path: _rows(each) for each in shown}
    everywhere = _shared(rows.values())
    starters = [each for each in shown if any(p.name == "concurrency" for p in each.command.params)]
    starting = [row for row in _shared(rows[each.command_path] for each in starters) if row not in everywhere]
    index = [f"| {_link(each)} | {each.command.get_short_help_str(200)} |" for each in shown]
    parts = [HEAD.strip(), _table("| Command | Does |", index)]
    parts += ["## Options of every command", _options(everywhere)]
    parts += ["## Options that start work", f"For {', '.join(map(_link, starters))}.", _options(starting)]
    for each in shown:
        about, examples = help_of(each.command)
        elsewhere = everywhere + (starting if each in starters else [])
        usage = " ".join([each.command_path, *each.command.collect_usage_pieces(each)])
        parts += [f"## {_name(each)}", f"`{usage}`", about, f"```sh\n{examples}\n```"]
        parts += [_options([row for row in rows[each.command_path] if row not in elsewhere])]
        if each in starters:
            parts += ["It also takes the [options that start work](#options-that-start-work)."]
    return "\n\n".join(filter(None, parts)) + "\n"


def _name(context):
    return context.command_path.removeprefix("wf-bot ")


def _link(context):
    return f"[`{_name(context)}`](#{_name(context).replace(' ', '-')})"


def _rows(context):
    options = (each for each in context.command.params if isinstance(each, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    cells = ([f"`{flags}`", re.sub(r"[*<]", r"\\\g<0>", " ".join(text.split()))] for flags, text in records)
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]


def _shared(tables):
    first, *others = tables
    return [row for row in first if all(row in other for other in others)]


def _options(rows):
    return _table("| Option | Meaning |", rows)


def _table(head, rows):
    return "\n".join([head, "|---|---|", *rows]) if rows else ""


if __name__ == "__main__":
    PAGE.write_text(reference())
