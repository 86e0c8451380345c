"""A migration that is kept going by running it again."""

from itertools import count

import pytest

from tests.commands import WfBot
from tests.crew import MIGRATE, Crew, asked, done, migrating, modules, path_of, statuses
from tests.fakes.github_server import Fault
from tests.jobs.sweeps import BY_RULE, files_of
from tests.projects import Project

TEAMS = "abcde"


@pytest.mark.usefixtures("author_per_file")
def test_five_runs_from_fresh_clones_see_a_migration_through(project, wf, model, github, tmp_path):
    owners = "".join(f"/{team}/ @{team}\n" for team in TEAMS)
    project.commit(modules(*(f"{team}/{name}" for team in TEAMS for name in "xy")) | {"CODEOWNERS": owners})
    github.host(project)
    github.collaborators |= set(TEAMS)
    model.answer, clones = Crew(), count()

    def run():
        clone = Project(tmp_path / f"clone-{next(clones)}")
        project.git("clone", "--quiet", github.bare, clone.root)
        before = len(asked(model, "author"))
        result = WfBot(clone.root).json(*MIGRATE, "--pr", "--max-prs", 3, *model.flags)
        parts = [*result["batches"], *result["earlier"]]
        outcomes = {part["branch"].removeprefix("wf-bot/call-new/"): part["outcome"] for part in parts}
        return outcomes, sorted(map(path_of, asked(model, "author")[before:])), result

    def pull(team):
        return next(pull for pull in github.pulls.values() if pull.head == f"wf-bot/call-new/{team}")

    outcomes, paid, result = run()
    (issue,) = github.issues.values()
    assert outcomes == dict.fromkeys("abc", "opened") and len(paid) == 6
    assert {site[0] for site, status in statuses(result).items() if status == "pending"} == {"d", "e"}
    assert list(pull("b").reviewers) == ["b"] and list(pull("b").labels) == ["wf-bot"]
    assert f"#{issue.number}" in pull("b").body

    writes = len(github.writes)
    assert run()[:2] == (dict.fromkeys("abc", "current"), []) and len(github.writes) == writes

    github.merge(pull("a").number)
    github.close(pull("b").number)
    theirs = github.commit(pull("c").head, {"c/x.py": "value = new(5)\n"})
    outcomes, paid, result = run()
    assert outcomes == {"a": "merged", "b": "closed", "c": "taken over", "d": "opened", "e": "opened"}
    assert paid == ["d/x.py", "d/y.py", "e/x.py", "e/y.py"]
    assert statuses(result)["b/x.py:1"] == "left"

    github.commit("main", {"d/y.py": "value = old(2)\n"})
    outcomes, paid, _ = run()
    assert (outcomes["d"], outcomes["e"], paid) == ("updated", "current", ["d/y.py"])
    assert github.branches[pull("c").head] == theirs

    for team in "cde":
        github.merge(pull(team).number)
    outcomes, paid, _ = run()
    assert (outcomes, paid) == (dict.fromkeys("acde", "merged") | {"b": "closed"}, [])
    assert github.git("grep", "-l", "old(", "main").split() == ["main:b/x.py", "main:b/y.py"]
    assert (len(github.pulls), len(github.issues), issue.state) == (5, 1, "closed")


def test_a_batch_that_came_out_empty_lets_the_next_run_take_another(project, wf, model, github):
    project.commit(modules("a/x", "b/x", "c/x"))
    github.host(project)
    model.answer = Crew(lambda r: done([("a/x.py:1", "Not ours.")]) if "a/" in path_of(r) else migrating(r))
    options = [*MIGRATE, "--pr", "--max-prs", 1, "--max-files", 1, *model.flags]

    assert list(statuses(wf.json(*options)).values()) == ["left", "pending", "pending"]
    result = wf.json(*options)

    assert files_of(result) == {"b": ["b/x.py"]} and len(github.issues) == 1


def test_batches_that_keep_failing_do_not_hold_up_the_others(project, wf, github):
    project.commit(modules("a/x", "b/x", "c/x"))
    github.host(project)
    options = [*BY_RULE, "--check", "! grep -s new a/x.py b/x.py", "--pr", "--max-prs", 1, "--max-files", 1]

    assert list(statuses(wf.json(*options, code=1)).values()) == ["failed", "pending", "pending"]
    assert list(statuses(wf.json(*options, code=1)).values()) == ["pending", "failed", "pending"]
    assert list(statuses(wf.json(*options)).values()) == ["pending", "pending", "migrated"]
    assert len(github.pulls) == 1


def test_a_resume_after_an_outage_only_publishes_the_rest(project, wf, model, github):
    project.commit(modules("a/x", "b/x"))
    github.host(project)
    model.answer = Crew()
    github.faults.append(Fault(lambda request: github.pulls and request.method == "POST", 502, times=99))

    wf.json(*MIGRATE, "--pr", "--max-files", 1, *model.flags, code=3)
    github.faults.clear()
    resumed = wf.json("migrate", "--resume", "last")

    assert [batch["outcome"] for batch in resumed["batches"]] == ["updated", "opened"]
    assert (resumed["agents"]["dispatched"], resumed["agents"]["cached"]) == (0, 0)
