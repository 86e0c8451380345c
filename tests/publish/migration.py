"""Feeds `bot.publish` a sweep that turns `old()` into `new()` and leaves the lines that say `keep`.

Unlike the migrate job, it lets a test choose the batches and act between the survey and the push.
"""

from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

from bot.core.data.changes import By, Change, Entry, File, LeftSite, Verdict
from bot.core.data.sites import Site, Unit
from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.core.settings.config import Config
from bot.git.content.commits import commit
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.publish.destination import connect_for_publishing
from bot.publish.pulls.batches import PublishResult, publish
from bot.publish.pulls.survey import fetch_survey

CONFIG = Config(write_seconds=0, retry_seconds=0.001)
REASON = "It is another library's old()."


@dataclass
class Run:
    published: PublishResult
    sweep: Sweep
    worked: list[str]
    """The files that an author would have been paid for."""

    @property
    def outcomes(self):
        parts = (*self.published.batches, *self.published.earlier)
        return {part.branch.removeprefix("wf-bot/renew/"): part.outcome for part in parts}

    @property
    def rows(self):
        return {row.site.id: row for row in self.sweep.ledger}


async def migrate(
    root, *, owners=(), together=False, reopen=False, draft=False, new="new()", meanwhile=None, **settings
):
    """Makes a batch for each first letter. `meanwhile` is called between the work and its publishing."""
    with closing(Repo(locate(root))) as repo:
        base = await repo.resolve("HEAD")
        with closing(await connect_for_publishing(repo, replace(CONFIG, **settings), base)) as destination:
            surveyed = await fetch_survey(destination, "renew", base, reopen=reopen)
            sweep, worked = await _sweep(repo, base, surveyed, owners, new, together)
            if meanwhile:
                meanwhile()
            published = await publish(destination, surveyed, sweep, draft=draft, finish="wf-bot publish R1")
            return Run(published, sweep, worked)


async def _sweep(repo, base, surveyed, owners, new, together):
    files = await repo.files(base)
    texts = {path: (await repo.read(file.blob)).decode() for path, file in files.items()}
    units = [unit for path, text in texts.items() if (unit := _unit(path, text)).sites]
    kept = {each.change.files[0]: each for each in surveyed.find_reusable_changes(units)}
    ledger, changes, verdicts, worked = [], [], [], []
    for unit in units:
        if rows := surveyed.find_settled_rows(unit):
            ledger += rows
            continue
        if unit.path in kept:
            change, verdict = kept[unit.path].change, kept[unit.path].verdict
        else:
            worked.append(unit.path)
            change = await _change(repo, base, unit, files[unit.path], texts[unit.path], new)
            verdict = Verdict(change.id, True, "Right.", "openai:scripted")
        left = {each.site: each.reason for each in change.left}
        ledger += [
            LedgerRow(site, SiteStatus.LEFT, reason=left[site.id])
            if site.id in left
            else LedgerRow(site, SiteStatus.MIGRATED, change.by)
            for site in unit.sites
        ]
        changes += [change] if change.entries else []
        verdicts.append(verdict)
    batches = []
    for folder, group in groupby(
        changes, lambda change: "all" if together else change.files[0].lstrip(".")[0]
    ):
        members = tuple(group)
        tip = await commit(repo, base, [entry for change in members for entry in change.entries], "Renew")
        batches.append(Batch(f"wf-bot/renew/{folder}", base, tip, members, owners))
    sweep = Sweep("renew", "Use new()", tuple(ledger), tuple(batches), tuple(verdicts))
    return replace(sweep, batches=surveyed.assign_branches(sweep)), worked


def _unit(path, text):
    lines = enumerate(text.splitlines(), 1)
    return Unit(path, tuple(Site(f"{path}:{n}", path, n, n, line) for n, line in lines if "old()" in line))


async def _change(repo, base, unit, file, text, new):
    after = "".join(line if "keep" in line else line.replace("old()", new) for line in text.splitlines(True))
    entries = ()
    if after != text:
        entries = (
            Entry(unit.path, file, File(file.mode, await repo.write(f"import new\n{after}".encode()))),
        )
    left = tuple(LeftSite(site.id, REASON) for site in unit.sites if "keep" in site.text)
    return Change(base, entries, (unit.path,), unit.sites, left, by=By.RULE)
