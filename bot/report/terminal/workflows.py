"""Formats workflows for the terminal and `--json`: the list of saved ones, and a preview of one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from textwrap import indent

from bot.core.data.sites import Skipped
from bot.core.data.usage import Usage
from bot.core.serial import dump_json
from bot.core.settings.config import Config
from bot.core.text.terminal import align_columns, format_command, format_list
from bot.core.text.wording import counted
from bot.models.names import choose_model
from bot.workflow.budget import Budget
from bot.workflow.catalogue.listing import SavedWorkflow
from bot.workflow.catalogue.workflow import Workflow
from bot.workflow.graph.steps import GraphStep

NO_MODEL = "no model yet"


def describe_catalogue(saved: Sequence[SavedWorkflow], skipped: Sequence[Skipped], root: Path) -> str:
    """Format the saved and built-in workflows as a table, followed by the files that were skipped."""

    def short(text: str) -> str:
        return text.replace(f"{root}/", "")

    own = [each for each in saved if not (each.internal and each.built_in)]
    rows = [
        (
            each.name + (f" @{each.revisions[-1]}" if each.revisions else ""),
            each.kind,
            "built in" if each.built_in else short(each.path),
            " ".join(each.description.split()),
        )
        for each in own
    ]
    lines = align_columns(rows)
    if internal := [each.name for each in saved if each.internal and each.built_in]:
        lines += ["", f"Parts of wf-bot's own commands: {', '.join(internal)}"]
    reasons = [short(f"{each.path}: {each.reason}") for each in skipped]
    return "\n".join([*lines, *format_list(f"Skipped {counted(len(skipped), 'file')}", reasons)])


def describe_workflow_briefly(workflow: Workflow, config: Config) -> str:
    """Format the outline of a workflow that is shown when asking whether to run it."""
    steps = _format_section("Nodes", map(_format_outline, workflow.steps))
    return "\n".join(
        [
            *_format_header(workflow, config),
            *steps,
            *_format_warnings(workflow),
            _format_limits(workflow, config),
        ]
    )


def describe_workflow(workflow: Workflow, config: Config, *, diagram: bool = False) -> str:
    """Format a workflow's arguments, nodes, warnings and limits in full."""
    parts = [
        _format_header(workflow, config),
        _format_section("Args", _format_args(workflow)),
        *([_format_outline(step), *_format_details(step)] for step in workflow.steps),
        ["```mermaid", format_mermaid(workflow), "```"] if diagram and workflow.graph else [],
        _format_section("Checked only when it runs", workflow.deferred),
        _format_warnings(workflow),
        [_format_limits(workflow, config), f"Fingerprint: {workflow.fingerprint}"],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part)


def suggest_save_command(reference: str, workflow: Workflow, folder: Path) -> str:
    """Return a hint with the command that saves exactly this version of the workflow."""
    command = format_command(folder, "workflows", "save", reference, "--fingerprint", workflow.fingerprint)
    return f"To keep exactly this: {command}"


def format_mermaid(workflow: Workflow) -> str:
    """Format a graph workflow's nodes and dependencies as a Mermaid flowchart."""
    # A node's own name could be one of Mermaid's words, such as `end`.
    ids = {step.name: f"n{number}" for number, step in enumerate(workflow.steps, 1)}
    lines = ["flowchart TD"]
    for step in workflow.steps:
        label = "<br>".join([step.name, *_list_traits(step)])
        lines.append(
            f'  {ids[step.name]}[["{label}"]]' if step.node.for_each else f'  {ids[step.name]}["{label}"]'
        )
        lines += (f"  {ids[needed]} --> {ids[step.name]}" for needed in dict.fromkeys(step.node.needs))
    return "\n".join(lines)


def workflow_to_json(workflow: Workflow) -> dict[str, object]:
    meta = workflow.script and workflow.script.meta
    return {
        "name": workflow.name,
        "kind": "graph" if workflow.graph else "script",
        "path": str(workflow.path),
        "description": workflow.description,
        "args": workflow.graph and workflow.graph.args,
        "phases": meta.phases if meta else [],
        "nodes": [_step_to_json(step) for step in workflow.steps],
        "mermaid": format_mermaid(workflow) if workflow.graph else None,
        "roles": sorted(workflow.roles),
        "deferred": workflow.deferred,
        "warnings": [*workflow.obstacles, *workflow.warnings],
        "fingerprint": workflow.fingerprint,
    }


