"""Stops a job whose agents keep failing, before the rest of its work is paid for."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from bot.core.data.recipes import Recipe
from bot.core.errors import Status, Stopped
from bot.core.ids import digest
from bot.journal.checkpoints import Checkpoint
from bot.journal.records import Call
from bot.workflow.js.options import AgentCall
from bot.workflow.run import Run

WINDOW, FAILING_SHARE, MIN_FAILING_UNITS = 20, 0.75, 5
"""A role is failing when that share of its last agents failed, on at least that many units of work."""
MAX_REASON_LENGTH = 300
MAX_REJECTIONS = 3
"""A reviewer's rejection is a failure only when no repair is left."""
_HALTED = Checkpoint("halted {}", bool)
"""Whether failing agents have already stopped the run with these models and this recipe."""


class TooManyFailures(Stopped):
    """Ends a run and keeps its finished work. It counts as failed, since a person must find the cause."""

    status = Status.FAILED


@dataclass(frozen=True)
class _Failure:
    unit: str
    reason: str


def record_first_halt(run: Run, recipe: Recipe | None) -> bool:
    """Record that failures stop the run. Return False if they did before, since a resume must go on."""
    halted = _HALTED.of(digest(str(run.session.model), str(run.session.review_model), recipe))
    if run.journal.checkpoints.get(halted):
        return False
    run.journal.checkpoints.put(halted, True)
    return True


class FailureWatch:
    """Stops new agents of a role when most of that role's recent agents have failed.

    Each role is counted separately, or authors that succeed would hide reviewers that all fail.
    """

    def __init__(self, run: Run, recipe: Recipe | None = None) -> None:
        self._run, self._recipe = run, recipe
        self._recent: defaultdict[str, deque[_Failure | None]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._rejections: Counter[str] = Counter()
        self._stopped = False

    def record(self, call: AgentCall, record: Call, value: Any) -> None:
        """Count an agent that has ended as a success or a failure."""
        unit, reason = call.step_id or record.key, record.error
        if call.reviews and value and not any(verdict["approved"] for verdict in value):
            units = [self._identify_work(change_id) or unit for change_id in call.reviews]
            self._rejections.update(units)
            if self._rejections[units[0]] < MAX_REJECTIONS:
                return
            reason = f"the change was rejected {MAX_REJECTIONS} times: {value[0]['reason']}"
        self._recent[_get_role_name(call)].append(_Failure(unit, reason) if reason else None)

    def _identify_work(self, change_id: str) -> str | None:
        """Return the id of a change's first site, which its repairs have too."""
        change = self._run.journal.change(change_id)
        return change.sites[0].id if change and change.sites else None

    def check(self, call: AgentCall) -> None:
        """Raise TooManyFailures if the call's role is failing. Other roles may still finish their work."""
        role = _get_role_name(call)
        recent = self._recent[role]
        failures = [failure for failure in recent if failure]
        if (
            len(failures) < FAILING_SHARE * len(recent)
            or len({it.unit for it in failures}) < MIN_FAILING_UNITS
        ):
            return
        self._stopped = self._stopped or record_first_halt(self._run, self._recipe)
        if self._stopped:
            raise TooManyFailures(
                f"{len(failures)} of the last {len(recent)} {role} agents did not succeed, so no more were "
                "started. Mend the cause, or try another model; a resume goes on regardless. "
                f"The last failure: {shorten(failures[-1].reason, MAX_REASON_LENGTH)}"
            )


def _get_role_name(call: AgentCall) -> str:
    return call.agent_type or "general-purpose"
