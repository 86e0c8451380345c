"""Runs a graph, by handing its nodes to the built-in script that schedules them."""

from typing import Any, cast

from bot.core.errors import Refused, RunError
from bot.core.library import BUILT_IN
from bot.core.text.terminal import format_list
from bot.core.text.wording import counted, format_value
from bot.jobs.conclusion import Conclusion
from bot.models.names import parse_model
from bot.verify.verifier import Verifier
from bot.workflow.catalogue.workflow import Workflow
from bot.workflow.graph.model import Graph
from bot.workflow.graph.steps import GraphStep
from bot.workflow.graph.validate import find_continued_change
from bot.workflow.js.script import load_script
from bot.workflow.questions.controls import NEEDS
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_workflow
from bot.workflow.schedule.workspaces import require_clean_head


def require_models(run: Run, workflow: Workflow) -> None:
    """Refuse to start unless every model that the graph's nodes use is configured."""
    for model in {step.model for step in workflow.steps}:
        run.session.require_model(parse_model(model, run.session.model) if model else None)


async def run_graph(
    run: Run, verifier: Verifier, graph: Graph, steps: list[GraphStep], args: object
) -> Conclusion:
    """Run a graph workflow, and return the outputs of its final nodes."""
    if not run.journal.checkpoints.get(NEEDS):  # A resume may have nothing left that needs these.
        await _check_early(run, verifier, steps)
    run.journal.checkpoints.put(NEEDS, {step.name: step.node.needs for step in steps})
    given = {
        "nodes": [_build_node_args(graph, step) for step in steps],
        "given": args,
        "inputs": run.library.prompt("inputs"),
    }
    nodes = cast(
        list[dict[str, Any]],
        await run_workflow(run, load_script(BUILT_IN / "graph.js"), given, verifier=verifier),
    )
    outputs = {node["name"]: node.pop("output") for node in nodes}
    needed = {name for step in steps for name in step.node.needs}
    last = [node["name"] for node in nodes if node["name"] not in needed and node["state"] == "done"]
    texts = [
        format_value(outputs[name]) if len(last) == 1 else f"{name}:\n{format_value(outputs[name])}"
        for name in last
    ]
    return Conclusion(
        "\n\n".join(texts), {"result": outputs, "nodes": nodes}, _summarize_failures(run, nodes)
    )


async def _check_early(run: Run, verifier: Verifier, steps: list[GraphStep]) -> None:
    """Check the preconditions of later nodes before any node is paid for."""
    if isolated := next((step.name for step in steps if step.node.isolation and not step.node.verify), None):
        try:
            await require_clean_head(run)
        except Refused as error:
            raise Refused(f"{isolated} needs a worktree, but {error}") from error
    if any(step.node.verify for step in steps):
        await verifier.checks.run_baseline(await run.base())


def _build_node_args(graph: Graph, step: GraphStep) -> dict[str, object]:
    node = step.node
    return {
        "name": step.name,
        "prompt": node.prompt,
        "options": step.options,
        "needs": list(dict.fromkeys(node.needs)),
        "context": node.context,
        "forEach": node.for_each,
        "optional": node.optional,
        "reviews": node.reviews or (),
        "continues": find_continued_change(graph, node),
        "scopeFrom": node.verify and node.verify.scope_from,
        "writesIn": step.writes_in,
    }


def _summarize_failures(run: Run, nodes: list[dict[str, Any]]) -> RunError | None:
    failed = [f"{node['name']}: {node['reason']}" for node in nodes if node["state"] == "failed"]
    if not failed:
        return None
    skipped = sum(node["state"] == "skipped" for node in nodes)
    title = f"{counted(len(failed), 'node')} failed" + (
        f", and {skipped:,} could not start" if skipped else ""
    )
    again = f"`wf-bot runs retry {run.journal.record.id} NODE` does a node again, with what depends on it."
    return RunError("\n".join([*format_list(title, failed), again]))
