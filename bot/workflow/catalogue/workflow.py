"""Examines a workflow's file, script or graph, and runs none of it."""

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
    path: Path
    name: str
    source: str = ""
    description: str = ""
    script: Script | None = None
    graph: Graph | None = None
    steps: list[GraphStep] = field(default_factory=list)
    """Each after those that it needs."""
    problems: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """A preview warns of these, and a launch refuses them."""
    warnings: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    """What only a launch can check."""
    roles: dict[str, Role] = field(default_factory=dict)
    policies: dict[str, Restriction] = field(default_factory=dict)
    nested: list[str] = field(default_factory=list)
    """The sources of the workflows that it runs."""

    @property
    def fingerprint(self) -> str:
        dialect = self.script and self.script.dialect
        return digest(self.source, dialect, self.roles, self.policies, self.nested, length=16)

    @property
    def most_agents(self) -> int:
        return sum(step.most_agents for step in self.steps)

    def require_valid(self) -> "Workflow":
        if self.problems:
            raise Refused("\n".join(self.problems))
        return self

    def resolve_launch_args(self, given: object) -> object:
        """The args to run it with. Refuses, before any request, a workflow that could not finish."""
        if self.require_valid().obstacles:
            raise Refused("\n".join(self.obstacles))
        return resolve_args(self.graph, {} if given is UNDEFINED else given) if self.graph else given


def inspect_workflow(
    path: Path, surroundings: ValidationContext, dialect: ScriptDialect | None = None
) -> Workflow:
    surroundings = replace(surroundings, roles={}, policies={})
    workflow = Workflow(path, path.stem, roles=surroundings.roles, policies=surroundings.policies)
    try:
        if is_graph(path):
            _examine_graph(workflow, surroundings)
        else:
            _examine_script(workflow, surroundings, dialect)
    except Refused as problem:
        workflow.problems.append(str(problem))
    return workflow


def _examine_graph(workflow: Workflow, surroundings: ValidationContext) -> None:
    workflow.source = read_text(workflow.path)
    document = load_yaml(workflow.source, str(workflow.path))
    graph = workflow.graph = parse_graph(document)
    if len(graph.nodes) > MAX_NODES:
        raise Refused(f"{workflow.path} has {len(graph.nodes):,} nodes, over the limit of {MAX_NODES:,}.")
    workflow.name, workflow.description = graph.name or workflow.name, graph.description.strip()
    found: list[Problem] = [
        *find_misread_names(document),
        *find_graph_problems(graph),
        *_header_problems(graph, surroundings),
    ]
    steps = [plan_step(graph, name, surroundings, found) for name in sort_nodes(graph)[0]]
    workflow.steps = [step for step in steps if step]
    located = [f"{document.origin}:{document.line(*keys)}: {text}" for keys, text in found]
    workflow.problems = sorted(
        dict.fromkeys([*document.problems(SCHEMA), *located]),
        key=lambda text: int(text.removeprefix(document.origin).split(":")[1]),
    )
    workflow.obstacles = [f"{step.name}: {step.shortfall}." for step in workflow.steps if step.shortfall]
    if workflow.most_agents > (cap := surroundings.config.max_agents):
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
    workflow.deferred = list(_deferred(graph, workflow.steps))


def _header_problems(graph: Graph, surroundings: ValidationContext) -> Iterator[Problem]:
    try:
        if graph.policy:
            surroundings.policy(graph.policy)
    except Refused as problem:
        yield ("policy",), str(problem)
    yield from find_declaration_problems(graph)


def _deferred(graph: Graph, steps: list[GraphStep]) -> Iterator[str]:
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


def _examine_script(
    workflow: Workflow, surroundings: ValidationContext, dialect: ScriptDialect | None
) -> None:
    """Finds the roles, policies and workflows that the script names in plain strings."""
    script = workflow.script = load_script(workflow.path, dialect)
    workflow.source = script.source
    if script.meta:
        workflow.name, workflow.description = script.meta.name, script.meta.description
    for name in dict.fromkeys(re.findall(rf"\bworkflow\(\s*{QUOTED}", script.source)):
        with suppress(Refused):
            workflow.nested.append(load_nested_script(surroundings.library, name).source)
    for given in dict.fromkeys(re.findall(rf"\bscriptPath\s*:\s*{QUOTED}", script.source)):
        with suppress(Refused):
            workflow.nested.append(load_nested_script(surroundings.library, {"scriptPath": given}).source)
    text = "\n".join([script.source, *workflow.nested])
    words = set(re.findall(r"""["'`]([\w.-]+)(?=["'`])""", text))
    saved = {*surroundings.pinned} or {path.stem for path in surroundings.library.files(Kind.ROLE)}
    named = set(re.findall(rf"\bagentType\s*:\s*{QUOTED}", text))
    for name in sorted({DEFAULT_ROLE, *named, *words & saved}):
        try:
            if shortfall := surroundings.briefings.brief("", surroundings.role(name)).problem:
                # Another string may spell a role's name by chance.
                (workflow.obstacles if name in named else workflow.warnings).append(
                    f"role {name}: {shortfall}."
                )
        except (Refused, AgentFailed) as problem:
            workflow.warnings.append(f"An agent would fail: {problem}")
    policies = {*re.findall(rf"\bpolicy\s*:\s*{QUOTED}", text), *words & {*surroundings.config.policies}}
    for name in sorted(policies):
        try:
            surroundings.policy(name)
        except Refused as problem:
            workflow.warnings.append(f"An agent would fail: {problem}")
    workflow.deferred = [
        "Each call's options, model and limits",
        "Roles, policies and workflows whose names are computed, which the fingerprint does not cover",
    ]
