"""Works out what each node of a graph would be: its call, model, tools and limits. It starts nothing."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from bot.agent.limits import Limits
from bot.agent.roles import DEFAULT_ROLE, Role
from bot.agent.tools.names import ASK_USER
from bot.core.errors import AgentFailed, Refused
from bot.core.serial import dump_json
from bot.core.settings.config import Config
from bot.models.names import choose_model, parse_model
from bot.workflow.catalogue.context import ValidationContext
from bot.workflow.graph.model import Graph, Node, Problem
from bot.workflow.graph.validate import find_continued_change
from bot.workflow.js.options import AgentCall, BadCall, parse_call

COPIED_OPTIONS = ("schema", "model", "effort", "tools", "isolation", "label", "phase")
SHARED_CHECKOUT = "the checkout"
ERROR_PREFIX = re.compile(r"^agent\((?:\{(\w+)\})?\)")


@dataclass(frozen=True)
class GraphStep:
    """A graph's node with its role, model, tools and limits resolved."""

    name: str
    node: Node
    options: dict[str, Any]
    """The options for agent(), except those that depend on other nodes' outputs."""
    role: str
    model: str | None
    effort: str | None
    policies: tuple[str, ...]
    tools: tuple[str, ...]
    asks: tuple[str, ...]
    """The tools whose calls wait for permission."""
    servers: tuple[str, ...]
    limits: Limits
    first_request_tokens: int
    """A lower bound, since the outputs of other nodes are added to the prompt."""
    shortfall: str | None
    """A message if the token limit is too low for that request."""
    writes_in: str | None
    """The folder that it may write in, if other nodes could write there too."""

    @property
    def most_agents(self) -> int:
        return self.node.for_each.max_items if self.node.for_each else 1


def plan_step(graph: Graph, name: str, context: ValidationContext, found: list[Problem]) -> GraphStep | None:
    """Resolve one node into a step, or add its problems to `found` and return None.

    An invalid option is removed and the node is tried again, so that all of its problems are found.
    """
    node, before = graph.nodes[name], len(found)
    options = _build_agent_options(graph, name) | ({"reviews": [{"id": "?"}]} if node.reviews else {})

    def reject_option(key: str, text: object) -> None:
        written = "role" if key == "agentType" and node.role else key
        found.append((("nodes", name, written), f"{name}: {text}"))
        options.pop(key, None)

    for key, look_up, named in (
        ("agentType", context.load_role, node.role or node.agent_type),
        ("policy", context.load_policy, node.policy),
    ):
        try:
            if named:
                look_up(named)
        except Refused as error:
            reject_option(key, error)
    while True:
        try:
            step = _build_step(graph, name, parse_call(node.prompt, options), context)
        except (Refused, AgentFailed, BadCall) as error:
            text = ERROR_PREFIX.sub(lambda call: call[1] or "a node", str(error))
            # The first option that an error names is the one at fault.
            key = next((word for word in re.findall(r"\w+", text) if word in options), "")
            reject_option(key, text)
            if not key:
                return None
        else:
            return step if len(found) == before else None


def _build_step(graph: Graph, name: str, call: AgentCall, context: ValidationContext) -> GraphStep:
    node, role = graph.nodes[name], context.load_role(call.agent_type or DEFAULT_ROLE)
    schema: dict[str, Any] | None = {} if call.verify or call.reviews else call.schema
    # An unknown default policy is reported once, and not for each node.
    named = [context.policies[call.policy]] if call.policy in context.policies else []
    restrictions = (call.restriction, *named, *context.run_restrictions)
    setup = context.setups.build(call.prompt, role, schema, restrictions, Limits(**call.limits))
    policies = tuple(dict.fromkeys(each.policy for each in setup.policy.restrictions if each.policy))
    if call.verify and not setup.can_write:
        raise Refused(f"verify needs a tool that writes. Its policies: {', '.join(policies) or 'none'}.")
    cannot_conflict = call.isolation or find_continued_change(graph, node) or not setup.can_write
    return GraphStep(
        name=name,
        node=node,
        options=_build_agent_options(graph, name),
        role=role.name,
        model=_resolve_model(call, role, context.config),
        effort=call.effort or role.effort,
        policies=policies,
        tools=tuple(tool.spec.name for tool in setup.tools) + ((ASK_USER,) if call.ask_user else ()),
        asks=tuple(tool.spec.name for tool in setup.tools if setup.policy.needs_permission(tool.names)),
        servers=setup.servers,
        limits=setup.limits,
        first_request_tokens=setup.first_request_tokens,
        shortfall=setup.exceeded_limit,
        writes_in=None if cannot_conflict else call.working_dir or SHARED_CHECKOUT,
    )


def _build_agent_options(graph: Graph, name: str) -> dict[str, Any]:
    """Translate a node's YAML keys into the options of agent()."""
    node = graph.nodes[name]
    own = {key: limit for key, limit in asdict(node.limits).items() if limit}
    verify = node.verify and {
        "scope": node.verify.scope,
        "sites": node.verify.sites,
        "widen": node.verify.widen,
    }
    options = {key: getattr(node, key) for key in COPIED_OPTIONS} | {
        "label": node.label or name,
        "phase": node.phase or name,
        "stepId": node.step_id,
        "agentType": node.role or node.agent_type,
        "workingDir": node.working_dir,
        "stallMs": node.stall_ms,
        "disallowedTools": node.disallowed_tools,
        "verify": verify,
        "policy": node.policy or graph.policy,
        "limits": asdict(graph.limits) | own,
        "acceptance": "manual" if node.acceptance == "manual" else None,
        "askUser": node.ask_user,
    }
    given = {key: value for key, value in options.items() if value is not None}
    as_json: dict[str, Any] = json.loads(dump_json(given))
    return as_json


def _resolve_model(call: AgentCall, role: Role, config: Config) -> str | None:
    """Return the node's model, with the default provider added to a bare name. None if none is set."""
    default = choose_model(config)
    named = call.model or role.model or (config.review_model if call.reviews else None)
    if named and (default or ":" in named):
        return str(parse_model(named, default))
    return named or (str(default) if default else None)
