"""One attempt at a pull request's feedback: makes the fix, pushes or proposes it, and answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import Enum, auto

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.data.sweeps import LedgerRow, SiteStatus
from bot.core.errors import RunError, Stopped
from bot.core.ids import digest
from bot.fix.plan import FixRequest
from bot.git.content.diffs import diff, entries_between
from bot.git.refs import HEADS
from bot.git.refs.remote import PushDeclined, RefMoved
from bot.github.checks import FailedCheckRun
from bot.github.issues import is_by_trusted_author
from bot.github.pulls import Pull
from bot.github.reviews import Comment, add_comment, add_reply, edit_comment
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import LocalBranches
from bot.jobs.feedback import sites
from bot.jobs.fix import fix
from bot.publish.destination import Destination, find_advice
from bot.publish.feedback.pushing import push_fix, read_own_marker, update_marker
from bot.publish.feedback.reading import ChangeRequest
from bot.publish.feedback.records import FixRecord, add_record
from bot.report.change_history import find_earlier_failures
from bot.report.markdown.fix import (
    JOB_LOGIN,
    NO_CI,
    FixOutcome,
    FixReport,
    format_answer,
    format_fix_comment,
    format_headline,
)
from bot.report.terminal.migration import describe_sweep
from bot.workflow.run import Run

REWORDED_GOAL = 0
"""The id of the request that stands for a migration's new goal."""


class FixDelivery(Enum):
    """Whether a fix stays on a local branch, is proposed in a comment, or is pushed."""

    LOCAL = auto()
    PROPOSE = auto()
    PUSH = auto()


@dataclass(frozen=True)
class FixOptions:
    recipe: Recipe
    delivery: FixDelivery
    unprompted: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class PullWork:
    """What is to be done on one pull request."""

    pull: Pull
    requests: Sequence[ChangeRequest]
    general: Mapping[int, int]
    """Those of the requests that hold for the whole migration, as `FixRecord.general` has them."""
    inherited: Sequence[ChangeRequest]
    """General requests that were answered elsewhere, and that this pull request does not follow yet."""
    failed: Sequence[FailedCheckRun]
    goal: str | None = None
    """The digest of a reworded goal, which is among the inherited requests."""


