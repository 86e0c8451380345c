"""A run keeps the branches of other work, and repeating a command makes no second branch."""

import pytest

from tests.commands import WfBot
from tests.crew import BRANCH, MIGRATE, Crew, done, edit, migrating, modules, path_of
from tests.jobs.sweeps import BY_RULE, local_branches

BOTH = {BRANCH: ["api/a.py"], f"{BRANCH}-2": ["cli/b.py"]}


def changed_by_branch(repository):
    names = local_branches(repository)
    return {name: repository.git("diff", "--name-only", f"{name}^", name).split() for name in names}


@pytest.fixture(autouse=True)
def base(project):
    return project.commit(modules("api/a", "cli/b"))


@pytest.mark.parametrize(
    "first, second",
    [
        (("--path", "api"), ("--path", "cli")),
        (("--exclude", "cli"), ("--exclude", "api")),
        (("--limit", 1), ("--since", "HEAD^")),
    ],
)
def test_runs_over_different_files_keep_both_branches_however_often_repeated(project, wf, first, second):
    project.commit({"cli/b.py": "value = old(2)\n"})
    for options in first, second, second, first:
        result = wf.json(*BY_RULE, *options)
    assert changed_by_branch(project) == BOTH
    assert [batch["branch"] for batch in result["batches"]] == [BRANCH]


def test_a_narrower_run_keeps_the_whole_and_a_wider_one_absorbs_the_part(project, wf):
    wf.json(*BY_RULE, "--path", "api")
    wf.json(*BY_RULE)
    assert changed_by_branch(project) == {BRANCH: ["api/a.py", "cli/b.py"]}
    wf.json(*BY_RULE, "--limit", 1)
    assert changed_by_branch(project) == {BRANCH: ["api/a.py", "cli/b.py"], f"{BRANCH}-2": ["api/a.py"]}


def test_another_base_gets_its_own_branch_and_a_base_that_moved_does_not(project, wf, base):
    project.git("branch", "release")
    project.commit({"api/a.py": "value = old(2)\n"})
    wf.json(*BY_RULE, "--base", "release")
    wf.json(*BY_RULE)
    newest = project.commit({"cli/b.py": "value = old(3)\n"})
    wf.json(*BY_RULE)
    assert [project.git("rev-parse", f"{name}^") for name in local_branches(project)] == [base, newest]


@pytest.mark.usefixtures("author_per_file")
def test_a_repeat_replaces_its_branch_unless_it_failed_what_the_branch_has(project, wf, model):
    for value in "2", "3":
        model.answer = Crew(lambda r, value=value: [edit(path_of(r), "old(1", f"new({value}"), done()])
        wf.json(*MIGRATE, *model.flags)
    assert local_branches(project) == [BRANCH]
    model.answer = Crew(lambda request: migrating(request) if path_of(request) == "api/a.py" else done())
    wf.json(*MIGRATE, *model.flags, code=1)
    assert project.show(BRANCH, "cli/b.py") == b"value = new(3)\n"
    assert changed_by_branch(project)[f"{BRANCH}-2"] == ["api/a.py"]


def test_other_work_goes_beside_a_branch_that_a_person_added_to(project, wf):
    wf.json(*BY_RULE, "--path", "api")
    project.git("switch", BRANCH)
    theirs = project.commit({"api/a.py": "by hand\n"})
    project.git("switch", "main")
    assert "did not write" in wf.json(*BY_RULE, "--path", "api")["notes"][0]
    wf.json(*BY_RULE, "--path", "cli")
    assert changed_by_branch(project) == BOTH and project.git("rev-parse", BRANCH) == theirs


def test_a_published_run_keeps_an_unpublished_branch(project, wf, github):
    github.host(project)
    local = wf.json(*BY_RULE, "--path", "api")
    for _ in range(2):
        wf.json(*BY_RULE, "--path", "cli", "--pr")
    wf.json("publish", local["run_id"])
    assert changed_by_branch(project) == changed_by_branch(github) == BOTH
    assert len(github.pulls) == 2


def test_a_narrower_run_takes_nothing_out_of_a_conflicted_pull_request(project, wf, github):
    github.host(project)
    wf.json(*BY_RULE, "--pr")
    github.commit("main", {"api/a.py": "value = old(2)\n"})
    github.update(project)
    for _ in range(2):
        wf.json(*BY_RULE, "--path", "api", "--pr")
    assert changed_by_branch(github) == {BRANCH: ["api/a.py", "cli/b.py"], f"{BRANCH}-2": ["api/a.py"]}
    wf.json(*BY_RULE, "--pr")
    assert changed_by_branch(github) == {BRANCH: ["cli/b.py"], f"{BRANCH}-2": ["api/a.py"]}


def test_another_clone_keeps_a_pushed_branch_that_got_no_pull_request(project, wf, github, tmp_path):
    github.host(project)
    github.fail("POST .*/pulls", 422)
    wf.json(*BY_RULE, "--path", "api", "--pr", code=1)
    project.git("clone", "--quiet", github.bare, tmp_path / "other")
    WfBot(tmp_path / "other").json(*BY_RULE, "--path", "cli", "--pr")
    assert changed_by_branch(github) == BOTH


@pytest.mark.parametrize("name", ["wf-bot", "wf-bot/call-new"])
@pytest.mark.parametrize("remote", [False, True])
def test_a_branch_in_the_way_is_refused_before_any_work(project, wf, model, github, name, remote):
    github.host(project)
    (github if remote else project).git("branch", name, "main")
    error = wf.json(*MIGRATE, *model.flags, *["--pr"] * remote, code=2)["error"]
    assert f"The branch {name} " in error and "Rename" in error
    assert not model.requests


def test_a_branch_in_the_way_fails_a_worktree_agent_before_it_is_paid(project, wf, model):
    project.commit({"edit.js": 'return await agent("Edit", {isolation: "worktree"});'})
    project.git("branch", "wf-bot")
    assert "git branch -m wf-bot" in wf("run", "edit.js", *model.flags).err
    assert not model.requests


def test_of_two_clones_that_migrate_at_once_neither_loses_its_work(project, wf, model, github, tmp_path):
    github.host(project)
    project.git("clone", "--quiet", github.bare, tmp_path / "other")

    def author(request):
        if not github.pulls:
            WfBot(tmp_path / "other").spawn(*BY_RULE, "--path", "api", "--pr").communicate()
        return [edit("api/a.py", "old(1", "new(2"), done()]

    model.answer = Crew(author)
    wf.json(*MIGRATE, "--path", "api", "--pr", *model.flags)

    assert len(github.pulls) == 1 and github.git("show", f"{BRANCH}:api/a.py") == "value = new(1)"
    assert project.show(BRANCH, "api/a.py") == b"value = new(2)\n"
