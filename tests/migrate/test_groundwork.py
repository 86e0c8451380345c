import os
import pty
import shutil
from contextlib import suppress
from dataclasses import dataclass

import pytest

from tests.commands import WfBot
from tests.crew import BRANCH, done, edit, modules, site_ids, statuses, verdicts
from tests.fakes.model import call, output

GOAL = ("migrate", "Call new")
HELPER = "def new(x):\n    return x\n"
PLAN = {
    "grep": [r"old\("],
    "summary": "old() is going away.",
    "decisions": ["Import nothing."],
    "groundwork": "Write new() in helper.py.",
}
CI = ".github/workflows/ci.yml"


@dataclass
class Team:
    """A planner, the groundwork's author, the sites' authors and a reviewer."""

    plan: dict
    reviewer: object = verdicts

    def __call__(self, request):
        match role_of(request):
            case "planner":
                return output(self.plan)
            case "groundwork":
                return [call("write_file", file_path="helper.py", content=HELPER), done()]
            case "author":
                paths = dict.fromkeys(site.partition(":")[0] for site in site_ids(request))
                return [*(edit(path, "old(", "new(") for path in paths), done()]
            case "reviewer":
                return self.reviewer(request)
        return "Nothing to add."


def role_of(request):
    properties = (request.schema or {}).get("properties", {})
    if "left" in properties:
        return "groundwork" if "Do all of the groundwork" in request.prompt else "author"
    return "planner" if "decisions" in properties else "reviewer" if "verdicts" in properties else "other"


def roles(model):
    return [role_of(request) for request in model.requests]


def test_groundwork_is_a_reviewed_first_commit_that_later_authors_build_on(project, wf, model):
    project.commit(modules("a"))
    team = Team(PLAN)

    def answer(request):
        if role_of(request) == "author" and request.turn == 1:
            return call("read_file", file_path="helper.py")
        return team(request)

    model.answer = answer
    ran = wf(*GOAL, "--prepare", "echo ms@2 > versions.txt", *model.flags)

    author = [request for request in model.requests if role_of(request) == "author"][-1]
    assert ran.code == 0 and "First commit, which the rest builds on:\n  Write new() in helper.py." in ran.err
    assert "def new(x)" in author.results[0] and "Import nothing." in author.prompt
    assert roles(model)[:5] == ["planner", "planner", "reviewer", "groundwork", "reviewer"]
    first, second = (project.git("log", "-1", "--format=%B", commit) for commit in (f"{BRANCH}^", BRANCH))
    assert "\n    echo ms@2 > versions.txt\n" in first and "adds helper.py and versions.txt." in first
    assert second.startswith("Call new\n\nold() is going away.\n\nThis migrates 1 site. It edits a.py.")


def test_groundwork_that_stays_rejected_costs_no_other_author(project, wf, model):
    project.commit(modules("a"))
    model.answer = Team(PLAN, lambda request: verdicts(request, False, "Wrong name."))

    assert "Wrong name." in wf.json(*GOAL, *model.flags, code=1)["error"]
    assert "author" not in roles(model) and "Wrong name." in model.requests[4].prompt
    assert not project.git("branch", "--list", "wf-bot/*")
    assert "The planner wrote a new plan" in wf(*GOAL, *model.flags).err


def test_groundwork_may_be_the_whole_job(project, wf, model):
    project.commit(modules("a"))
    model.answer = Team({"groundwork": PLAN["groundwork"]})

    (batch,) = wf.json(*GOAL, *model.flags)["batches"]

    assert batch["files"] == ["helper.py"] and roles(model).count("planner") == 1
    assert project.git("log", "-1", "--format=%s", BRANCH) == "Call new"


def test_a_saved_plan_needs_no_planner_and_a_repeat_no_groundwork(project, wf, model):
    project.commit(modules("a"))
    model.answer = Team(PLAN | {"groups": [["a.py", "b.py"]]})
    wf.json(*GOAL, "--dry-run", "--save-recipe", "plan.yml", *model.flags)
    assert set(roles(model)) == {"planner"} and "- b.py" in (project.root / "plan.yml").read_text()
    model.requests.clear()

    wf.json("migrate", "--recipe", "plan.yml", *model.flags)
    assert wf.json("migrate", "--resume", "last")["usage"]["requests"] == 0
    project.commit({"other.txt": "A new commit.\n"})
    wf.json("migrate", "--recipe", "plan.yml", *model.flags)

    assert (roles(model).count("planner"), roles(model).count("groundwork")) == (0, 1)
    assert project.show(BRANCH, "helper.py") == HELPER.encode()


def test_pull_requests_carry_the_plan_and_the_groundwork_to_other_clones(
    project, wf, model, github, tmp_path
):
    project.commit(modules("a/x", "b/x", "c/x"))
    github.host(project)
    model.answer = Team(PLAN)
    command = (*GOAL, "--pr", "--max-files", 1, *model.flags)

    def run_in_new_clone(name, *options):
        project.git("clone", "--quiet", "--no-local", "--single-branch", github.bare, tmp_path / name)
        return WfBot(tmp_path / name).json(*command, *options)

    wf.json(*command, "--max-prs", 1)
    model.requests.clear()
    second = run_in_new_clone("second", "--max-prs", 2)
    github.merge(min(github.pulls))
    github.commit("main", {"helper.py": f"{HELPER}# Edited since.\n"})
    third = run_in_new_clone("third")

    assert [batch["files"] for batch in second["batches"]] == [["b/x.py", "helper.py"]]
    assert [batch["files"] for batch in third["batches"]] == [["b/x.py"], ["c/x.py"]]
    assert not {"planner", "groundwork"} & set(roles(model))


