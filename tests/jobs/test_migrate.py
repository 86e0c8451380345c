import sqlite3
from contextlib import closing

import pytest

from tests.commands import WfBot
from tests.crew import (
    BRANCH,
    MIGRATE,
    SUITE,
    Crew,
    asked,
    done,
    edit,
    migrating,
    modules,
    path_of,
    site_ids,
    statuses,
    verdicts,
)
from tests.fakes.model import call, costing, say


@pytest.mark.usefixtures("author_per_file")
def test_every_site_is_migrated_or_left_with_a_reason(project, wf, model):
    project.commit(modules("a", "b"))
    model.answer = Crew(lambda r: migrating(r) if path_of(r) == "a.py" else done([("b.py:1", "Not ours.")]))

    result = wf.json(*MIGRATE, "--check", SUITE, *model.flags)

    assert result["sites"] == [
        {"path": "a.py", "line": 1, "status": "migrated", "by": "agent", "reason": None},
        {"path": "b.py", "line": 1, "status": "left", "by": "agent", "reason": "Not ours."},
    ]
    assert [batch["files"] for batch in result["batches"]] == [["a.py"]]
    assert project.show(BRANCH, "a.py") == b"value = new(1)\n"


def test_a_reviewer_sees_the_diff_and_the_sites_left_but_not_the_authors_view(project, wf, model):
    project.commit({"a.py": "value = old(1)\nother = old(2)\n"})
    model.answer = Crew(lambda _: [edit("a.py", "old(1", "new(1"), done([("a.py:2", "Not ours.")])])

    wf.json(*MIGRATE, *model.flags)

    (review,) = asked(model, "reviewer")
    assert all(part in review.prompt for part in ("Call new", "+value = new(1)", "Sites left:\n- a.py:2"))
    assert "AUTHOR'S VIEW" not in review.text
    assert not {"edit", "write_file", "run_shell_command", "move_file", "delete_file"} & set(review.tools)


