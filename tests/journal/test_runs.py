import pytest

from bot.core.data.usage import Usage
from bot.core.errors import Refused, Status
from bot.journal.checkpoints import Checkpoint
from bot.journal.records import Call, CallState

NUMBER = Checkpoint("number", int)


def test_a_run_is_found_by_last_or_an_unambiguous_prefix(runs):
    ids = []
    for _ in range(17):  # Two must share their first digit.
        with runs.start("run", {}) as journal:
            ids.append(journal.record.id)
    firsts = [run_id[0] for run_id in ids]

    assert runs.find("last").record.id == ids[-1]
    assert runs.find(ids[3][:7].upper()).record.id == ids[3]
    with pytest.raises(Refused, match="More than one"):
        runs.find(max(firsts, key=firsts.count))
    for name in "", "%", "nothing":
        with pytest.raises(Refused, match="No run"):
            runs.find(name)


def test_a_run_that_lost_its_process_reads_as_stopped_with_its_agents(runs):
    with runs.start("run", {}) as journal:
        journal.save_call(Call("k", 1, "a", state=CallState.RUNNING))
        assert runs.find("last").calls()[0].state is CallState.RUNNING

    found = runs.find("last")
    assert (found.record.status, found.calls()[0].state) == (Status.STOPPED, CallState.STOPPED)


def test_a_running_run_cannot_be_resumed(runs, journal):
    with pytest.raises(Refused, match="still running"), runs.resume("last", {}):
        pass


def test_a_resume_inherits_the_spending_but_not_a_request_to_cancel(runs):
    with runs.start("run", {}) as journal:
        journal.record.usage = Usage(1, 70, 30)
        journal.request_cancel()
        assert journal.cancel_requested()
        journal.end(Status.CANCELLED, "Interrupted.")

    with runs.resume("last", {}) as resumed:
        assert (resumed.record.usage.tokens, resumed.record.spent.tokens) == (0, 100)
        assert not resumed.cancel_requested()


def test_deleting_a_run_spares_other_runs_and_the_memory(runs, journal):
    journal.checkpoints.put(NUMBER, 1)
    runs.memory.put(NUMBER, 2)
    with runs.start("run", {}) as other:
        other.checkpoints.put(NUMBER, 3)

    runs.delete(other.record.id)

    assert [
        checkpoints.get(NUMBER) for checkpoints in (journal.checkpoints, runs.memory, other.checkpoints)
    ] == [1, 2, None]
