"""A resume, and the places where its agents wrote."""

import re
from pathlib import Path

from tests.fakes.model import call, costing, output, status, turns

RESUME = ("--resume", "last")
IN_ONE_CHANGE = """const {path} = await agent("start", {isolation: "worktree", verify: {}});
    await parallel(%s.map((name) => () => agent(name, {workingDir: path})));
    return (await agent("end", {workingDir: path, verify: {}})).files;"""


def writer(request):
    """Creates the file that the prompt names."""
    if request.schema:
        return output({"summary": ""})
    return turns(call("write_file", file_path=request.prompt, content="new\n"), "Done.")(request)


def test_a_writer_that_runs_again_in_a_change_keeps_the_edits_of_those_replayed(run, model):
    names = [f"{n}.txt" for n in range(6)]
    model.answer = lambda request: status(400) if request.prompt == "0.txt" else writer(request)
    run(IN_ONE_CHANGE % names)

    model.answer = writer
    resumed = run(IN_ONE_CHANGE % names, *RESUME)

    assert (resumed["result"], resumed["agents"]["dispatched"]) == (names, 2)
    assert run(IN_ONE_CHANGE % names, *RESUME)["usage"]["requests"] == 0


def test_a_replay_does_not_bring_back_the_edit_of_a_writer_that_the_script_lost(run, model):
    model.answer = writer
    run(IN_ONE_CHANGE % ["old.txt", "kept.txt"], "--concurrency", "1")

    assert run(IN_ONE_CHANGE % ["new.txt", "kept.txt"], *RESUME)["result"] == ["kept.txt", "new.txt"]


def test_a_paused_writer_does_not_undo_one_that_overtook_it(run, model):
    model.answer = lambda request: costing(100, 0, writer(request))
    run(IN_ONE_CHANGE % ["paused.txt"], "--budget", "200", code=3)

    resumed = run(IN_ONE_CHANGE % ["first.txt", "paused.txt"], *RESUME, "--budget", "1m")

    assert resumed["result"] == ["first.txt", "paused.txt"]


def test_a_worktree_that_is_gone_comes_back_and_the_work_in_it_is_done_again(run, model, project):
    script = """const text = await agent("b.txt", {isolation: "worktree"});
        await agent("c.txt", {workingDir: text.match(/preserved: (.*) \\(/)[1]});
        return text;"""
    model.answer = writer
    text = run(script)["result"]
    path = Path(re.search(r"preserved: (.*) \(", text)[1])
    project.git("worktree", "remove", "--force", path)

    resumed = run(script, *RESUME)

    assert (resumed["result"], resumed["agents"]["cached"]) == (text, 1)
    assert sorted(each.name for each in path.glob("*.txt")) == ["a.txt", "b.txt", "c.txt"]
    assert run(script, *RESUME)["usage"]["requests"] == 0


def test_writing_or_committing_a_saved_script_neither_refuses_worktrees_nor_costs_a_resume(
    project, wf, model
):
    first, second = (f'await agent("{prompt}", {{isolation: "worktree"}});' for prompt in "ab")
    project.commit({"a.txt": "one\n"})
    project.write({".wf-bot/workflows/mine.js": first})
    assert wf.json("run", "mine", *model.flags)["failures"] == []

    project.commit({".wf-bot/workflows/mine.js": first + second})
    assert wf.json("run", *RESUME)["agents"] == {"dispatched": 1, "cached": 1, "failed": 0, "peak": 1}

    project.commit({"a.txt": "two\n"})
    assert "HEAD has moved" in wf("run", *RESUME).err and len(model.requests) == 4


def test_a_run_is_resumed_only_in_the_checkout_that_holds_its_edits(run, model, project, tmp_path):
    model.answer = writer
    run('await agent("b.txt");')
    project.git("worktree", "add", "--quiet", tmp_path / "linked")

    refused = run('await agent("b.txt");', *RESUME, "-C", tmp_path / "linked", code=2)

    assert str(project.root) in refused["error"]
