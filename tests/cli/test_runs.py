import signal
import subprocess
import sys
import threading
import time

import pytest

from bot.core.errors import Status
from tests.fakes.model import call, costing, hang, say, status, turns
from tests.journals import agent, recorded

TWO = "phase('Read'); return [await agent('one', {label: 'first'}), await agent('two', {label: 'second'})]"


def test_with_no_runs_nothing_is_listed_found_or_created(project, wf):
    assert wf.json("runs", "list") == {"runs": []}
    assert wf.json("runs", "clean")["removed"] == []
    for action in "show", "resume", "cancel", "report":
        assert "No run" in wf.json("runs", action, "last", code=2)["error"]
    assert not (project.root / ".git/wf-bot").exists()


def test_runs_are_listed_newest_first_and_a_live_one_as_running(project, wf):
    with recorded(project, "audit") as old:
        pass
    with recorded(project) as live:
        listed = [(run["run_id"], run["status"]) for run in wf.json("runs", "list")["runs"]]
        table = wf("runs", "list", "--limit", "1").out.splitlines()

    assert listed == [(live.record.id, "running"), (old.record.id, "done")]
    assert [line.split()[:2] for line in table] == [["RUN", "STATUS"], [live.record.id, "running"]]


def test_a_stopped_run_says_how_to_go_on_and_resumes_with_a_larger_budget(project, wf, model, home):
    project.commit({"two.js": TWO})
    model.answer = lambda request: costing(900, 100, request.prompt.upper())
    run_id = wf.json("run", "two.js", "--budget", "1000", *model.flags, code=3)["run_id"]

    shown = wf("runs", "show", run_id[:5]).out
    assert all(part in shown for part in ("budget of 1,000", "Read  1 done, 1 stopped", "price not known"))
    assert shown.endswith(f"To continue: wf-bot runs resume {run_id}\n")
    assert wf("runs", "resume", "last").code == 3

    resumed = type(wf)(home).json("runs", "resume", "last", "--budget", "5k", "-C", project.root)

    assert (resumed["run_id"], resumed["result"], len(model.requests)) == (run_id, ["ONE", "TWO"], 2)
    shown = wf.json("runs", "show", "last")
    assert (shown["result"], shown["resume"]) == (["ONE", "TWO"], None)
    assert [each["cached"] for each in shown["calls"]] == [True, False]
    assert '"TWO"' in wf("runs", "show", "last").out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["last", "--bugdet", "1"], "--bugdet"), (["--budget", "1", "last"], "run first")],
)
def test_a_mistyped_resume_is_refused_and_leaves_the_run_alone(project, wf, words, complaint):
    with recorded(project, status=Status.STOPPED):
        pass

    assert complaint in wf.json("runs", "resume", *words, code=2)["error"]
    assert wf.json("runs", "show", "last")["attempt"] == 1


@pytest.mark.parametrize("mistake", [("--max-cost", "1"), ("--args", "{"), ("--model", "anthropic:x")])
def test_a_refused_resume_leaves_the_run_with_its_options_and_its_result(project, wf, model, mistake):
    project.commit({"two.js": TWO})
    wf.json("run", "two.js", *model.flags)
    shown = wf.json("runs", "show", "last")

    wf.json("runs", "resume", "last", *mistake, *(["--base-url", ""] * ("--model" in mistake)), code=2)

    assert wf.json("runs", "show", "last") == shown
    assert wf.json("runs", "resume", "last")["agents"]["cached"] == 2


