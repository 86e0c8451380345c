"""Which events lead to a fix, and with which options."""

import pytest

from tests.crew import MIGRATE, Crew


@pytest.fixture
def plan(job):
    return lambda event, **inputs: job(event, only_plan=True, **inputs).argv[3:]


def test_a_bots_branch_gets_a_proposal_unless_pushes_are_allowed(plan, events, github):
    github.commit("dependabot/x", {"n.txt": "1"})
    pull = github.open_pull("dependabot/x", author="dependabot[bot]")
    failed = events.failed_ci(pull)

    assert plan(failed) == ["--unprompted", "--propose"]
    assert plan(failed, push_to_bots="True") == ["--unprompted", "--push"]
    assert not plan(events.failed_ci(pull, name="wf-bot review"))
    assert not plan(events.failed_ci(pull, head_sha="0" * 40))
    pull.author = "stranger"
    assert not plan(failed)


def test_our_pull_request_is_mended_for_a_writer_and_for_failed_ci(plan, events, wf, github, model):
    model.answer = Crew()
    wf.json(*MIGRATE, "--pr", *model.flags)
    (pull,) = github.pulls.values()

    assert plan(events.review(pull)) == ["--push"]
    assert plan(events.failed_ci(pull)) == ["--unprompted", "--push"]
    assert not plan(events.review(pull, by="stranger"))
    assert not plan(events.review(pull, state="commented"))
    github.commit(pull.head, {"n.txt": "1"})
    assert not plan(events.failed_ci(pull))