def test_the_verdicts_are_summed_up_from_the_reviewers_reasons(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew(reviewer=lambda request: verdicts(request, reason="Mind the rounding."))

    wf.json(*MIGRATE, *model.flags)

    (synthesis,) = asked(model, "other")
    assert "- a.py (approved; published): Mind the rounding." in synthesis.prompt


@pytest.mark.usefixtures("author_per_file")
def test_a_rejection_a_failed_check_and_a_silent_reviewer_reach_no_branch(project, wf, model):
    project.commit(modules("good", "rejected", "failing", "unanswered"))

    def author(request):
        if not site_ids(request):  # The agent on the whole tree finds no fix.
            return done()
        negative = [edit("failing.py", "(1)", "(-1)")] if path_of(request) == "failing.py" else []
        return done() if "<diff>" in request.prompt else negative + migrating(request)

    def reviewer(request):
        if "unanswered.py" in request.prompt:
            return say("No idea.")
        return verdicts(request, "rejected.py" not in request.prompt, "It is wrong.")

    model.answer = Crew(author, reviewer)
    result = wf.json(*MIGRATE, "--check", SUITE, *model.flags, code=1)

    reasons = {site["path"]: site["reason"] for site in result["sites"] if site["status"] == "failed"}
    assert "It is wrong." in reasons.pop("rejected.py")
    assert "failing.py is negative" in reasons.pop("failing.py")
    assert "no reviewer gave a verdict" in reasons.pop("unanswered.py")
    assert not reasons
    assert project.git("diff", "--name-only", "main", BRANCH) == "good.py"


def test_a_rejected_change_is_repaired_and_reviewed_again(project, wf, model):
    project.commit(modules("a"))

    def author(request):
        return [edit("a.py", "(1)", "(2)"), done()] if "Use two." in request.prompt else migrating(request)

    model.answer = Crew(author, lambda r: verdicts(r, "new(2)" in r.prompt, "Use two."))
    wf.json(*MIGRATE, *model.flags)

    assert project.show(BRANCH, "a.py") == b"value = new(2)\n"


def test_a_gate_failure_goes_back_into_the_authors_conversation(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew(lambda request: done() if request.turn == 1 else migrating(request))

    wf.json(*MIGRATE, *model.flags)

    assert "gate sites" in asked(model, "author")[1].last


def test_a_change_that_breaks_the_suite_is_repaired_with_the_real_output(project, wf, model):
    project.commit(modules("a", "b", "c"))

    def author(request):
        if "b.py is negative" in request.prompt:
            return [edit("b.py", "(-1)", "(1)"), done()]
        return [edit("b.py", "(1)", "(-1)")] * (path_of(request) == "b.py") + migrating(request)

    model.answer = Crew(author)
    result = wf.json(*MIGRATE, "--check", SUITE, *model.flags)

    assert set(statuses(result).values()) == {"migrated"}
    assert project.show(BRANCH, "b.py") == b"value = new(1)\n"


def test_authors_that_need_the_same_second_file_work_in_order(project, wf, model):
    project.commit(modules("a", "b") | {"notes.txt": "a: before\nb: before\n"})

    def author(request):
        name = "b" if "b.py:1" in request.prompt else "a"
        edits = [edit(f"{name}.py", "old(", "new("), edit("notes.txt", f"{name}: before", f"{name}: after")]
        return [*edits, done(also_changed=["notes.txt"])]

    model.answer = Crew(author)
    result = wf.json(*MIGRATE, *model.flags)

    assert set(statuses(result).values()) == {"migrated"}
    assert project.show(BRANCH, "notes.txt") == b"a: after\nb: after\n"


def test_the_dirty_checkout_is_untouched(project, wf, model):
    project.commit(modules("a", "b"))
    project.write({"a.py": "staged = old(5)\n", "untracked.txt": "mine"})
    project.git("add", "a.py")
    project.write({"b.py": "unstaged = 1\n"})

    def state():
        return [project.git(*args.split()) for args in ("status -sb --ignored", "diff", "diff --cached")]

    before, model.answer = state(), Crew()
    wf.json(*MIGRATE, "--check", SUITE, *model.flags)

    assert state() == before
    assert project.show(BRANCH, "a.py") == b"value = new(1)\n"


def test_a_second_run_opens_no_second_pull_request_and_spends_nothing(project, wf, model, github):
    project.commit(modules("a"))
    github.host(project)
    model.answer = Crew()

    first = wf.json(*MIGRATE, "--pr", *model.flags)
    second = wf.json(*MIGRATE, "--pr", *model.flags)

    (pull,) = github.pulls.values()
    assert "The reviewers found nothing." in pull.body
    assert second["earlier"] == [{"branch": BRANCH, "pr": first["batches"][0]["pr"], "outcome": "current"}]
    assert second["usage"]["requests"] == 0


def test_a_rule_needs_no_model_and_says_that_nobody_read_it(project, wf, github):
    project.commit(modules("a"))
    github.host(project)

    ran = wf(*MIGRATE, "--rewrite", "new($A)", "--pr")

    assert ran.code == 0
    assert project.show(BRANCH, "a.py") == b"value = new(1)\n"
    for words in ran.out, github.pulls[1].body, project.git("log", "-1", BRANCH):
        assert "no reviewer read" in words


def test_a_site_that_no_rule_can_do_fails_without_a_model_and_goes_to_an_author_with_one(project, wf, model):
    project.commit({"a.py": "value = old(1)\nother = old(1, 2)\n"})
    project.write(
        {"r.yml": "goal: Call new\npattern: old($$$A)\nrules: [{pattern: old($A), rewrite: new($A)}]\n"}
    )
    model.answer = Crew()

    alone = wf.json("migrate", "--recipe", "r.yml", code=1)
    helped = wf.json("migrate", "--recipe", "r.yml", *model.flags)

    assert statuses(alone) == {"a.py:1": "migrated", "a.py:2": "failed"}
    assert "no model is configured" in alone["sites"][1]["reason"]
    assert [(site["status"], site["by"]) for site in helped["sites"]] == [
        ("migrated", "rule"),
        ("migrated", "agent"),
    ]


def test_changes_made_by_a_rule_share_a_review(project, wf, model):
    project.commit(modules(*"abcde"))
    model.answer = Crew()

    wf.json(*MIGRATE, "--rewrite", "new($A)", *model.flags)

    assert (len(asked(model, "author")), len(asked(model, "reviewer"))) == (0, 1)


def test_the_formatter_runs_before_the_review(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew()

    wf.json(*MIGRATE, "--format", "sed -i s/1/7/ {files}", *model.flags)

    assert "+value = new(7)" in asked(model, "reviewer")[0].prompt


@pytest.mark.usefixtures("author_per_file")
def test_a_spent_budget_keeps_what_was_verified_and_a_resume_does_the_rest(project, wf, model):
    project.commit(modules(*"abc"))
    model.answer = lambda request: costing(90, 10, Crew()(request))

    stopped = wf.json(*MIGRATE, "--budget", "300", "--concurrency", "1", *model.flags, code=3)
    resumed = wf.json("migrate", "--resume", "last", "--budget", "1m")

    assert list(statuses(stopped).values()) == ["migrated", "pending", "pending"]
    assert set(statuses(resumed).values()) == {"migrated"}
    assert (len(asked(model, "author")), len(asked(model, "reviewer"))) == (3, 3)


def test_more_units_than_the_agent_cap_just_work(project, wf, model, monkeypatch):
    project.commit(modules(*"abcdefg"))
    monkeypatch.setenv("WF_BOT_MAX_AGENTS", "8")
    model.answer = Crew()

    assert set(statuses(wf.json(*MIGRATE, *model.flags)).values()) == {"migrated"}


def test_a_workflow_cannot_approve_its_own_changes(project, wf, model):
    script = """const [task] = args.tasks;
    return {[task.id]: [(await agent("Do it", {workingDir: task.workingDir, verify: {}})).id]};"""
    project.commit(modules("a") | {".wf-bot/workflows/migrate.js": script})
    model.answer = Crew()

    assert wf.json(*MIGRATE, *model.flags, code=1)["batches"] == []


def test_a_dry_run_plans_and_changes_nothing(project, wf, model):
    project.commit(modules("a"))

    ran = wf(*MIGRATE, "--dry-run", *model.flags)

    assert "1 site in 1 file" in ran.out and "Rough forecast" in ran.out
    assert not model.requests and not (project.root / ".git/wf-bot/journal.db").exists()
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_no_sites_is_success_and_says_so(project, wf):
    project.commit({"a.py": "value = 1\n"})

    ran = wf(*MIGRATE)

    assert (ran.code, ran.out) == (0, "No sites found. Nothing to do.\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--pattern", "old($A"], "old($A"),
        (["--lang", "cobol"], "cobol"),
        (["--model", "anthropic:claude", "--base-url", ""], "ANTHROPIC_API_KEY"),
        (["--check", "false"], "before any change"),
        (["--base", "nowhere"], "nowhere"),
        (["--budget", "lots"], "lots"),
        (["--patern", "x"], "--pattern"),
        (["-C", ".."], "not a git repository"),
    ],
)
def test_bad_input_gets_one_message_before_any_token_is_spent(project, wf, model, options, cause):
    project.commit(modules("a"))

    result = wf.json(*MIGRATE, *model.flags_with(*options), code=2)

    assert result["status"] == "refused" and cause in result["error"]
    assert not model.requests