def test_a_transcript_shows_the_tools_offered_and_each_call_with_its_result(project, wf, model):
    options = "{label: 'reader', stepId: 'step', tools: ['read_file']}"
    project.commit({"a.txt": "alpha\n", "read.js": f"await agent('Read it', {options})"})
    model.answer = turns([call("read_file", file_path="a.txt"), call("edit")], say("Fine."))
    wf.json("run", "read.js", *model.flags)

    shown = wf("runs", "show", "last", "reader").out

    assert shown == wf("runs", "show", "last", "1").out == wf("runs", "show", "last", "step").out
    assert model.requests[0].system.splitlines()[0] in shown
    assert "Tools offered:\n    read_file\n" in shown
    assert "Call read_file:\n    file_path: a.txt\n" in shown
    steps = wf.json("runs", "show", "last", "1")["transcript"]["steps"]
    assert [step["title"] for step in steps[3:]] == ["Result of read_file", "Error from edit", "Reply"]
    assert "alpha" in steps[3]["text"]


def test_a_failed_agent_is_shown_with_its_reason_and_its_prompt(project, wf, model):
    project.commit({"two.js": TWO})
    model.answer = lambda request: status(400, "No good") if request.prompt == "two" else "ok"
    wf.json("run", "two.js", *model.flags)

    assert "To try the failed agents again" in wf("runs", "show", "last").out
    assert all(part in wf("runs", "show", "last", "second").out for part in ("No good", "Prompt:\n    two"))


def test_among_many_agents_failures_are_shown_and_a_shared_label_is_refused(project, wf):
    with recorded(project) as journal:
        for number in range(1, 100):
            agent(journal, number, label="same")
        agent(journal, 100, "failed", error="It broke.")

    shown = wf("runs", "show", "last").out
    assert "agent-100: It broke." in shown
    assert "+ 60 more (60 done)" in shown
    assert wf("runs", "show", "last", "--all").out.count("same") == 99
    assert "99 agents are called" in wf("runs", "show", "last", "same").err
    assert "no agent called" in wf("runs", "show", "last", "101").err


def test_cancel_stops_a_live_run_so_that_it_can_be_resumed(project, wf, model):
    project.commit({"two.js": TWO})
    asked = threading.Event()
    model.answer = lambda request: "ok" if request.prompt == "one" else asked.set() or hang()
    with wf.spawn("run", "two.js", *model.flags) as process:
        try:
            assert asked.wait(60)
            assert wf.json("runs", "cancel", "last")["cancelled"]
            assert process.wait(30) == 130
        finally:
            process.kill()

    model.answer = lambda request: "ok"
    assert wf.json("runs", "resume", "last")["agents"]["cached"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_agent_has_a_transcript_while_it_runs_and_after_a_signal(project, wf, model, number):
    project.commit({"a.txt": "alpha\n", "two.js": TWO})
    asked = threading.Event()
    model.answer = turns(call("read_file", file_path="a.txt"), lambda _: asked.set() or hang())
    with wf.spawn("run", "two.js", *model.flags) as process:
        assert asked.wait(60)
        deadline = time.monotonic() + 30
        while number == signal.SIGKILL and "alpha" not in wf("runs", "show", "last", "1").out:
            time.sleep(0.2)
            if time.monotonic() > deadline:
                break
        process.send_signal(number)
        process.communicate()

    assert all(part in wf("runs", "show", "last", "1").out for part in ("stopped", "Tools offered", "alpha"))


def test_cancel_leaves_alone_whoever_has_a_dead_runs_pid(project, wf):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        with recorded(project, status=Status.RUNNING) as journal:
            journal.record.pid = stranger.pid

        assert "has already ended (stopped)" in wf("runs", "cancel", "last").out
    assert stranger.returncode == 0


@pytest.mark.parametrize(("word", "needed"), [("--help", set()), ("list", {"git", "asyncio"})])
def test_listing_runs_and_help_load_no_library_that_they_do_not_need(project, word, needed):
    with recorded(project):
        pass
    code = f"from bot.cli.main import main; main(['runs', {word!r}])"
    heavy = {"asyncio", "git", "jsonschema", "rich", "yaml"} - needed
    code += f"; import sys; sys.exit(' '.join({heavy} & set(sys.modules)) or None)"

    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, capture_output=True)

    assert (done.returncode, done.stderr) == (0, b"")
