"""The audit job."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from bot.core.data.findings import Assessment, FindingRecord
from bot.core.errors import Refused
from bot.core.globs import path_filter
from bot.github.connection import GitHubConnection, connect
from bot.jobs.conclusion import Conclusion
from bot.jobs.findings_delivery import DeliveryOptions, FindingsDelivery
from bot.journal.checkpoints import EARLIER_FINDINGS, Checkpoint
from bot.migrate.request import Publishing
from bot.publish.findings.audit import fetch_audit_record, post_audit
from bot.report.terminal.findings import list_secret_files
from bot.report.withholding import in_actions, withhold_security_findings
from bot.review.diff.passages import pack_into_units
from bot.review.effort import choose_audit_lenses
from bot.review.findings.audit_records import find_moved_files, merge_audit_records
from bot.review.findings.finding_set import FindingSet
from bot.review.forecast import describe_forecast, estimate_review_usage
from bot.review.proving import Prover, require_isolation
from bot.review.runner import Answers, ReviewRunner
from bot.review.scouting import ScoutedTree, scout_tree
from bot.review.tasks import FindTask, ReviewTask
from bot.workflow.run import Run

MAX_ROUNDS = 4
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
    """Have models look for defects in the code that no earlier audit has read, and report them."""
    outputs, commit = request.outputs, await run.base()
    if outputs.prove:
        require_isolation(run)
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
            EARLIER_FINDINGS, lambda: _load_earlier_record(run, commit, connection, outputs)
        )
        read = set() if request.full else set(earlier.audited)
        unread = (passage for key, passage in scouted.passages.items() if key not in read)
        units = [FindTask(unit, choose_audit_lenses(unit)) for unit in pack_into_units(unread)]
        run.session.budget.extend_for(estimate_review_usage(run, units, prove=outputs.prove))
        plan = f"Audit of {commit[:10]}: {describe_forecast(run, units, prove=outputs.prove)}"
        if await run.repo.is_dirty():
            plan += "\nYour uncommitted changes are not part of it."
        plan = "\n".join([plan, *list_secret_files(scouted.skipped)])
        if request.dry_run:
            return Conclusion(plan, {"plan": plan})
        finding_set = FindingSet(run, commit)
        files = await run.repo.files(commit)
        rechecks = await finding_set.relocate_previous(
            earlier.findings, find_moved_files(earlier.findings, files), covers
        )
        tasks: list[ReviewTask] = [*rechecks, *map(finding_set.add_known, units)]
        if tasks:
            run.session.require_model(run.session.model)
            run.session.require_model(run.session.review_model)
            await run.approve(plan)
        runner = ReviewRunner(
            run, commit, run.library.prompt("audit"), "Audit", request.focus, MAX_ROUNDS, discreet=public
        )
        record = await _run_and_record(runner, tasks, finding_set, scouted, earlier)
        notes = []
        if outputs.prove:
            run.session.require_model(run.session.model)
            notes = await Prover(run, finding_set, commit, None, discreet=public).prove_findings(covers)
            run.memory.put(_AUDIT_RECORD, record := replace(record, findings=finding_set.findings))

        everything = replace(_build_assessment(commit, scouted, tasks, finding_set), notes=notes)
        whole = replace(everything, findings=tuple(each for each in record.findings if covers(each.path)))
        delivery = FindingsDelivery(
            run, outputs, whole, withhold_security_findings(whole) if public else whole
        )
        if connection and outputs.post:
            told = withhold_security_findings(everything) if public else everything
            # Which files may be passed over would show, by the gaps, where the withheld findings are.
            left = FindingRecord(told.findings, audited=() if told.withheld else record.audited)
            await delivery.post(lambda: post_audit(connection, told, left), "issues")
        if outputs.fix:
            await delivery.fix("audit", "Fix what the audit found", Publishing() if connection else None)
        return delivery.conclusion()


async def _connect(run: Run, outputs: DeliveryOptions) -> GitHubConnection | None:
    """Connect to GitHub if this audit needs it. Return None if it can do without."""
    if not (outputs.post or outputs.fix or in_actions()):
        return None
    try:
        return await connect(run.repo, run.config)
    except Refused as error:
        # A workflow's local branches are thrown away with its runner.
        if outputs.post or (outputs.fix and in_actions()):
            raise
        if outputs.fix:
            run.note(f"Fixes stay on local branches. {error}")
        return None


async def _load_earlier_record(
    run: Run, commit: str, connection: GitHubConnection | None, outputs: DeliveryOptions
) -> FindingRecord:
    """Load what earlier audits recorded, locally and in the GitHub issue."""
    posted = FindingRecord()
    if connection and outputs.post:
        posted = await fetch_audit_record(connection)
    return merge_audit_records(
        run.memory.get(_AUDIT_RECORD) or FindingRecord(), posted, await run.repo.files(commit)
    )


async def _run_and_record(
    runner: ReviewRunner,
    tasks: list[ReviewTask],
    finding_set: FindingSet,
    scouted: ScoutedTree,
    earlier: FindingRecord,
) -> FindingRecord:
    """Run the tasks and save progress as they end, so that the next audit continues from there."""
    memory = runner.run.memory
    keys = {passage: key for key, passage in scouted.passages.items()}
    audited = dict.fromkeys(earlier.audited)
    record = earlier
    runner.answers = memory.get(_AUDIT_ANSWERS) or {}
    async for examined in runner.run_tasks(tasks):
        await finding_set.record_results(examined)
        done = (each.task for each in examined if not each.problem)
        audited |= {
            keys[passage]: None for task in done if isinstance(task, FindTask) for passage in task.passages
        }
        record = FindingRecord(finding_set.findings, audited=tuple(audited))
        memory.put(_AUDIT_RECORD, record)
        memory.put(_AUDIT_ANSWERS, runner.answered)
    return record


def _build_assessment(
    commit: str, scouted: ScoutedTree, tasks: list[ReviewTask], finding_set: FindingSet
) -> Assessment:
    paths = {passage.path for passage in scouted.passages.values()}
    return Assessment(
        "audit",
        commit,
        finding_set.findings,
        files=len(paths | {file.path for file in finding_set.unreviewed}),
        unchanged=len(paths - {path for task in tasks for path in task.paths}),
        unreviewed=finding_set.unreviewed,
        skipped=scouted.skipped,
        dropped=finding_set.dropped,
    )
