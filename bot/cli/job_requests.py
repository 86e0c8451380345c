"""Turns the options that several commands share into requests for their jobs."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from bot.core.data.recipes import Recipe
from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.fix.plan import FixRequest
from bot.jobs.repos.listing import Selection
from bot.migrate.request import MigrateRequest, Publishing, slug
from bot.sites.recipes import add_rewrite_rules, load_recipe
from bot.verify.gates.protected import names_protected_place
from bot.workflow.run import Run, add_default_commands, recipe_from_settings

MAX_GUIDE_LENGTH = 200_000


def parse_publishing(given: dict[str, Any]) -> Publishing:
    return Publishing(given["target"], bool(given["draft"]), bool(given["reopen"]))


def parse_selection(given: dict[str, Any]) -> Selection:
    return Selection(given.get("repos"), given.get("org"), tuple(given.get("topics", ())))


def build_migrate_request(run: Run, given: dict[str, Any]) -> MigrateRequest:
    recipe = build_recipe(run, given)
    if given["sites"] and recipe.sites_from:
        raise Refused("Give the sites either with --sites or with --sites-from.")
    if given["sites"] and recipe.site_command:
        raise Refused("--sites cannot tell what a fixer has left. Give its command with --sites-from.")
    return MigrateRequest(
        recipe,
        base=given["base"],
        since=given["since"],
        sites_file=given["sites"],
        plan=bool(given.get("plan")),
        guide=_read_guide(given.get("guide")),
        limit=given["limit"],
        learn=not given["no_learn"],
        save_recipe=given.get("save_recipe"),
        publishing=parse_publishing(given) if given["pr"] else None,
        target=given["target"],
        dry_run=given["dry_run"],
        shard=given.get("shard"),
        out=given.get("out"),
    )


def _read_guide(name: str | None) -> str:
    if name is None:
        return ""
    text = read_text(Path(name)).strip()
    if not text:
        raise Refused(f"--guide {name} is empty.")
    if len(text) > MAX_GUIDE_LENGTH:
        raise Refused(
            f"--guide {name} has {len(text):,} characters, and the limit is {MAX_GUIDE_LENGTH:,}. "
            "Keep only the part for your versions."
        )
    return text


async def build_fix_request(run: Run, given: dict[str, Any]) -> FixRequest:
    """Return the request of `wf-bot fix`. With no goal, it is named for the branch that it fixes."""
    await run.base(given["base"])
    goal, ref = (given["goal"] or "").strip(), await run.repo.full_name(given["base"])
    start = ref.split("/", 2)[2] if ref.startswith("refs/") else ref[:10]
    recipe = build_fix_recipe(run, given, slug(goal or f"fix {start}"))
    return FixRequest(recipe, given["base"], dry_run=given["dry_run"])


def build_fix_recipe(run: Run, given: dict[str, Any], name: str) -> Recipe:
    """Merge the options of `wf-bot fix` and the settings."""
    recipe = recipe_from_settings(run.config, name, (given["goal"] or "").strip())
    from_options = {name: given[name] for name in ("checks", "setup", "format", "allow") if given[name]}
    return replace(recipe, **from_options)


def build_recipe(run: Run, given: dict[str, Any]) -> Recipe:
    """Merge the options, the recipe's file and the settings into one recipe, in that order of priority."""
    recipe = load_recipe(run.library, given["recipe"]) if given["recipe"] else Recipe()
    # Each of many repositories has commands of its own.
    config = Config() if parse_selection(given) else run.config
    from_options = {each.name: given[each.name] for each in fields(Recipe) if given.get(each.name)}
    recipe = replace(add_default_commands(recipe, config), **from_options)
    if given["rewrite"] is not None:
        recipe = add_rewrite_rules(recipe, given["rewrite"])
    goal = (
        recipe.goal.strip()
        or recipe.description
        or "; ".join(f"Rewrite `{r.pattern}` as `{r.rewrite}`" for r in recipe.rules)
        or (recipe.fixer and f"Run `{recipe.fixer.replace(' {files}', '')}`")
    )
    if not goal:
        raise Refused('Say what to do: wf-bot migrate "GOAL", or give --recipe, --rewrite or --fixer.')
    # Only here are the paths known to be the user's own, and not a model's.
    # A recipe that asks for protected files got its paths from a planner, and not from the user.
    named = given["paths"] if recipe.protected else recipe.paths
    opened = (*recipe.opened, *filter(names_protected_place, named))
    return replace(recipe, goal=goal, name=slug(recipe.name or goal), opened=opened)