class PullAttempt:
    """Makes one fix for a pull request, delivers it, and answers those who asked."""

    def __init__(self, run: Run, destination: Destination, work: PullWork, options: FixOptions) -> None:
        self._run, self._destination, self._work, self._options = run, destination, work, options
        self._pull = work.pull
        self._sites: dict[int, list[Site]] = {}
        """By the id of the request that they stand for."""

    async def carry_out(self) -> Conclusion:
        """Pay for the fix and deliver it. The attempt is recorded first, to count even if the run dies."""
        github, pull, options = self._destination.github, self._pull, self._options
        request = await self._build_request()
        if options.dry_run or options.delivery is FixDelivery.LOCAL:
            return await self._fix(request)
        begun = FixRecord(unprompted=options.unprompted)
        text = f"**wf-bot fix:** Working on {pull.head.sha[:10]}, since {datetime.now(UTC):%F %T} UTC."
        comment = await add_comment(github, pull.number, add_record(begun, text))
        try:
            conclusion = await self._fix(request)
            if isinstance(conclusion.error, Stopped):
                raise conclusion.error
            report = await self._deliver(conclusion)
        except RunError as error:
            report = FixReport(FixOutcome.NO_CHANGE, pull.head.sha, error=str(error))
            await edit_comment(github, comment, add_record(begun, self._format_comment(comment, report, ())))
            raise
        await self._answer(comment, report, conclusion.sweep.ledger if conclusion.sweep else ())
        return self._conclude(conclusion, report, comment)

    async def _build_request(self) -> FixRequest:
        run, work, pull, head = self._run, self._work, self._pull, self._pull.head.sha
        marker = read_own_marker(pull, self._destination.login)
        remote, target = self._destination.remote, HEADS + pull.base.ref
        start = await remote.merge_base(head, (await remote.refs(target)).get(target, pull.base.sha))
        entries = await entries_between(run.repo, start, head)
        for each in work.requests:
            self._sites[each.id] = await sites.find_thread_site(run, head, each)
        for each in *work.requests, *work.inherited:
            if each.thread is None or each.id in work.general or each in work.inherited:
                self._sites.setdefault(each.id, []).extend(await sites.list_edited_sites(run, entries, each))
        asked = [site for found in self._sites.values() for site in found]
        goal = self._options.recipe.goal or ("Make the changes that reviewers asked for" if asked else "")
        # Anyone can open a pull request between two of the repository's branches.
        describe = marker is None and is_by_trusted_author(pull, self._destination.login)
        return FixRequest(
            replace(self._options.recipe, name=f"fix-pr-{pull.number}", goal=goal),
            head,
            since=start,
            sites=tuple(asked),
            ci_sites=tuple(await sites.find_ci_sites(run, head, work.failed)),
            context=sites.build_context(pull, work.failed, describe=describe),
            dry_run=self._options.dry_run,
        )

    async def _fix(self, request: FixRequest) -> Conclusion:
        run = self._run
        branches = LocalBranches(run, digest("fix", self._pull.html_url), None, is_fix=True)
        conclusion = Conclusion(f"No check is configured, and #{self._pull.number} names no place to change.")
        if request.sites or request.ci_sites or run.create_verifier(request.recipe).checks.has_suite:
            with run.based_on(request.base):
                conclusion = await fix(run, request, branches)
        is_settled = conclusion.error or request.dry_run or (conclusion.sweep and conclusion.sweep.batches)
        if self._work.failed and not is_settled:
            return replace(conclusion, error=RunError(sites.explain_unfixed_ci(self._work.failed)))
        return conclusion

    async def _deliver(self, conclusion: Conclusion) -> FixReport:
        """Push the fix if it may be pushed, and say what became of it."""
        pull = self._pull
        report = FixReport(FixOutcome.NO_CHANGE, pull.head.sha, error=str(conclusion.error or ""))
        if conclusion.sweep and conclusion.sweep.batches:
            batch, repo = conclusion.sweep.batches[0], self._run.repo
            patch = await diff(repo, await entries_between(repo, batch.base, batch.commit))
            report = replace(report, batch=batch, diff=patch)
            if batch.exceptions:
                return replace(report, outcome=FixOutcome.HAS_EXCEPTION)
            if self._options.delivery is FixDelivery.PROPOSE:
                return replace(report, outcome=FixOutcome.PROPOSED)
            try:
                head = await push_fix(self._destination, pull, batch)
            except RefMoved:
                return replace(report, outcome=FixOutcome.BRANCH_MOVED)
            except PushDeclined as error:
                problem = f"GitHub declined the push to {pull.head.branch}: {str(error).rstrip('.')}."
                raise RunError(" ".join([problem, *find_advice(problem)])) from None
            report = replace(report, outcome=FixOutcome.PUSHED, head=head)
        await update_marker(self._destination, pull, report.head, None if report.error else self._work.goal)
        return report

    async def _answer(self, comment: Comment, report: FixReport, ledger: Sequence[LedgerRow]) -> None:
        """Reply in each thread, and turn the attempt's comment into its result."""
        github, work = self._destination.github, self._work
        # After a proposal or a lost race, the requests still wait for a push.
        is_final = report.outcome not in (FixOutcome.BRANCH_MOVED, FixOutcome.PROPOSED)
        requests, inherited = (work.requests, work.inherited) if is_final else ((), ())
        answers, general, followed = [], {}, []
        for each in *requests, *inherited:
            ids = {site.id for site in self._sites[each.id]}
            rows = [row for row in ledger if row.site.id in ids]
            text = format_answer(report, rows)
            is_done = any(row.status is SiteStatus.MIGRATED for row in rows)
            if each.id in work.general and is_done and report.outcome is FixOutcome.PUSHED:
                general[each.id] = work.general[each.id]
                text += " The migration's other open pull requests and later batches will follow this too."
            is_tried = not any(row.status in (SiteStatus.FAILED, SiteStatus.PENDING) for row in rows)
            if is_tried and each.id != REWORDED_GOAL:
                followed.append(each.id)
            if each.thread and each in requests:
                reply = add_record(FixRecord(answered=(each.id,)), text)
                await add_reply(github, self._pull.number, each.thread, reply)
            else:
                answers.append(f"{f'[This request]({each.url})' if each.url else 'The new goal'}: {text}")
        answered = tuple(each.id for each in requests)
        record = FixRecord(self._pull.head.sha, self._options.unprompted, answered, general, tuple(followed))
        await edit_comment(
            github, comment, add_record(record, self._format_comment(comment, report, answers))
        )

    def _format_comment(self, comment: Comment, report: FixReport, answers: Sequence[str]) -> str:
        author, pusher = (user.login if user else "" for user in (self._pull.user, comment.user))
        failed = [check.name for check in self._work.failed]
        return format_fix_comment(report, answers, failed, author=author, pusher=pusher)

    def _conclude(self, conclusion: Conclusion, report: FixReport, comment: Comment) -> Conclusion:
        headline, error = format_headline(report), conclusion.error
        is_pushed = report.outcome is FixOutcome.PUSHED
        if report.outcome in (FixOutcome.HAS_EXCEPTION, FixOutcome.BRANCH_MOVED):
            error = RunError(headline)
        lines = [conclusion.text]
        if sweep := conclusion.sweep:
            lines = [describe_sweep(sweep, find_earlier_failures(self._run.journal, sweep))]
        lines.append(f"{self._pull.html_url}: {headline}")
        if is_pushed and comment.user and comment.user.login == JOB_LOGIN:
            lines.append(NO_CI)
        pushed = report.head if is_pushed else None
        fields = {"posted": True, "url": comment.html_url, "pushed": pushed, "notes": lines[1:]}
        return Conclusion("\n".join(lines), conclusion.fields | fields, error, conclusion.sweep, pushed)
