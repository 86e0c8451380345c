import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from bot.core.errors import Stopped
from tests.publish.migration import migrate

TWO = {"a/one.py": "old()\n", "b/two.py": "old()\n"}


async def test_one_batch_is_one_pull_request_and_a_second_run_writes_nothing(hosted, github):
    root = hosted()
    first = await migrate(root)
    assert first.outcomes == {"a": "opened"}
    assert first.published.batches[0].pr.endswith("/pull/1")
    assert (github.pulls[1].title, github.pulls[1].labels, github.issues) == ("Use new() (a)", ["wf-bot"], {})
    assert github.git("show", "refs/pull/1/head:a/one.py") == "import new\nnew()"
    assert "receipts" not in github.git("for-each-ref")
    writes = len(github.writes)
    second = await migrate(root)
    assert (second.outcomes, second.worked, len(github.writes)) == ({"a": "current"}, [], writes)


async def test_owners_are_asked_though_one_is_the_author_and_one_a_stranger(hosted, github, monkeypatch):
    github.collaborators |= {"ana", "me"}
    github.teams.add("core")
    monkeypatch.setenv("GITHUB_TOKEN", github.token(login="me"))
    run = await migrate(hosted(), owners=("@ana", "@Me", "@gone", "@acme/core", "mail@example.com"))
    assert (github.pulls[1].reviewers, github.pulls[1].teams) == (["ana"], ["core"])
    assert [warning.split()[0] for warning in run.published.warnings] == ["gone"]


async def test_a_draft_asks_nobody(hosted, github):
    await migrate(hosted(), owners=("@maintainer",), draft=True)
    assert (github.pulls[1].draft, github.pulls[1].reviewers) == (True, [])


@pytest.mark.parametrize("after", [False, True])
async def test_a_kill_around_opening_ends_in_one_complete_pull_request(hosted, github, after):
    root = hosted()
    script = "import asyncio, pathlib, sys; from tests.publish.migration import migrate\n"
    script += "asyncio.run(migrate(pathlib.Path(sys.argv[1]), new='other()'))"
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, root, cwd=Path(__file__).parents[2]
    )
    github.fail("POST .*/pulls$", None, after=after, then=lambda: os.kill(child.pid, signal.SIGKILL))
    assert await child.wait() == -signal.SIGKILL
    assert "wf-bot/renew/a" in github.branches
    run = await migrate(root, owners=("@maintainer",))
    assert run.worked == ([] if after else ["a/one.py"])
    [pull] = github.pulls.values()
    assert (pull.labels, pull.reviewers) == (["wf-bot"], ["maintainer"])
    assert pull.head_sha == run.published.batches[0].commit


async def test_a_stop_between_a_force_push_and_its_marker_is_not_taken_for_a_person(hosted, github, project):
    root = hosted()
    await migrate(root)
    github.commit("main", {"a/one.py": "x = old()\n"})
    github.update(project)
    github.fail("PATCH", times=8)
    assert isinstance((await migrate(root)).published.error, Stopped)
    assert (await migrate(root)).outcomes == {"a": "updated"}


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_fifth_of_requests_failing_changes_nothing(hosted, github, seed):
    root = hosted(TWO)
    github.flaky(0.2, seed)
    run = await migrate(root, owners=("@maintainer",))
    assert (run.outcomes, run.published.error) == ({"a": "opened", "b": "opened"}, None)
    pulls = [(p.head, p.state, p.labels, p.reviewers, p.title) for p in github.pulls.values()]
    assert pulls == [
        (f"wf-bot/renew/{x}", "open", ["wf-bot"], ["maintainer"], f"Use new() ({x})") for x in "ab"
    ]
    assert [(issue.title, issue.labels) for issue in github.issues.values()] == [
        ("Migration: Use new()", ["wf-bot"])
    ]
    assert "receipts" not in github.git("for-each-ref")


async def test_a_persons_branch_of_the_same_name_is_not_overwritten(hosted, github):
    root = hosted()
    theirs = github.commit("wf-bot/renew/a", {"mine.py": ""})
    assert (await migrate(root)).outcomes == {"a": "taken over"}
    assert (github.branches["wf-bot/renew/a"], github.pulls) == (theirs, {})


