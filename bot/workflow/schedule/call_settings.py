"""Who does one call: its role, its policies and its model."""

from bot.agent.policy import Restriction, resolve_policy
from bot.agent.roles import DEFAULT_ROLE, Role
from bot.core.errors import AgentFailed, Refused
from bot.models.names import ModelName, parse_model
from bot.workflow.js.options import AgentCall
from bot.workflow.run import Run


def load_call_role(run: Run, call: AgentCall) -> Role:
    return run.scheduler.load_role(call.agent_type or DEFAULT_ROLE)


def load_call_policies(run: Run, call: AgentCall) -> tuple[Restriction, ...]:
    """The role's, the call's and the launch's. One that only this call names fails only this call."""
    try:
        named = dict.fromkeys(
            filter(None, (load_call_role(run, call).policy, call.policy, run.config.policy))
        )
        return tuple(resolve_policy(name, run.config) for name in named)
    except Refused as error:
        raise AgentFailed(str(error)) from error


def choose_call_model(run: Run, call: AgentCall) -> ModelName:
    """A model that only this call names fails only this call."""
    named = call.model or load_call_role(run, call).model
    if not named:
        return run.session.require_model(run.session.review_model if call.reviews else run.session.model)
    try:
        return run.session.require_model(parse_model(named, run.session.model))
    except Refused as error:
        raise AgentFailed(str(error)) from error
