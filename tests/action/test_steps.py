import json
import re
import shutil
from pathlib import Path

import pytest

from bot.action.inputs import Inputs
from bot.core.errors import Refused
from tests.action.events import ACTION, KEY
from tests.fakes.github_reviews import Comment, Inline, on
from tests.fakes.github_server import Fault
from tests.fakes.model import costing, status
from tests.panel import Panel, marked

BOT = {"login": "renovate[bot]", "type": "Bot"}


def test_a_pull_request_is_reviewed_and_fail_on_fails_the_step(job, events, github, model):
    done = job(events.pull_request(), fail_on="High")

    assert (done.code, done.outputs["status"], done.outputs["findings"]) == (1, "failed", "1")
    assert len(on(github, Inline)) == 1
    assert "::error title=Divides by zero,file=a.py,line=2::Any call raises." in done.log
    assert "Divides by zero" in done.summary
    assert KEY in model.requests[0].headers["authorization"]
    assert ACTION["outputs"].keys() <= done.outputs.keys()
    assert KEY not in done.log + Path(done.outputs["report"]).read_text()


def test_a_token_that_cannot_post_reports_in_the_summary_and_annotations(job, events, github):
    done = job(events.pull_request(fork=True), github_token=github.token(write=False))

    assert (done.code, github.comments) == (0, {})
    assert "file=a.py,line=2" in done.log
    assert "Nothing could be posted" in done.summary
    assert "Divides by zero" in done.summary


@pytest.mark.parametrize("who", ["fork", "Dependabot"])
def test_with_no_key_forks_and_dependabot_say_not_reviewed(job, events, who):
    name, event = events.pull_request(fork=who == "fork")
    if who == "Dependabot":
        event["sender"] = event["pull_request"]["user"] = BOT | {"login": "dependabot[bot]"}

    done = job((name, event), api_key="")

    assert (done.code, done.outputs["status"], done.argv) == (0, "not-reviewed", [])
    assert all("Not reviewed" in text and who in text for text in (done.log, done.summary))


def test_a_missing_secret_is_never_green(job, events):
    done = job(events.pull_request(), api_key="", model="", base_url="")
    assert done.code != 0
    assert "The input api-key is empty" in done.summary


def test_drafts_bots_and_our_own_are_skipped_unless_asked_for(job, events):
    name, event = events.pull_request()
    pull = event["pull_request"]
    ours = pull["head"] | {"ref": "wf-bot/x/all"}
    for changed in {"draft": True}, {"user": BOT}, {"head": ours, "user": BOT}:
        other = name, event | {"pull_request": pull | changed}
        assert job(other).outputs["status"] == "skipped"
        assert job(other, skip="none", only_plan=True).argv
    forged = pull | {"head": ours | {"repo": None}}
    assert job((name, event | {"pull_request": forged}), only_plan=True).argv


def test_pull_request_target_never_runs_the_pull_requests_code(job, events, project, model):
    event = "pull_request_target", events.pull_request()[1]
    assert job(event, command="migrate", recipe="call-new").code == 2
    planned = job(event, options="--fix --full", only_plan=True)
    assert (planned.argv, planned.outputs["sandbox"]) == (["review", "--pr=2", "--post", "--full"], "false")
    project.commit({"theirs.py": ""})
    assert "must not be checked out" in job(event).summary
    assert model.requests == []


@pytest.mark.parametrize("command", ["", "review"])
def test_a_merge_queue_is_not_blocked(job, events, model, command):
    done = job(("merge_group", {"action": "checks_requested"}), command=command)
    assert (done.code, done.outputs["status"], model.requests) == (0, "skipped", [])


def test_a_job_that_may_not_open_pull_requests_is_refused_before_it_pays(job, events, github, model):
    github.actions_may_open_pulls = False
    done = job(events.comment("/wf-bot migrate call-new"))
    assert (done.code, model.requests, list(github.branches)) == (2, [], ["main"])
    assert "Allow GitHub Actions to create" in done.summary


def test_the_extras_of_all_named_models_are_asked_for(job, events, project):
    def find_extras(**inputs):
        return job(events.schedule(), only_plan=True, **inputs).outputs["extras"]

    assert find_extras() == ""
    assert find_extras(model="bedrock:m", options="--review-model=azure-responses:m") == "azure bedrock"
    project.write({".wf-bot/config.yml": "review_model: google-cloud:m\n"})
    assert find_extras() == "google"


def test_a_cloud_login_needs_no_key_where_github_allows_one(job, events):
    name, event = events.pull_request(fork=True)
    cloud = {"api_key": "", "model": "bedrock:m", "base_url": "", "only_plan": True}
    assert job((name, event), **cloud).outputs["status"] == "not-reviewed"
    assert job(("pull_request_target", event), **cloud).argv


def test_write_access_is_asked_of_the_api_and_not_read_from_the_event(job, events, github):
    done = job(events.comment("/wf-bot migrate call-new", by="reader"))
    assert (done.code, done.outputs["status"], github.writes) == (0, "skipped", [])


@pytest.mark.parametrize(
    "body", ["/wf-bot review", "/wf-bot migrate x --check 'touch y'", "/wf-bot migrate ../x.yml", "/wf-bot"]
)
def test_a_comment_that_is_no_command_is_answered_with_the_usage(job, events, github, body):
    assert job(events.comment(body)).code == 2
    assert "`/wf-bot migrate RECIPE`" in on(github, Comment)[0].body


