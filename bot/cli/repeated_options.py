"""Refuses an option that is given twice with different values, where click would silently take the last."""

from collections.abc import Sequence

import click


def refuse_conflicting_options(command: click.Command, args: Sequence[str]) -> None:
    """Raise UsageError if `args` give two values for an option that takes one."""
    context = click.Context(command)
    if isinstance(command, click.Group):
        if args and (subcommand := command.get_command(context, args[0])):
            refuse_conflicting_options(subcommand, args[1:])
        return
    options = [each for each in command.params if isinstance(each, click.Option)]
    given = _collect_values(options, args)
    for option in options:
        texts = set() if option.is_flag or option.multiple else set(given.get(option.name or "") or ())
        # Two spellings may mean one value, as `-C .` and `-C ./` do.
        if len(texts) > 1 and len({option.type.convert(text, option, context) for text in texts}) > 1:
            raise click.UsageError(f"{option.opts[0]} is given more than once, with different values.")


def _collect_values(options: Sequence[click.Option], args: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Parse `args` as if every option were repeatable. Any other mistake is left for the real parse."""
    repeatable: list[click.Parameter] = [
        # To click, an explicit `is_flag=False` means that the value is optional.
        click.Option([*each.opts, each.name or ""], is_flag=each.is_flag or None, multiple=True)
        for each in options
    ]
    command = click.Command(None, params=repeatable, add_help_option=False)
    return command.make_context(None, list(args), resilient_parsing=True, ignore_unknown_options=True).params
