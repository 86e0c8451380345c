import re

import pytest

from tests.fakes.model import call, costing, say, status, turns


@pytest.fixture
def doctor(wf, project):
    project.commit({"a.py": ""})

    def doctor(*flags, code=0):
        found = wf.json("doctor", *flags, code=code)["diagnoses"]
        return {each["name"]: f"{each['health']}: {each['detail']}" for each in found}

    return doctor


def test_a_working_setup_is_tried_for_real_and_left_as_it_was(doctor, project, github, model):
    project.commit({".wf-bot/config.yml": "check: test -f a.py"})
    github.host(project)
    model.answer = turns(call("ping", word="hello"))

    found = doctor(*model.flags, "--skip", "sandbox")

    assert [each.partition(":")[0] for each in found.values()] == ["ok"] * 4
    assert [request.turn for request in model.requests] == [1, 2, 1, 1]
    assert (github.pulls, github.issues, list(github.branches)) == ({}, {}, ["main"])


def test_what_is_only_not_set_up_is_no_failure(doctor):
    found = doctor()
    assert all(found[name].startswith("limited") for name in ("model", "github", "checks"))


@pytest.mark.parametrize(
    ("answer", "fix"), [(say("Hello"), "turn tool calling on"), (status(401), "API_KEY")]
)
def test_a_model_that_cannot_work_is_broken(doctor, model, answer, fix):
    model.answer = lambda _: answer
    assert fix in doctor(*model.flags, code=1)["model"]


def test_it_tries_a_long_prompt_and_the_cache(doctor, model):
    claude = model.flags_with("--model", "anthropic:claude-sonnet-5-6")
    model.answer = turns(call("ping", word="hello"))
    assert re.match(r"ok: .* 9\d% of input from the cache", doctor(*claude)["model"])

    model.answer = lambda request: costing(request.size // 4, 1, call("ping", word="hello"))
    assert re.match("limited: .* nothing from the cache", doctor(*claude)["model"])

    model.answer, model.window = turns(call("ping", word="hello")), 4096
    assert "OLLAMA_CONTEXT_LENGTH" in doctor(*model.flags, code=1)["model"]


def test_it_names_what_the_token_may_not_do(doctor, project, github, monkeypatch):
    github.host(project)
    github.actions_may_open_pulls = False
    assert "not permitted to create" in doctor(code=1)["github"]
    github.actions_may_open_pulls = True
    monkeypatch.setenv("GITHUB_TOKEN", github.token(issues=False))
    assert "cannot open issues" in doctor(code=1)["github"]
    monkeypatch.setenv("GITHUB_TOKEN", github.token(write=False))
    assert "or push" in doctor(code=1)["github"]


def test_a_check_that_fails_on_head_is_broken(doctor, project):
    project.write({".wf-bot/config.yml": "check: exit 3"})
    assert doctor(code=1)["checks"].startswith('broken: check "exit 3"')


def test_outside_a_repository_it_says_so(wf, tmp_path):
    ran = wf("doctor", "-C", tmp_path)
    assert ran.code == 1
    assert ran.out.count("broken") == 1
    assert "git init" in ran.out
