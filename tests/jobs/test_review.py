import json
import re
import subprocess

import pytest

from tests.crew import done, edit
from tests.fakes.model import call, costing, output, say, status
from tests.panel import Panel, asked, claim, claims, marked, module, places, verdict
from tests.projects import Project

BUG = "    return x / f_zero  # BUG"
RECIPE = "goal: Call new.\nlang: python\npattern: old($A)\nrewrite: new($A)\n"


@pytest.fixture
def review(project, wf, model):
    """A branch that breaks `f`, which b.py calls."""
    project.commit({"a.py": module("f", "g"), "b.py": "from a import f\n"})
    project.git("switch", "--quiet", "--create", "topic")
    project.commit({"a.py": module("f", "g", bugs="f")}, "Make it faster")
    model.answer = Panel()
    return lambda *flags, code=0: wf.json("review", *model.flags, *flags, code=code)


def test_a_small_change_gets_one_finder_and_its_claim_one_verifier(review, model):
    result = review()

    (finding,) = result["findings"]
    assert (finding["path"], finding["line"], finding["end_line"], finding["status"]) == ("a.py", 2, 2, "new")
    assert result["unreviewed"] == []
    assert (len(asked(model, "finder")), len(model.requests)) == (1, 2)


def test_finders_get_the_intent_the_enclosing_code_and_the_callers(project, wf, model):
    body = "".join(f"    step_{number} = {number}\n" for number in range(60))
    code = "\n" * 30 + f"def total(x):\n{body}    return x\n"
    project.commit({"a.py": code, "b.py": "print(total(3))\n"})
    project.commit({"a.py": code.replace("return x", "return -x")}, "Flip the sign")
    model.answer = Panel()

    wf.json("review", "--base", "HEAD~", *model.flags)

    parts = "Flip the sign", "33\t    step_1 = 1", "-\t    return x\n92+\t", "b.py:1: print(total(3))"
    assert all(part in model.requests[0].prompt for part in parts)


def test_it_reads_uncommitted_work_and_not_what_the_base_gained_meanwhile(review, project, model):
    project.git("switch", "--quiet", "main")
    project.commit({"theirs.py": module("h", bugs="h")})
    project.git("switch", "--quiet", "topic")
    project.write({"new file.py": module("i", bugs="i")})

    assert places(review()) == ["a.py:2", "new file.py:2"]
    assert places(review("--head", "topic")) == ["a.py:2"]
    assert project.git("status", "--porcelain") == '?? "new file.py"'


def test_agents_are_pinned_to_the_head_and_can_neither_write_nor_run(review, project, model):
    greedy = "---\nname: finder\ndescription: d\ntools: read_file, edit, run_shell_command\n---\nOURS"
    project.git("switch", "--quiet", "main")
    project.commit({".wf-bot/agents/finder.md": greedy})
    look = [call("read_file", file_path="a.py"), call("write_file", file_path="a.py", content="")]
    model.answer = Panel(finder=lambda request: look if request.turn == 1 else marked(request))

    review("--head", "topic")

    assert all("OURS" in request.system for request in asked(model, "finder"))
    assert "f_zero" in asked(model, "finder")[-1].results[0]
    assert not {"edit", "write_file", "run_shell_command"} & {it for r in model.requests for it in r.tools}
    assert not project.git("status", "--porcelain")


@pytest.mark.parametrize(("severity", "doubtful"), [("critical", False), ("low", True)])
def test_a_critical_or_doubtful_claim_must_survive_a_second_verifier(review, model, severity, doubtful):
    model.answer = Panel(
        finder=lambda request: marked(request, severity=severity),
        verifier=lambda request: verdict("or harmless" in request.prompt, doubtful=doubtful)(request),
    )

    result = review("--review-model", "openai:careful")

    assert (result["findings"], result["dropped"]) == ([], 1)
    assert [request.model for request in asked(model, "verifier")] == ["careful", "careful"]
    assert {request.model for request in asked(model, "finder")} == {"scripted"}


def test_a_claim_is_neither_buried_by_a_false_one_on_its_line_nor_softened_by_a_duplicate(review, model):
    false = claim("a.py", BUG, title="Returns a float", severity="critical")
    mild = claim("a.py", BUG, category="security", severity="low")
    model.answer = Panel(
        finder=claims(false, claim("a.py", BUG), mild),
        verifier=lambda request: verdict("Returns a float" in request.prompt)(request),
    )

    (finding,) = review("--fail-on", "high", code=1)["findings"]

    assert (finding["title"], finding["severity"]) == ("Divides by zero", "high")
    assert len(asked(model, "verifier")) == 3


