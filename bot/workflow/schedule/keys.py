"""A call's resume key: everything that could change its answer, and nothing else."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from bot.agent.policy import Restriction
from bot.agent.tools.names import SYMBOL, normalize_tool_name
from bot.core.data.recipes import Recipe
from bot.core.errors import AgentFailed, Refused
from bot.core.ids import digest
from bot.workflow.js.options import AgentCall
from bot.workflow.run import Run
from bot.workflow.schedule.call_settings import choose_call_model, load_call_policies, load_call_role


async def compute_resume_key(run: Run, call: AgentCall, recipe: Recipe) -> str:
    """Return the key under which the journal stores this call's result.

    Identical calls are numbered, so each gets its own key, and the same one in every attempt.
    """
    written = replace(
        call,
        step_id=None,
        label=None,
        phase=None,
        stall_ms=None,
        tools=call.tools and _normalize_tools(call.tools),
        disallowed_tools=_normalize_tools(call.disallowed_tools or ()),
    )
    # Newer options are left out and not blanked, so that the keys of stored runs stay the same.
    unused = ("shared",) if call.with_reads else ("shared", "with_reads")
    fields = {name: value for name, value in msgspec.to_builtins(written).items() if name not in unused}
    if not call.alongside:
        del fields["alongside"]
    if call.verify and not call.verify.split:
        del fields["verify"]["split"]
    identity = digest(
        fields, _describe_agent(run, call), await _describe_starting_tree(run, call, recipe), length=24
    )
    run.scheduler.identical_calls[identity] += 1
    return f"{identity}-{run.scheduler.identical_calls[identity]}"


def _normalize_tools(tools: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({normalize_tool_name(name) for name in tools}))


def _omit_newer_tools(policy: Restriction) -> Restriction:
    """Leave out `read_symbol`, which stored keys lack. It shows nothing that `read_file` does not."""
    return replace(policy, allow=policy.allow and tuple(name for name in policy.allow if name != SYMBOL))


def _describe_agent(run: Run, call: AgentCall) -> object:
    """Return the call's role, model and policies, or None if one of them cannot be used."""
    try:
        policies = [_omit_newer_tools(policy) for policy in load_call_policies(run, call)]
        return load_call_role(run, call), str(choose_call_model(run, call)), policies
    except (AgentFailed, Refused):
        return None  # The call fails when it runs, and failures are not replayed.


async def _describe_starting_tree(run: Run, call: AgentCall, recipe: Recipe) -> object:
    """Return a value that changes when the files that the call starts from, or its checks, change."""
    standard = call.verify and (recipe.checks, recipe.format, recipe.allow)
    if call.working_dir:
        return run.scheduler.folders.versions[run.scheduler.folders.resolve(call.working_dir)], standard
    if call.verify or call.reviews:
        return standard  # These start from the run's base, which a resume keeps.
    return await run.scheduler.pin_head_tree(), call.isolation or run.scheduler.folders.versions[
        run.scheduler.folders.checkout
    ]
