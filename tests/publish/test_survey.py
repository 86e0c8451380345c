from msgspec.structs import replace

from bot.publish.pulls.marker import read_marker, write_marker
from tests.projects import Project
from tests.publish.migration import REASON, migrate


async def test_the_story_of_a_migration_on_fresh_shallow_machines(hosted, github, tmp_path_factory):
    files = {f"{folder}/one.py": "old()\n" for folder in "bcde"}
    hosted(
        files | {"a/one.py": "old()\nold()  # keep\n", "d/two.py": "old()\n", "z/own.py": "old()  # keep\n"}
    )

    async def run():
        machine = Project(tmp_path_factory.mktemp("machine"))
        machine.git("clone", "--quiet", "--depth=1", "--template=", github.bare.as_uri(), ".")
        return await migrate(machine.root, max_prs=4)

    first = await run()
    assert first.outcomes == dict.fromkeys("abcd", "opened") | {"e": "held back"}
    assert "wf-bot/renew/e" not in github.branches
    [issue] = github.issues.values()
    pulls = {pull.head[-1]: pull for pull in github.pulls.values()}
    assert all(
        f"#{issue.number}." in pull.body and f"/pull/{pull.number}" in issue.body for pull in pulls.values()
    )

    github.merge(pulls["a"].number)
    github.close(pulls["b"].number, delete_branch=True)
    theirs = github.commit("wf-bot/renew/c", {"c/one.py": "better()\n"})
    github.commit("main", {"c/one.py": "# moved\nold()\n", "d/one.py": "x = old()\n"})
    second = await run()
    assert second.outcomes == {"a": "merged", "b": "closed", "c": "taken over", "d": "updated", "e": "opened"}
    assert second.worked == ["d/one.py", "e/one.py"]
    assert second.rows["a/one.py:3"].reason == second.rows["z/own.py:1"].reason == REASON
    assert second.rows["b/one.py:1"].status == "left"
    assert github.branches["wf-bot/renew/c"] == theirs
    assert github.git("show", "wf-bot/renew/d:d/one.py") == "import new\nx = new()"
    assert github.git("show", "wf-bot/renew/d:d/two.py") == "import new\nnew()"
    assert "1 of 5 batches merged" in issue.body

    writes = len(github.writes)
    third = await run()
    assert (third.worked, len(github.writes)) == ([], writes)
    assert (third.rows["d/two.py:1"].status, third.rows["d/two.py:1"].by) == ("migrated", "rule")

    github.commit("main", {"a/late.py": "old()\n", "z/own.py": "\nold()  # keep\n"})
    fourth = await run()
    assert (fourth.worked, fourth.outcomes["a-2"]) == (["a/late.py", "z/own.py"], "opened")

    github.close(pulls["c"].number)
    for pull in github.pulls.values():
        if pull.state == "open":
            github.merge(pull.number, squash=False)
    assert (await run()).worked == []
    assert (list(github.issues.values()), issue.state, len(github.pulls)) == ([issue], "closed", 6)


async def test_closed_work_is_redone_only_when_asked(hosted, github):
    root = hosted()
    await migrate(root)
    github.close(1)
    assert (await migrate(root, reopen=True)).outcomes == {"a": "closed", "a-2": "opened"}
    assert (await migrate(root)).rows["a/one.py:1"].status == "migrated"


async def test_a_stale_checkout_neither_repeats_merged_work_nor_rewinds_open_work(hosted, github, project):
    root = hosted({"a/one.py": "old()\n", "b/two.py": "old()\n"})
    await migrate(root)
    stale = project.git("rev-parse", "HEAD")
    github.merge(2)
    github.commit("main", {"b/two.py": "x = old()\n"})
    github.update(project)
    await migrate(root)
    project.git("checkout", "--quiet", stale)
    run = await migrate(root)
    assert (run.worked, run.outcomes) == ([], {"a": "merged", "b": "current"})


async def test_markers_count_only_from_insiders_on_our_own_branches(hosted, github):
    root = hosted()
    await migrate(root)
    body, github.pulls[1].body = github.pulls[1].body, ""
    github.close(1)
    elsewhere = [("wf-bot/renew/x", {"fork": "stranger"}), ("wf-bot/renew/y", {"author": "stranger"})]
    for branch, about in [*elsewhere, ("wf-bot/renewal/a", {}), ("feature", {})]:
        github.commit(branch, {"other.py": ""})
        github.close(github.open_pull(branch, body=body, **about).number)
    assert (await migrate(root)).outcomes == {"a-2": "opened"}


async def test_a_pull_request_whose_marker_was_removed_is_left_alone_and_not_doubled(hosted, github):
    root = hosted()
    await migrate(root)
    github.pulls[1].body = "In my own words."
    run = await migrate(root)
    assert (run.outcomes, run.worked, run.rows["a/one.py:1"].status) == ({"a": "taken over"}, [], "pending")


async def test_a_commit_that_is_gone_costs_no_other_pull_request_its_marker(hosted, github, tmp_path_factory):
    await migrate(hosted({"a/one.py": "old()\n", "b/one.py": "old()\n"}))
    first, _ = github.pulls.values()
    first.body = write_marker(replace(read_marker(first.body), pushed="1" * 40))
    machine = Project(tmp_path_factory.mktemp("machine"))
    machine.git("clone", "--quiet", "--depth=1", "--template=", github.bare.as_uri(), ".")
    rows = (await migrate(machine.root)).rows
    assert (rows["a/one.py:1"].status, rows["b/one.py:1"].status) == ("pending", "migrated")


async def test_old_posts_are_found_without_listing_a_large_repository(hosted, github):
    root = hosted({"a/one.py": "old()\n", "b/two.py": "old()\n"})
    await migrate(root)
    github.commit("feature", {"other.py": ""})
    for _ in range(6):
        github.close(github.open_pull("feature").number)
    github.page_size = 1
    writes = len(github.writes)
    assert (await migrate(root)).outcomes == {"a": "current", "b": "current"}
    assert len(github.writes) == writes
    assert max(int(request.query.get("page", 1)) for request in github.requests) == 3


async def test_a_strangers_copy_of_the_tracking_issue_is_not_adopted(hosted, github):
    root = hosted({"a/one.py": "old()\n", "b/two.py": "old()\n"})
    await migrate(root)
    github.issues[1].author = "stranger"
    assert (await migrate(root)).published.issue.endswith("/issues/4")


async def test_of_two_conflicted_pull_requests_batched_together_one_is_superseded(hosted, github, project):
    root = hosted({"a/one.py": "old()\n", "b/two.py": "old()\n"})
    await migrate(root)
    github.commit("main", {"a/one.py": "x = old()\n", "b/two.py": "x = old()\n"})
    github.update(project)
    assert (await migrate(root, together=True)).outcomes == {"a": "updated", "b": "superseded"}
    run = await migrate(root)
    assert (run.outcomes, run.rows["b/two.py:1"].status) == ({"a": "current"}, "migrated")
