"""A few seeds of each fault. `python -m scripts.faults` runs as many as one likes."""

import json

import pytest

from tests.crew import MIGRATE, SUITE, Crew, migrating, modules, role_of, statuses
from tests.fakes.github_server import Fault
from tests.fakes.model import hang, status
from tests.safety import faults
from tests.safety.rehearsal import rehearsal


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with rehearsal(tmp_path_factory.mktemp("undisturbed")) as it:
        outcome = it.outcome(it.wf.json(*it.command))
        return faults.Undisturbed(outcome, len(it.model.requests), gaps=[], stages=[])


def test_a_sweep_killed_twice_resumes_to_the_same_pull_requests(tmp_path, expected):
    facts = faults.kill(tmp_path, expected, faults.Moment(14), faults.Moment(0, writes=3))
    assert facts["stage"] == "agents, publishing"


def test_a_fifth_of_all_requests_failing_changes_nothing(tmp_path, expected):
    facts = faults.flaky(tmp_path, expected, seed=1)
    assert facts["failed"] > facts["requests"] / 10


def test_a_full_disk_stops_the_sweep_clearly_and_it_resumes_whole(tmp_path, expected):
    assert faults.full_disk(tmp_path, expected, faults.Moment(11))["exit"] == 3


def test_of_two_runs_of_one_migration_the_second_waits_and_finds_it_done(tmp_path, expected):
    with rehearsal(tmp_path) as it:
        honest, second, said = it.model.answer, [], []

        def answer(request):
            if role_of(request) == "other":  # The summary, which is asked for once.
                second.append(it.wf.spawn(*it.command))
                said.append(second[0].stderr.readline())
            return honest(request)

        it.model.answer = answer
        result = it.wf.json(*it.command)
        _, err = second[0].communicate()

        assert second[0].returncode == 0 and "Waiting for another run" in said[0], err
        assert it.outcome(result) == expected.outcome and not it.litter()
        assert len(it.model.requests) == expected.paid


def test_a_run_that_starts_and_ends_during_another_disturbs_neither(project, wf, model):
    project.commit(modules("a"))
    other = ("migrate", "Another goal", *MIGRATE[2:], "--rewrite", "new($A)", "--check", SUITE, "--json")
    second, checkouts = [], []

    def author(request):  # By now the first run's check has a checkout, which is not litter to tidy.
        with wf.spawn(*other) as process:
            second.extend(process.communicate())
        checkouts.extend(project.root.glob(".git/worktrees/*"))
        return migrating(request)

    model.answer = Crew(author)
    first = wf.json(*MIGRATE, "--check", SUITE, *model.flags)

    out, err = second
    assert statuses(first) == statuses(json.loads(out)) == {"a.py:1": "migrated"}, err
    assert checkouts
    assert not list(project.root.glob(".git/worktrees/*"))


def test_a_piloted_sweep_that_stops_between_two_pull_requests_pays_nothing_more(project, wf, model, github):
    project.commit(modules(*(f"{folder}/m{n}" for folder in "ab" for n in range(10))))
    github.host(project)
    model.answer = Crew()
    github.faults.append(Fault(lambda request: len(github.pulls) == 2, times=float("inf")))

    wf.json(*MIGRATE, "--no-learn", "--max-files", 5, "--pr", *model.flags, code=3)
    paid = len(model.requests)
    github.faults.clear()
    result = wf.json("runs", "resume", "last")

    assert set(statuses(result).values()) == {"migrated"} and len(github.pulls) == 4
    assert len(model.requests) == paid


def test_a_provider_that_only_hangs_stops_the_run_once(project, wf, model, monkeypatch):
    project.write(
        {"many.js": "return await parallel([...Array(40).keys()].map((n) => () => agent(`${n}`)));"}
    )
    model.answer = lambda request: hang()
    monkeypatch.setenv("WF_BOT_STALL_SECONDS", "0.3")

    stopped = wf.json("run", "many.js", *model.flags, code=3)
    model.answer = lambda request: "ok"
    monkeypatch.delenv("WF_BOT_STALL_SECONDS")

    assert stopped["agents"]["failed"] == 0 and "no reply to any request" in stopped["error"]
    assert wf.json("runs", "resume", "last")["result"] == ["ok"] * 40


def test_waiting_out_a_rate_limit_is_not_the_agents_time(project, wf, model, monkeypatch):
    project.write({"one.js": "return await agent('Hello');"})
    model.answer = lambda request: status(429, retry_after=3) if len(model.requests) == 1 else "ok"
    monkeypatch.setenv("WF_BOT_AGENT_SECONDS", "2.9")

    assert wf.json("run", "one.js", *model.flags)["result"] == "ok"