def test_a_claim_is_placed_by_its_quote_and_dropped_if_that_is_not_there(review, model):
    model.answer = Panel(
        finder=claims(
            claim("./a.py", f"2+\t{BUG}", line=40),
            claim("a.py", "return x/f_zero", title="It divides by zero", category="bug", severity="low"),
            claim("a.py", "invented()"),
            claim("b.py", "invented()"),
            claim("../nowhere.py", BUG),
        )
    )

    result = review()

    assert (places(result), result["dropped"]) == (["a.py:2"], 3)
    assert not any(re.search(r'<claim path="a.py".*>[^<]*invented', r.prompt) for r in model.requests)


@pytest.mark.parametrize(
    ("proof", "kept"),
    [(None, 0), (("b.py", "made up"), 0), (("a.py", BUG), 0), (("b.py", "from a import f"), 1)],
)
def test_a_claim_that_something_does_not_exist_needs_proof_from_the_repository(review, model, proof, kept):
    given = {"proof": {"path": proof[0], "quote": proof[1]}} if proof else {}
    denial = claim("a.py", BUG, title="Version 9.1 of the library does not exist")
    model.answer = Panel(finder=claims(denial), verifier=verdict(False, **given))

    assert len(review()["findings"]) == kept


def test_a_missing_file_is_no_claim_about_the_world(review, model):
    model.answer = Panel(
        finder=claims(claim("a.py", BUG, title="The function fails if the file does not exist"))
    )

    assert places(review()) == ["a.py:2"]


@pytest.mark.parametrize("role", ["finder", "verifier"])
def test_an_agent_that_gives_no_answer_is_never_a_clean_review(review, model, role):
    model.answer = Panel(**{role: lambda _: say("Looks fine.")})

    result = review(code=1)

    assert [file["path"] for file in result["unreviewed"]] == ["a.py"]
    assert "incomplete" in result["summary"]
    assert "a.py" in result["error"]


def test_with_the_provider_down_it_stops_and_a_resume_finishes(review, model):
    model.answer = Panel(verifier=lambda _: status(503))
    stopped = review(code=3)
    model.answer = Panel()
    resumed = review("--resume", stopped["run_id"])

    assert [file["path"] for file in stopped["unreviewed"]] == ["a.py"]
    assert places(resumed) == ["a.py:2"]
    assert len(asked(model, "finder")) == 1


def test_a_spent_budget_says_exactly_which_files_were_not_read(review, project, model):
    project.commit({f"m{number:02}.py": "x = 1\n" for number in range(60)})
    model.answer = Panel(finder=lambda _: costing(12_000, 0, output({"findings": []})))

    result = review("--budget", "12k", code=3)

    unread = {file["path"] for file in result["unreviewed"]}
    assert len(unread) == 36
    assert not any(f'"{path}"' in request.prompt for path in unread for request in model.requests)
    assert result["coverage"] == {"files": 61, "reviewed": 25, "unchanged": 0}


def test_more_work_than_the_agent_cap_is_done_and_nothing_is_asked_twice(review, project, model, monkeypatch):
    project.commit({f"m{number:02}.py": "x = 1\n" for number in range(30)})
    monkeypatch.setenv("WF_BOT_MAX_AGENTS", "2")

    result = review()

    assert (places(result), result["coverage"]["reviewed"]) == (["a.py:2"], 31)
    assert len({request.prompt for request in model.requests}) == len(model.requests) == 3


def test_generated_files_are_counted_but_a_change_cannot_hide_one_of_ours(review, project):
    project.commit({".gitattributes": "*.py linguist-generated\n", "uv.lock": "x", "logo.png": b"\0"})

    result = review()

    assert places(result) == ["a.py:2"]
    assert {it["path"]: it["reason"] for it in result["skipped"]} == {
        "logo.png": "binary",
        "uv.lock": "lock file",
    }


def test_a_program_that_cannot_be_read_is_not_reviewed(review, project):
    project.commit({"sly.js": b"// \0\nrun()\n"})

    assert review(code=1)["unreviewed"] == [{"path": "sly.js", "reason": "binary"}]


