"""Has a read-only planner work out a migration, shows it what its search finds, and lets it correct that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import msgspec

from bot.core.data.changes import Change
from bot.core.errors import Refused, RunError
from bot.core.globs import path_filter
from bot.core.ids import digest
from bot.git.errors import TreeError
from bot.journal.checkpoints import Checkpoint
from bot.migrate.planning.proposal import (
    MAX_GUIDE_SHOWN,
    RUN_PLAN,
    Approach,
    PublishedPlan,
    SavedPlan,
    select_passages,
)
from bot.migrate.planning.search import Search, try_search
from bot.migrate.request import MigrateRequest
from bot.verify.checks.commands import Checks
from bot.verify.packages.editing import apply_dependency_changes
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workflow.session import NO_MODEL

ROUNDS = 4
MOST_ENTRIES = 60
"""How many of the files and folders at the repository's root the planner is shown."""

_REMEMBERED_PLAN = Checkpoint("{}", SavedPlan)
"""By its `key`, a plan that an earlier run in this clone followed."""


async def find_or_write_plan(
    run: Run, request: MigrateRequest, checks: Checks, commit: str, published: Sequence[PublishedPlan]
) -> SavedPlan:
    """Return the plan of the migration's pull requests or of an earlier run here, or pay for a new one."""

    async def find() -> SavedPlan:
        key = identify_plan(request)
        recorded = (each.saved for each in published if each.saved.key == key)
        inherited = request.lessons and request.lessons.plan
        if earlier := next(recorded, None) or run.memory.get(_REMEMBERED_PLAN.of(key)) or inherited:
            return replace(earlier, key=key, groundwork=None)
        await _require_ready(run, request, checks)
        search, approach = await _write_plan(run, request, commit)
        return SavedPlan(search, run.journal.record.id, key, approach)

    return await run.load_or_compute(RUN_PLAN, find)


def remember_plan(run: Run, saved: SavedPlan) -> None:
    """Keep the plan for later runs of the same goal in this clone."""
    run.memory.put(_REMEMBERED_PLAN.of(saved.key), saved)


def forget_plan(run: Run, saved: SavedPlan) -> None:
    """Let the next run of the same goal write a new plan. A resume still follows this one."""
    run.memory.drop(_REMEMBERED_PLAN.of(saved.key))


def identify_plan(request: MigrateRequest) -> str:
    """Return the key of the plans that fit a request. Pull requests hold it, so it must not change."""
    recipe = request.recipe
    parts: list[object] = [recipe.name, recipe.goal, recipe.guidance, recipe.langs, recipe.exclude]
    if request.guide or not request.needs_search:
        parts += [request.guide, recipe.patterns, recipe.grep, recipe.paths, recipe.sites_from]
    return f"search {digest(*parts)}"


async def _require_ready(run: Run, request: MigrateRequest, checks: Checks) -> None:
    """Refuse a missing model, or a check that fails on the base, before the planner is paid."""
    if run.session.model is None:
        if request.needs_search:
            raise Refused(
                f"Give --pattern, --grep, --path or --sites, or a model to find the sites. {NO_MODEL}"
            )
        raise Refused(f"--plan and --guide need a model. {NO_MODEL}")
    run.session.require_model(run.session.model)
    if run.journal.stored:  # A dry run runs no check.
        checks.require_sandbox()
        await checks.run_baseline(await run.base())


async def _write_plan(run: Run, request: MigrateRequest, commit: str) -> tuple[Search, Approach]:
    """Pay a planner, and have it correct its plan until it is valid and its search stays the same."""
    args = await _describe_task(run, request, commit)
    answer: dict[str, object] = {}
    usable: tuple[Search, Approach] | None = None
    found = "it gave no answer"
    attempts: list[dict[str, object]] = []
    while len(attempts) < ROUNDS:
        given = await run_named_workflow(run, "plan-migration", args | {"attempts": attempts})
        if not isinstance(given, dict):
            break
        answer = answer | given
        try:
            search, approach = _read_answer(request, answer)
            await _require_valid(run, request, commit, search, approach)
            if search.is_empty or (usable and search == usable[0]):
                return search, approach
            found = await try_search(run, search, request.recipe, commit)
            usable = search, approach
        except (Refused, TreeError, msgspec.ValidationError) as error:
            found = f"The plan cannot be used: {error}"
        attempts.append({"answer": given, "found": found})
    if usable is None:
        trouble = next((call.error for call in run.journal.calls() if call.error), found)
        advice = "Give --pattern or --grep." if request.needs_search else "Leave out --plan and --guide."
        raise run.stopped or RunError(f"The planner wrote no plan ({trouble}). {advice}")
    if run.stopped:  # A search that the planner had no chance to correct must not be kept.
        raise run.stopped
    return usable


async def _describe_task(run: Run, request: MigrateRequest, commit: str) -> dict[str, object]:
    """Return the arguments of `workflows/plan-migration.js` that are the same in each round."""
    recipe, guide, files = request.recipe, request.guide, await run.repo.files(commit)
    suffixes = Counter(PurePosixPath(path).suffix for path in files)
    kinds = ", ".join(f"{count:,} {suffix or 'others'}" for suffix, count in suffixes.most_common(10))
    if recipe.langs:
        kinds = run.library.prompt("search-langs", kinds=kinds, langs=", ".join(recipe.langs))
    if is_long := len(guide) > MAX_GUIDE_SHOWN:
        guide = "\n".join(f"{number} {line}" for number, line in enumerate(guide.split("\n"), 1))
    audience = run.library.prompt("many-repositories") if request.lessons else ""
    given = Search(recipe.langs, recipe.patterns, recipe.grep, recipe.paths, recipe.exclude)
    return {
        "goal": recipe.goal,
        "guidance": "\n".join(filter(None, [recipe.guidance, audience])),
        "guide": guide,
        "guideLimit": MAX_GUIDE_SHOWN if is_long else None,
        "files": kinds,
        "root": sorted({"".join(path.partition("/")[:2]) for path in files})[:MOST_ENTRIES],
        "checks": recipe.checks,
        "sites": None if request.needs_search else given.options or "a list",
        "workingDir": run.scheduler.folders.register_change(Change(commit, ())),
    }


def _read_answer(request: MigrateRequest, answer: Mapping[str, object]) -> tuple[Search, Approach]:
    search = msgspec.convert(answer, Search) if request.needs_search else Search()
    approach = msgspec.convert(answer, Approach)
    # Without patterns, a language would only hide files such as pom.xml from the regular expressions.
    langs = request.recipe.langs or (search.langs if search.patterns else ())
    return replace(search, langs=langs), approach


async def _require_valid(
    run: Run, request: MigrateRequest, commit: str, search: Search, approach: Approach
) -> None:
    """Refuse a plan that cannot be carried out, in words for the planner."""
    if request.needs_search and search.is_empty and not (approach.groundwork or approach.dependencies):
        raise Refused("it has no patterns, grep, paths, groundwork or dependencies, so it does nothing.")
    await apply_dependency_changes(run.repo, commit, approach.dependencies)
    for group in approach.groups:
        path_filter(group)
    passages = select_passages(request.guide, approach.guide_lines)
    if request.guide and not 0 < len(passages) <= MAX_GUIDE_SHOWN:
        raise Refused(
            f"guide_lines selects {len(passages):,} characters, and must select 1 to {MAX_GUIDE_SHOWN:,}."
        )
