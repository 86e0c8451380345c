"""Follows up on a migration's open pull requests, so that one comment mends them all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.data.recipes import Recipe
from bot.core.errors import Refused, RunError, Stopped
from bot.github.checks import FailedCheckRun, fetch_failed_check_runs
from bot.github.client import RequestRejected
from bot.github.pulls import Pull, get_pull
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import PullRequests, ResultDestination, ShardFolder
from bot.jobs.feedback.attempt import REWORDED_GOAL, FixDelivery, FixOptions, PullAttempt, PullWork
from bot.jobs.feedback.sites import quote_code, select_general
from bot.publish.destination import Destination
from bot.publish.feedback.pushing import read_own_marker, require_pushable
from bot.publish.feedback.reading import MAX_UNPROMPTED_ATTEMPTS, ChangeRequest, FeedbackReader, PullFeedback
from bot.publish.pulls.marker import digest_goal
from bot.publish.pulls.survey import fetch_survey
from bot.workflow.run import Run


@dataclass(frozen=True)
class FollowUpResult:
    pull: Pull
    conclusion: Conclusion


class FollowUp:
    """The feedback on the pull requests of one migration, and what this run has done about it."""

    def __init__(self, run: Run, destination: Destination) -> None:
        self._run, self._destination = run, destination
        self._reader = FeedbackReader(destination)
        self.feedback: dict[int, PullFeedback] = {}
        self.results: list[FollowUpResult] = []

    async def read(self, pulls: Sequence[Pull]) -> None:
        """Read the feedback on the pull requests. Merged ones still have their general requests."""
        for pull in sorted(pulls, key=lambda pull: pull.number):
            self.feedback[pull.number] = await self._reader.read(pull)

    def add_guidance(self, recipe: Recipe) -> Recipe:
        """Return the recipe with the general requests as guidance."""
        general = (request for each in self.feedback.values() for request, _ in each.general)
        parts = [
            self._run.library.prompt("kept-request", request=it.text, code=quote_code(it)) for it in general
        ]
        return (
            replace(recipe, guidance="\n\n".join(filter(None, [recipe.guidance, *parts])))
            if parts
            else recipe
        )

    async def attempt(self, work: PullWork, options: FixOptions) -> Conclusion:
        """Work on one pull request, and then read it again for what the others should follow."""
        pull = work.pull
        if options.delivery is FixDelivery.PUSH and not options.dry_run:
            await require_pushable(self._destination, pull)
        if work.requests and read_own_marker(pull, self._destination.login) and not options.dry_run:
            general = await select_general(self._run, work.requests)
            work = replace(work, general=dict.fromkeys(sorted(general), max(self.feedback)))
        self._run.note(f"Working on the feedback on {pull.html_url}")
        options = replace(options, recipe=self.add_guidance(options.recipe))
        conclusion = await PullAttempt(self._run, self._destination, work, options).carry_out()
        await self.read([await get_pull(self._destination.github, pull.number)])
        return conclusion

    async def mend_all(self, recipe: Recipe, goal: str, *, dry_run: bool) -> None:
        """Act on new requests, failed CI and a reworded goal, in each pull request that is still ours."""
        # Those with requests go first, so that the others take what is general together with their own work.
        for number in sorted(self.feedback, key=lambda number: not self.feedback[number].requests):
            if self._is_ours(number):
                work = await self._find_work(self.feedback[number], goal)
                await self._mend(work, recipe, dry_run=dry_run)
        if self._run.session.model and not dry_run:
            await self.spread(recipe)
        elif not self._run.session.model and any(each.general for each in self.feedback.values()):
            self._run.note(
                "With no model, new batches cannot follow what reviewers asked for in earlier ones"
            )

    async def spread(self, recipe: Recipe, *, apart_from: int | None = None) -> None:
        """Apply the general requests to each pull request that is still ours and does not follow them yet."""
        passed_over = {apart_from, *(it.pull.number for it in self.results if it.conclusion.error)}
        for number, feedback in list(self.feedback.items()):
            if self._is_ours(number) and number not in passed_over:
                await self._mend(PullWork(feedback.pull, (), {}, self.list_inherited(number), ()), recipe)

    def list_inherited(self, number: int) -> list[ChangeRequest]:
        """Return the general requests that this pull request predates and does not follow yet."""
        return [
            request
            for each in self.feedback.values()
            for request, newest in each.general
            if number <= newest and not self.feedback[number].has_followed(request)
        ]

    def add_results(self, conclusion: Conclusion) -> Conclusion:
        """Return a job's conclusion with what was done on each pull request."""
        if not self.results:
            return conclusion
        done = [(each.pull.html_url, each.conclusion) for each in self.results]
        errors = [f"{url}: {each.error}" for url, each in done if each.error]
        followed = [
            {"pr": url, "pushed": each.pushed, "error": str(each.error) if each.error else None}
            for url, each in done
        ]
        text = "\n".join(filter(None, [*(each.text for _, each in done), conclusion.text]))
        error = conclusion.error or (RunError("\n".join(errors)) if errors else None)
        return replace(
            conclusion, text=text, fields=conclusion.fields | {"follow_ups": followed}, error=error
        )

    def _is_ours(self, number: int) -> bool:
        """Tell whether a pull request is open, and has no person's commit."""
        pull = self.feedback[number].pull
        marker = read_own_marker(pull, self._destination.login)
        return pull.open and marker is not None and marker.pushed == pull.head.sha

    async def _find_work(self, feedback: PullFeedback, goal: str) -> PullWork:
        pull = feedback.pull
        inherited, marker = self.list_inherited(pull.number), read_own_marker(pull, self._destination.login)
        if reworded := bool(marker and marker.goal not in ("", digest_goal(goal))):
            if not self._run.session.model:
                raise Refused(
                    f"{pull.html_url} was made for another goal, and only a model can bring it in line. "
                    "Configure one, restore the goal, or close the pull request and give --reopen."
                )
            inherited.append(
                ChangeRequest(REWORDED_GOAL, self._run.library.prompt("new-goal", goal=goal), "")
            )
        failed: list[FailedCheckRun] = []
        if not feedback.head_was_tried:
            with suppress(RequestRejected):  # Gitea has no check runs, and a token may lack `checks: read`.
                failed = await fetch_failed_check_runs(self._destination.github, pull.head.sha)
        if failed and not (feedback.has_attempts_left or feedback.requests or inherited):
            self._run.note(
                f"CI still fails on {pull.html_url} after {MAX_UNPROMPTED_ATTEMPTS} attempts. "
                f"For another, run `wf-bot fix --pr {pull.number} --push`."
            )
            failed = []
        return PullWork(
            pull, feedback.requests, {}, inherited, failed, digest_goal(goal) if reworded else None
        )

    async def _mend(self, work: PullWork, recipe: Recipe, *, dry_run: bool = False) -> None:
        if not (work.requests or work.inherited or work.failed):
            return
        if dry_run or not self._run.session.model:
            when = "A real run would act on it" if self._run.session.model else "Acting on it needs a model"
            conclusion = Conclusion(f"{work.pull.html_url} has new feedback or failed CI. {when}.")
        else:
            options = FixOptions(recipe, FixDelivery.PUSH, unprompted=not (work.requests or work.inherited))
            try:
                conclusion = await self.attempt(work, options)
            except Stopped:
                raise
            except RunError as error:  # The other pull requests can still be mended.
                conclusion = Conclusion(error=error)
        self.results.append(FollowUpResult(work.pull, conclusion))


