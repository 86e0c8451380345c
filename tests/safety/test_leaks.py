"""Keys and tokens appear in nothing that wf-bot keeps, prints or publishes, whoever utters them."""

import base64
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.crew import MIGRATE, Crew, done, edit, modules, path_of, site_ids, verdicts
from tests.fakes.model import call, output, say, status

KEY = "dummy-provider-key-4711"
PASSWORD = 'dummy"pass\\wörd-4711'


@pytest.fixture
def secrets(github, model, monkeypatch):
    model.key = KEY
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    return f"{KEY} {os.environ['GITHUB_TOKEN']} {PASSWORD}"


@pytest.fixture
def leaks(project, home, github, wf, tmp_path, secrets):
    """Where a secret stands, after these commands and those that show a run."""
    token = os.environ["GITHUB_TOKEN"]
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    # Parts that no escaping for JSON, HTML or Markdown alters.
    marks = [mark.encode() for mark in ("4711", token.removeprefix("fake-"), basic)]

    def leaks(*ran):
        report = tmp_path / "report.html"
        shown = [wf("runs", "show", "last"), wf("runs", "show", "last", "--json"), wf("runs", "list")]
        assert wf("runs", "report", "last", "--out", report).code == 0
        kept = [report, *home.rglob("*"), *(project.root / ".git").rglob("*")]
        texts = {path: path.read_bytes() for path in kept if path.is_file()}
        texts |= {f"command {n}": (each.out + each.err).encode() for n, each in enumerate([*ran, *shown])}
        texts |= {f"{each.line} {n}": json.dumps(each.body).encode() for n, each in enumerate(github.writes)}
        texts["commits"] = github.git("log", "--patch", "--branches", "^main").encode()
        return {
            place: text[max(at - 80, 0) : at + 20]
            for place, text in texts.items()
            for mark in marks
            # An id or a time may hold the digits too.
            if (at := text.find(b"-4711" if mark == b"4711" else mark)) >= 0
        }

    return leaks


@pytest.mark.usefixtures("author_per_file")
def test_a_sweep_whose_models_utter_every_secret_leaks_none(project, wf, model, github, secrets, leaks):
    project.commit(modules("a", "left", "rejected", "refused"))
    github.host(project)

    def author(request):
        if path_of(request) == "left.py":
            return done([(site_ids(request)[0], secrets)])
        if path_of(request) == "refused.py":
            return status(400, secrets)
        return [say(secrets), edit(path_of(request), "old(", "new("), output({"summary": secrets})]

    def reviewer(request):
        return verdicts(request, "rejected.py" not in request.prompt, secrets)

    model.answer = Crew(
        lambda request: done() if "reviewer rejected" in request.prompt else author(request),
        reviewer,
        lambda request: secrets,
    )

    ran = wf(*MIGRATE, "--pr", "--no-learn", *model.flags)

    assert ran.code == 1 and "[redacted]" in next(iter(github.pulls.values())).body.replace("\\", "")
    assert not leaks(ran, wf("runs", "resume", "last", "--json"))


def test_a_script_its_tools_and_its_error_leak_none(project, wf, model, github, secrets, leaks):
    script = """
    const said = await agent("Read it");
    log(said); phase(said);
    await agent("Again", {label: said});
    if (args) throw new Error(said);
    return {said};
    """
    project.commit({"a.txt": ""})
    github.host(project)
    project.write({"notes.txt": secrets, "tell.js": script})
    model.answer = lambda request: call("read_file", file_path="notes.txt") if request.turn == 1 else secrets

    ran = [wf("run", "tell.js", *model.flags, *more) for more in ([], ["--json"], ["--args", "1"])]

    assert [each.code for each in ran] == [0, 0, 1]
    assert "[redacted] [redacted] [redacted]" in model.requests[1].last
    assert not leaks(*ran)


def test_a_rejected_key_and_a_checks_log_leak_none(project, wf, model, github, secrets, leaks, monkeypatch):
    project.commit(modules("a"))
    github.host(project)
    monkeypatch.setenv("WF_BOT_PASS_ENV", "DB_PASSWORD")
    model.key = "another"

    refused = wf(*MIGRATE, "--check", 'echo "$DB_PASSWORD"; false', *model.flags)
    stopped = wf(*MIGRATE, *model.flags)

    (log,) = (project.root / ".git/wf-bot/logs").iterdir()
    assert (refused.code, stopped.code, log.read_text()) == (2, 3, "[redacted]\n")
    assert not leaks(refused, stopped)


def test_no_git_that_we_or_a_library_start_gets_a_key(project, wf, tmp_path, monkeypatch):
    project.commit(modules("a"))
    spy, seen = tmp_path / "bin/git", tmp_path / "seen"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "key=$OPENAI_API_KEY" >> {seen}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    with wf.spawn(*MIGRATE, "--dry-run") as process:  # Its own process, since some run git when imported.
        out, err = process.communicate()

    assert process.returncode == 0 and "1 site" in out, err
    assert set(seen.read_text().splitlines()) == {"key="}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_process_that_runs_a_script_holds_no_key(project, wf, model, monkeypatch):
    project.write({"one.js": "return await agent('Hello');"})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    seen = []

    def answer(request):
        for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            if b"interpreter" in Path(f"/proc/{child}/cmdline").read_bytes():
                seen.append(Path(f"/proc/{child}/environ").read_bytes())
        return "ok"

    model.answer = answer
    wf.json("run", "one.js", *model.flags)

    assert [KEY.encode() in environment for environment in seen] == [False]
