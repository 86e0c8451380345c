"""The hidden records in what 82b9cf6 posted on GitHub are still read, by a clone with no journal."""

from benchmarks.crew import RENAME, Crew, role_of
from tests.crew import paths_of, statuses
from tests.fakes.github_reviews import Comment, Inline, on
from tests.panel import Panel, asked, module, places

MIGRATE = ("migrate", "Call new", "--pr", "--max-files", 2, "--max-prs", 1)


def outcomes(result):
    return {part["branch"]: part["outcome"] for part in (*result["batches"], *result["earlier"])}


def test_an_open_pull_request_and_its_tracking_issue_are_recognised(restore, model, github):
    stored = restore("pull_requests")
    branches = github.branches

    result = stored.wf.json(*MIGRATE, *model.flags)

    assert outcomes(result) == {"wf-bot/call-new/a": "current"}
    assert statuses(result) == statuses(stored.result)
    assert [site["reason"] for site in result["sites"] if site["status"] == "left"] == ["Not ours."]
    assert (len(github.pulls), len(github.issues), github.branches, model.requests) == (1, 1, branches, [])


def test_after_a_merge_the_next_batch_is_done_and_the_left_site_stays_left(restore, model, github):
    stored = restore("pull_requests")
    model.answer = Crew(RENAME)
    github.merge(min(github.pulls))
    github.update(stored.project)

    result = stored.wf.json(*MIGRATE, *model.flags)

    assert sorted(outcomes(result).values()) == ["merged", "opened"]
    assert statuses(result)["a/y.py:1"] == "left"
    assert "planner" not in map(role_of, model.requests)
    assert [paths_of(r) for r in model.requests if role_of(r) == "author"] == [["b/x.py", "c/x.py"]]
    (issue,) = github.issues.values()
    assert all(f"#{number}" in issue.body or f"/pull/{number}" in issue.body for number in github.pulls)


def test_a_review_is_not_repeated_and_a_later_push_settles_its_findings(restore, model, github):
    stored = restore("review")
    model.answer = Panel()
    review = ("review", "--pr", 1, "--post", *model.flags)
    first, second = (finding["id"] for finding in stored.result["findings"])

    same = stored.wf.json(*review)
    assert [(it["id"], it["status"]) for it in same["findings"]] == [(first, "open"), (second, "open")]
    assert model.requests == []

    github.commit("feature", {"a.py": module("f", "g", "h", bugs="g")})
    later = stored.wf.json(*review)
    assert [[it["id"] for it in later[key]] for key in ("findings", "fixed")] == [[first], [second]]
    assert not any("c.py" in request.prompt for request in asked(model, "finder"))
    assert (len(on(github, Inline)), len(on(github, Comment))) == (2, 1)


def test_an_audits_issue_keeps_its_findings_and_the_files_that_were_read(restore, model, github):
    stored = restore("audit_issue")
    model.answer = Panel()
    stored.project.commit({"b.py": module("h", bugs="h")})
    (issue,) = github.issues.values()
    issue.body = f"Ana triages these.\n\n{issue.body}\n\nSee the wiki."

    result = stored.wf.json("audit", "--post", *model.flags)

    assert sorted(places(result)) == ["a.py:12", "b.py:2"]
    assert stored.result["findings"][0]["id"] in [finding["id"] for finding in result["findings"]]
    assert not any('"a.py"' in request.prompt for request in asked(model, "finder"))
    assert issue.body.startswith("Ana triages these.\n\nSee the wiki.\n\n### wf-bot audit")
    assert "a.py:12" in issue.body and "b.py:2" in issue.body
