"""The run job: a user's own workflow."""

import re
from contextlib import AsyncExitStack
from dataclasses import replace

from bot.core.errors import Waiting
from bot.core.ids import digest
from bot.core.text.wording import format_value
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import ResultDestination, open_destination
from bot.jobs.workflows.graph import require_models, run_graph
from bot.migrate.request import MigrateRequest, Publishing, slug
from bot.migrate.scripts import finish_script_changes
from bot.report.terminal import workflows as preview
from bot.verify.verifier import Verifier
from bot.workflow.catalogue.context import ValidationContext
from bot.workflow.catalogue.workflow import Workflow
from bot.workflow.js.driver import UNDEFINED
from bot.workflow.questions.waits import load_waits
from bot.workflow.run import Run, recipe_from_settings
from bot.workflow.schedule.dispatch import run_workflow

MAX_WAITS_SHOWN = 10
_VERIFY_OPTION = re.compile(r"""[{,]\s*["']?verify["']?\s*[:,}]""")


def build_validation_context(run: Run) -> ValidationContext:
    return ValidationContext(run.config, run.library, run.commands)


async def launch_workflow(
    run: Run, workflow: Workflow, args: object, publishing: Publishing | None, *, dry_run: bool = False
) -> Conclusion:
    """Run a script or graph workflow, and deliver any changes that it verified."""
    args = workflow.resolve_launch_args(args)
    name = run.journal.record.title = workflow.name
    verifier = run.create_verifier(recipe_from_settings(run.config, slug(name), workflow.description or name))
    run.scheduler.roles.update(workflow.roles)
    if dry_run:
        return Conclusion(
            preview.describe_workflow(workflow, run.config), {"preview": preview.workflow_to_json(workflow)}
        )
    require_models(run, workflow)
    run.session.budget.extend_for_workflow(workflow.most_agents)
    if _makes_verified_changes(workflow):
        verifier.checks.require_sandbox()
    async with AsyncExitStack() as stack:

        async def open_for_changes() -> ResultDestination:
            request = MigrateRequest(verifier.recipe, publishing=publishing)
            request_id = digest(await run.repo.full_name("HEAD"), None if args is UNDEFINED else args)
            return await stack.enter_async_context(open_destination(run, request, request_id))

        destination = await open_for_changes() if publishing else None
        if run.session.ask and not run.session.approved:
            await run.approve(preview.describe_workflow_briefly(workflow, run.config))
        ended = _add_open_questions(run, await _run_script_or_graph(run, verifier, workflow, args))
        # What is still to be answered, or has failed, may be the gate that the changes had to pass.
        if ended.error or not (publishing or run.journal.verdicts()):
            return ended
        destination = destination or await open_for_changes()
        delivered = await destination.deliver(await finish_script_changes(run, verifier))
        text = f"{ended.text}\n{delivered.text}".lstrip()
        return Conclusion(text, ended.fields | delivered.fields, delivered.error)


def _makes_verified_changes(workflow: Workflow) -> bool:
    """Tell whether a workflow visibly uses the `verify` option, and so will need the sandbox."""
    if workflow.script:
        return bool(_VERIFY_OPTION.search(workflow.script.source))
    return any(step.node.verify for step in workflow.steps)


async def _run_script_or_graph(run: Run, verifier: Verifier, workflow: Workflow, args: object) -> Conclusion:
    if workflow.graph:
        return await run_graph(run, verifier, workflow.graph, workflow.steps, args)
    assert workflow.script
    try:
        result = await run_workflow(run, workflow.script, args, verifier=verifier)
    except Waiting as error:
        return Conclusion(error=error)
    return Conclusion("" if result is None else format_value(result), {"result": result})


def _add_open_questions(run: Run, ended: Conclusion) -> Conclusion:
    """Mark the result as waiting if any call waits for a person, even if the script caught that."""
    waits = load_waits(run.journal, run.journal.calls())
    open_waits = [wait for wait in waits if wait.answer is None]
    fields = ended.fields | {"waiting": [wait.to_json() for wait in open_waits]}
    if not waits:
        return replace(ended, fields=fields)
    lines = [wait.format_with_command() for wait in open_waits[:MAX_WAITS_SHOWN]] or [
        "Every question has its answer."
    ]
    if more := len(open_waits[MAX_WAITS_SHOWN:]):
        lines.append(f"+ {more:,} more (`wf-bot runs show {run.journal.record.id}` lists all)")
    if ended.error and not isinstance(ended.error, Waiting):
        lines.append(str(ended.error))
    return Conclusion(ended.text, fields, Waiting("\n".join(lines)))
