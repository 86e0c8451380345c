"""The review job."""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from bot.core.data.findings import Assessment, FindingRecord, ReviewedCommits
from bot.github.connection import connect
from bot.github.events import is_started_by_fork
from bot.jobs.conclusion import Conclusion
from bot.jobs.findings_delivery import DeliveryOptions, FindingsDelivery
from bot.journal.checkpoints import EARLIER_FINDINGS
from bot.migrate.request import Publishing
from bot.publish.findings.reviews import fetch_review_record, post_review
from bot.report.terminal.findings import list_secret_files
from bot.review.findings.finding_set import FindingSet
from bot.review.forecast import describe_forecast, estimate_review_usage
from bot.review.proving import Prover, is_pull_request_target, require_isolation
from bot.review.runner import ReviewRunner
from bot.review.scouting import ScoutedDiff, scout_diff
from bot.review.settings import is_setting, load_ratchets
from bot.review.subject import ReviewSubject
from bot.review.tasks import FindTask, ReviewTask, create_diff_tasks
from bot.workflow.run import Run

UNCOMMITTED = (
    "The fixes follow a commit of all your uncommitted files. To take them alone: git diff {} {} | git apply"
)
_TRAILER = re.compile(r"(?im)^([a-z-]+-by|pr-url|change-id): .*\n?")
"""Lines of a commit message that say who handled it, and nothing of what it does."""


@dataclass(frozen=True)
class ReviewRequest:
    subject: ReviewSubject
    outputs: DeliveryOptions
    full: bool = False
    recipes_only: bool = False
    dry_run: bool = False


async def review(run: Run, request: ReviewRequest) -> Conclusion:
    """Have models review a branch or a pull request, then post or fix the findings as requested."""
    subject, pull = request.subject, request.subject.pull
    with ExitStack() as stack:
        earlier = FindingRecord()
        if pull:
            connection = stack.enter_context(closing(await connect(run.repo, run.config)))
            earlier = await run.load_or_compute(
                EARLIER_FINDINGS, lambda: fetch_review_record(connection, pull.number)
            )
        recipes, notes = await load_ratchets(run.repo, run.library, subject.head)
        since = None if request.full else earlier.reviewed
        scouted = await scout_diff(run.repo, subject, since, recipes)
        units = await create_diff_tasks(run, subject, scouted)
        outputs = _settle_proving(run, request, notes)
        run.session.budget.extend_for(estimate_review_usage(run, units, prove=outputs.prove))
        forecast = describe_forecast(run, units, prove=outputs.prove)
        plan = f"Review of {subject.name}, at {subject.head[:10]}: {forecast}"
        plan = "\n".join([plan, *list_secret_files(scouted.patch.skipped)])
        if request.dry_run:
            return Conclusion(plan, {"plan": plan})
        finding_set = FindingSet(run, subject.head)
        tasks = await _create_tasks(units, scouted, finding_set, earlier)
        if request.recipes_only:
            notes.append("Only the recipes were applied; no model read the code.")
        elif recipes and not run.session.model:
            finding_set.mark_unreviewed(
                (path for task in tasks for path in task.paths), "no model is configured"
            )
        elif tasks:
            run.session.require_model(run.session.model)
            run.session.require_model(run.session.review_model)
            await run.approve(plan)
            async for examined in ReviewRunner(
                run, subject.head, _build_brief(run, subject, since)
            ).run_tasks(tasks):
                await finding_set.record_results(examined)
        if outputs.prove:
            notes += await Prover(
                run, finding_set, subject.head, subject.base, discreet=False
            ).prove_findings()
        assessment = _build_assessment(subject, scouted, finding_set, notes)
        delivery = FindingsDelivery(run, outputs, assessment, assessment)
        if pull and outputs.post:
            read = ReviewedCommits(
                subject.base, subject.head, tuple(file.path for file in assessment.unreviewed)
            )
            record = FindingRecord(assessment.findings, earlier.reviewed if request.recipes_only else read)
            await delivery.post(
                lambda: post_review(connection, pull.number, scouted.patch, assessment, record),
                "pull-requests",
            )
        if outputs.fix:
            await _fix(delivery, subject)
        return delivery.conclusion()


def _settle_proving(run: Run, request: ReviewRequest, notes: list[str]) -> DeliveryOptions:
    """Return the options without `--prove` if the change's code must not be run, and add a note on why."""
    outputs = request.outputs
    if not outputs.prove or request.recipes_only:
        return replace(outputs, prove=False)
    if _is_from_fork(request.subject):
        notes.append("Nothing was proved: the branch is in a fork, whose code is never run.")
    elif is_pull_request_target():
        notes.append("Nothing was proved: no code is run under pull_request_target.")
    else:
        require_isolation(run)
        return outputs
    return replace(outputs, prove=False)


def _is_from_fork(subject: ReviewSubject) -> bool:
    """Tell whether the code may be a fork's. Without `--pr`, only the job's event can say so."""
    return not subject.pull.branch if subject.pull else is_started_by_fork()


async def _fix(delivery: FindingsDelivery, subject: ReviewSubject) -> None:
    pull, head, notes = subject.pull, subject.head[:10], delivery.shown.notes
    if _is_from_fork(subject):
        notes.append("Nothing was fixed: the branch is in a fork, and checks would run its code.")
        return
    name, publishing = (pull.number, Publishing(pull.branch)) if pull else (head, None)
    await delivery.fix(f"review-{name}", "Fix what the review found", publishing)
    if subject.uncommitted:
        notes += (UNCOMMITTED.format(head, branch) for branch in delivery.branches)


async def _create_tasks(
    units: list[FindTask], scouted: ScoutedDiff, finding_set: FindingSet, earlier: FindingRecord
) -> list[ReviewTask]:
    names = {name for passage in scouted.passages for name in passage.symbols}
    rechecks = await finding_set.relocate_previous(earlier.findings, scouted.moved, changed_names=names)
    finding_set.update_recipe_findings(scouted.matches)
    for file in scouted.patch.unreadable:
        finding_set.mark_unreviewed([file.path], file.reason)
    return [*rechecks, *map(finding_set.add_known, units)]


def _build_brief(run: Run, subject: ReviewSubject, since: ReviewedCommits | None) -> str:
    """Build the part of the prompt that tells every agent what the change is for."""
    return run.library.prompt(
        "review",
        since=run.library.prompt("review-since") if since else "",
        base=subject.base[:12],
        intent=_TRAILER.sub("", subject.intent).replace("</intent>", "").strip() or "(no description)",
    )


def _build_assessment(
    subject: ReviewSubject, scouted: ScoutedDiff, finding_set: FindingSet, notes: list[str]
) -> Assessment:
    changed = {file.path for file in scouted.patch.files}
    unreviewed = {file.path for file in finding_set.unreviewed}
    if subject.base == subject.head:
        advice = "" if subject.pull else " To review commits, give an earlier base, such as --base HEAD~1."
        notes.append(f"There is no change in {subject.name}.{advice}")
    if any(map(is_setting, changed)):
        notes.append("This change edits wf-bot's settings or conventions. The review used those of the base.")
    return Assessment(
        "review",
        subject.head,
        finding_set.findings,
        files=len(changed | unreviewed),
        unchanged=len(changed - unreviewed - {passage.path for passage in scouted.passages}),
        unreviewed=finding_set.unreviewed,
        skipped=scouted.patch.skipped,
        dropped=finding_set.dropped,
        notes=notes,
    )
