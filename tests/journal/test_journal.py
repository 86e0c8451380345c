import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.changes import Change, Verdict
from bot.core.data.conversation import Conversation, Prompt
from bot.core.errors import Status
from bot.journal.checkpoints import RESULT_FIELDS, RESULT_TEXT
from bot.journal.records import Call, EventKind, Result
from bot.journal.runs import Runs


@pytest.mark.parametrize("key", ["k3y-0123456789abcdef", 'k3y"012345\\6789é'])
def test_a_key_reaches_no_file_of_the_journal(runs, tmp_path, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with runs.start("run", {"args": key}) as journal:
        journal.add_event(EventKind.LOG, key)
        journal.end_call(Call("k", 1, key), Result([key]), Conversation(key, [], [Prompt(key)]))
        journal.add_change(Change("base", (), summary=key))
        journal.add_verdicts("k", [Verdict("change", True, key, "model")])
        journal.checkpoints.put(RESULT_FIELDS, {"result": key})
        runs.memory.put(RESULT_TEXT, key)
        journal.end(Status.FAILED, key)

    stored = b"".join(path.read_bytes() for path in tmp_path.glob("journal.db*"))
    assert json.dumps(key)[1:-1].encode() not in stored
    assert journal.result("k").value == ["[redacted]"]


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_comes_back_as_json_would_give_it(text):
    with Runs(None).start("run", {}) as journal:
        journal.checkpoints.put(RESULT_TEXT, text)
        assert journal.checkpoints.get(RESULT_TEXT) == json.loads(json.dumps(text))


def test_a_call_that_cannot_be_stored_whole_is_not_stored(journal):
    with pytest.raises(TypeError):
        journal.end_call(Call("k", 1, "a"), Result(object()), Conversation())

    assert (journal.calls(), journal.transcript("k")) == ([], None)


def test_approval_needs_gates_a_verdict_and_no_rejection(journal):
    change = Change("base", ())
    journal.add_verdicts("one", [Verdict(change.id, True, "", "model")])
    assert not journal.approved(change.id)
    journal.add_change(change)
    assert journal.approved(change.id)
    journal.add_verdicts("two", [Verdict(change.id, False, "", "model")])
    assert not journal.approved(change.id)


def test_forgetting_a_call_forgets_its_verdicts_and_no_others(journal):
    journal.add_verdicts("k-1", [Verdict("a", True, "", "model")])
    journal.add_verdicts("k-11", [Verdict("b", True, "", "model")])

    journal.forget_result("k-1")

    assert [verdict.change for verdict in journal.verdicts()] == ["b"]