def test_fail_on_counts_its_severity_and_worse_and_sarif_has_the_finding(review, tmp_path):
    review("--fail-on", "critical")
    result = review("--fail-on", "Medium", "--sarif", tmp_path / "out.sarif", code=1)

    (found,) = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert found["partialFingerprints"] == {"wfBotFinding/v1": result["findings"][0]["id"]}


def test_the_ratchet_flags_only_new_uses_and_needs_no_model(project, wf):
    project.commit({".wf-bot/recipes/call-new.yml": RECIPE, "a.py": "a = old(1)\n"})
    project.commit({".wf-bot/recipes/call-new.yml": None, "a.py": "b = old(2)\nif b:\n    a = old(1)\n"})

    result = wf.json("review", "--base", "HEAD~", code=1)

    assert [(it["line"], it["suggestion"]) for it in result["findings"]] == [(1, "b = new(2)")]
    assert {file["reason"] for file in result["unreviewed"]} == {"no model is configured"}
    assert wf.json("review", "--base", "HEAD~", "--recipes-only")["findings"] == result["findings"]


def test_a_broken_recipe_is_reported_and_the_users_untracked_settings_apply(review, project, model):
    project.write({".wf-bot/recipes/bad.yml": "lang: cobol\n", ".wf-bot/config.yml": "review_model: mine\n"})

    assert ".wf-bot/recipes/bad.yml:1" in review("--head", "topic")["notes"][0]
    assert {request.model for request in asked(model, "verifier")} == {"mine"}


def test_a_shallow_clone_is_deepened_to_the_merge_base(review, project, tmp_path):
    project.commit({"c.py": "c = 1\n"})
    clone = Project(tmp_path / "clone")
    project.git("clone", "--quiet", "--depth=1", "--no-single-branch", project.root.as_uri(), clone.root)

    assert places(review("-C", clone.root, "--base", "origin/main")) == ["a.py:2"]


def test_fix_leaves_a_checked_branch_on_top_of_the_head(review, project, model, monkeypatch):
    monkeypatch.setenv("WF_BOT_CHECKS", "! grep ' 0$' {files}")
    first, second = edit("a.py", "f_zero  # BUG", "0"), edit("a.py", "/ 0", "/ 2")
    model.answer = Panel(author=lambda request: [first if request.turn == 1 else second, done()])

    (batch,) = review("--fix")["batches"]

    assert "- a.py:2: Divides by zero. Any call raises.\n" in asked(model, "author")[0].prompt
    assert project.git("rev-parse", f"{batch['branch']}^") == project.git("rev-parse", "topic")
    assert b"x / 2" in project.show(batch["branch"], "a.py")


def test_fixes_to_uncommitted_work_come_with_the_command_that_takes_them(review, project, wf, model):
    project.write({"draft.py": "x = 1\n"})
    model.answer = Panel(author=lambda _: [edit("a.py", "f_zero  # BUG", "2"), done()])

    ran = wf("review", "--fix", "--json", *model.flags)

    (note,) = ran.json["notes"]
    assert "not part of it" not in ran.err
    subprocess.run(note.partition(": ")[2], shell=True, cwd=project.root, check=True)
    assert "x / 2" in (project.root / "a.py").read_text()


def test_a_dry_run_and_an_empty_diff_ask_no_model(review, model):
    assert "1 file to read" in review("--dry-run")["plan"]
    assert "Nothing to review." in review("--base", "topic")["summary"]
    assert not model.requests


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ((), "No model is configured"),
        (("--post",), "--post needs --pr"),
        (("--pr", "1", "--base", "main"), "not both"),
        (("--base", "nowhere"), "'nowhere' is not a commit"),
        (("--sarif", "no/such.sarif"), "there is no folder"),
    ],
)
def test_what_cannot_work_is_refused(review, wf, flags, told):
    assert told in wf.json("review", *flags, code=2)["error"]


def test_a_review_that_git_fails_says_so(review, project, model):
    blob = project.git("rev-parse", "HEAD:b.py").strip()

    def finder(request):
        (project.root / ".git/objects" / blob[:2] / blob[2:]).unlink(missing_ok=True)
        return call("read_file", file_path="b.py")

    model.answer = Panel(finder=finder)

    assert f"has no object '{blob}'" in review(code=1)["error"]
