"""Learn once, apply many: an agent proposes rules from approved changes, and mends them after each trial."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from bot.core.changes import By, Change
from bot.core.errors import RunError
from bot.core.recipes import Rule
from bot.core.sites import Site, Unit
from bot.core.terminal import listed, one_line
from bot.core.wording import counted
from bot.git.diffs import diff
from bot.migrate.learn.shapes import shapes_shown, spread
from bot.migrate.learn.trial import LEAST_SITES, Trial, try_rules
from bot.migrate.work import Work
from bot.sites.units import imports_shown
from bot.workflow.changes.briefs import gist
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_saved

ROUNDS = 3
LEAST_UNITS = 3
"""For fewer, authors cost less than a learner."""
MOST_FILES, MOST_FAULTS, MOST_LEFT = 12, 8, 5
DIFF_CHARACTERS, IMPORT_CHARACTERS = 2500, 800
SAMPLES = 8


@dataclass(frozen=True)
class Proposal:
    rules: tuple[Rule, ...]


def evidence_in(changes: Iterable[Change]) -> list[Change]:
    """Authors' changes of one unit. A site that is a whole file does not say what a rule would have to do."""
    found = (
        change
        for change in changes
        if change.by is By.AGENT
        and len({site.path for site in change.sites}) == 1
        and all(site.text for site in change.sites)
    )
    return sorted(found, key=lambda change: (len(change.sites), change.sites[0].path))


def worth_learning(work: Work, changes: Sequence[Change], rest: Sequence[Unit]) -> bool:
    shapes = {site.shape for site in _authored(work, changes)}
    return sum(any(site.shape in shapes for site in unit.sites) for unit in rest) >= LEAST_UNITS


async def learn(work: Work, changes: Sequence[Change], rest: Sequence[Unit]) -> tuple[Rule, ...]:
    """The accepted rules of the round that reproduced most sites. A resume gets the same."""
    authored = _authored(work, changes)
    if len(authored) < LEAST_SITES:
        return ()
    run = work.run
    best = await run.decided("learned", Trial, lambda: _rounds(work, changes, rest))
    if best.rules:
        title = (
            f"Learned {counted(len(best.rules), 'rule')}, true to {counted(best.reproduced, 'approved edit')}"
        )
        run.note("\n".join(listed(title, [_spelled(rule) for rule in best.rules], len(best.rules))))
    else:
        why = f" {one_line(best.faults[0].partition(chr(10))[0])}" if best.faults else ""
        run.note(f"No rule was learned.{why}")
    return tuple(best.rules)


async def guess(work: Work, drafts: Sequence[Change], rest: Sequence[Unit]) -> list[Rule]:
    """Rules from changes that nobody has approved. They foretell the rest, and never make a change."""
    if not worth_learning(work, evidence := evidence_in(drafts), rest):
        return []
    return (await work.run.decided("guessed", Trial, lambda: _rounds(work, evidence, rest))).rules


def _spelled(rule: Rule) -> str:
    return f"{one_line(rule.pattern)}  to  {one_line(rule.rewrite) or 'nothing'}"


def _authored(work: Work, changes: Sequence[Change]) -> list[Site]:
    others = work.by_rule | {left.site for change in changes for left in change.left}
    return [site for change in changes for site in change.sites if site.id not in others]


async def _rounds(work: Work, changes: Sequence[Change], rest: Sequence[Unit]) -> Trial:
    run = work.run
    attempts: list[dict[str, object]] = []
    args = {
        "goal": run.recipe.goal,
        "guidance": run.recipe.guidance,
        "workingDir": run.places.open(Change(changes[0].base, ())),
        "evidence": "\n".join([await _shown(run, change) for change in changes[:MOST_FILES]]),
        "shapes": shapes_shown((site for unit in rest for site in unit.sites), SAMPLES),
        "attempts": attempts,
    }
    best, last = Trial(), None
    while len(attempts) < ROUNDS and (proposed := await _proposed(run, args)) and proposed != last:
        trial, last = await try_rules(work, proposed, changes), proposed
        best = max(trial, best, key=lambda each: each.reproduced)
        # Sites that no rule did are mentioned once: the learner may have passed them over on purpose.
        faults = trial.faults or ([] if attempts else trial.undone)
        if not faults:
            break
        given = [{name: value for name, value in vars(rule).items() if value} for rule in proposed]
        attempts.append({"rules": given, "faults": "\n".join(spread(faults, MOST_FAULTS))})
    return best


async def _proposed(run: Run, args: object) -> tuple[Rule, ...]:
    answer = await run_saved(run, "learn", args)
    try:
        return msgspec.convert(answer, Proposal).rules if answer else ()
    except msgspec.ValidationError as error:
        raise RunError(f"The learn workflow must return {{rules}}: {error}") from error


async def _shown(run: Run, change: Change) -> str:
    path = change.sites[0].path
    before = await run.repo.read((await run.repo.files(change.base))[path].blob)
    sites = {site.id: site for site in change.sites}
    patch = (await diff(run.repo, change.entries, context=1)).partition("+++ ")
    parts = [
        f"Its imports before:\n{imports_shown(path, before)[:IMPORT_CHARACTERS] or '(none)'}",
        (patch[1] + patch[2])[:DIFF_CHARACTERS].rstrip(),
        *(f"Left: {gist(sites[left.site])}: {left.reason}" for left in spread(change.left, MOST_LEFT)),
    ]
    return "\n".join([f'<file path="{path}">', *filter(None, parts), "</file>"])
