"""The pilot: a few units that go first in a large migration, to catch a bad goal and to give examples."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from bot.core.data.changes import By, Change
from bot.core.data.sites import Unit
from bot.core.data.sweeps import SiteStatus
from bot.core.ids import digest
from bot.core.text.terminal import format_list, one_line
from bot.core.text.wording import counted
from bot.git.content.diffs import diff
from bot.journal.checkpoints import Checkpoint
from bot.migrate.editing.sizing import group_coupled
from bot.migrate.editing.tasks import Task
from bot.migrate.learn.shapes import group_by_shape
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan
from bot.verify.checks.templates import FILES
from bot.workflow.changes.rendering import summarize_site
from bot.workflow.run import Run
from bot.workflow.schedule.failures import record_first_halt

PHASE = "Pilot"
MIN_UNITS = 20
SMALLEST, LARGEST = 5, 12
SHAPES, UNITS_A_SHAPE = 6, 3
EXAMPLES, EXAMPLE_HUNKS, EXAMPLE_CHARACTERS = 3, 4, 900


@dataclass(frozen=True)
class _SavedPilot:
    paths: list[str]
    changes: list[str]
    """The ids of those that were approved."""


def choose_pilot(run: Run, plan: Plan) -> tuple[list[Unit], list[Change], list[Unit]]:
    """Return the pilot's units, its changes that an earlier attempt published, and the other units.

    A run that stops publishes what it has. Its resume has fewer units, and must not pay for another pilot.
    """
    if (record := run.journal.checkpoints.get(_pilot_checkpoint(plan))) is None:
        # Files that must change together are no sample of the rest.
        alone = [group[0] for group in group_coupled(plan.units, plan.recipe.groups) if len(group) == 1]
        first = split_pilot(alone)[0]
        paths = {unit.path for unit in first}
        return first, [], [unit for unit in plan.units if unit.path not in paths]
    done = {site for site, row in plan.settled.items() if row.status is not SiteStatus.PENDING}
    changes = filter(None, map(run.journal.change, record.changes))
    return (
        [unit for unit in plan.units if unit.path in record.paths],
        [change for change in changes if change.sites[0].id in done],
        [unit for unit in plan.units if unit.path not in record.paths],
    )


def remember_pilot(run: Run, plan: Plan, begun: Sequence[Change], approved: Sequence[Change]) -> None:
    paths = [change.sites[0].path for change in begun]
    run.journal.checkpoints.put(
        _pilot_checkpoint(plan), _SavedPilot(paths, [change.id for change in approved])
    )


def _pilot_checkpoint(plan: Plan) -> Checkpoint[_SavedPilot]:
    return Checkpoint(f"pilot {digest([site.id for site in plan.found.sites])}", _SavedPilot)


def split_pilot(units: Sequence[Unit]) -> tuple[list[Unit], list[Unit]]:
    """Split units into a pilot, made of the cheapest units of each common shape, and the rest."""
    if len(units) < MIN_UNITS:
        return [], list(units)
    ranked = sorted(
        units, key=lambda unit: (len(unit.sites), sum(len(s.text) for s in unit.sites), unit.path)
    )
    usual = len(ranked[len(ranked) // 2].sites)
    groups = group_by_shape(site for unit in units for site in unit.sites)
    holders = defaultdict(list)
    for unit in ranked:
        for shape in {site.shape for site in unit.sites}:
            # A large file is not worth an author for the sake of a rare shape.
            if len(unit.sites) <= max(usual, len(groups[shape]) // UNITS_A_SHAPE):
                holders[shape].append(unit.path)
    common = [holders[shape] for shape in groups if holders[shape]][:SHAPES]
    wanted = [paths[turn] for turn in range(UNITS_A_SHAPE) for paths in common if turn < len(paths)]
    chosen = dict.fromkeys(wanted)
    size = max(SMALLEST, min(len(chosen), LARGEST, len(units) // 3))
    pilot = set(list(chosen | dict.fromkeys(unit.path for unit in ranked[:SMALLEST]))[:size])
    return [unit for unit in units if unit.path in pilot], [unit for unit in units if unit.path not in pilot]


def judge_pilot(migration: Migration, tasks: Sequence[Task], rest: int) -> str:
    """Return why the migration must stop, if most of the pilot failed. A resume goes on regardless."""
    run = migration.run
    failures = [f"{task.label}: {one_line(why)}" for task in tasks if (why := _find_failure(migration, task))]
    if 2 * len(failures) <= len(tasks) or not record_first_halt(run, migration.plan.recipe):
        return ""
    remedy = "the rules" if migration.recipe_rules else "the goal or a recipe's guidance"
    if any(FILES in check for check in migration.recipe.checks):
        remedy += ", give --atomic if the files pass only together"
    return "\n".join(
        [
            *format_list(f"The pilot failed in {len(failures)} of its {len(tasks)} files", failures, LARGEST),
            f"Nothing was spent on the other {counted(rest, 'file')}. "
            f"Correct {remedy}, or try another model. "
            f"To go on as it is: {run.resume_command}",
        ]
    )


def _find_failure(migration: Migration, task: Task) -> str:
    """Return why the task failed. A rule's rejected change counts even if mended: all would need that.

    That does not hold for rules from other repositories, which the user did not write and cannot mend.
    """
    if migration.lessons.rules:
        return migration.ledger.failures.get(task.start.sites[0].id, "")
    rejected = migration.ledger.sent_back.get(task.label, "") if task.start.by is By.RULE else ""
    return migration.ledger.failures.get(task.start.sites[0].id) or rejected


async def pick_examples(run: Run, changes: Sequence[Change]) -> list[str]:
    """Pick a short approved diff, or a reason for leaving, for each of the pilot's most common shapes."""
    candidates: dict[str, list[str]] = defaultdict(list)
    for change in changes:
        reasons = {left.site: left.reason for left in change.left}
        edits = _first_hunks(await diff(run.repo, change.entries, context=0))
        for site in change.sites:
            reason = reasons.get(site.id)
            candidates[site.shape].append(
                f"<left>{summarize_site(site)}: {one_line(reason)}</left>" if reason else edits
            )
    commonest = sorted(candidates.values(), key=len, reverse=True)
    shortest = dict.fromkeys(min(filter(None, texts), key=len, default="") for texts in commonest)
    return list(filter(None, shortest))[:EXAMPLES]


def _first_hunks(patch: str) -> str:
    """The first hunks of a diff's first file, as many as make a short example."""
    header, *hunks = re.split(r"(?m)^(?=@@ )", patch.partition("\ndiff --git ")[0].rstrip("\n") + "\n")
    fitting = [text for text in accumulate(hunks[:EXAMPLE_HUNKS]) if len(text) <= EXAMPLE_CHARACTERS]
    return f"<diff>\n{header.splitlines()[-1]}\n{fitting[-1]}</diff>" if fitting else ""
