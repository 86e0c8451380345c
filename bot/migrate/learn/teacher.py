"""Draws lessons from the repositories that are done, for those still to come."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bot.core.data.changes import By, Change, Entry, File, LeftSite
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Unit
from bot.core.data.sweeps import Sweep
from bot.core.text.terminal import one_line
from bot.git.repo import Repo
from bot.migrate.learn.lessons import Lessons
from bot.migrate.learn.pilot import EXAMPLES, pick_examples
from bot.migrate.learn.rules import MAX_FILES, learn_rules, select_evidence
from bot.migrate.learn.trial import MIN_SITES
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan
from bot.migrate.prepare import Start
from bot.sites.search import FoundSites
from bot.sites.sources import ListSource, PatternSource
from bot.workflow.run import Run

MAX_OBJECTIONS = 5
MAX_SAMPLES = 200
MIN_REJECTIONS = 3
"""Rules are dropped once reviewers have rejected this many of their changes, and most of them."""


@dataclass(frozen=True)
class Sample:
    """An approved change to one file, with the content that it needs outside its repository."""

    change: Change
    before: bytes
    after: bytes | None


class Teacher:
    """Collects approved edits and reviewers' objections, and has rules learned from them."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self._earlier_rules = lessons.rules
        """Those of earlier runs, whose samples are gone."""
        self._samples: list[Sample] = []
        self._sites_when_learned = 0
        self._rule_verdicts: list[bool] = []

    async def collect(self, run: Run, sweep: Sweep) -> None:
        """Take note of what authors and reviewers did in one repository. This pays no model."""
        journal, lessons = run.journal, self.lessons
        made = {change.id: change for change in journal.changes()}
        reviewed = [each for each in sweep.verdicts if each.model and each.change in made]
        changes = [change for batch in sweep.batches for change in batch.changes]
        changes += [
            each for each in made.values() if each.left and not each.entries and journal.approved(each.id)
        ]
        evidence = [each for each in select_evidence(changes) if set(each.files) <= {each.sites[0].path}]
        samples = [await _read_sample(run.repo, change) for change in evidence[:MAX_FILES]]
        self._samples = [*self._samples, *filter(None, samples)][:MAX_SAMPLES]
        examples = await pick_examples(run, evidence) if len(lessons.examples) < EXAMPLES else []
        objections = [one_line(each.reason) for each in reviewed if not each.approved]
        self.lessons = replace(
            self.lessons,
            examples=tuple(dict.fromkeys([*self.lessons.examples, *examples]))[:EXAMPLES],
            objections=tuple(dict.fromkeys([*self.lessons.objections, *objections]))[-MAX_OBJECTIONS:],
        )
        if lessons.rules:
            self._rule_verdicts += (each.approved for each in reviewed if made[each.change].by is By.RULE)
        rejected = self._rule_verdicts.count(False)
        if rejected >= MIN_REJECTIONS and 2 * rejected > len(self._rule_verdicts):
            self.lessons, self._rule_verdicts = replace(self.lessons, rules=()), []
            self._earlier_rules = ()

    @property
    def has_news(self) -> bool:
        """Whether authors have done twice the sites since the last learner, so that few learners are paid."""
        return self._count_sites() >= max(MIN_SITES, 2 * self._sites_when_learned)

    def write_samples(self, folder: Path) -> Sequence[Sample]:
        """Write each sample's old file into a numbered folder, and return the samples."""
        self._sites_when_learned = self._count_sites()
        for number, sample in enumerate(self._samples):
            path = folder / str(number) / sample.change.sites[0].path
            path.parent.mkdir(parents=True)
            path.write_bytes(sample.before)
        return list(self._samples)

    async def learn(self, run: Run, recipe: Recipe, samples: Sequence[Sample], rest: Sequence[Unit]) -> None:
        """Pay a learner, in a repository of the written samples, for rules that reproduce them.

        No real repository ever holds another's files, and none of their settings reach the learner.
        """
        base = await run.base()
        recipe = Recipe(recipe.goal, guidance=recipe.guidance, langs=recipe.langs, patterns=recipe.patterns)
        source = ListSource((), PatternSource(run.repo, recipe, None))
        plan = Plan(recipe, Start(base, base), source, FoundSites((), ()))
        changes = await asyncio.gather(
            *(_place_sample(run.repo, base, number, sample) for number, sample in enumerate(samples))
        )
        # The newest come first: they are what the present rules could not do.
        migration = Migration(run, plan, run.create_verifier(recipe))
        if rules := await learn_rules(migration, changes[::-1], rest):
            self.lessons, self._rule_verdicts = (
                replace(self.lessons, rules=(*self._earlier_rules, *rules)),
                [],
            )

    def _count_sites(self) -> int:
        return sum(len(each.change.sites) - len(each.change.left) for each in self._samples)


async def _read_sample(repo: Repo, change: Change) -> Sample | None:
    old = (await repo.files(change.base)).get(change.sites[0].path)
    new = change.entries[0].new if change.entries else None
    if old is None or (change.entries and new is None):
        return None
    return Sample(change, await repo.read(old.blob), await repo.read(new.blob) if new else None)


async def _place_sample(repo: Repo, base: str, number: int, sample: Sample) -> Change:
    """Return the sample as a change to the file that `write_samples` wrote for it."""
    change, path = sample.change, f"{number}/{sample.change.sites[0].path}"
    entries = []
    if sample.after is not None:
        old = (await repo.files(base))[path]
        entries.append(Entry(path, old, File(old.mode, await repo.write(sample.after))))
    sites = tuple(replace(site, id=f"{number}/{site.id}", path=path) for site in change.sites)
    left = tuple(LeftSite(f"{number}/{each.site}", each.reason) for each in change.left)
    return Change(base, tuple(entries), (path,), sites, left)