def _step_to_json(step: GraphStep) -> dict[str, object]:
    effective = (
        "name",
        "role",
        "model",
        "effort",
        "policies",
        "tools",
        "asks",
        "servers",
        "limits",
        "first_request_tokens",
    )
    written = ("needs", "for_each", "context", "acceptance", "optional", "prompt")
    return {key: getattr(step, key) for key in effective} | {key: getattr(step.node, key) for key in written}


def _format_header(workflow: Workflow, config: Config) -> list[str]:
    meta = workflow.script and workflow.script.meta
    phases = (
        f"{each.title}: {each.detail}" if each.detail else each.title
        for each in (meta.phases if meta else ())
    )
    policy = f", under the policy {config.policy}" if config.policy else ""
    return [
        f"Workflow {workflow.name}" + (f": {workflow.description}" if workflow.description else ""),
        f"From {workflow.path}, with {choose_model(config) or NO_MODEL}{policy}",
        *_format_section("Phases", phases),
    ]


def _format_args(workflow: Workflow) -> Iterator[str]:
    for name, schema in ((workflow.graph and workflow.graph.args) or {}).items():
        default = f"default: {dump_json(schema['default'])}" if "default" in schema else "required"
        yield ": ".join(filter(None, [name, schema.get("description")])) + f" ({default})"


def _format_outline(step: GraphStep) -> str:
    needs = f" <- {', '.join(step.node.needs)}" if step.node.needs else ""
    traits = "; ".join(_list_traits(step))
    return f"{step.name}{needs}" + (f" ({traits})" if traits else "")


def _list_traits(step: GraphStep) -> Iterator[str]:
    node = step.node
    traits = {
        f"up to {counted(node.for_each.max_items, 'item')}" if node.for_each else "": node.for_each,
        "in a worktree": node.isolation or node.working_dir,
        "verified": node.verify,
        "reviews changes": node.reviews,
        "optional": node.optional,
        "may ask permission": step.asks,
        "may ask you": node.ask_user,
        "waits for acceptance": node.acceptance == "manual",
    }
    return (trait for trait, holds in traits.items() if holds)


def _format_details(step: GraphStep) -> Iterator[str]:
    node = step.node
    tools = [f"{tool} (asks)" if tool in step.asks else tool for tool in step.tools]
    limits = (f"{name} {limit:,}" for name, limit in asdict(step.limits).items() if limit is not None)
    rows = {
        "role": step.role,
        "model": (step.model or "the launch's") + (f", effort {step.effort}" if step.effort else ""),
        "policy": " and ".join(step.policies) or "none",
        "tools": ", ".join([*tools, *(f"those of mcp__{server}" for server in step.servers)]) or "none",
        "limits": f"{', '.join(limits)}; first request about {step.first_request_tokens:,} tokens",
        "for each": node.for_each and node.for_each.source,
        "context": ", ".join(node.context),
        "prompt": indent(node.prompt.strip(), " " * 12).lstrip(),
    }
    return (f"  {name:<9} {text}" for name, text in rows.items() if text)


def _format_warnings(workflow: Workflow) -> list[str]:
    refusals = (f"{obstacle} A launch refuses this." for obstacle in workflow.obstacles)
    return _format_section("Warnings", [*refusals, *workflow.warnings])


def _format_limits(workflow: Workflow, config: Config) -> str:
    budget = Budget(config, Usage())
    budget.extend_for_workflow(workflow.most_agents)
    size = f"Its cost depends on the calls that it makes. It stops at {config.max_agents:,} agents."
    if workflow.graph:
        limits = [(step.limits.max_tokens or 0) * step.most_agents for step in workflow.steps]
        tokens = f", limited to {sum(limits):,} tokens in all" if all(limits) else ""
        size = f"It starts at most {counted(workflow.most_agents, 'agent')}{tokens}."
    return f"{size}\n{budget.describe()}"


def _format_section(title: str, lines: Iterable[str]) -> list[str]:
    shown = [f"  {line}" for line in lines]
    return [f"{title}:", *shown] if shown else []
