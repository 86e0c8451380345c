import signal
import threading

import pytest

from tests.crew import Crew, asked, modules
from tests.fakes.model import call, costing, delay, hang, say, status, turns

RESUME = ("--resume", "last")
TWENTY = "return await parallel(Array.from({length: 20}, (_, i) => () => agent(`Task ${i + 1}`)));"


def test_only_the_failed_one_of_twenty_runs_again(run, model):
    model.answer = lambda request: status(400) if request.prompt == "Task 3" else request.prompt
    run(TWENTY)

    model.answer = lambda request: request.prompt
    resumed = run(TWENTY, *RESUME)

    assert (resumed["agents"]["dispatched"], resumed["agents"]["cached"]) == (1, 19)
    assert resumed["result"] == [f"Task {n}" for n in range(1, 21)] and len(model.requests) == 21


def test_a_pipeline_that_ended_out_of_order_replays_in_that_order_with_no_request(run, model):
    script = """const order = [];
        const stage = async (text, item) => (await agent(text).finally(() => order.push(item))) + "!";
        await pipeline([..."abcdefgh"], stage, stage);
        return order;"""
    model.answer = lambda request: delay(0.02 * "hgfedcba".index(request.prompt[0]), request.prompt)

    first, resumed = run(script), run(script, *RESUME)

    assert first["result"] == resumed["result"] != sorted(first["result"])
    assert resumed["usage"]["requests"] == 0


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ('effort: "high", disallowedTools: ["edit", "write_file"]', 1),
        ('effort: "low", disallowedTools: ["edit"]', 1),
        ('effort: "low", disallowedTools: ["edit", "write_file"], model: "other"', 1),
        ('effort: "low", disallowedTools: ["edit", "write_file"], tools: ["read_file"]', 1),
        ('effort: "low", disallowedTools: ["WriteFile", "Edit", "edit"]', 0),
        ('effort: "low", disallowedTools: ["edit", "write_file"], label: "x", stepId: "y", phase: "z"', 0),
    ],
)
def test_only_what_could_change_the_answer_changes_the_key(run, options, requests):
    run('await agent("a", {effort: "low", disallowedTools: ["edit", "write_file"]});')

    assert run(f'await agent("a", {{{options}}});', *RESUME)["usage"]["requests"] == requests


def test_an_edited_role_or_a_new_commit_runs_again_but_a_new_url_does_not(run, project, model):
    script = 'await agent("a", {agentType: "mine"});'
    role = "---\nname: mine\ndescription: Mine\n---\n"
    project.write({".wf-bot/agents/mine.md": role + "Be brief."})
    run(script)

    assert run(script, *RESUME, "--base-url", model.url + "/")["usage"]["requests"] == 0
    project.write({".wf-bot/agents/mine.md": role + "Be thorough."})
    assert run(script, *RESUME)["usage"]["requests"] == 1
    project.commit({"a.txt": "two\n"})
    assert run(script, *RESUME)["usage"]["requests"] == 1


def test_identical_votes_are_separate_requests_and_each_replays_its_own(run, model):
    script = 'return [await agent("Vote"), await agent("Vote"), await agent("Vote")];'
    model.answer = lambda _: str(len(model.requests))

    assert run(script)["result"] == run(script, *RESUME)["result"] == ["1", "2", "3"]


def test_calls_that_followed_a_writer_in_the_checkout_run_again_with_it(run, model):
    script = 'await agent("before"); await agent("write %s"); await agent("after");'
    write = turns(lambda request: call("write_file", file_path="a.txt", content=request.prompt), "Done.")
    model.answer = lambda request: write(request) if "write" in request.prompt else "ok"
    run(script % "two")

    assert run(script % "two", *RESUME)["usage"]["requests"] == 0
    model.requests.clear()
    run(script % "three", *RESUME)
    assert {request.prompt for request in model.requests} == {"write three", "after"}


def test_a_script_that_branches_on_the_budget_replays_the_same_way(run, model):
    script = """const seen = [];
        while (budget.remaining() > 650) { await agent("More"); seen.push(budget.spent()); }
        return seen;"""
    model.answer = lambda _: costing(80, 20)

    first, resumed = run(script, "--budget", "1k"), run(script, *RESUME)

    assert first["result"] == resumed["result"] == [100, 200, 300, 400]
    assert resumed["usage"]["requests"] == 0