def test_a_token_that_cannot_push_is_refused_before_any_token_is_spent(
    project, wf, model, github, monkeypatch
):
    project.commit(modules("a"))
    github.host(project)
    monkeypatch.setenv("GITHUB_TOKEN", github.token(write=False))

    assert "push" in wf.json(*MIGRATE, "--pr", *model.flags, code=2)["error"]
    assert not model.requests


def test_a_scripts_approved_changes_are_published(project, wf, model, github):
    project.commit(modules("a", "b"))
    github.host(project)
    project.write(
        {
            "fix.js": """
    for (const path of ["a.py", "b.py"]) {
      const verify = {scope: [path], sites: [{path, line: 1}]};
      const change = await agent("Call new", {isolation: "worktree", verify});
      if (path === "a.py") await agent("Right?", {reviews: [change]});
    }"""
        }
    )
    model.answer = Crew(lambda r: call("read_file", file_path=path_of(r)) if r.turn == 1 else migrating(r))

    result = wf.json("run", "fix.js", "--pr", *model.flags, code=1)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "failed"}
    assert [batch["files"] for batch in result["batches"]] == [["a.py"]] and len(github.pulls) == 1


def test_a_long_goal_gives_a_short_subject_and_the_hint_finds_the_repository(project, wf):
    project.commit(modules("a"))
    goal = "Call new, e.g. In a.py. It is faster.\nIt fixes #1."

    ran = WfBot(project.root.parent)(
        "migrate", goal, *MIGRATE[2:], "--rewrite", "new($A)", "--name", "call-new", "-C", project.root
    )

    subject, body = project.git("log", "-1", "--format=%s%n%b", BRANCH).split("\n", 1)
    assert subject == "Call new, e.g. In a.py"
    assert "It is faster.\nIt fixes #\u200b1." in body
    assert ran.out.endswith(f" -C {project.root}\n")


