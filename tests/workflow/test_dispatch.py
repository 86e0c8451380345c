import re
from pathlib import Path

import pytest

from tests.fakes.model import call, costing, delay, hang, output, say, status, turns

EDIT = turns(call("edit", file_path="a.txt", old_string="one", new_string="two"), say("Edited."))
READ = turns(call("read_file", file_path="a.txt"), lambda request: say(request.last))
MANY = "return await parallel(Array.from({length: %d}, (_, i) => () => agent(`Task ${i}`)));"


def test_the_summary_has_the_result_the_phases_the_log_and_the_failures(run, model):
    model.answer = lambda request: status(400, "Bad request.") if request.prompt == "b" else "fine"

    result = run("""phase("One"); log("hello");
        return [await agent("a"), await agent("b", {label: "second", phase: "Two"}), await agent("c")];""")

    assert (result["result"], result["log"]) == (["fine", None, "fine"], ["hello"])
    assert result["phases"] == [{"title": "One", "agents": 1}, {"title": "Two", "agents": 2}]
    assert result["agents"] == {"dispatched": 3, "cached": 0, "failed": 1, "peak": 1}
    assert [failure["label"] for failure in result["failures"]] == ["second"]


def test_no_more_agents_run_at_once_than_the_concurrency(run, model):
    model.answer = lambda _: delay(0.05)

    assert run(MANY % 9, "--concurrency", "3")["agents"]["peak"] == 3
    assert model.peak <= 3


def test_the_agent_cap_ends_the_run(run, model, monkeypatch):
    monkeypatch.setenv("WF_BOT_MAX_AGENTS", "3")

    assert "cap of 3 agents" in run(MANY % 4, code=1)["error"]
    assert len(model.requests) <= 3


def test_a_script_that_throws_still_reports_its_agents(run):
    result = run('await agent("a");\nthrow new Error("Boom");', code=1)

    assert "script.js:2" in result["error"] and result["agents"]["dispatched"] == 1


def test_a_script_with_no_agent_needs_no_model_and_one_with_an_agent_is_refused(project, wf):
    project.write({"none.js": "return args.n + 1;", "one.js": 'return await agent("a");'})

    assert wf.json("run", "none.js", "--args", '{"n": 1}')["result"] == 2
    refused = wf.json("run", "one.js", code=2)
    assert "ANTHROPIC_API_KEY" in refused["error"] and refused["failures"] == []


def test_a_spent_budget_stops_the_run_resumably(run, model):
    model.answer = lambda _: costing(80, 20)

    result = run(MANY % 5, "--budget", "200", "--concurrency", "1", code=3)

    assert result["status"] == "stopped" and len(model.requests) == 2
    assert run(MANY % 5, "--resume", "last", "--budget", "1k")["usage"]["requests"] == 3


def test_max_cost_uses_real_prices_and_refuses_a_model_without_one(run, model):
    model.answer = lambda _: costing(100_000, 0)
    limit = ("--max-cost", "0.3", "--concurrency", "1")

    assert "not known" in run(MANY % 5, *limit, code=2)["error"]
    stopped = run(MANY % 5, *limit, "--model", "openai:gpt-4o", code=3)

    assert (stopped["usage"]["requests"], stopped["usage"]["cost_usd"]) == (2, 0.5)


def test_a_bad_key_stops_the_run_once_and_fails_no_agent(run, model):
    model.answer = lambda _: status(401)

    result = run(MANY % 200, "--concurrency", "4", code=3)

    assert result["failures"] == [] and len(model.requests) <= 4


def test_a_call_may_name_another_providers_model(run, model, monkeypatch):
    script = 'return await agent("a", {model: "anthropic:claude-sonnet-4-5"});'
    assert "ANTHROPIC_API_KEY" in run(script)["failures"][0]["error"]

    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    run(script)

    assert [(request.wire, request.model) for request in model.requests] == [
        ("messages", "claude-sonnet-4-5")
    ]


