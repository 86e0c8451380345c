"""Learn once, apply many: an agent proposes rules from approved changes, and mends them after each trial."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from bot.core.data.changes import By, Change
from bot.core.data.recipes import Rule
from bot.core.data.sites import Site, Unit
from bot.core.errors import RunError
from bot.core.text.terminal import format_list, one_line
from bot.core.text.wording import counted
from bot.git.content.diffs import diff
from bot.journal.checkpoints import Checkpoint
from bot.migrate.learn.shapes import describe_shapes, sample_evenly
from bot.migrate.learn.trial import MIN_SITES, RuleTrial, try_rules
from bot.migrate.migration import Migration
from bot.sites.units import format_imports
from bot.workflow.changes.rendering import summarize_site
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow

ROUNDS = 3
MIN_UNITS = 3
"""For fewer, authors cost less than a learner."""
MAX_FILES, MAX_FAULTS, MAX_LEFT = 12, 8, 5
DIFF_CHARACTERS, IMPORT_CHARACTERS = 2500, 800
SAMPLES = 8
_LEARNED_RULES = Checkpoint("learned", RuleTrial)
"""The rules that were learned from approved edits."""


@dataclass(frozen=True)
class RuleProposal:
    rules: tuple[Rule, ...]


def select_evidence(changes: Iterable[Change]) -> list[Change]:
    """Select the changes that rules can be learned from: those of authors, in one file, at matched code."""
    found = (
        change
        for change in changes
        if change.by is By.AGENT
        and len({site.path for site in change.sites}) == 1
        and all(site.text for site in change.sites)
    )
    return sorted(found, key=lambda change: (len(change.sites), change.sites[0].path))


def is_worth_learning(migration: Migration, changes: Sequence[Change], rest: Sequence[Unit]) -> bool:
    """Tell whether enough of the remaining units have sites like those that authors changed."""
    shapes = {site.shape for site in _sites_by_authors(migration, changes)}
    return sum(any(site.shape in shapes for site in unit.sites) for unit in rest) >= MIN_UNITS


async def learn_rules(
    migration: Migration, changes: Sequence[Change], rest: Sequence[Unit]
) -> tuple[Rule, ...]:
    """Pay a learner to propose rules, and return those that reproduce the most approved edits."""
    authored = _sites_by_authors(migration, changes)
    if len(authored) < MIN_SITES:
        return ()
    run = migration.run
    best = await run.load_or_compute(_LEARNED_RULES, lambda: _propose_and_test(migration, changes, rest))
    if best.rules:
        title = (
            f"Learned {counted(len(best.rules), 'rule')} from {counted(best.reproduced, 'approved edit')}, "
            "to apply without a model"
        )
        run.note(
            "\n".join(format_list(title, [_describe_rule(rule) for rule in best.rules], len(best.rules)))
        )
    else:
        why = f" {one_line(best.faults[0].partition(chr(10))[0])}" if best.faults else ""
        run.note(f"No rewrite rule was learned, so a model edits the other files too.{why}")
    return tuple(best.rules)


def _describe_rule(rule: Rule) -> str:
    return f"{one_line(rule.pattern)}  to  {one_line(rule.rewrite) or 'nothing'}"


def _sites_by_authors(migration: Migration, changes: Sequence[Change]) -> list[Site]:
    others = migration.ledger.done_by_rule | {left.site for change in changes for left in change.left}
    return [site for change in changes for site in change.sites if site.id not in others]


async def _propose_and_test(
    migration: Migration, changes: Sequence[Change], rest: Sequence[Unit]
) -> RuleTrial:
    run = migration.run
    attempts: list[dict[str, object]] = []
    args = {
        "goal": migration.recipe.goal,
        "guidance": migration.recipe.guidance,
        "workingDir": run.scheduler.folders.register_change(Change(changes[0].base, ())),
        "evidence": "\n".join([await _describe_change(run, change) for change in changes[:MAX_FILES]]),
        "shapes": describe_shapes((site for unit in rest for site in unit.sites), SAMPLES),
        "attempts": attempts,
    }
    best, last = RuleTrial(), None
    while len(attempts) < ROUNDS and (proposed := await _ask_for_rules(run, args)) and proposed != last:
        trial, last = await try_rules(migration, proposed, changes), proposed
        best = max(trial, best, key=lambda each: each.reproduced)
        # Sites that no rule did are mentioned once: the learner may have passed them over on purpose.
        faults = trial.faults or ([] if attempts else trial.undone)
        if not faults:
            break
        given = [{name: value for name, value in vars(rule).items() if value} for rule in proposed]
        attempts.append({"rules": given, "faults": "\n".join(sample_evenly(faults, MAX_FAULTS))})
    return best


async def _ask_for_rules(run: Run, args: object) -> tuple[Rule, ...]:
    answer = await run_named_workflow(run, "learn", args)
    try:
        return msgspec.convert(answer, RuleProposal).rules if answer else ()
    except msgspec.ValidationError as error:
        raise RunError(f"The learn workflow must return {{rules}}: {error}") from error


async def _describe_change(run: Run, change: Change) -> str:
    path = change.sites[0].path
    before = await run.repo.read((await run.repo.files(change.base))[path].blob)
    sites = {site.id: site for site in change.sites}
    patch = (await diff(run.repo, change.entries, context=1)).partition("+++ ")
    parts = [
        f"Its imports before:\n{format_imports(path, before)[:IMPORT_CHARACTERS] or '(none)'}",
        (patch[1] + patch[2])[:DIFF_CHARACTERS].rstrip(),
        *(
            f"Left: {summarize_site(sites[left.site])}: {left.reason}"
            for left in sample_evenly(change.left, MAX_LEFT)
        ),
    ]
    return "\n".join([f'<file path="{path}">', *filter(None, parts), "</file>"])
