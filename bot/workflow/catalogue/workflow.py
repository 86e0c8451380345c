"""Inspects and validates a workflow's script or graph without running it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.agent.policy import Restriction
from bot.agent.roles import DEFAULT_ROLE, Role
from bot.core.documents import load_yaml, read_text
from bot.core.errors import AgentFailed, Refused
from bot.core.ids import digest
from bot.core.library import Kind
from bot.workflow.catalogue.context import ValidationContext
from bot.workflow.catalogue.lookup import load_nested_script
from bot.workflow.graph.arguments import find_declaration_problems, resolve_args
from bot.workflow.graph.model import SCHEMA, Graph, Problem, find_misread_names, parse_graph
from bot.workflow.graph.steps import SHARED_CHECKOUT, GraphStep, plan_step
from bot.workflow.graph.validate import find_graph_problems, sort_nodes
from bot.workflow.js.driver import UNDEFINED
from bot.workflow.js.script import Script, ScriptDialect, is_graph, load_script

MAX_NODES = 10_000
QUOTED = r"""["'`]([^"'`\n$]+)["'`]"""


@dataclass
class Workflow:
    """A script or graph that has been inspected, with the roles that it uses and any problems found."""

    path: Path
    name: str
    source: str = ""
    description: str = ""
    script: Script | None = None
    graph: Graph | None = None
    steps: list[GraphStep] = field(default_factory=list)
    """A graph's nodes in dependency order."""
    problems: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """Limits that a valid workflow would exceed. A preview warns of them, and a launch is refused."""
    warnings: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    """Descriptions of the checks that can only be made when it runs."""
    roles: dict[str, Role] = field(default_factory=dict)
    policies: dict[str, Restriction] = field(default_factory=dict)
    nested: list[str] = field(default_factory=list)
    """The sources of the workflows that it runs."""

    @property
    def fingerprint(self) -> str:
        """A hash of the source and of the roles, policies and nested workflows that it uses."""
        dialect = self.script and self.script.dialect
        return digest(self.source, dialect, self.roles, self.policies, self.nested, length=16)

    @property
    def most_agents(self) -> int:
        """The largest number of agents that the workflow's steps can start."""
        return sum(step.most_agents for step in self.steps)

    def require_valid(self) -> "Workflow":
        """Return this workflow, or raise Refused with its problems."""
        if self.problems:
            raise Refused("\n".join(self.problems))
        return self

    def resolve_launch_args(self, given: object) -> object:
        """Return the args to run it with, or raise Refused if it or the args could not work."""
        if self.require_valid().obstacles:
            raise Refused("\n".join(self.obstacles))
        return resolve_args(self.graph, {} if given is UNDEFINED else given) if self.graph else given


def inspect_workflow(
    path: Path, context: ValidationContext, dialect: ScriptDialect | None = None
) -> Workflow:
    """Read and validate a workflow's file. Its problems are listed in the result, not raised."""
    context = replace(context, roles={}, policies={})
    workflow = Workflow(path, path.stem, roles=context.roles, policies=context.policies)
    try:
        if is_graph(path):
            _inspect_graph(workflow, context)
        else:
            _inspect_script(workflow, context, dialect)
    except Refused as problem:
        workflow.problems.append(str(problem))
    return workflow


def _inspect_graph(workflow: Workflow, context: ValidationContext) -> None:
    workflow.source = read_text(workflow.path)
    document = load_yaml(workflow.source, str(workflow.path))
    graph = workflow.graph = parse_graph(document)
    if len(graph.nodes) > MAX_NODES:
        raise Refused(f"{workflow.path} has {len(graph.nodes):,} nodes, over the limit of {MAX_NODES:,}.")
    workflow.name, workflow.description = graph.name or workflow.name, graph.description.strip()
    found: list[Problem] = [
        *find_misread_names(document),
        *find_graph_problems(graph),
        *_find_header_problems(graph, context),
    ]
    steps = [plan_step(graph, name, context, found) for name in sort_nodes(graph)[0]]
    workflow.steps = [step for step in steps if step]
    located = [f"{document.origin}:{document.line(*keys)}: {text}" for keys, text in found]
    workflow.problems = sorted(
        dict.fromkeys([*document.problems(SCHEMA), *located]),
        key=lambda text: int(text.removeprefix(document.origin).split(":")[1]),
    )
    workflow.obstacles = [f"{step.name}: {step.shortfall}." for step in workflow.steps if step.shortfall]
    if workflow.most_agents > (cap := context.config.max_agents):
        workflow.obstacles.append(
            f"It can start {workflow.most_agents:,} agents, over the cap of {cap:,}. "
            "Lower a max_items, or raise the max_agents setting (to 10,000 at most)."
        )
    if writers := [step.name for step in workflow.steps if step.writes_in == SHARED_CHECKOUT]:
        workflow.warnings.append(
            f"Can change your checkout, and so one at a time: {', '.join(writers)}. "
            "Give a node that only reads `policy: read-only`, and one that edits `isolation: worktree`."
        )
    if any(step.node.verify for step in workflow.steps) and not any(s.node.reviews for s in workflow.steps):
        workflow.warnings.append("No node has `reviews`, so no change can be approved or reach a branch.")
    workflow.deferred = list(_list_deferred_checks(graph, workflow.steps))


def _find_header_problems(graph: Graph, context: ValidationContext) -> Iterator[Problem]:
    try:
        if graph.policy:
            context.load_policy(graph.policy)
    except Refused as problem:
        yield ("policy",), str(problem)
    yield from find_declaration_problems(graph)


def _list_deferred_checks(graph: Graph, steps: list[GraphStep]) -> Iterator[str]:
    """Yield what cannot be validated until the graph runs."""
    yield "Each model has its key" if all(step.model for step in steps) else "A model is configured"
    if graph.args:
        yield "The args fit their schemas"
    checks = {
        "The list holds at most max_items": [s.name for s in steps if s.node.for_each],
        "max_tokens also holds the inputs": [
            s.name for s in steps if s.limits.max_tokens and (s.node.needs or s.node.context)
        ],
        "The checkout is clean": [s.name for s in steps if s.node.isolation and not s.node.verify],
        "The checks pass on the base": [s.name for s in steps if s.node.verify],
        "The MCP servers start, and which tools they have": [s.name for s in steps if s.servers],
    }
    yield from (f"{check}: {', '.join(names)}" for check, names in checks.items() if names)


def _inspect_script(workflow: Workflow, context: ValidationContext, dialect: ScriptDialect | None) -> None:
    """Load the script, and check the roles, policies and workflows that it names in string literals."""
    script = workflow.script = load_script(workflow.path, dialect)
    workflow.source = script.source
    if script.meta:
        workflow.name, workflow.description = script.meta.name, script.meta.description
    for name in dict.fromkeys(re.findall(rf"\bworkflow\(\s*{QUOTED}", script.source)):
        with suppress(Refused):
            workflow.nested.append(load_nested_script(context.library, name).source)
    for given in dict.fromkeys(re.findall(rf"\bscriptPath\s*:\s*{QUOTED}", script.source)):
        with suppress(Refused):
            workflow.nested.append(load_nested_script(context.library, {"scriptPath": given}).source)
    text = "\n".join([script.source, *workflow.nested])
    words = set(re.findall(r"""["'`]([\w.-]+)(?=["'`])""", text))
    saved = {*context.pinned} or {path.stem for path in context.library.files(Kind.ROLE)}
    named = set(re.findall(rf"\bagentType\s*:\s*{QUOTED}", text))
    for name in sorted({DEFAULT_ROLE, *named, *words & saved}):
        try:
            if shortfall := context.setups.build("", context.load_role(name)).exceeded_limit:
                # Another string may spell a role's name by chance.
                (workflow.obstacles if name in named else workflow.warnings).append(
                    f"role {name}: {shortfall}."
                )
        except (Refused, AgentFailed) as problem:
            workflow.warnings.append(f"An agent would fail: {problem}")
    policies = {*re.findall(rf"\bpolicy\s*:\s*{QUOTED}", text), *words & {*context.config.policies}}
    for name in sorted(policies):
        try:
            context.load_policy(name)
        except Refused as problem:
            workflow.warnings.append(f"An agent would fail: {problem}")
    workflow.deferred = [
        "Each call's options, model and limits",
        "Roles, policies and workflows whose names are computed, which the fingerprint does not cover",
    ]