def test_a_stalled_agent_gets_three_attempts(run, model):
    model.answer = lambda _: hang()

    assert "stalled" in run('return await agent("a", {stallMs: 100});')["failures"][0]["error"]


def test_a_worktree_with_changes_is_preserved_and_serves_as_a_working_dir(run, model, project):
    model.answer = lambda request: (EDIT if request.prompt == "edit" else READ)(request)

    text, seen = run("""const text = await agent("edit", {isolation: "worktree"});
        return [text, await agent("read", {workingDir: text.match(/preserved: (.*) \\(/)[1]})];""")["result"]

    path, branch = re.fullmatch(r"Edited\.\n\n\[worktree preserved: (.+) \(branch (.+)\)\]", text).groups()
    assert "two" in seen and (Path(path) / "a.txt").read_text() == "two\n"
    assert f"branch refs/heads/{branch}" in project.git("worktree", "list", "--porcelain")
    assert (project.root / "a.txt").read_text() == "one\n" and not project.git("status", "--porcelain")


def test_a_worktree_without_changes_leaves_nothing(run, project):
    assert run('return await agent("a", {isolation: "worktree"});')["result"] == "ok"
    assert len(project.git("worktree", "list").splitlines()) == len(project.git("branch").splitlines()) == 1


def test_under_a_schema_the_summary_names_the_worktree(run, model):
    model.answer = turns(call("write_file", file_path="b.txt", content="new"), output({"ok": True}))

    result = run('return await agent("a", {isolation: "worktree", schema: {type: "object"}});')

    assert result["result"] == {"ok": True} and "(branch wf-bot/agent-" in result["worktrees"][0]


@pytest.mark.parametrize(
    ("options", "where", "cause"),
    [
        ('{isolation: "remote"}', "project", "not available in this build"),
        ('{isolation: "worktree"}', "dirty", "uncommitted changes"),
        ('{isolation: "worktree"}', "linked", "pass it as workingDir"),
        ('{isolation: "worktree"}', "plain", "not a git repository"),
        ('{workingDir: "."}', "project", "workingDir"),
        ('{workingDir: "../plain"}', "project", "workingDir"),
        ('{agentType: "nobody"}', "project", "agent({agentType}): agent type 'nobody' not found"),
        ('{disallowedTools: ["Bash"]}', "project", "names no tool"),
        ('{reviews: [{id: "forged"}]}', "project", "verified no change"),
    ],
)
def test_a_call_that_cannot_start_is_null_with_its_reason(
    run, model, project, tmp_path, options, where, cause
):
    (tmp_path / "plain").mkdir()
    project.git("worktree", "add", "--quiet", tmp_path / "linked")
    if where == "dirty":
        where = "project"
        project.write({"a.txt": "changed"})

    result = run(f'return await agent("a", {options});', "-C", tmp_path / where)

    assert result["result"] is None and cause in result["failures"][0]["error"]
    assert not model.requests


def test_a_verified_author_works_from_the_base_though_the_checkout_is_dirty(run, model, project):
    project.write({"a.txt": "changed"})
    model.answer = turns(EDIT, output({"summary": "Two."}))

    change = run('return await agent("a", {isolation: "worktree", verify: {scope: ["a.txt"]}});')["result"]

    assert (change["files"], change["summary"], change["left"]) == (["a.txt"], "Two.", [])
    assert "-one\n+two" in change["diff"]


def test_writers_in_one_change_do_not_undo_each_other(run, model):
    def answer(request):
        if request.schema:
            return output({"summary": ""})
        return turns(call("write_file", file_path=request.prompt, content="new\n"), "Done.")(request)

    model.answer = answer
    result = run("""const {path} = await agent("start", {isolation: "worktree", verify: {}});
        await parallel(["b.txt", "c.txt"].map((name) => () => agent(name, {workingDir: path})));
        return (await agent("end", {workingDir: path, verify: {}})).files;""")

    assert result["result"] == ["b.txt", "c.txt"]
