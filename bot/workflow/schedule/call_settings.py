"""Chooses the role, the policies and the model for one `agent()` call."""

from bot.agent.policy import Restriction, resolve_policy
from bot.agent.roles import DEFAULT_ROLE, Role
from bot.core.errors import AgentFailed, Refused
from bot.models.names import ModelName, parse_model
from bot.workflow.js.options import AgentCall
from bot.workflow.run import Run


def load_call_role(run: Run, call: AgentCall) -> Role:
    return run.scheduler.load_role(call.agent_type or DEFAULT_ROLE)


def load_call_policies(run: Run, call: AgentCall) -> tuple[Restriction, ...]:
    """Return the policies of the role, the call and the run's settings. An unknown one fails the call."""
    try:
        named = dict.fromkeys(
            filter(None, (load_call_role(run, call).policy, call.policy, run.config.policy))
        )
        return tuple(resolve_policy(name, run.config) for name in named)
    except Refused as error:
        raise AgentFailed(str(error)) from error


def choose_call_model(run: Run, call: AgentCall) -> ModelName:
    """Return the model for a call. An unusable model that the call or its role names fails only that call."""
    named = call.model or load_call_role(run, call).model
    if not named:
        return run.session.require_model(run.session.review_model if call.reviews else run.session.model)
    try:
        return run.session.require_model(parse_model(named, run.session.model))
    except Refused as error:
        raise AgentFailed(str(error)) from error