@pytest.mark.parametrize("options", [GOAL, ("migrate", "Call new", "--grep", r"old\(", "--atomic")])
def test_without_approval_a_protected_file_is_left_and_the_rest_goes_on(project, wf, model, options):
    project.commit(modules("a") | {CI: "run: old(1)\n"})
    model.answer = Team({"grep": PLAN["grep"], "paths": [CI, "a.py"]})

    ran = wf(*options, "--yes", "--json", *model.flags)

    assert (ran.code, statuses(ran.json)) == (0, {f"{CI}:1": "left", "a.py:1": "migrated"})
    assert f"will be left as they are:\n  {CI}\n  To include them, give --allow ci" in ran.err
    assert all(f"{CI}:1" not in site_ids(request) for request in model.requests)


@pytest.mark.parametrize(("options", "content"), [((), b"run: new(1)\n"), (("--yes",), b"run: old(1)\n")])
def test_only_an_answer_at_the_terminal_opens_a_protected_file(project, wf, model, options, content):
    project.commit(modules("a") | {CI: "run: old(1)\n"})
    model.answer = Team({"grep": PLAN["grep"]})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")

    process = wf.spawn(*GOAL, *options, *model.flags, stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux reports a closed terminal as an error.
        while data := os.read(keyboard, 4096):
            shown += data
    process.communicate()
    os.close(keyboard)

    assert (b"If you approve, the model may also edit" in shown) == (not options)
    assert project.show(BRANCH, CI) == content


def test_a_protected_file_that_only_the_groundwork_needs_is_in_the_ledger(project, wf, model):
    project.commit({CI: "python: 3.8\n"})
    needed = [{"gate": "ci", "path": CI, "reason": "It names the old version."}]
    model.answer = Team({"groundwork": f"Write helper.py and edit {CI}.", "exceptions": needed})

    assert statuses(wf.json(*GOAL, *model.flags)) == {f"{CI}:1": "left"}
    assert f"left to the maintainers:\n{CI}" in model.requests[1].prompt
    assert "(gate ci)" not in model.requests[1].prompt


def test_a_planners_paths_open_no_protected_file_in_a_saved_recipe_either(project, wf, model):
    project.commit(modules("a") | {CI: "run: old(1)\n"})
    model.answer = Team({"grep": PLAN["grep"], "paths": [CI, "a.py"]})
    wf.json(*GOAL, "--dry-run", "--save-recipe", "plan.yml", *model.flags)

    assert statuses(wf.json("migrate", "--recipe", "plan.yml", *model.flags))[f"{CI}:1"] == "left"
    allowed = wf.json("migrate", "--recipe", "plan.yml", "--allow", "ci", *model.flags)
    assert statuses(allowed)[f"{CI}:1"] == "migrated"


def test_a_planner_gives_only_names_and_versions_and_they_need_no_author(project, wf, model):
    project.commit({"requirements.txt": "lib==1.0\nsix\n"})
    by_url = {"name": "lib", "version": "@ file:///lib.zip"}
    changes = [{"name": "lib", "version": "==2.0"}, {"name": "six", "remove": True}]
    model.answer = lambda request: Team(
        {"dependencies": changes if "no URL, path or option" in request.prompt else [by_url]}
    )(request)

    wf.json(*GOAL, *model.flags)

    assert project.show(BRANCH, "requirements.txt") == b"lib==2.0\n"
    assert roles(model)[:3] == ["planner", "planner", "reviewer"] and "groundwork" not in roles(model)
    assert "- lib ==2.0\n- remove six" in project.git("log", "-1", "--format=%B", BRANCH)


@pytest.mark.skipif(bool(shutil.which("bun")), reason="the test needs a package manager that is missing")
def test_a_missing_package_manager_is_refused_before_an_author_is_paid(project, wf, model):
    project.commit(
        modules("a") | {"package.json": '{"dependencies": {"lib": "^1.0.0"}}\n', "bun.lock": "{}\n"}
    )
    model.answer = Team(PLAN | {"dependencies": [{"name": "lib", "version": "^2.0.0"}]})

    result = wf(*GOAL, *model.flags)

    assert result.code == 2
    assert "bun.lock cannot be updated, because bun is not found" in " ".join(result.err.split())
    assert set(roles(model)) == {"planner"}


def test_the_groundworks_author_is_shown_the_files_that_it_names(project, wf, model):
    project.commit(modules("a") | {"lib/b.py": "shown = 1\n", ".env": "TOKEN=hidden\n"})
    model.answer = Team(PLAN | {"groundwork": "Write new() in helper.py, from .env and lib/b.py."})

    wf.json(*GOAL, *model.flags)

    (prompt,) = (request.prompt for request in model.requests if role_of(request) == "groundwork")
    assert "1\tshown = 1" in prompt and "TOKEN" not in prompt
