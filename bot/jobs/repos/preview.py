"""Makes a dry run in each repository, for the one plan and forecast that the user approves."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

from bot.core.data.repos import ListedRepo, SourceKind
from bot.core.data.sites import Unit
from bot.core.data.usage import Usage
from bot.core.errors import explain_failure
from bot.core.text.terminal import format_list, format_usage, one_line
from bot.core.text.wording import counted
from bot.jobs.conclusion import Conclusion
from bot.jobs.migrate import migrate
from bot.jobs.repos.pacing import WAVE_SIZE
from bot.jobs.repos.teaching import Teaching
from bot.jobs.repos.visits import Visitor
from bot.journal.runs import Runs
from bot.migrate.forecast import forecast_in_one_of_many
from bot.migrate.plan import Plan
from bot.migrate.request import MigrateRequest
from bot.report.terminal.plan import describe_approach
from bot.workflow.run import Run

UNITS_KEPT, UNITS_FOR_LEARNER = 10, 200


@dataclass(frozen=True)
class Preview:
    """What is kept of one repository's plan. The whole would not fit in memory for thousands."""

    sites: int
    files: int
    pulls: int
    """How many pull requests it would open."""
    units: tuple[Unit, ...]
    """A few, which show a learner what is still to come."""
    checks: tuple[str, ...]
    approach: tuple[str, ...]
    forecast: tuple[Usage, Usage]
    """If authors do every site, and if rules do."""


class Previewer:
    def __init__(self, run: Run, request: MigrateRequest, visitor: Visitor, teaching: Teaching) -> None:
        self._run, self._request, self._visitor, self._teaching = run, request, visitor, teaching
        self.previews: dict[ListedRepo, Preview] = {}
        self._waiting: dict[ListedRepo, tuple[Unit, ...]] = {}
        self.recipe = request.recipe
        """With the shared plan's search and decisions, once a repository has followed it."""

    async def look(self, listed: ListedRepo) -> tuple[Conclusion, Usage]:
        """Make a dry run, which pays a planner if there is no plan to follow. Return it with what it used."""
        try:
            async with self._visitor.open(listed) as visit:
                base = self._request.base if listed.kind is SourceKind.FOLDER else "HEAD"
                lessons = self._teaching.select_lessons(visit)
                request = replace(self._request, base=base, dry_run=True, lessons=lessons)
                state = visit.clone.location.state_dir
                with (
                    closing(Runs(None)) as scratch,
                    closing(Runs(state if state.exists() else None)) as runs,
                    scratch.start("migrate", {}) as journal,
                ):
                    conclusion = await self._visitor.run_job(visit, journal, runs.memory, migrate, request)
                if plan := conclusion.plan:
                    if plan.proposal:
                        self._teaching.keep_plan(visit, plan.proposal)
                    if plan.units and not (visit.instructs_agents or self._waiting):
                        self.recipe = plan.recipe
                    self.previews[listed] = self._summarize(plan, visit.config.files_per_author)
                    if plan.units and not visit.instructs_agents:
                        self._waiting[listed] = plan.units[:UNITS_KEPT]
                return conclusion, journal.record.usage
        except Exception as error:  # One repository must not stop the others.
            return Conclusion(error=explain_failure(error)), Usage()

    def _summarize(self, plan: Plan, files_per_author: int) -> Preview:
        paths, proposal = {unit.path for unit in plan.units}, plan.proposal
        pulls = sum(not paths.isdisjoint(batch.paths) for batch in plan.batches)
        search = [f"Search: {proposal.search.options}"] if proposal and proposal.search.options else []
        return Preview(
            sum(len(unit.sites) for unit in plan.units),
            len(paths),
            max(pulls, plan.publishes_prepared or plan.needs_groundwork),
            plan.units[:UNITS_KEPT],
            plan.recipe.checks,
            (*search, *describe_approach(plan)),
            forecast_in_one_of_many(self._run, plan, files_per_author),
        )

    def take_remaining_units(self, starting: ListedRepo) -> list[Unit]:
        """Return some units of this repository and of those that have not started."""
        units = list(islice(chain.from_iterable(self._waiting.values()), UNITS_FOR_LEARNER))
        self._waiting.pop(starting, None)
        return units

    def describe(self, listed: Sequence[ListedRepo]) -> str:
        """Format the plan for all the repositories."""
        run, request = self._run, self._request
        work = {repo.name: each for repo in listed if (each := self.previews.get(repo)) and each.pulls}
        sites, files = sum(each.sites for each in work.values()), sum(each.files for each in work.values())
        lines = [
            f"Migration {request.recipe.name}: {counted(sites, 'site')} in {counted(files, 'file')} to do, "
            f"in {len(work):,} of {counted(len(listed), 'repository', 'repositories')}."
        ]
        # All that the user approves is shown, but what repositories share is shown once.
        approaches: dict[tuple[str, ...], list[str]] = {}
        for name, each in work.items():
            approaches.setdefault(each.approach, []).append(name)
        for approach, names in approaches.items():
            whose = f"The plan for {one_line(', '.join(names))}:" if len(approaches) > 1 else "The plan:"
            lines += [whose, *(f"  {line}" for line in approach)] if approach else []
        rows = [
            f"{name}: {counted(each.sites, 'site')}; {one_line('; '.join(each.checks)) or 'no test command'}"
            for name, each in sorted(work.items(), key=lambda pair: -pair[1].sites)
        ]
        lines += format_list("Repositories, with their checks", rows)
        if work and run.session.model:
            lines += [
                f"Rough forecast for {run.session.model}:",
                *self._describe_forecast(list(work.values())),
            ]
            lines.append(run.session.budget.describe())
        elif work:
            outlook = "rules do it, unreviewed" if request.recipe.rules else "it needs one"
            lines.append(f"No model is configured: {outlook}.")
        if len(work) > WAVE_SIZE:
            lines.append(f"{WAVE_SIZE} repositories go first. If most of them fail, the run stops.")
        if request.publishing and sum(each.pulls for each in work.values()) > 1:
            lines.append(
                f"At most {run.config.max_prs:,} pull requests are open at once, in all (--max-prs)."
            )
        return "\n".join(lines)

    def _describe_forecast(self, work: Sequence[Preview]) -> list[str]:
        by_authors, by_rules = zip(*(each.forecast for each in work), strict=True)
        cases = {"if a model edits every site": by_authors}
        if self._request.recipe.rules:
            cases["if the rules do every site"] = by_rules
        elif self._request.learn and len(work) > WAVE_SIZE:
            cases["if rewrite rules can be learned from the first repositories"] = (
                by_authors[:WAVE_SIZE] + by_rules[WAVE_SIZE:]
            )
        return [f"  {case}: {format_usage(sum(usages, Usage()))}" for case, usages in cases.items()]