def test_changes_and_worktrees_come_back_with_their_calls(run, model, project):
    project.commit(modules("a"))
    script = """const text = await agent("Plain", {isolation: "worktree"});
        const verify = {sites: [{path: "a.py", line: 1}]};
        const change = await agent("Call new", {isolation: "worktree", verify});
        return [text, change, %s];"""
    model.answer = Crew(other=turns(call("write_file", file_path="b.txt", content="new"), say("Done.")))
    first = run(script % "")
    project.git("gc", "--quiet", "--prune=now")

    resumed = run(script % 'await agent("Right?", {reviews: [change]})', *RESUME)

    assert resumed["result"][:2] == first["result"] and resumed["agents"]["cached"] == 2
    assert "+value = new(1)" in asked(model, "reviewer")[0].prompt


def test_an_agent_stopped_by_the_budget_goes_on_with_its_conversation_and_edits(run, model, project):
    script = 'return await agent("a", {isolation: "worktree"});'
    model.answer = turns(costing(100, 0, call("write_file", file_path="b.txt", content="new")), "Done.")
    run(script, "--budget", "100", code=3)
    project.write({"notes.txt": "Written during the pause."})

    resumed = run(script, *RESUME, "--budget", "1m")

    assert [request.turn for request in model.requests] == [1, 2]
    assert project.show(resumed["result"].split()[-1].rstrip(")]"), "b.txt") == b"new"


def test_an_agent_whose_worktree_git_cannot_make_keeps_its_edits(run, model, project):
    script = 'return await agent("a", {isolation: "worktree"});'
    model.answer = turns(call("write_file", file_path="b.txt", content="new"), "Done.", "Done.")
    project.write({".git/worktrees": "in the way"})
    assert "the worktree cannot be created" in run(script, code=1)["error"]
    (project.root / ".git/worktrees").unlink()

    resumed = run(script, *RESUME)

    assert [request.turn for request in model.requests] == [1, 2]
    assert project.show(resumed["result"].split()[-1].rstrip(")]"), "b.txt") == b"new"


def test_an_agent_that_git_fails_goes_on_later_with_its_edits(run, wf, model, project):
    script = 'return await agent("a", {isolation: "worktree"});'
    model.answer = turns(call("write_file", file_path="b.txt", content="new"), "Done.")
    project.write({".git/refs/wf-bot": "in the way"})
    assert "update-ref" in run(script, code=1)["error"]
    assert "runs resume" in wf("runs", "show", "last").out
    (project.root / ".git/refs/wf-bot").unlink()

    resumed = run(script, *RESUME)

    assert [request.turn for request in model.requests] == [1, 2]
    assert project.show(resumed["result"].split()[-1].rstrip(")]"), "b.txt") == b"new"


@pytest.mark.parametrize(
    "fault",
    [
        "for (;;) {}",
        "const all = []; for (;;) all.push(new ArrayBuffer(1 << 26));",
        "(function deeper() { deeper(); })();",
        "await new Promise(() => {});",
    ],
)
def test_a_runaway_script_leaves_the_journal_whole(run, monkeypatch, fault):
    monkeypatch.setenv("WF_BOT_SCRIPT_SECONDS", "0.3")
    assert "script" in run(f'await agent("a"); {fault}', code=1)["error"].partition("script.js")[2]

    assert run('await agent("a");', *RESUME)["agents"]["cached"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_after_a_signal_a_resume_pays_only_for_the_call_in_flight(project, wf, model, number):
    project.commit({"script.js": 'return [await agent("a"), await agent("b")];'})
    reached = threading.Event()
    model.answer = lambda request: "ok" if request.prompt == "a" else reached.set() or hang()
    with wf.spawn("run", "script.js", *model.flags) as process:
        assert reached.wait(60)
        assert "still running" in wf.json("run", *RESUME, code=2)["error"]
        process.send_signal(number)
        _, err = process.communicate()

    model.answer = lambda _: "ok"
    resumed = wf.json("run", *RESUME)

    assert (resumed["result"], resumed["usage"]["requests"]) == (["ok", "ok"], 1)
    if number == signal.SIGINT:
        assert process.returncode == 130 and f"wf-bot runs resume {resumed['run_id']}" in err


def test_a_run_that_is_not_in_the_journal_cannot_be_resumed(run):
    assert "No run" in run("return 1;", "--resume", "12345678", code=2)["error"]