def test_a_site_that_git_fails_is_reported_with_gits_words(project, wf, model):
    project.commit(modules("a"))
    in_the_way = {".git/refs/wf-bot": "a file"}
    model.answer = Crew(lambda request: project.write(in_the_way) or migrating(request))

    (site,) = wf.json(*MIGRATE, *model.flags, code=1)["sites"]
    (project.root / ".git/refs/wf-bot").unlink()

    assert site["status"] == "failed" and "git update-ref" in site["reason"]
    assert statuses(wf.json("runs", "resume", "last")) == {"a.py:1": "migrated"}
    assert len(asked(model, "author")) == 1


def test_a_site_whose_author_is_refused_is_reported_with_the_cause(project, wf, model):
    project.commit(modules("a") | {".wf-bot/prompts/sites.md": b"\xe9"})

    (site,) = wf.json(*MIGRATE, *model.flags, code=1)["sites"]

    assert "sites.md is not UTF-8" in site["reason"]


def test_the_blobs_of_many_files_go_into_one_pack(project, wf):
    project.commit({f"m{number}.py": f"x = old({number})\n" for number in range(110)})
    result = wf.json("migrate", "--pattern", "old($A)", "--rewrite", "new($A)")
    assert len(list(project.root.glob(".git/objects/pack/*.pack"))) == 1
    project.git("gc", "--quiet", "--prune=now")
    diffs = [project.git("diff", "main", batch["branch"]) for batch in result["batches"]]
    assert "".join(diffs).count("+x = new(") == 110


def test_a_resume_takes_the_rules_drafts_from_the_journal(project, wf):
    project.commit({"a.py": "old(1)\n", "b.py": "def f(new):\n    old(2)\n"})
    (project.root / "a.py").chmod(0o755)
    project.git("commit", "--all", "--message", "Make it executable")
    wf.json(*MIGRATE, "--rewrite", "new($A)", code=1)
    with closing(sqlite3.connect(project.root / ".git/wf-bot/journal.db")) as journal, journal:
        marked = "UPDATE facts SET record = replace(record, 'shadowed', 'STORED') WHERE key LIKE 'draft %'"
        assert journal.execute(marked).rowcount == 2

    migrated, failed = wf.json("runs", "resume", "last", code=1)["sites"]

    assert migrated["status"] == "migrated" and "`new` is STORED" in failed["reason"]
    assert project.git("ls-tree", BRANCH, "a.py").startswith("100755")


def test_a_run_that_is_refused_after_its_search_keeps_no_blobs(project, wf):
    project.commit({"a.py": "old(1)\n", "b.js": "old(2)\n"})

    result = wf.json("migrate", "--pattern", "old($A)", "--rewrite", "new($A)", code=2)

    assert "several languages" in result["error"]
    assert project.git("for-each-ref", "refs/wf-bot") == ""
