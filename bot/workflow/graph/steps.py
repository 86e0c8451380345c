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

PASSED_ON = ("schema", "model", "effort", "tools", "isolation", "label", "phase")
SHARED_CHECKOUT = "the checkout"
CALL = re.compile(r"^agent\((?:\{(\w+)\})?\)")


@dataclass(frozen=True)
class GraphStep:
    name: str
    node: Node
    options: dict[str, Any]
    """For agent(), less those that come from other nodes."""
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
    """At least: its inputs come on top."""
    shortfall: str | None
    """Why its token limit cannot hold that request."""
    writes_in: str | None
    """The folder that it may write, if others can too."""

    @property
    def most_agents(self) -> int:
        return self.node.for_each.max_items if self.node.for_each else 1


def plan_step(
    graph: Graph, name: str, surroundings: ValidationContext, found: list[Problem]
) -> GraphStep | None:
    """None if problems were added to `found`. A bad option is set aside, so that the next is found too."""
    node, before = graph.nodes[name], len(found)
    options = _options(graph, name) | ({"reviews": [{"id": "?"}]} if node.reviews else {})

    def blame(key: str, text: object) -> None:
        written = "role" if key == "agentType" and node.role else key
        found.append((("nodes", name, written), f"{name}: {text}"))
        options.pop(key, None)

    for key, look_up, named in (
        ("agentType", surroundings.role, node.role or node.agent_type),
        ("policy", surroundings.policy, node.policy),
    ):
        try:
            if named:
                look_up(named)
        except Refused as error:
            blame(key, error)
    while True:
        try:
            step = _briefed(graph, name, parse_call(node.prompt, options), surroundings)
        except (Refused, AgentFailed, BadCall) as error:
            text = CALL.sub(lambda call: call[1] or "a node", str(error))
            # The first option that an error names is the one at fault.
            key = next((word for word in re.findall(r"\w+", text) if word in options), "")
            blame(key, text)
            if not key:
                return None
        else:
            return step if len(found) == before else None


def _briefed(graph: Graph, name: str, call: AgentCall, surroundings: ValidationContext) -> GraphStep:
    node, role = graph.nodes[name], surroundings.role(call.agent_type or DEFAULT_ROLE)
    schema: dict[str, Any] | None = {} if call.verify or call.reviews else call.schema
    # An unknown default policy is reported once, and not for each node.
    named = [surroundings.policies[call.policy]] if call.policy in surroundings.policies else []
    restrictions = (call.restriction, *named, *surroundings.launch)
    briefing = surroundings.briefings.brief(call.prompt, role, schema, restrictions, Limits(**call.limits))
    policies = tuple(dict.fromkeys(each.policy for each in briefing.policy.restrictions if each.policy))
    if call.verify and not briefing.can_write:
        raise Refused(f"verify needs a tool that writes. Its policies: {', '.join(policies) or 'none'}.")
    alone = call.isolation or find_continued_change(graph, node) or not briefing.can_write
    return GraphStep(
        name=name,
        node=node,
        options=_options(graph, name),
        role=role.name,
        model=_model(call, role, surroundings.config),
        effort=call.effort or role.effort,
        policies=policies,
        tools=tuple(tool.spec.name for tool in briefing.tools) + ((ASK_USER,) if call.ask_user else ()),
        asks=tuple(tool.spec.name for tool in briefing.tools if briefing.policy.asks(tool.names)),
        servers=briefing.servers,
        limits=briefing.limits,
        first_request_tokens=briefing.first_request_tokens,
        shortfall=briefing.problem,
        writes_in=None if alone else call.working_dir or SHARED_CHECKOUT,
    )


def _options(graph: Graph, name: str) -> dict[str, Any]:
    node = graph.nodes[name]
    own = {key: limit for key, limit in asdict(node.limits).items() if limit}
    verify = node.verify and {
        "scope": node.verify.scope,
        "sites": node.verify.sites,
        "widen": node.verify.widen,
    }
    options = {key: getattr(node, key) for key in PASSED_ON} | {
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


def _model(call: AgentCall, role: Role, config: Config) -> str | None:
    """None until a launch has one. A bare name then takes its provider."""
    default = choose_model(config)
    named = call.model or role.model or (config.review_model if call.reviews else None)
    if named and (default or ":" in named):
        return str(parse_model(named, default))
    return named or (str(default) if default else None)
