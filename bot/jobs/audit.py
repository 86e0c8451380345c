"""The audit job."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bot.core.errors import Refused
from bot.core.findings import Assessment, FindingRecord
from bot.core.globs import path_filter
from bot.jobs.conclusion import Conclusion
from bot.jobs.findings_delivery import DeliveryOptions, FindingsDelivery
from bot.journal.checkpoints import EARLIER_FINDINGS, Checkpoint
from bot.migrate.request import Publishing
from bot.report.withholding import in_actions, withhold_security_findings
from bot.review.diff.passages import pack_into_units
from bot.review.findings.audit_records import find_moved_files, merge_audit_records
from bot.review.findings.finding_set import FindingSet
from bot.review.forecast import describe_forecast, estimate_review_usage
from bot.review.runner import Answers, FindTask, ReviewRunner, ReviewTask
from bot.review.scouting import ScoutedTree, scout_tree
from bot.workflow.run import Run

if TYPE_CHECKING:
    from bot.github.connection import GitHubConnection

MOST_ROUNDS = 4
_AUDIT_RECORD = Checkpoint("audit/record", FindingRecord)
"""What this clone's audits have found and read."""
_AUDIT_ANSWERS = Checkpoint("audit/answers", dict[str, Answers])
"""The agents' answers that the next audit can reuse."""


@dataclass(frozen=True)
class AuditRequest:
    outputs: DeliveryOptions
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    focus: str = ""
    full: bool = False
    dry_run: bool = False


async def audit(run: Run, request: AuditRequest) -> Conclusion:
    outputs, commit = request.outputs, await run.base()
    covers = path_filter(request.paths, request.exclude)
    scouted = await scout_tree(run.repo, commit, covers, request.focus)
    if not scouted.passages:
        raise Refused("There is no code to audit" + (" within --path." if request.paths else "."))
    with ExitStack() as stack:
        connection = await _connect(run, outputs)
        if connection:
            stack.enter_context(closing(connection))
        # What a workflow prints is as public as its repository.
        public = not connection.repository.private if connection else in_actions()
        earlier = await run.load_or_compute(
            EARLIER_FINDINGS, lambda: _recall(run, commit, connection, outputs)
        )
        read = set() if request.full else set(earlier.audited)
        units = pack_into_units(passage for key, passage in scouted.passages.items() if key not in read)
        run.session.budget.extend_for(estimate_review_usage(run, units))
        plan = f"Audit of {commit[:10]}: {describe_forecast(run, units)}"
        if await run.repo.is_dirty():
            plan += "\nYour uncommitted changes are not part of it."
        if request.dry_run:
            return Conclusion(plan, {"plan": plan})
        casebook = FindingSet(run, commit)
        files = await run.repo.files(commit)
        rechecks = await casebook.carry(earlier.findings, find_moved_files(earlier.findings, files), covers)
        tasks: list[ReviewTask] = [*rechecks, *map(casebook.search, units)]
        if tasks:
            run.session.require_model(run.session.model)
            run.session.require_model(run.session.review_model)
            await run.approve(plan)
        examination = ReviewRunner(
            run, commit, run.library.prompt("audit"), "Audit", request.focus, MOST_ROUNDS, discreet=public
        )
        record = await _examine(examination, tasks, casebook, scouted, earlier)

        everything = _assessment(commit, scouted, tasks, casebook)
        whole = replace(everything, findings=tuple(each for each in record.findings if covers(each.path)))
        ending = FindingsDelivery(run, outputs, whole, withhold_security_findings(whole) if public else whole)
        if connection and outputs.post:
            from bot.publish.findings.audit import post_audit

            told = withhold_security_findings(everything) if public else everything
            # Which files may be passed over would show, by the gaps, where the withheld findings are.
            left = FindingRecord(told.findings, audited=() if told.withheld else record.audited)
            await ending.post(lambda: post_audit(connection, told, left), "issues")
        if outputs.fix:
            await ending.fix("audit", "Fix what the audit found", Publishing() if connection else None)
        return ending.conclusion()


async def _connect(run: Run, outputs: DeliveryOptions) -> "GitHubConnection | None":
    if not (outputs.post or outputs.fix or in_actions()):
        return None
    from bot.github.connection import connect  # GitHub's library is slow to load.

    try:
        return await connect(run.repo, run.config)
    except Refused as error:
        # A workflow's local branches are thrown away with its runner.
        if outputs.post or (outputs.fix and in_actions()):
            raise
        if outputs.fix:
            run.note(f"Fixes stay on local branches. {error}")
        return None


async def _recall(
    run: Run, commit: str, connection: "GitHubConnection | None", outputs: DeliveryOptions
) -> FindingRecord:
    posted = FindingRecord()
    if connection and outputs.post:
        from bot.publish.findings.audit import fetch_audit_record

        posted = await fetch_audit_record(connection)
    return merge_audit_records(
        run.memory.get(_AUDIT_RECORD) or FindingRecord(), posted, await run.repo.files(commit)
    )


async def _examine(
    examination: ReviewRunner,
    tasks: list[ReviewTask],
    casebook: FindingSet,
    scouted: ScoutedTree,
    earlier: FindingRecord,
) -> FindingRecord:
    """Remembers as it goes, so that the next audit goes on from wherever this one ends."""
    memory = examination.run.memory
    keys = {passage: key for key, passage in scouted.passages.items()}
    audited = dict.fromkeys(earlier.audited)
    record = earlier
    examination.answers = memory.get(_AUDIT_ANSWERS) or {}
    async for examined in examination.of(tasks):
        await casebook.enter(examined)
        done = (each.task for each in examined if not each.problem)
        audited |= {
            keys[passage]: None for task in done if isinstance(task, FindTask) for passage in task.passages
        }
        record = FindingRecord(casebook.findings, audited=tuple(audited))
        memory.put(_AUDIT_RECORD, record)
        memory.put(_AUDIT_ANSWERS, examination.answered)
    return record


def _assessment(
    commit: str, scouted: ScoutedTree, tasks: list[ReviewTask], casebook: FindingSet
) -> Assessment:
    paths = {passage.path for passage in scouted.passages.values()}
    return Assessment(
        "audit",
        commit,
        casebook.findings,
        files=len(paths | {file.path for file in casebook.unreviewed}),
        unchanged=len(paths - {path for task in tasks for path in task.paths}),
        unreviewed=casebook.unreviewed,
        skipped=scouted.skipped,
        dropped=casebook.dropped,
    )