async def follow_up_on_pulls(
    run: Run, recipe: Recipe, destination: ResultDestination, *, dry_run: bool
) -> FollowUp | None:
    """Act on the feedback on a migration's earlier pull requests. A shard only reads it."""
    pulls = destination.final if isinstance(destination, ShardFolder) else destination
    if not isinstance(pulls, PullRequests):
        return None
    follow_up, survey = FollowUp(run, pulls.remote), pulls.survey
    await follow_up.read([each.pull for each in survey.earlier if each.marker])
    if pulls is destination:
        await follow_up.mend_all(_build_follow_up_recipe(run, recipe), recipe.goal, dry_run=dry_run)
    if follow_up.results:
        pulls.survey = await fetch_survey(pulls.remote, survey.name, survey.base, reopen=survey.reopen)
    return follow_up


def _build_follow_up_recipe(run: Run, recipe: Recipe) -> Recipe:
    """Return the recipe for fixes to a migration's pull requests: its commands and gates, and no search."""
    purpose = run.library.prompt("follow-up", goal=recipe.goal)
    return Recipe(
        guidance="\n\n".join(filter(None, [purpose, recipe.guidance])),
        checks=recipe.checks,
        setup=recipe.setup,
        format=recipe.format,
        allow=recipe.allow,
        opened=recipe.opened,
    )
