"""What a person can do to one node of a run: answer its question, or have it run again."""

from collections import defaultdict
from collections.abc import Collection

from bot.core.errors import Refused
from bot.core.text.wording import did_you_mean
from bot.journal.checkpoints import SWEEP, Checkpoint
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState
from bot.workflow.questions.waits import (
    ANSWER_FLAGS,
    STEERED,
    Wait,
    WaitAnswer,
    WaitReason,
    get_node_name,
    load_waits,
    save_wait,
)

NEEDS = Checkpoint("needs", dict[str, tuple[str, ...]])
"""For each node of the run's graph, the nodes that it depends on."""
STATE_DESCRIPTIONS = {
    CallState.DONE: "has ended: it is done",
    CallState.FAILED: "has ended: it failed",
    CallState.STOPPED: "was stopped, and goes on when the run is resumed",
}


def find_node_waits(journal: Journal, node: str) -> list[Wait]:
    """Return the questions that a node waits on, or refuse if it has none. A fan-out includes its items."""
    calls = _find_node_calls(journal, node)
    if waits := load_waits(journal, calls):
        return waits
    states = {call.state for call in calls}
    if not states <= STATE_DESCRIPTIONS.keys():
        raise Refused(f"{node} is still at work, and waits for nothing.")
    state = next(state for state in reversed(STATE_DESCRIPTIONS) if state in states)
    again = f"`wf-bot runs retry {journal.record.id} {node}` does it again."
    raise Refused(f"{node} {STATE_DESCRIPTIONS[state]}. It waits for nothing. {again}")


def answer_node(journal: Journal, node: str, reason: WaitReason | None, given: WaitAnswer) -> list[Wait]:
    """Store an answer to a node's questions, and return those that it answers.

    `reason` is None for a message alone. An answer can be changed until the run is resumed.
    """
    waits = find_node_waits(journal, node)
    if len(waits) > 1:
        waits = [wait for wait in waits if wait.answer is None]
        if not waits:
            raise Refused(f"Every item of {node} has its answer. To change one, name it, as in {node}.1.")
    fitting = [w for w in waits if (w.reason is reason if reason else w.reason is not WaitReason.PERMISSION)]
    if not fitting:
        raise Refused(
            f"{waits[0].format_heading()}. Answer with {' or '.join(ANSWER_FLAGS[waits[0].reason])}."
        )
    for wait in fitting:
        wait.answer = given
        save_wait(journal, wait)
    return fitting


def reset_node(journal: Journal, node: str) -> list[str]:
    """Make the next resume run the node again, and every node that depends on it. Return their names."""
    chosen = {call.key for call in _find_node_calls(journal, node)}
    needs = _load_needs(journal)
    later = _find_dependents(needs, node.partition(".")[0])
    calls = [c for c in journal.calls() if c.key in chosen or get_node_name(c).partition(".")[0] in later]
    journal.checkpoints.put(STEERED, True)
    for call in calls:
        journal.forget_result(call.key)
    journal.checkpoints.drop(SWEEP)  # Or `wf-bot publish` would send out the work that is being redone.
    return [node, *(name for name in needs if name in later)]


def _load_needs(journal: Journal) -> dict[str, tuple[str, ...]]:
    return journal.checkpoints.get(NEEDS) or {}


def _find_node_calls(journal: Journal, node: str) -> list[Call]:
    calls, needs = journal.calls(), _load_needs(journal)
    named = [
        call
        for call in calls
        if node in (get_node_name(call), needs and get_node_name(call).partition(".")[0])
    ]
    if found := named or [call for call in calls if not needs and node == call.label]:
        return found
    if node in needs:
        before = f" It needs {', '.join(needs[node])}." if needs[node] else ""
        raise Refused(f"{node} has started no agent in run {journal.record.id}.{before}")
    advice = did_you_mean(node, {*needs, *map(get_node_name, calls)})
    raise Refused(f'Run {journal.record.id} has no node "{node}".{advice}')


def _find_dependents(needs: dict[str, tuple[str, ...]], node: str) -> Collection[str]:
    """Return the nodes that depend on this one, directly or through others."""
    needed_by = defaultdict(list)
    for name, needed in needs.items():
        for each in needed:
            needed_by[each].append(name)
    found, stack = set(), [node]
    while stack:
        fresh = [name for name in needed_by[stack.pop()] if name not in found]
        found.update(fresh)
        stack += fresh
    return found
