import shutil

import pytest

from bot.publish.findings.record import read_record
from tests.crew import done, edit
from tests.fakes.model import costing, output, say, status
from tests.panel import Panel, asked, claim, marked, module, places, verdict

NOTHING = output({"findings": []})


@pytest.fixture
def audit(project, wf, model):
    project.commit({"a.py": module("f", "g", bugs="g"), "lib/b.py": module("h"), "README.md": "Hello.\n"})
    model.answer = Panel()

    def run(*flags, code=0, fresh=False):
        if fresh:
            shutil.rmtree(project.root / ".git" / "wf-bot", ignore_errors=True)
        model.requests.clear()
        return wf.json("audit", *model.flags, *flags, code=code)

    return run


@pytest.fixture
def hosted(audit, project, github):
    github.host(project)
    return github


def read_by(model):
    return {
        path for path in ("a.py", "lib/b.py") for it in asked(model, "finder") if f'"{path}"' in it.prompt
    }


def test_the_next_audit_spends_nothing_on_unchanged_files_and_keeps_their_findings(audit, project, model):
    first = audit()
    assert (places(first), first["skipped"]) == (["a.py:12"], [{"path": "README.md", "reason": "prose"}])

    assert "0 files to read" in audit("--dry-run")["plan"]
    assert places(audit("--fail-on", "high", code=1)) == ["a.py:12"]
    assert not model.requests

    project.commit({"lib/b.py": module("h", "i")})
    assert audit()["coverage"] == {"files": 2, "reviewed": 2, "unchanged": 1}
    assert read_by(model) == {"lib/b.py"}


def test_another_focus_reads_again_and_a_path_narrows_everything(audit, model):
    audit()

    assert audit("--focus", "leaks of time", "--path", "lib/", "--fail-on", "low")["findings"] == []
    (request,) = model.requests
    assert "leaks of time" in request.prompt
    assert read_by(model) == {"lib/b.py"}
    assert places(audit()) == ["a.py:12"]
    assert "no code to audit" in audit("--path", "nowhere/", code=2)["error"]


def test_rounds_go_on_until_one_turns_up_nothing_new(audit, model):
    def finder(request):
        more = [claim("a.py", "def f(x):", title="Second")] if "Already judged" in request.prompt else []
        return output({"findings": [claim("a.py", "x / g_zero", line=12), *more]})

    model.answer = Panel(finder=finder)

    assert places(audit("--focus", "anything")) == ["a.py:1", "a.py:12"]
    assert len(asked(model, "finder")) == 3


def test_the_riskiest_code_goes_first_and_the_next_audit_goes_on_from_there(audit, project, model):
    project.commit({f"m{number:02}.py": "x = 1\n" for number in range(30)} | {"z/login.py": "password = 1\n"})
    model.answer = Panel(finder=lambda _: costing(4000, 0, NOTHING))

    stopped = audit("--budget", "12k", code=3)
    unread = {file["path"] for file in stopped["unreviewed"]}
    assert (len(unread), "z/login.py" in unread) == (8, False)

    assert audit("--budget", "13k")["coverage"] == {"files": 33, "reviewed": 33, "unchanged": 25}


def test_a_budget_too_small_for_one_unit_still_makes_progress(audit, model):
    model.answer = Panel(finder=lambda _: costing(4000, 0, NOTHING))

    for code in 3, 3, 0:
        audit("--budget", "4k", "--concurrency", 1, code=code)
        assert len(model.requests) == 1


@pytest.mark.parametrize(("answer", "code"), [(status(503), 3), (say("All good."), 1)])
def test_a_failed_audit_is_never_green_nor_remembered(audit, model, answer, code):
    model.answer = lambda _: answer
    assert [file["path"] for file in audit(code=code)["unreviewed"]] == ["a.py", "lib/b.py"]

    model.answer = Panel()
    assert places(audit()) == ["a.py:12"]


