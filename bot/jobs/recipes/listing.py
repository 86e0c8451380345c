"""Lists the recipes that `--recipe` can name."""

from dataclasses import dataclass, replace
from pathlib import Path

from bot.core.errors import Refused
from bot.core.library import Kind, Library
from bot.core.text.terminal import align_columns, format_list, one_line
from bot.sites.recipes import read_recipe


@dataclass(frozen=True)
class SavedRecipe:
    name: str
    """What `--recipe` takes."""
    path: str
    origin: str
    description: str = ""
    error: str | None = None
    hidden_by: str | None = None
    """The file that has this name first."""


def list_saved_recipes(library: Library) -> list[SavedRecipe]:
    """List the repository's, the user's and the built-in recipes, including broken and hidden ones."""
    *_, user, built_in = library.folders(Kind.RECIPE)
    found = []
    first: dict[str, Path] = {}
    for path in library.files(Kind.RECIPE):
        winner = first.setdefault(path.stem.lower(), path)
        origin = {built_in: "built-in", user: "user"}.get(path.parent, "repository")
        saved = SavedRecipe(path.stem, str(path), origin, hidden_by=None if winner == path else str(winner))
        try:
            found.append(replace(saved, description=_read_description(path)))
        except Refused as error:
            found.append(replace(saved, error=str(error)))
    return found


def describe_recipes(recipes: list[SavedRecipe]) -> str:
    """Format the recipes as a table for the terminal."""
    rows = [
        [one_line(each.name), each.origin, one_line(each.description, 100)]
        for each in recipes
        if not (each.error or each.hidden_by)
    ]
    hidden = [f"{each.path}: {each.hidden_by} has its name" for each in recipes if each.hidden_by]
    errors = [each.error for each in recipes if each.error]
    return "\n".join(
        [
            *align_columns(rows),
            *format_list("Hidden", hidden),
            *format_list("Could not be read", errors),
            "\nTo see what one would do: wf-bot migrate --recipe NAME --dry-run",
        ]
    )


def _read_description(path: Path) -> str:
    """Return a recipe's description, or else its goal."""
    recipe = read_recipe(path)
    return recipe.description or recipe.goal
