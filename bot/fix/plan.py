"""Works out what a fix has to do, before any author is paid."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.errors import Refused
from bot.core.ids import digest
from bot.core.text.wording import join_first
from bot.fix.diagnosis import Diagnosis, diagnose
from bot.fix.sites import find_failure_sites, group_by_cause
from bot.fix.upgrades import Upgrade, describe_upgrades, find_upgrades, read_installed
from bot.git.content.diffs import entries_between
from bot.git.content.log import list_recent_commits
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.review.subject import find_default_base
from bot.verify.checks.commands import Checks
from bot.verify.packages.manifests import is_manifest
from bot.verify.verifier import describe_failed_check
from bot.workflow.run import Run

DEFAULT_GOAL = "Fix the failing checks"
RECENT_COMMITS = 20
UPGRADES_READ = 5
UPGRADES_LISTED = 30
CONTEXT_CHARS = 12_000


@dataclass(frozen=True)
class FixContext:
    """Text from outside that helps to understand the task, such as a CI log. It is shown as data."""

    title: str
    text: str


@dataclass(frozen=True)
class FixRequest:
    """What the caller asks of a fix."""

    recipe: Recipe
    """The name, the commands and the gates to turn off. Its goal may be empty."""
    base: str = "HEAD"
    since: str | None = None
    """The commit that the branch started from, if the caller knows it."""
    sites: tuple[Site, ...] = ()
    """More to do, whether or not the checks fail, such as what reviewers asked for."""
    ci_sites: tuple[Site, ...] = ()
    """The places that CI's logs name. They are passed over if the checks turn out to be only flaky."""
    context: tuple[FixContext, ...] = ()
    dry_run: bool = False


@dataclass(frozen=True)
class FixPlan:
    """Why the checks fail, where, and which upgrades may be the cause."""

    diagnosis: Diagnosis
    sites: tuple[Site, ...]
    """The places that the failures name."""
    since: str
    """The commit that the upgrades are counted from."""
    upgrades: tuple[Upgrade, ...]


_PLAN = Checkpoint("fix plan {}", FixPlan)
"""Logs hold times and addresses. With other words, a resume would pay for its authors again."""


async def plan_fix(run: Run, request: FixRequest, checks: Checks) -> FixPlan:
    """Run the checks on the base, and find the failures' sites and the upgrades that may explain them."""
    base, recipe = await run.base(request.base), request.recipe

    async def investigate() -> FixPlan:
        earlier = await _list_earlier_commits(run.repo, base, request.since)
        diagnosis = await diagnose(run, checks, base, earlier)
        since = diagnosis.last_green or (earlier[-1] if earlier else base)
        upgrades = await find_upgrades(run.repo, since, base)
        logs = "\n".join(failure.log for failure in diagnosis.failures).lower()
        upgrades.sort(key=lambda each: each.name.lower() not in logs)
        with suppress(Refused):  # With a conflict between versions, nothing is installed.
            upgrades[:UPGRADES_READ] = [
                await read_installed(checks, base, it) for it in upgrades[:UPGRADES_READ]
            ]
        if not recipe.setup:
            _require_installed(upgrades)
        sites = await find_failure_sites(run.repo, base, diagnosis.failures)
        return FixPlan(diagnosis, sites, since, tuple(upgrades))

    plan = await run.load_or_compute(_PLAN.of(digest(base, recipe.checks, recipe.setup)), investigate)
    await checks.aim_at(base, plan.diagnosis.targets, plan.diagnosis.failures)
    return plan


def build_recipe(run: Run, request: FixRequest, plan: FixPlan) -> Recipe:
    """Return the migration that carries the fix out. Its guidance has all that is known of the failure."""
    recipe, failures, prompt = request.recipe, plan.diagnosis.failures, run.library.prompt
    parts = [recipe.guidance]
    if failures:
        printed = "\n\n".join(map(describe_failed_check, failures))
        parts.append(prompt("failing-checks", failures=_escape_tags(printed)))
    if plan.upgrades:
        listed = [replace(it, changelog=_escape_tags(it.changelog)) for it in plan.upgrades[:UPGRADES_LISTED]]
        parts.append(prompt("upgrades", upgrades="\n".join(describe_upgrades(listed))))
    for each in request.context:
        parts.append(prompt("fix-context", title=each.title, text=_escape_tags(each.text[:CONTEXT_CHARS])))
    return replace(
        recipe,
        goal=recipe.goal or _write_goal(plan),
        guidance="\n\n".join(filter(None, parts)),
        groups=group_by_cause(plan.sites),
        atomic=bool(failures),
    )


def _escape_tags(text: str) -> str:
    """Keep text from outside from closing the tags that mark it as data."""
    return re.sub(r"(?i)<(?=/\s*(?:context|output|changelog)\b)", "&lt;", text)


def _write_goal(plan: FixPlan) -> str:
    if not (plan.upgrades and plan.diagnosis.failures):
        return DEFAULT_GOAL
    return f"{DEFAULT_GOAL} after upgrading {join_first([each.name for each in plan.upgrades], 2)}"


async def _list_earlier_commits(repo: Repo, base: str, since: str | None) -> list[str]:
    """List the commits that are likeliest to be the last green one, newest first.

    They are the parent, the commit before the last change to a manifest, and the start of the branch.
    """
    if since is None:
        with suppress(Refused):
            since = await find_default_base(repo)
    start = await repo.merge_base(since, base) if since else ""
    recent = await list_recent_commits(repo, base, RECENT_COMMITS)
    if start != base and start in recent:
        recent = recent[: recent.index(start) + 1]
    commits = recent[1:2]
    for commit, parent in pairwise(recent):
        if any(is_manifest(entry.path) for entry in await entries_between(repo, parent, commit)):
            commits.append(parent)
            break
    return [commit for commit in dict.fromkeys([*commits, start]) if commit not in ("", base)]


def _require_installed(upgrades: list[Upgrade]) -> None:
    """Refuse to judge a branch by checks that ran with the versions from before its upgrade."""
    for each in upgrades:
        if each.is_not_installed:
            raise Refused(
                f"{each.path} asks for {each.name} {each.new}, but the checks ran with {each.installed}, "
                f"from {each.folder}. Install the branch's dependencies, or give --setup."
            )
