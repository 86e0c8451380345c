import json
import os
import pty
import select
import shlex
import signal

import pytest

from tests.crew import done, edit, verdicts
from tests.fakes.model import call, delay, output, turns
from tests.graphs import LIST, asked, by_node, fan_out, requests_of, saved, states

CAREFUL = {".wf-bot/config.yml": "policies: {careful: {allow: [read_file], ask: [write_file]}}"}
WRITE = call("write_file", file_path="out.txt", content="written")


def reasons(result):
    return [(wait["node"], wait["reason"]) for wait in result["waiting"]]


def test_a_graph_waits_for_each_reason_in_its_own_process_and_repeats_no_request(project, wf, model):
    nodes = {
        "write": {"policy": "careful"},
        "aside": {},
        "later": {"needs": ["aside"]},
        "talk": {"needs": ["write"], "ask_user": True},
        "end": {"needs": ["talk"], "acceptance": "manual"},
    }
    project.commit(CAREFUL | saved(nodes))
    model.answer = by_node(
        write=turns(WRITE, "wrote"),
        talk=turns(call("ask_user", question="Which release?"), lambda request: f"It is {request.last}"),
    )

    def waits(*args):
        process = wf.spawn(*args, "--yes", "--json")
        result = json.loads(process.communicate()[0])
        assert (process.returncode, result["status"]) == (3, "waiting")
        return result

    first = waits("run", "g", *model.flags)
    assert reasons(first) == [("write", "permission")]
    assert states(first) == {
        "write": "waiting",
        "aside": "done",
        "later": "done",
        "talk": "blocked",
        "end": "blocked",
    }
    assert not (project.root / "out.txt").exists()
    command = first["waiting"][0]["commands"][0]
    assert command in wf("runs", "show", "last").out
    assert wf(*shlex.split(command)[1:]).code == 0
    assert reasons(waits("runs", "resume", "last")) == [("talk", "message")]
    wf.json("runs", "answer", "last", "talk", "--message", "2.0")
    assert reasons(waits("runs", "resume", "last")) == [("end", "acceptance")]
    wf.json("runs", "answer", "last", "end", "--accept")

    assert wf.json("runs", "resume", "last")["result"]["talk"] == "It is 2.0"
    assert sorted(asked(model)) == ["aside", "end", "later", "talk", "talk", "write", "write"]
    assert (project.root / "out.txt").read_text() == "written"
    assert [node for node in nodes if "ask_user" in requests_of(model, node)[0].tools] == ["talk"]


def test_a_permission_holds_for_one_call_and_a_denial_says_why(project, wf, model):
    project.commit(CAREFUL | {"s.js": "return agent('do it', {policy: 'careful', node: 'w'})"})
    second = call("write_file", file_path="second.txt", content="x")
    model.answer = turns([WRITE, second], lambda request: request.last)
    wf.json("run", "s.js", *model.flags, code=3)

    assert "--allow or --deny" in wf.json("runs", "answer", "last", "w", "--accept", code=2)["error"]
    wf.json("runs", "answer", "last", "w", "--allow")
    assert "second.txt" in wf.json("runs", "resume", "last", code=3)["waiting"][0]["question"]
    wf.json("runs", "answer", "last", "w", "--deny", "--message", "One is enough.")

    assert "One is enough." in wf.json("runs", "resume", "last")["result"]
    assert sorted(path.name for path in project.root.glob("*.txt")) == ["out.txt"]
    assert "w has ended" in wf.json("runs", "answer", "last", "w", "--allow", code=2)["error"]


@pytest.mark.parametrize("schema", [None, LIST])
def test_a_message_sends_a_result_back_as_often_as_it_takes(project, wf, model, schema):
    project.commit(saved({"a": {"acceptance": "manual", "schema": schema}}))
    model.answer = lambda request: output({"items": [request.turn]}) if schema else f"take {request.turn}"
    wf.json("run", "g", *model.flags, code=3)

    for flags in (), ("--reject",), (), ():
        wf.json("runs", "answer", "last", "a", *flags, "--message", "Shorter.")
        assert reasons(wf.json("runs", "resume", "last", code=3)) == [("a", "acceptance")]
    wf.json("runs", "answer", "last", "a", "--accept", "--message", "Add a title.")

    assert wf.json("runs", "resume", "last")["result"]["a"] in ("take 6", {"items": [6]})
    assert "Shorter." in model.requests[1].last and "Add a title." in model.requests[5].last


def test_a_rejection_stands_until_a_retry(project, wf, model):
    each = fan_out("source", acceptance="manual", optional=True)
    project.commit(saved({"source": {"schema": LIST}, "each": each, "end": {"needs": ["each"]}}))
    model.answer = by_node(source=output({"items": [1, 2, 3]}))
    wf.json("run", "g", "--concurrency", 1, *model.flags, code=3)

    wf.json("runs", "answer", "last", "each.2", "--reject")
    wf.json("runs", "resume", "last", code=3)
    assert wf.json("runs", "answer", "last", "each", "--accept")["answered"] == ["each.1", "each.3"]

    assert wf.json("runs", "resume", "last")["result"]["each"] == ["each done", None, "each done"]
    assert wf.json("runs", "resume", "last")["failures"][0]["label"] == "each.2"
    assert len(model.requests) == 5
    assert reasons(wf.json("runs", "retry", "last", "each.2", code=3)) == [("each.2", "acceptance")]


