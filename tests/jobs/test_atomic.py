import pytest

from tests.crew import (
    BRANCH,
    MIGRATE,
    Crew,
    asked,
    done,
    edit,
    migrating,
    modules,
    path_of,
    rejecting,
    site_ids,
    statuses,
    verdicts,
)
from tests.fakes.model import call, costing
from tests.jobs.sweeps import BY_RULE, PYTHON, files_of, local_branches, reasons

IMPORTS_ALL = f"""{PYTHON} -c 'import sys; sys.path[0:0] = "."; import a, b'"""
BUMP = "echo 'lib==2' > requirements.txt && seq 20000 > deps.lock"


@pytest.mark.usefixtures("author_per_file")
def test_a_function_is_renamed_with_its_callers_in_one_pull_request(project, wf, model, github):
    callers = dict.fromkeys(["a.py", "b.py"], "import lib\nvalue = lib.old(1)\n")
    project.commit(callers | {"lib.py": "def old(x):\n    return x\n"})
    github.host(project)

    def author(request):
        if site_ids(request):
            return [edit(path_of(request), "old(", "new("), done()]
        assert "has no attribute 'new'" in request.prompt
        return [edit("lib.py", "old(", "new("), done()]

    model.answer = Crew(author)
    options = ["--atomic", "--max-files", 1, "--check", IMPORTS_ALL, "--pr", *model.flags]
    result = wf.json("migrate", "Rename", "--pattern", "lib.old($A)", "--lang", "python", *options)

    (pull,) = github.pulls.values()
    assert files_of(result) == {"all": ["a.py", "b.py", "lib.py"]}
    assert github.git("show", f"{pull.head}:lib.py").startswith("def new(")
    assert "lands as a whole" in asked(model, "reviewer")[0].prompt


@pytest.mark.usefixtures("author_per_file")
def test_a_module_is_moved_with_its_importers_and_survives_a_conflict(project, wf, model, github):
    importers = dict.fromkeys(["a.py", "b.py"], "from legacy import one\n")
    project.commit(importers | {"legacy.py": "one = 1\n", "legacy.txt": "Obsolete.\n"})
    github.host(project)

    def author(request):
        if site_ids(request):
            return [edit(path_of(request), "legacy", "lib.numbers"), done()]
        move = call("move_file", file_path="legacy.py", new_path="lib/numbers.py")
        return [move, call("delete_file", file_path="legacy.txt"), done()]

    model.answer = Crew(author)
    command = ["migrate", "Move", "--grep", "from legacy", "--atomic", "--check", IMPORTS_ALL, "--pr"]
    wf.json(*command, *model.flags)
    github.commit("main", {"b.py": "from legacy import one\ntwo = 2\n"})
    github.update(project)
    again = wf.json(*command, *model.flags)

    (pull,) = github.pulls.values()
    assert again["batches"][0]["outcome"] == "updated"
    assert github.git("ls-tree", "-r", "--name-only", pull.head).split() == ["a.py", "b.py", "lib/numbers.py"]


def test_an_open_atomic_pull_request_takes_in_a_new_site(project, wf, github):
    project.commit(modules("a"))
    github.host(project)
    wf.json(*BY_RULE, "--atomic", "--pr")
    github.commit("main", modules("b"))
    github.update(project)

    result = wf.json(*BY_RULE, "--atomic", "--pr")

    assert files_of(result) == {"all": ["a.py", "b.py"]} and len(github.pulls) == 1
    assert github.branches[BRANCH] == result["batches"][0]["commit"]


def test_one_failed_site_leaves_an_atomic_sweep_with_no_branch(project, wf, model):
    project.commit(modules("a", "b"))
    model.answer = Crew(
        lambda r: done() if "<diff>" in r.prompt else migrating(r),
        lambda r: rejecting(r, "b.py"),
    )

    result = wf.json(*MIGRATE, "--atomic", *model.flags, code=1)

    assert statuses(result) == {"a.py:1": "pending", "b.py:1": "failed"}
    assert not local_branches(project)


