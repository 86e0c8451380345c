"""The user's checkout as people really have it, through the command line."""

import re

import pytest

from bot.sandbox.backends import bubblewrap
from bot.verify.checks.runner import LOGS_KEPT
from tests.crew import BRANCH, MIGRATE, Crew, edit, modules, statuses
from tests.fakes.model import call, say, turns

SAVED = {
    "-dash [x]*.py": b"\xef\xbb\xbfvalue = old(1)\r\n\x0c\r\nlast = 2",
    "q\"uo'te $(é).py": b"# -*- coding: latin-1 -*-\n# caf\xe9\r\nvalue = old(1)\n",
}


def test_a_sweep_from_a_hook_in_a_subfolder_of_a_detached_worktree(project, wf, model, tmp_path, monkeypatch):
    project.commit(SAVED | {"docs/index.md": ""})
    project.git("worktree", "add", "--quiet", "--detach", tmp_path / "linked")
    for hook in ("post-checkout", "reference-transaction", "pre-commit"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {tmp_path}/hook-ran\n"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    model.answer = Crew()
    check = 'for file in {files}; do grep -q -e "= new(1)" -- "$file" || exit 1; done'

    with monkeypatch.context() as inherited:
        inherited.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
        inherited.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
        wf.json(*MIGRATE, "-C", tmp_path / "linked/docs", "--check", check, *model.flags)

    assert {path: project.show(BRANCH, path).replace(b"new(", b"old(") for path in SAVED} == SAVED
    assert all(b"new(1)" in project.show(BRANCH, path) for path in SAVED)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["linked", "project"]


def test_a_server_that_drops_tools_fails_the_sites_and_is_named(project, wf, model):
    project.commit(modules("a"))
    model.answer = lambda request: say("There is nothing to change.")

    result = wf.json(*MIGRATE, *model.flags, code=1)

    assert statuses(result) == {"a.py:1": "failed"} and "drops `tools`" in result["sites"][0]["reason"]


def test_a_server_that_passed_the_authors_tools_is_not_blamed_for_a_reviewers_prose(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew(reviewer=lambda request: say("Looks right."))

    (site,) = wf.json(*MIGRATE, *model.flags, code=1)["sites"]

    assert "did not hand in a valid result" in site["reason"] and "server" not in site["reason"]


@pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs the sandbox")
def test_a_worktree_agent_cannot_reach_a_siblings_tree(project, wf, model):
    script = """
    const first = await agent("First", {isolation: "worktree"});
    return [first, await agent(first, {isolation: "worktree"})];
    """
    project.commit(modules("a") | {"two.js": script})

    def answer(request):
        if request.prompt == "First":
            return turns(edit("a.py", "old", "new"), "Done.")(request)
        sibling = re.search(r"preserved: (\S+)", request.prompt)[1]
        intrusions = [
            edit(f"{sibling}/a.py", "new", "mine"),
            call("run_shell_command", command=f"cd {sibling} && echo mine > a.py"),
        ]
        return turns(intrusions, lambda request: request.last)(request)

    model.answer = answer

    first, second = wf.json("run", "two.js", *model.flags)["result"]

    assert "outside" in second and "No such file" in second
    assert project.git("-C", re.search(r"preserved: (\S+)", first)[1], "status", "--porcelain") == ""


def test_check_logs_are_few_and_go_with_clean(project, wf):
    project.commit(modules("a"))
    project.write({f".git/wf-bot/logs/{n}.log": "" for n in range(2 * LOGS_KEPT)})

    error = wf.json(*MIGRATE, "--rewrite", "new($A)", "--check", "false", code=2)["error"]

    logs = list(project.root.glob(".git/wf-bot/logs/*"))
    assert len(logs) == LOGS_KEPT and any(str(log) in error for log in logs)
    wf.json("runs", "clean")
    assert not list(project.root.glob(".git/wf-bot/logs/*"))
