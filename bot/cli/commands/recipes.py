"""wf-bot recipes"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli import completion, options
from bot.core.errors import Status

if TYPE_CHECKING:
    from bot.core.library import Library


@click.group("recipes")
def command() -> None:
    """List, show and test saved migrations.

    \b
    Example:
      wf-bot recipes list
      wf-bot migrate --recipe go-ioutil --check 'go test ./...'
    """


@command.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the repository's recipes, yours and the built-in ones.

    \b
    Example:
      wf-bot recipes list
    """
    from bot.cli.output import show_result
    from bot.jobs.recipes.listing import describe_recipes, list_saved_recipes

    recipes = list_saved_recipes(_open_library(folder))
    show_result(describe_recipes(recipes), {"recipes": recipes}, as_json)


@command.command("show")
@click.argument(
    "name", metavar="NAME-OR-FILE", callback=options.resolve_file, shell_complete=completion.recipes
)
@options.common
def show_(name: str, folder: Path, as_json: bool) -> None:
    """Print a recipe's file, to read or to start your own from.

    \b
    Example:
      wf-bot recipes show python-utcnow > my-utcnow.yml
    """
    from bot.cli.output import show, show_result
    from bot.core.documents import read_text
    from bot.sites.recipes import find_recipe_file, read_recipe

    path = find_recipe_file(_open_library(folder), name)
    recipe = read_recipe(path)
    show(str(path), err=True)
    show_result(read_text(path).rstrip("\n"), {"path": str(path), "recipe": recipe}, as_json)


@command.command("test")
@click.argument(
    "names",
    metavar="[NAME-OR-FILE]...",
    nargs=-1,
    callback=options.resolve_files,
    shell_complete=completion.recipes,
)
@options.common
def test(names: list[str], folder: Path, as_json: bool) -> Status:
    """Run recipes' cases through the search, the rules and the gates.

    With no name, tests every recipe that `list` shows. Uses no model and runs none of a recipe's commands.

    \b
    Example:
      wf-bot recipes test .wf-bot/recipes/new-logger.yml
    """
    import asyncio

    from bot.cli.output import show_result
    from bot.core.library import Kind
    from bot.jobs.recipes.testing import describe_failure, describe_test_results, run_recipe_tests
    from bot.sites.recipes import find_recipe_file

    library = _open_library(folder)
    paths = [find_recipe_file(library, name) for name in names] or library.files(Kind.RECIPE)
    recipes = asyncio.run(run_recipe_tests(paths, named=bool(names)))
    failure = describe_failure(recipes)
    show_result(describe_test_results(recipes), {"recipes": recipes}, as_json, failure)
    return Status.FAILED if failure else Status.DONE


def _open_library(folder: Path) -> "Library":
    from bot.core.library import Library
    from bot.git.locate import locate

    return Library(locate(folder).root)
