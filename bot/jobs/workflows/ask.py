"""The ask job: from a request in words to a workflow that a person approved."""

from dataclasses import dataclass, replace
from pathlib import Path

from bot.core.errors import Unapproved
from bot.core.ids import digest
from bot.core.serial import dump_json
from bot.core.text.terminal import format_command, format_usage
from bot.core.text.wording import format_value, quote_lines
from bot.jobs.conclusion import Conclusion
from bot.jobs.workflows.ask_planning import (
    AskPlan,
    CheckCommand,
    ask_model_for_plan,
    load_planned_workflow,
    parse_plan_args,
)
from bot.jobs.workflows.run import launch_workflow
from bot.journal.checkpoints import Checkpoint
from bot.migrate.request import Publishing
from bot.report.terminal import workflows as preview
from bot.workflow.catalogue.revisions import check_workflow_name, describe_saved_revision, save_revision
from bot.workflow.catalogue.workflow import Workflow
from bot.workflow.js.driver import UNDEFINED
from bot.workflow.run import Run

_PLAN = Checkpoint("plan", AskPlan)
"""The plan that the model made for the request."""
_APPROVED_PLAN = Checkpoint("approved", str)
"""The digest of the plan that a person approved."""


@dataclass(frozen=True)
class AskRequest:
    words: str
    yes: bool
    """Whether --yes was given. Resuming a run does not by itself approve its plan."""
    save_as: str | None
    publishing: Publishing | None
    dry_run: bool
    folder: Path
    """Where the commands that are suggested must find the repository."""


async def ask(run: Run, request: AskRequest, check_command: CheckCommand) -> Conclusion:
    """Have a model plan a workflow for a request in words, and run it once the user approves."""
    run.journal.record.title = request.words
    run.session.require_model(run.session.model)
    if request.save_as:
        check_workflow_name(run.library, request.save_as)
    plan = await run.load_or_compute(_PLAN, lambda: ask_model_for_plan(run, request.words, check_command))
    if request.dry_run:  # No run is kept, so nothing else would say it.
        run.note(f"Planning took {format_usage(run.journal.record.spent)}")
    fields: dict[str, object] = {"kind": plan.kind, "reason": plan.reason}
    if plan.kind == "none":
        return Conclusion(plan.reason, {"plan": fields})
    if plan.kind == "command":
        command = format_command(request.folder, *plan.command)
        return Conclusion(f"{plan.reason}\nTo do it: {command}", {"plan": fields | {"command": command}})

    workflow = load_planned_workflow(run, plan)
    args = workflow.resolve_launch_args(parse_plan_args(plan))
    given = None if args is UNDEFINED else args
    fields |= {"args": given, "source": workflow.source, "preview": preview.workflow_to_json(workflow)}
    proposal = _describe_proposal(run, request, plan, workflow, given)
    if request.dry_run:
        command = _format_run_command(run, request, workflow, given)
        text = f"{proposal}\nTo run it without planning again: {command}"
        return Conclusion(text, {"plan": fields | {"command": command}})
    if not await _get_approval(run, request, proposal, digest(workflow.fingerprint, given)):
        command = format_command(request.folder, "runs", "resume", run.journal.record.id, "--yes")
        waiting = Unapproved(f"Nothing has run: the plan needs your approval, which takes --yes: {command}")
        return Conclusion("" if run.session.ask else proposal, {"plan": fields}, waiting)
    if request.save_as:
        number = save_revision(run.library, workflow, workflow.fingerprint, request.save_as)
        run.note(describe_saved_revision(run.library, workflow, request.save_as, number))
    ended = await launch_workflow(run, workflow, args, request.publishing)
    return replace(ended, fields=ended.fields | {"plan": fields})


async def _get_approval(run: Run, request: AskRequest, proposal: str, identity: str) -> bool:
    """Ask the user to approve the plan. An approval lasts until the draft, a role or a policy changes."""
    if run.journal.checkpoints.get(_APPROVED_PLAN) != identity:
        if request.yes:
            run.note(proposal)
        elif not await run.session.confirm(f"\n{proposal}\n\nRun it?"):
            return False
        run.journal.checkpoints.put(_APPROVED_PLAN, identity)
    run.session.approved = True
    return True


def _format_run_command(run: Run, request: AskRequest, workflow: Workflow, args: object) -> str:
    given = [] if args is None else ["--args", dump_json(args)]
    narrowed = ["--policy", run.config.policy] if run.config.policy else []
    return format_command(request.folder, "run", str(workflow.path), *given, *narrowed)


def _describe_proposal(run: Run, request: AskRequest, plan: AskPlan, workflow: Workflow, args: object) -> str:
    parts = [plan.reason]
    if plan.kind == "script":
        parts.append(quote_lines(workflow.source.strip()))
    parts.append(preview.describe_workflow(workflow, run.config))
    if args is not None:
        parts.append(f"With these args: {format_value(args)}")
    if plan.kind != "saved" and not request.save_as:
        parts.append(preview.suggest_save_command(str(workflow.path), workflow, request.folder))
    return "\n\n".join(parts)
