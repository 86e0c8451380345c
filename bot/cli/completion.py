"""Shell completion for the names of workflows, recipes and runs."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

from bot.core.errors import RunError


def workflows(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Complete the name of a saved workflow."""
    return _complete_saved(ctx, "WORKFLOW", typed)


def recipes(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Complete the name of a saved recipe."""
    return _complete_saved(ctx, "RECIPE", typed)


def runs(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Complete the id of a run."""
    from bot.cli.journals import open_runs

    try:
        with open_runs(_folder(ctx)) as journal:
            known = {record.id: f"{record.job}, {record.status}" for record in journal.all()}
    except RunError:
        return []
    named = {"last": "the newest run", **known} if known else {}
    return [CompletionItem(name, help=about) for name, about in named.items() if name.startswith(typed)]


def _complete_saved(ctx: click.Context, kind: str, typed: str) -> list[CompletionItem]:
    """List the saved names that start with `typed`. If there are none, let the shell complete a file."""
    from bot.core.library import Kind, Library
    from bot.git.locate import locate

    try:
        names = {path.stem for path in Library(locate(_folder(ctx)).root).files(Kind[kind])}
    except RunError:
        names = set()
    # Shells read the answer line by line.
    fitting = [
        CompletionItem(name) for name in sorted(names) if name.startswith(typed) and name.isprintable()
    ]
    return fitting or [CompletionItem(typed, type="file")]


def _folder(ctx: click.Context) -> Path:
    folder = ctx.params.get("folder")
    return folder if isinstance(folder, Path) else Path.cwd()
