"""Tests recipes, and says how they did."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from bot.core.errors import Refused
from bot.core.text.terminal import one_line
from bot.core.text.wording import counted
from bot.git.scratch import new_repository
from bot.jobs.recipes.cases import CaseResult, run_cases
from bot.sites.recipes import read_recipe


@dataclass(frozen=True)
class RecipeTestResult:
    name: str
    path: str
    cases: Sequence[CaseResult] = ()
    error: str | None = None


async def run_recipe_tests(paths: Sequence[Path], *, named: bool) -> list[RecipeTestResult]:
    """Run the cases of each recipe file. If the user `named` them, an untestable one is refused."""
    found = []
    with tempfile.TemporaryDirectory(prefix="wf-bot-cases-") as folder:
        async with new_repository(Path(folder)) as repo:
            for path in paths:
                try:
                    recipe = read_recipe(path)
                    cases = await run_cases(repo, recipe)
                    if named and not cases:
                        raise Refused(f"{path} has no `cases` or `examples` to test.")
                    found.append(RecipeTestResult(path.stem, str(path), cases))
                except Refused as error:
                    if named:
                        raise
                    found.append(RecipeTestResult(path.stem, str(path), error=str(error)))
    return found


def describe_failure(recipes: Sequence[RecipeTestResult]) -> str | None:
    """Return a sentence that names the recipes that failed, or None if all passed."""
    failed = [each.name for each in recipes if each.error or not all(case.passed for case in each.cases)]
    return f"{counted(len(failed), 'recipe')} failed: {', '.join(failed)}." if failed else None


def describe_test_results(recipes: Sequence[RecipeTestResult]) -> str:
    """Format each recipe's counts and failed cases for the terminal."""
    lines = []
    for recipe in recipes:
        failed = [case for case in recipe.cases if not case.passed]
        counts = f"{len(recipe.cases) - len(failed)} passed" + (f", {len(failed)} failed" if failed else "")
        lines.append(f"{one_line(recipe.name)}: {recipe.error or (counts if recipe.cases else 'no cases')}")
        for case in failed:
            lines.append(f"  {one_line(case.name)}: {one_line(case.problem, 1000)}")
            lines += [indent(case.diff, "    ")] if case.diff else []
    return "\n".join(lines)