def test_a_change_is_accepted_by_its_diff_and_survives_the_wait(project, wf, model):
    fix = {"policy": "edit", "isolation": "worktree", "verify": {}, "acceptance": "manual"}
    project.commit(
        {"a.py": "old(1)\n", **saved({"fix": fix, "judge": {"needs": ["fix"], "reviews": ["fix"]}})}
    )
    model.answer = by_node(fix=[edit("a.py", "old", "new"), done()], judge=verdicts)

    assert "+new(1)" in wf.json("run", "g", *model.flags, code=3)["waiting"][0]["question"]
    wf.json("runs", "answer", "last", "fix", "--accept")

    assert project.show(wf.json("runs", "resume", "last")["batches"][0]["branch"], "a.py") == b"new(1)\n"
    assert asked(model) == ["fix", "judge"]


def test_a_commit_made_during_a_wait_costs_neither_the_work_nor_the_answer(project, wf, model):
    project.commit(saved({"a": {"policy": "edit", "acceptance": "manual"}, "b": {"needs": ["a"]}}))
    model.answer = by_node(a=turns(WRITE, "wrote"))
    wf.json("run", "g", *model.flags, code=3)

    project.commit({"out.txt": "written"})
    wf.json("runs", "answer", "last", "a", "--accept")
    resumed = wf("runs", "resume", "last")

    assert resumed.code == 0 and "HEAD has moved" in resumed.err
    assert asked(model) == ["a", "a", "b"]


def test_show_puts_each_open_question_once_and_names_its_item(project, wf, model):
    project.commit(saved({"source": {"schema": LIST}, "each": fan_out("source", acceptance="manual")}))
    model.answer = by_node(source=output({"items": ["a.py", {"path": "b.py"}]}))
    ran = wf("run", "g", *model.flags)

    wf.json("runs", "answer", "last", "each.1", "--accept")
    shown = wf("runs", "show", "last").out

    assert ran.err.count("each.1 (a.py) waits for") == 1
    assert (shown.count("waits for"), shown.count("each.2 (b.py) waits for")) == (1, 1)


def test_a_call_that_was_allowed_is_not_made_again_unasked_after_an_interruption(project, wf, model):
    project.commit(CAREFUL | saved({"a": {"policy": "careful"}}))
    model.answer = turns(WRITE, "wrote")
    wf.json("run", "g", *model.flags, code=3)
    wf.json("runs", "answer", "last", "a", "--allow")

    with wf.spawn("runs", "resume", "last") as process:
        model.answer = lambda _: process.kill() or "too late"
        process.communicate()
    (project.root / "out.txt").unlink()

    assert reasons(wf.json("runs", "resume", "last", code=3)) == [("a", "permission")]
    assert not (project.root / "out.txt").exists()


def test_an_answer_does_not_renew_the_time_limit(project, wf, model):
    project.commit(saved({"a": {"acceptance": "manual", "limits": {"max_wall_time_ms": 1000}}}))
    model.answer = lambda _: delay(0.35)
    ran = wf("run", "g", *model.flags)

    while ran.code == 3 and len(model.requests) < 3:
        wf.json("runs", "answer", "last", "a", "--message", "Again.")
        ran = wf("runs", "resume", "last")

    assert ran.code == 1 and "max_wall_time_ms" in ran.err


def test_a_writer_that_waits_keeps_the_next_from_starting(project, wf, model):
    project.commit(saved({"a": {"policy": "edit", "acceptance": "manual"}, "b": {"policy": "edit"}}))
    model.answer = by_node(a=turns(WRITE, "wrote"))

    assert states(wf.json("run", "g", *model.flags, code=3)) == {"a": "waiting", "b": "blocked"}


def test_a_script_that_catches_a_wait_is_still_waiting(project, wf, model):
    project.commit({"s.js": "return agent('do it', {acceptance: 'manual'}).catch((error) => error.name)"})
    model.answer = lambda _: "ok"

    result = wf.json("run", "s.js", *model.flags, code=3)

    assert (result["result"], reasons(result)) == ("Waiting", [("1", "acceptance")])


def test_a_terminal_asks_one_question_at_a_time_and_ctrl_c_there_loses_nothing(
    project, wf, model, monkeypatch
):
    monkeypatch.setenv("TERM", "dumb")
    project.commit(saved({"a": {"acceptance": "manual"}, "b": {"acceptance": "manual"}}))
    model.answer = by_node()
    ours, theirs = pty.openpty()
    process = wf.spawn("run", "g", "--yes", "--concurrency", 1, *model.flags, stdin=theirs, stderr=theirs)

    def next_question():
        screen = b""
        while b"Accept?" not in screen:
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 65536)
        return screen.count(b"Accept?")

    try:
        assert next_question() == 1
        os.write(ours, b"y\n")
        assert next_question() == 1
        process.send_signal(signal.SIGINT)
        process.communicate()
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)

    assert wf.json("runs", "answer", "last", "b", "--accept")["answered"] == ["b"]
    assert wf.json("runs", "resume", "last")["result"] == {"a": "a done", "b": "b done"}
    assert asked(model) == ["a", "b"]