def test_a_finding_is_fixed_only_when_its_code_changed_and_a_verifier_agrees(audit, project, model):
    audit()
    model.answer = Panel(finder=lambda _: NOTHING, rechecker=verdict(True))
    assert places(audit("--full")) == ["a.py:12"]

    project.commit({"a.py": None, "moved.py": module("f", "g", bugs="g")})
    assert places(audit()) == ["moved.py:12"]

    project.commit({"moved.py": module("e", "f", "g", bugs="g")})
    model.answer = Panel(finder=lambda _: NOTHING, rechecker=verdict(False))
    assert places(audit()) == ["moved.py:22"]

    project.commit({"moved.py": module("f", "g")})
    model.answer = Panel()
    assert len(audit()["fixed"]) == 1

    project.commit({"moved.py": module("f", "g", bugs="g")})
    assert places(audit()) == ["moved.py:12"]


def test_one_issue_is_kept_current_from_machines_with_no_journal(audit, hosted, project, model):
    audit("--post", fresh=True)
    writes = len(hosted.writes)
    assert places(audit("--post", fresh=True)) == ["a.py:12"]
    assert (model.requests, len(hosted.writes)) == ([], writes)

    project.commit({"a.py": module("f", "g", bugs="f"), "lib/b.py": module("h", bugs="h")})
    model.answer = Panel(rechecker=verdict(True))
    audit("--post", fresh=True)
    (issue,) = hosted.issues.values()
    assert all(part in issue.body for part in ("#### New", "a.py:2", "lib/b.py:2", "#### Fixed"))

    issue.body, issue.state = issue.body.replace("- [ ]", "- [x]", 1), "closed"
    assert places(audit("--post", "--full")) == ["lib/b.py:2"]
    assert (issue.state, "#### Still open" in issue.body) == ("closed", True)


@pytest.mark.parametrize("private", [False, True])
def test_a_public_repositorys_security_findings_reach_only_the_sarif_file(
    audit, hosted, wf, model, tmp_path, private
):
    hosted.private = private
    model.answer = Panel(finder=lambda request: marked(request, category="Security"))

    ran = wf("audit", "--post", "--json", "--fail-on", "high", "--sarif", tmp_path / "s", *model.flags)

    (issue,) = hosted.issues.values()
    assert (ran.code, ran.json["withheld"]) == (1, 0 if private else 1)
    for public in ran.out, ran.err, issue.body, repr(read_record(issue.body)):
        assert ("a.py" in public) == private
    assert bool(read_record(issue.body).audited) == private
    assert "Divides by zero" in (tmp_path / "s").read_text()
    assert places(audit()) == ["a.py:12"]


def test_a_failed_agents_words_stay_out_of_a_public_log(audit, hosted, wf, model):
    model.answer = Panel(finder=lambda _: output({"findings": "SQL injection in f"}))

    ran = wf("audit", "--post", "--json", *model.flags)

    assert ran.code == 1 and ran.json["failures"]
    assert "injection" not in ran.out + ran.err + wf("runs", "show", "last").out


def test_what_is_withheld_stays_out_of_a_workflows_log_and_of_fixes(audit, hosted, model, monkeypatch):
    model.answer = Panel(finder=lambda request: marked(request, category="sql injection"))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")

    assert (audit()["findings"], audit("--fix")["withheld"], hosted.pulls) == ([], 1, {})


def test_fix_opens_a_pull_request_that_names_the_findings(audit, hosted, model):
    model.answer = Panel(author=lambda _: [edit("a.py", "g_zero  # BUG", "2"), done()])

    (batch,) = audit("--fix")["batches"]

    (pull,) = hosted.pulls.values()
    assert (pull.head, pull.base) == (batch["branch"], "main")
    (fixed,) = pull.body.partition("### What it fixes")[2].partition("###")[0].strip().splitlines()
    assert fixed.startswith("- Divides by zero") and fixed.endswith("`a.py:12`")


def test_fix_leaves_a_branch_where_the_remote_is_not_github(audit, project, model, tmp_path):
    project.git("remote", "add", "origin", tmp_path)
    model.answer = Panel(author=lambda _: [edit("a.py", "g_zero  # BUG", "2"), done()])

    (batch,) = audit("--fix")["batches"]

    assert b"x / 2" in project.show(batch["branch"], "a.py")


def test_a_token_that_may_not_write_issues_still_gets_its_findings(audit, hosted, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", hosted.token(issues=False))

    result = audit("--post")

    assert (places(result), result["posted"]) == (["a.py:12"], False)
    assert "issues: write" in result["notes"][0]
