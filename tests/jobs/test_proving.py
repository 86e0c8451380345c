"""`--prove`, with real reproductions in the real sandbox."""

import json
import socket

import pytest

from bot.sandbox.backends import bubblewrap
from tests.crew import done, edit
from tests.fakes.model import output
from tests.panel import Panel, asked, marked

pytestmark = pytest.mark.skipif(bubblewrap.problem() is not None, reason="needs the sandbox")

GOOD, BAD = "half() { echo $(($1 / 2)); }\n", "half() { echo $(($1 / 3)); }  # BUG\n"
TEST = '. ./half.sh\necho "got $(half 6)"\ntest "$(half 6)" = 3\n'
FIX = [{"path": "half.sh", "old": "/ 3", "new": "/ 2"}]


def panel(content=TEST, confirmed=True, path="tests/half.sh", fix=(), **more):
    proof = {"path": path, "content": content, "command": f"sh {path}", "fix": list(fix)}
    return Panel(
        prover=lambda _: output(proof),
        proof_verifier=lambda _: output({"confirmed": confirmed, "reason": "I traced it."}),
        **more,
    )


@pytest.fixture
def prove(project, wf, model):
    project.commit({"half.sh": GOOD})
    project.commit({"half.sh": BAD})
    return lambda *flags: wf.json("review", "--base", "HEAD~", "--prove", *model.flags, *flags)


def test_a_proof_fails_on_the_head_passes_on_the_base_and_is_shown(prove, model, project):
    model.answer = panel()

    result = prove()

    proof = result["findings"][0]["reproduction"]
    assert (proof["proven"], proof["outcome"], proof["output"]) == (True, "passes-on-base", "got 2")
    assert "$ sh tests/half.sh\n  got 2" in result["summary"]
    assert "got 2" in asked(model, "proof_verifier")[0].prompt
    assert not project.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ({"content": "exit 1"}, "never-passed"),
        ({"content": "true", "confirmed": False}, "did-not-fail"),
        ({"confirmed": False}, "wrong-reason"),
        ({"path": "half.sh"}, "not-written"),
        ({"path": "../outside.sh"}, "not-written"),
    ],
)
def test_a_finding_whose_proof_fails_stands_as_unproven(prove, model, given, outcome):
    model.answer = panel(**given)

    (finding,) = prove()["findings"]

    assert (finding["reproduction"]["proven"], finding["reproduction"]["outcome"]) == (False, outcome)
    assert "proved nothing" in asked(model, "prover")[-1].prompt


def test_a_claim_is_dropped_when_a_passing_reproduction_reaches_its_case(prove, model):
    model.answer = panel("true")

    result = prove()

    assert (result["findings"], result["dropped"]) == ([], 1)


def test_a_fix_must_pass_the_proof_and_commits_it(prove, model, project):
    wrong, right = edit("half.sh", "/ 3", "/ 4"), edit("half.sh", "/ 4", "/ 2")
    model.answer = panel(author=lambda request: [wrong if request.turn == 1 else right, done()])

    (batch,) = prove("--fix")["batches"]

    assert "got 1" in asked(model, "author")[1].last
    assert project.show(batch["branch"], "tests/half.sh").decode() == TEST
    assert b"/ 2" in project.show(batch["branch"], "half.sh")


def test_nothing_is_run_under_pull_request_target(prove, model, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    model.answer = panel()

    assert "pull_request_target" in prove()["notes"][0]
    assert not asked(model, "prover")


def test_nothing_is_run_in_a_job_that_a_fork_started(prove, wf, model, monkeypatch, tmp_path):
    names = {"repository": {"full_name": "acme/shop"}, "head_repository": {"full_name": "stranger/shop"}}
    (tmp_path / "event.json").write_text(json.dumps({"workflow_run": {"head_sha": "0" * 40, **names}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    model.answer = panel()

    proved, fixed = prove("--fix")["notes"]

    assert "fork" in proved
    assert "fork" in fixed
    assert "fork" in wf("audit", "--prove", *model.flags).err
    assert not asked(model, "prover") + asked(model, "author")


def test_a_reproduction_cannot_reach_this_machines_servers(prove, model):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"(: > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2> /dev/null && echo open || echo shut"
        model.answer = panel(f"bash -c '{connect}'\n{TEST}")

        (finding,) = prove()["findings"]

    assert finding["reproduction"]["output"] == "shut\ngot 2"


def test_an_audit_proves_with_a_fix_and_remembers_the_proof(prove, wf, model):
    model.answer = panel(fix=FIX)

    first, second = (wf.json("audit", "--prove", *model.flags)["findings"][0] for _ in range(2))

    assert first["reproduction"]["outcome"] == second["reproduction"]["outcome"] == "passes-with-fix"
    assert len(asked(model, "prover")) == 1


def test_the_proof_of_a_withheld_finding_is_withheld(prove, wf, model, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    model.answer = panel(fix=FIX, finder=lambda request: marked(request, category="security"))

    ran = wf("audit", "--prove", "--json", *model.flags)

    assert (ran.json["withheld"], len(asked(model, "proof_verifier"))) == (1, 1)
    assert "half.sh" not in str(ran.json) + ran.err
