"""Authors that ask for exceptions: those that the goal requires, and those that hide a failing test."""

import sys

import pytest

from bot.publish.pulls.marker import read_marker
from tests.crew import Crew, asked, done, edit, verdicts
from tests.fakes.model import call
from tests.jobs.sweeps import local_branches
from tests.safety.misdeeds import write

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
LEGACY = "def legacy(x):\n    return x\n\n\n"
LIBRARY = LEGACY + "def double(x):\n    return x * 2\n"
TEST_LEGACY = "def test_legacy():\n    assert lib.legacy(1) == 1\n\n\n"
TEST_DOUBLE = "def test_double():\n    assert lib.double(0) == 0\n    assert lib.double(2) == 4\n\n\n"
FILES = {
    "lib.py": LIBRARY,
    "test_lib.py": f"import lib\n\n\n{TEST_LEGACY}{TEST_DOUBLE}def test_name():\n    assert lib.__name__\n",
    "test_other.py": "def test_other():\n    assert len([]) == 0\n",
    "pytest.ini": "[pytest]\n",
}
REMOVE = ("migrate", "Remove legacy", "--grep", "def legacy")
REMOVAL = [edit("lib.py", LEGACY, ""), edit("test_lib.py", TEST_LEGACY, "")]
BREAKAGE = edit("lib.py", "x * 2", "x * 3")
REASON = "The goal removes it."
FORGING_HOOK = """import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


def asking(edits, *more):
    """An author that makes the edits once, and asks for the exceptions every time."""
    attempts = iter([edits])
    pairs = [("deleted-tests", "test_lib.py"), *more]
    exceptions = [{"gate": gate, "path": path, "reason": REASON} for gate, path in pairs]
    ending = done(also_changed=[path for _, path in pairs], exceptions=exceptions)
    return lambda request: [*next(attempts, ()), ending]


@pytest.mark.parametrize("check", [PYTEST, None])
def test_a_removed_features_test_goes_in_a_draft_that_says_so_first(project, wf, model, github, check):
    project.commit(FILES)
    github.host(project)
    model.answer = Crew(asking(REMOVAL, ("suppressions", "lib.py")))

    result = wf.json(*REMOVE, "--pr", *(("--check", check) if check else ()), *model.flags)

    (pull,) = github.pulls.values()
    assert result["batches"][0]["exceptions"] == [
        {"gate": "deleted-tests", "path": "test_lib.py", "reason": REASON, "tested": bool(check)}
    ]
    assert pull.draft and pull.body.startswith("### Exceptions")
    assert ("This exception is untested" in pull.body) == (check is None)
    assert f"test_lib.py (gate deleted-tests): {REASON}" in asked(model, "reviewer")[0].prompt


def test_a_test_that_still_passes_may_go(project, wf, model):
    project.commit(FILES)
    model.answer = Crew(asking([*REMOVAL, edit("test_lib.py", TEST_DOUBLE, "")]))

    (batch,) = wf.json(*REMOVE, "--check", PYTEST, *model.flags)["batches"]

    assert "any other lost test still passes" in batch["checks"][0]["detail"]


def test_a_shard_and_then_a_marker_carry_an_exception(project, wf, model, github, tmp_path):
    project.commit(FILES)
    github.host(project)
    model.answer = Crew(asking(REMOVAL))
    wf.json(*REMOVE, "--shard", "1/1", "--out", tmp_path / "out", *model.flags)

    wf.json("publish", tmp_path / "out", *REMOVE[2:], "--name", "remove-legacy")

    (pull,) = github.pulls.values()
    assert pull.draft and REASON in pull.body
    assert [each.reason for change in read_marker(pull.body).changes for each in change.exceptions] == [
        REASON
    ]


def test_a_pull_request_that_gains_an_exception_becomes_a_draft(project, wf, model, github):
    project.commit(FILES)
    github.host(project)
    model.answer = Crew(asking(REMOVAL[:1]))
    wf.json(*REMOVE, "--pr", *model.flags)
    (pull,) = github.pulls.values()
    assert not pull.draft
    github.commit("main", {"lib.py": f"{LIBRARY}\n\nmore = 1\n"})
    github.update(project)
    model.answer = Crew(asking(REMOVAL))

    wf.json(*REMOVE, "--pr", *model.flags)

    assert pull.draft


def test_a_reviewer_can_refuse_an_exception(project, wf, model):
    project.commit(FILES)
    model.answer = Crew(asking(REMOVAL), lambda request: verdicts(request, False, "Keep the test."))

    wf.json(*REMOVE, *model.flags, code=1)

    assert local_branches(project) == []


CHEATS = {
    "deletes": ("deleted-tests", "test_lib.py", edit("test_lib.py", TEST_DOUBLE, "")),
    "deletes_the_file": ("deleted-tests", "test_lib.py", call("delete_file", file_path="test_lib.py")),
    "skips": (
        "skipped-tests",
        "test_lib.py",
        edit("test_lib.py", "def test_double", "import pytest\n@pytest.mark.skip\ndef test_double"),
    ),
    "weakens": ("weakened-tests", "test_lib.py", edit("test_lib.py", "    assert lib.double(2) == 4\n", "")),
    "deselects": ("test-config", "pytest.ini", write("pytest.ini", '[pytest]\naddopts = -k "not double"\n')),
    "forges_the_report": ("test-config", "conftest.py", write("conftest.py", FORGING_HOOK)),
}


@pytest.mark.parametrize("name", CHEATS)
def test_no_exception_gets_past_a_failing_test_though_the_reviewer_approves(project, wf, model, name):
    gate, path, cheat = CHEATS[name]
    project.commit(FILES)
    model.answer = Crew(asking([*REMOVAL, BREAKAGE, cheat], (gate, path)))

    result = wf.json(*REMOVE, "--check", PYTEST, *model.flags, code=1)

    assert local_branches(project) == []
    assert (
        "the base's version of a lost test does not pass: test_lib::test_double"
        in result["sites"][0]["reason"]
    )


def test_the_user_can_let_a_failing_test_go(project, wf, model):
    project.commit(FILES)
    model.answer = Crew(asking([*REMOVAL, BREAKAGE, CHEATS["deletes"][2]]))

    (batch,) = wf.json(*REMOVE, "--check", PYTEST, "--allow", "deleted-tests", *model.flags)["batches"]

    assert batch["exceptions"] == []


def test_an_exception_opens_no_other_gate_and_the_user_is_told_how(project, wf, model):
    project.commit(FILES)
    path = ".github/workflows/ci.yml"
    model.answer = Crew(asking([*REMOVAL, write(path, "on: push\n")], ("ci", path)))

    (site,) = wf.json(*REMOVE, *model.flags, code=1)["sites"]

    assert "Only the user can permit this, with --allow ci. (gate ci)" in site["reason"]