def test_a_comment_migrates_and_is_answered_once_however_often_the_job_runs(job, events, github):
    event = events.comment("/WF-BOT migrate call-new\r\n\r\nThanks!")

    first, again = job(event), job(event)

    assert (first.code, again.code, len(github.pulls)) == (0, 0, 1)
    assert first.outputs["pull-requests"].endswith("/pull/2")
    assert first.outputs["pull-requests"] in first.summary
    assert len(on(github, Comment, 1)) == 1
    assert "save" not in first.outputs


def test_what_is_typed_into_the_form_stays_arguments(job, events):
    event = events.dispatch(goal="--help; $(touch x)", options="--pattern 'old($A)' \\\n --lang python")
    assert job(event, only_plan=True).argv == [
        *("migrate", "--pr", "--pattern", "old($A)", "--lang", "python", "--", "--help; $(touch x)")
    ]


def test_the_forms_options_override_the_workflows(job, events):
    event = events.dispatch(goal="Call new", options="--pattern 'old($A)' --lang python --base typed")
    done = job(event, options="--base fixed")
    assert done.code == 2 and "typed" in done.summary and "fixed" not in done.summary


@pytest.mark.parametrize(
    ("given", "cause"),
    [({}, "nothing to migrate"), ({"command": "rewiew"}, "must be one of"), ({"options": "'"}, "quotation")],
)
def test_a_bad_input_is_refused_by_name(job, events, given, cause):
    done = job(events.dispatch(), **given)
    assert (done.code, done.outputs["status"]) == (2, "refused")
    assert cause in done.summary


def test_the_default_cap_stops_a_model_with_no_known_price(job, events, model):
    model.answer = Panel(finder=lambda request: costing(2_000_000, 1, marked(request)))
    done = job(events.pull_request())
    assert (done.code, done.outputs["status"], done.outputs["cost-usd"]) == (3, "stopped", "")
    assert "2,000,000 tokens" in done.summary


def test_a_provider_that_is_down_is_never_green(job, events, model):
    model.answer = lambda _: status(503)
    assert job(events.schedule()).code == 3


def test_a_public_audits_security_finding_is_nowhere_that_a_stranger_can_read(job, events, model, project):
    model.answer = Panel(finder=lambda request: marked(request, category="security", title="SECRET HOLE"))

    done = job(events.schedule())

    assert done.outputs["status"] == "done"
    assert json.loads(Path(done.outputs["result"]).read_text())["withheld"] == 1
    files = [(project.root / done.outputs[name]).read_text() for name in ("report", "state")]
    assert not any("SECRET HOLE" in text for text in [done.log, done.summary, *files])


def afresh(project):
    """Leaves the clone with nothing of an earlier job."""
    shutil.rmtree(project.root / ".git/wf-bot")
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/wf-bot", "refs/heads/wf-bot").split():
        project.git("update-ref", "-d", ref)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("prune")


def test_a_stopped_migration_is_finished_in_a_fresh_clone_but_only_with_its_key(
    job, events, project, github, model
):
    github.faults.append(Fault(lambda request: request.line.endswith("/pulls") and model.requests, 401))
    first = job(events.dispatch(goal="Call new", options="--pattern 'old($A)' --lang python"))
    cache, paid = (project.root / first.outputs["state"]).read_bytes(), len(model.requests)
    assert (first.code, github.pulls) == (3, {})
    resume = events.dispatch(options=re.search("`(--resume .*?)`", first.summary)[1])
    for branch in github.branches.keys() - {"main"}:
        github.git("branch", "-D", branch)

    afresh(project)
    assert "starts afresh" in job(resume, cache=cache, state_key=KEY[::-1]).summary

    assert job(resume, cache=cache).code == 0
    assert (len(github.pulls), len(model.requests)) == (1, paid)


def test_no_state_is_kept_without_a_secret_to_seal_it(job, events):
    assert "state" not in job(events.schedule(), api_key="ollama", only_plan=True).outputs


def test_no_input_or_event_text_is_written_into_a_shell_command():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.parametrize(
    ("key", "options", "configured", "variable"),
    [
        ("sk-ant-1", "", None, "ANTHROPIC_API_KEY"),
        ("sk-proj-1", "", "groq:x", "OPENAI_API_KEY"),
        ("sk-or-1", "", "openrouter:x", "OPENROUTER_API_KEY"),
        ("sk-1", "--model deepseek:x", "openai:x", "DEEPSEEK_API_KEY"),
    ],
)
def test_the_key_goes_to_its_own_provider_or_to_none(monkeypatch, key, options, configured, variable):
    monkeypatch.setenv("INPUT_API_KEY", key)
    monkeypatch.setenv("INPUT_OPTIONS", options)
    assert [name for name, value in Inputs.read().variables(configured).items() if value == key] == [variable]
    monkeypatch.setenv("INPUT_API_KEY", "sk-or-1")
    monkeypatch.setenv("INPUT_OPTIONS", "")
    with pytest.raises(Refused, match="Set the input model"):
        Inputs.read().variables(None)