async def test_a_commit_that_lands_just_before_our_push_wins(hosted, github):
    root = hosted()
    theirs = []

    def race():
        github.fail(
            "receive-pack", then=lambda: theirs.append(github.commit("wf-bot/renew/a", {"mine.py": ""}))
        )

    assert (await migrate(root, meanwhile=race)).outcomes == {"a": "taken over"}
    assert [github.branches["wf-bot/renew/a"]] == theirs


async def test_a_pull_request_closed_during_the_run_stays_closed(hosted, github, project):
    root = hosted()
    await migrate(root)
    github.commit("main", {"a/one.py": "x = old()\n"})
    github.update(project)
    assert (await migrate(root, meanwhile=lambda: github.close(1))).outcomes == {"a": "closed"}
    assert [pull.state for pull in github.pulls.values()] == ["closed"]


async def test_when_actions_may_not_open_it_the_error_names_the_setting_and_the_command(hosted, github):
    root = hosted()
    github.actions_may_open_pulls = False
    run = await migrate(root)
    assert run.outcomes == {"a": "failed"}
    assert "Settings > Actions > General" in str(run.published.error)
    assert "`wf-bot publish R1`" in str(run.published.error)
    github.actions_may_open_pulls = True
    assert (await migrate(root)).outcomes == {"a": "opened"}


async def test_a_workflow_file_that_cannot_be_pushed_holds_up_no_other_batch(hosted):
    run = await migrate(hosted({".github/workflows/ci.yml": "old()\n", "a/one.py": "old()\n"}))
    assert sorted(run.outcomes.values()) == ["failed", "opened"]
    assert "`workflow` scope" in str(run.published.error)


async def test_a_token_that_expires_during_the_run_stops_it_resumably(hosted, github):
    token = github.tokens[github.environment["GITHUB_TOKEN"]]
    run = await migrate(hosted(), meanwhile=lambda: setattr(token, "uses", 1))
    assert isinstance(run.published.error, Stopped)
    assert all(
        words in str(run.published.error) for words in ("expired", "GITHUB_TOKEN", "wf-bot publish R1")
    )


async def test_pull_requests_go_out_when_issues_are_turned_off(hosted, github):
    github.has_issues = False
    run = await migrate(hosted(TWO))
    assert (run.outcomes, run.published.error) == ({"a": "opened", "b": "opened"}, None)
    assert ["tracking issue" in warning for warning in run.published.warnings] == [True]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_updates_keep_what_people_wrote_in_the_body(hosted, github, project, ending):
    root = hosted()
    await migrate(root)
    notes = ["Closes #7", "Run this first:\n\n```\nmake db\n```", "Tested on staging."]
    first, rest = github.pulls[1].body.split("\n\n", 1)
    github.pulls[1].body = "\n\n".join([notes[0], first, notes[1], rest, notes[2]]).replace("\n", ending)

    for name in "xy":
        github.commit("main", {"a/one.py": f"{name} = old()\n"})
        github.update(project)
        assert (await migrate(root)).outcomes == {"a": "updated"}
        body = github.pulls[1].body
        assert [body.count(note) for note in notes] == [1, 1, 1]
        assert body.count("Made by wf-bot") == body.count("wf-bot:pull") == 1


async def test_an_update_keeps_notes_around_a_body_that_has_no_record_of_its_lines(hosted, github, project):
    root = hosted()
    await migrate(root)
    lines = [line for line in github.pulls[1].body.split("\n") if "wf-bot:lines" not in line]
    github.pulls[1].body = "\n".join(["Closes #7", "", *lines, "", "Tested on staging."])
    github.commit("main", {"a/one.py": "x = old()\n"})
    github.update(project)

    await migrate(root)

    body = github.pulls[1].body
    assert body.startswith("Closes #7\n\nTested on staging.") and body.count("Made by wf-bot") == 1


async def test_the_tracking_issue_keeps_what_people_wrote(hosted, github, project):
    root = hosted(TWO)
    await migrate(root)
    (issue,) = github.issues.values()
    issue.body = f"Ana takes b.\r\n\r\n{issue.body.replace('- [ ]', '- [x]')}\r\n\r\nDue in May."

    for number in github.pulls:
        github.merge(number)
        github.update(project)
        await migrate(root)
        assert issue.body.startswith("Ana takes b.\n\nDue in May.\n\nUse new")
        assert issue.body.count("wf-bot/renew/a") == 1
    assert "2 of 2 batches merged" in issue.body
