"""Has agents turn a request into a plan, and correct it until it is valid."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from bot.agent.roles import read_role
from bot.core.documents import read_text
from bot.core.errors import Refused, RunError
from bot.core.library import BUILT_IN, Kind
from bot.jobs.workflows.run import build_validation_context
from bot.workflow.catalogue.listing import SavedWorkflow, list_workflows
from bot.workflow.catalogue.revisions import check_workflow_name
from bot.workflow.catalogue.workflow import Workflow, inspect_workflow
from bot.workflow.js.driver import UNDEFINED
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow

ATTEMPTS = 4
SUFFIXES = {"graph": ".yml", "script": ".js"}
GENERAL_ROLES = ("general-purpose", "Explore", "review-agent", "reviewer")
"""The other built-in roles answer in forms that only their own commands read."""
MAX_LINES_OF_ARGS = 12
CheckCommand = Callable[[Sequence[str]], None]
"""Raises Refused for words that are not a command which could be suggested."""


@dataclass(frozen=True)
class AskPlan:
    """A model's choice of how to meet a request: a saved workflow, a command, a new draft or nothing."""

    reason: str
    kind: Literal["saved", "command", "graph", "script", "none"]
    name: str = ""
    args: str = ""
    command: tuple[str, ...] = ()
    notes: str = ""
    source: str | None = None


async def ask_model_for_plan(run: Run, request: str, check_command: CheckCommand) -> AskPlan:
    """Pay a model to plan the request, sending an invalid plan back up to ATTEMPTS times."""
    offered = _list_offered_workflows(run, request)
    given: dict[str, object] = {
        "request": request,
        "saved": [_describe_saved_workflow(run, each) for each in offered],
        "roles": _describe_roles(run),
        "formats": {kind: run.library.prompt(f"{kind}-format") for kind in SUFFIXES},
    }
    for _ in range(ATTEMPTS):
        if (answer := await run_named_workflow(run, "ask", given)) is None:
            raise RunError("The agent that makes the plan failed, so nothing was run.")
        plan, redraft = msgspec.convert(answer, AskPlan), False
        try:
            _check_choice(run, plan, offered, check_command)
            redraft = plan.kind in SUFFIXES
            if plan.kind not in ("command", "none"):
                _check_workflow(plan, load_planned_workflow(run, plan, afresh=True))
        except Refused as refusal:
            problems = str(refusal).replace(f"{_drafts_folder(run)}/", "")
            run.note(f"The plan was sent back: {problems}")
            given |= {"earlier": answer, "problems": problems, "redraft": redraft}
        else:
            return plan
    raise RunError(f"No valid plan came of {ATTEMPTS} attempts, so nothing was run. The last:\n{problems}")


def load_planned_workflow(run: Run, plan: AskPlan, *, afresh: bool = False) -> Workflow:
    """Load the plan's workflow. A draft is first written to a file that the user may edit."""
    if plan.kind == "saved":
        path = run.library.find(Kind.WORKFLOW, plan.name)
        if path is None:
            raise Refused(f"The workflow {plan.name} is gone.")
    else:
        path = _drafts_folder(run) / f"{plan.name}{SUFFIXES[plan.kind]}"
        if afresh or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(plan.source or "", encoding="utf-8", errors="replace")
    return inspect_workflow(path, build_validation_context(run))


def parse_plan_args(plan: AskPlan) -> object:
    """Parse the JSON arguments that the plan gives its workflow."""
    try:
        return msgspec.json.decode(plan.args) if plan.args.strip() else UNDEFINED
    except (ValueError, RecursionError) as error:
        raise Refused(f"args is not JSON: {error}") from error


def _drafts_folder(run: Run) -> Path:
    return run.repo.location.cache_dir / "drafts" / run.journal.record.id


def _check_choice(
    run: Run, plan: AskPlan, offered: Sequence[SavedWorkflow], check_command: CheckCommand
) -> None:
    parse_plan_args(plan)
    if plan.kind == "command":
        check_command(plan.command)
    elif plan.kind in SUFFIXES:
        check_workflow_name(run.library, plan.name)
    elif plan.kind == "saved" and plan.name.lower() not in (each.name.lower() for each in offered):
        raise Refused(f'"{plan.name}" is not among the saved workflows that may be picked.')


def _check_workflow(plan: AskPlan, workflow: Workflow) -> None:
    workflow.resolve_launch_args(parse_plan_args(plan))
    if plan.kind == "script" and (workflow.warnings or not (workflow.script and workflow.script.meta)):
        raise Refused("\n".join(workflow.warnings) or "The script needs `export const meta`.")


def _list_offered_workflows(run: Run, request: str) -> list[SavedWorkflow]:
    """List the saved workflows that the model may pick: those with `whenToUse` or named in the request."""
    return [
        each
        for each in list_workflows(run.library)[0]
        if not each.internal
        and (each.when_to_use or re.search(rf"(?i)(?<![\w-]){re.escape(each.name)}(?![\w-])", request))
    ]


def _describe_saved_workflow(run: Run, saved: SavedWorkflow) -> dict[str, object]:
    entry: dict[str, object] = {
        "name": saved.name,
        "description": saved.description,
        "whenToUse": saved.when_to_use,
    }
    graph = (
        inspect_workflow(Path(saved.path), build_validation_context(run)).graph
        if saved.kind == "graph"
        else None
    )
    if graph and graph.args is not None:
        return entry | {"args": graph.args}
    lines = (
        line.strip()[:200]
        for line in read_text(Path(saved.path)).splitlines()
        if re.search(r"\bargs\b", line)
    )
    return entry | {"linesThatUseArgs": list(lines)[:MAX_LINES_OF_ARGS]}


def _describe_roles(run: Run) -> list[str]:
    roles: dict[str, str] = {}
    for path in run.library.files(Kind.ROLE):
        if path.stem in GENERAL_ROLES or not path.is_relative_to(BUILT_IN):
            with suppress(Refused):
                role = read_role(path)
                roles.setdefault(role.name, f"{role.name}: {role.description}")
    return list(roles.values())
