"""Journals that 82b9cf6 wrote still open, and resuming them repeats no finished call."""

import shutil

from benchmarks.crew import RENAME, Crew, role_of
from tests.crew import BRANCH, statuses
from tests.graphs import asked, by_node
from tests.panel import Panel, module, places
from tests.stored.snapshots import start_action_job


def test_a_finished_migration_is_listed_shown_and_reported(restore, tmp_path):
    stored = restore("finished_migration")
    run_id, report = stored.result["run_id"], tmp_path / "report.html"

    shown = stored.wf.json("runs", "show", run_id)
    text = stored.wf("runs", "show", run_id).out
    stored.wf.json("runs", "report", run_id, "--out", report)

    assert run_id in stored.wf("runs", "list").out
    assert (shown["status"], shown["sites"]) == ("done", stored.result["sites"])
    assert shown["usage"].items() >= stored.result["usage"].items()
    assert "wf-bot/call-new/a" in text and "reviewer:a/x.py" in text
    page = report.read_text()
    # A left site's reason, a diff, a check, and a line that only a transcript holds.
    for part in "Not ours.", "+value = new(1)", "grep -rq broken", "old_string":
        assert part in page


def test_a_finished_migration_is_published_with_its_options(restore, github):
    stored = restore("finished_migration")

    result = stored.wf.json("publish", stored.result["run_id"])

    assert statuses(result) == {"a/x.py:1": "migrated", "b/x.py:1": "migrated", "c/x.py:1": "left"}
    assert [(pull.head, pull.head_sha, pull.draft) for pull in github.pulls.values()] == [
        (batch["branch"], batch["commit"], True) for batch in stored.result["batches"]
    ]
    assert all("grep -rq broken" in pull.body for pull in github.pulls.values())


def test_resuming_a_finished_migration_is_free(restore, model):
    stored = restore("finished_migration")

    result = stored.wf.json("migrate", "--resume", "last", *model.flags)

    assert (statuses(result), model.requests) == (statuses(stored.result), [])


def test_a_stopped_migration_pays_for_no_second_scout_pilot_or_learner(restore, model):
    stored = restore("stopped_migration")
    model.answer = Crew(RENAME)

    result = stored.wf.json("runs", "resume", "last", "--budget", "1m", *model.flags)

    assert list(statuses(result).values()) == ["migrated"] * 30
    assert [site["by"] for site in result["sites"]] == ["agent"] * 5 + ["rule"] * 25
    assert stored.project.show(BRANCH, "m29.py") == b"value = new(29)\n"
    assert {role_of(request) for request in model.requests} <= {"reviewer", "other"}
    reviewed = "".join(request.prompt for request in model.requests if role_of(request) == "reviewer")
    assert [number for number in range(30) if f"+value = new({number})" in reviewed] == list(range(5, 30))


def test_a_script_goes_on_from_its_last_call_and_its_change_is_published(restore, model, github):
    stored = restore("script")
    model.answer = lambda _: "All done."

    result = stored.wf.json("runs", "resume", "last", *model.flags)
    stored.wf.json("publish", result["run_id"])

    assert result["result"] == ["Be careful.", "All done."]
    assert "Sum up" in model.requests[0].prompt
    assert {role_of(request) for request in model.requests} == {"other"}
    assert github.git("show", f"{github.pulls[1].head}:a.py") == "value = new(1)"


def test_a_waiting_graph_takes_its_answer_and_runs_only_the_rest(restore, model):
    stored = restore("waiting_graph")
    model.answer = by_node()

    assert "gate done" in stored.wf("runs", "answer", "last", "gate").err
    stored.wf.json("runs", "answer", "last", "gate", "--accept")
    (batch,) = stored.wf.json("runs", "resume", "last", *model.flags)["batches"]

    assert asked(model) == ["last"]
    assert stored.project.show(batch["branch"], "a.py") == b"value = new(1)\n"


def test_an_audit_remembers_its_findings_and_the_files_that_it_read(restore, model):
    stored = restore("audit_memory")
    model.answer = Panel()
    stored.project.commit({"b.py": module("h", "i")})

    result = stored.wf.json("audit", *model.flags)

    assert places(result) == ["a.py:12"]
    assert result["findings"][0]["id"] == stored.result["findings"][0]["id"]
    assert result["coverage"]["unchanged"] == 1
    assert not any('"a.py"' in request.prompt for request in model.requests)


def test_the_actions_state_finishes_a_migration_in_a_fresh_clone(restore, model, github, monkeypatch):
    stored = restore("action_state")
    outputs = start_action_job(
        stored.project,
        model,
        monkeypatch,
        options=f"--resume {stored.result['run-id']} --base-url {model.url}",
    )

    stored.wf("action", "plan")
    # GitHub finds a cache by its path and the start of its key.
    assert all(outputs()[name] == stored.result[name] for name in ("state", "cache-family"))
    shutil.copy(stored.folder / "state.bin", stored.project.root / outputs()["state"])
    ran = stored.wf("action", "run")

    assert (ran.code, model.requests) == (0, []), ran.out + ran.err
    assert github.git("show", f"{github.pulls[1].head}:a.py") == "value = new(1)"