def test_an_atomic_sweep_has_no_branch_until_its_last_step_is_approved(project, wf, model):
    project.commit(modules("a"))
    crew = Crew(
        lambda r: migrating(r) if site_ids(r) else done(),
        lambda r: verdicts(r, "a.py" in r.prompt, "The definition is missing."),
    )
    model.answer = lambda request: costing(90, 10, crew(request))

    stopped = wf.json(*MIGRATE, "--atomic", "--budget", 200, *model.flags, code=3)
    rejected = wf.json("migrate", "--resume", "last", "--budget", "1m", code=1)

    assert statuses(stopped) == {"a.py:1": "pending"} and "definition is missing" in rejected["error"]
    assert not local_branches(project)


def test_an_atomic_sweep_that_fails_its_check_has_no_branch(project, wf):
    project.commit(modules("a", "b"))

    result = wf.json(*BY_RULE, "--atomic", "--check", "grep old b.py", code=1)

    assert list(reasons(result, "failed")) == ["a.py", "b.py"] and not local_branches(project)
    assert project.show(result["error"].split()[-1], "a.py") == b"value = new(1)\n"
    assert "--limit" in wf.json(*BY_RULE, "--atomic", "--limit", 1, code=2)["error"]


def test_prepare_is_a_reviewed_first_commit_and_a_second_run_costs_nothing(project, wf, model, github):
    project.commit(modules("a/x", "b/x") | {"requirements.txt": "lib==1\n"})
    github.host(project)
    model.answer = Crew()
    command = [*BY_RULE, "--prepare", BUMP, "--max-files", 1, "--pr", *model.flags]

    first = wf.json(*command)
    second = wf.json(*command)
    firsts = {project.git("rev-parse", f"{batch['commit']}^") for batch in first["batches"]}
    github.merge(min(github.pulls))
    github.update(project)
    third = wf.json(*command)

    assert (
        "+lib==2" in asked(model, "reviewer")[0].prompt and len(asked(model, "reviewer")[0].prompt) < 20_000
    )
    assert project.git("show", "--name-only", "--format=", *firsts).split() == [
        "deps.lock",
        "requirements.txt",
    ]
    assert (second["usage"]["requests"], second["batches"]) == (0, [])
    assert files_of(third) == {"b": ["b/x.py"]} and third["batches"][0]["outcome"] == "updated"
    assert len(github.pulls) == 2 and len(asked(model, "reviewer")) == 2


def test_sites_are_scouted_after_prepare_and_the_baseline_is_taken_before_it(project, wf):
    project.commit(modules("a"))

    ran = wf(*BY_RULE, "--prepare", "cp a.py b.py", "--check", "! grep -s old b.py")

    assert ran.code == 0 and "must pass together" in ran.err
    assert [project.show(ref, "b.py") for ref in (f"{BRANCH}^", BRANCH)] == [
        b"value = old(1)\n",
        b"value = new(1)\n",
    ]


def test_prepare_goes_out_alone_when_no_site_needs_an_edit(project, wf):
    project.commit({"requirements.txt": "lib==1\n"})

    assert files_of(wf.json(*BY_RULE, "--prepare", BUMP)) == {"all": ["deps.lock", "requirements.txt"]}
    assert project.git("rev-list", "--count", f"main..{BRANCH}") == "1"


def test_a_prepared_diff_that_a_gate_or_a_reviewer_refuses_costs_no_author(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew(reviewer=lambda request: verdicts(request, False, "Unrelated."))

    gated = wf.json(*MIGRATE, "--prepare", "echo '* @me' > CODEOWNERS", *model.flags, code=2)
    rejected = wf.json(*MIGRATE, "--prepare", BUMP, *model.flags, code=1)

    assert "gate codeowners" in gated["error"] and "Unrelated." in rejected["error"]
    assert not asked(model, "author") and not local_branches(project)
