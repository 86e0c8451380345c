from pathlib import Path

import pytest

from bot.core.data.usage import Usage
from bot.core.errors import Status
from tests.crew import BRANCH, MIGRATE, modules
from tests.fakes.model import call, say, turns
from tests.journals import recorded
from tests.projects import Project

BY_RULE = (*MIGRATE, "--rewrite", "new($A)")


def remaining(wf):
    return [run["run_id"] for run in wf.json("runs", "list")["runs"]]


def finished(project, status=Status.DONE, requests=1):
    with recorded(project, status=status) as journal:
        journal.record.usage = Usage(requests)
    return journal.record.id


def test_resumable_runs_go_only_by_force_and_live_ones_never(project, wf):
    spent = [finished(project), finished(project, Status.FAILED, requests=0)]
    resumable = [finished(project, status) for status in (Status.STOPPED, Status.WAITING, Status.FAILED)]
    report = Path(wf.json("runs", "report", spent[0])["path"])
    with recorded(project) as live:
        assert set(wf.json("runs", "clean")["removed"]) == set(spent)
        assert "can be resumed" in wf.json("runs", "clean", resumable[0], code=2)["error"]
        assert set(wf.json("runs", "clean", "--all")["removed"]) == set(resumable)
        assert "still running" in wf.json("runs", "clean", "last", "--force", code=2)["error"]

    assert remaining(wf) == [live.record.id]
    assert not report.exists()


def test_names_and_age_narrow_what_goes(project, wf):
    first, second = finished(project), finished(project)

    assert wf.json("runs", "clean", "--older-than", "1h")["removed"] == []
    assert "not an age" in wf.json("runs", "clean", "--older-than", "soon", code=2)["error"]
    assert wf("runs", "clean", first, "nothing").code == 2
    assert wf.json("runs", "clean", first[:6], "--older-than", "0d")["removed"] == [first]
    assert remaining(wf) == [second]


def test_a_migration_is_kept_until_its_branch_is_merged(project, wf):
    project.commit(modules("a"))
    run_id = wf.json(*BY_RULE)["run_id"]
    assert "neither in a pull request nor merged" in wf("runs", "clean").out
    assert project.git("for-each-ref", f"refs/wf-bot/{run_id}")

    project.git("merge", "--ff-only", BRANCH)

    assert wf.json("runs", "clean")["removed"] == [run_id]
    assert not project.git("for-each-ref", f"refs/wf-bot/{run_id}")


def test_a_migration_goes_once_it_is_published(project, wf, github):
    project.commit(modules("a"))
    github.host(project)
    run_id = wf.json(*BY_RULE)["run_id"]
    wf.json("publish", run_id)

    assert run_id in wf.json("runs", "clean")["removed"]


@pytest.fixture
def worktree(project, wf, model):
    project.commit({"w.js": "await agent('Write', {isolation: 'worktree'})"})
    model.answer = turns(call("write_file", file_path="new.txt", content="new\n"), say("Done."))
    (shown,) = wf.json("run", "w.js", *model.flags)["worktrees"]
    return Project(Path(shown.partition(" (")[0]))


def test_a_worktree_goes_and_its_commit_stays_on_its_branch(project, wf, worktree):
    (branch,) = wf.json("runs", "clean")["branches"]

    assert not worktree.root.exists()
    assert project.show(branch, "new.txt") == b"new\n"
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("detached", [False, True])
def test_work_that_only_a_worktree_holds_goes_only_by_force(wf, worktree, detached):
    worktree.write({"new.txt": "mine\n"})
    if detached:
        worktree.git("checkout", "--quiet", "--detach")
        worktree.commit({})

    assert "that its branch lacks" in wf.json("runs", "clean")["kept"][0]["reason"]
    assert (worktree.root / "new.txt").read_text() == "mine\n"
    assert wf.json("runs", "clean", "--force")["removed"]
    assert not worktree.root.exists()
