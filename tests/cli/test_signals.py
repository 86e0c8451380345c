import json
import os
import shutil
import signal
import threading
import time

import pytest

from tests.fakes.model import hang

SCRIPT = {"script.js": 'return [await agent("a"), await agent("b")];'}


@pytest.fixture
def signal_from_git(tmp_path, monkeypatch):
    """Returns a function that makes git signal its caller, which happens early in every command."""

    def install(name):
        (wrapper := tmp_path / "bin" / "git").parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\nkill -{name} $PPID\nexec {shutil.which("git")} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.mark.parametrize(
    ("name", "command"), [("TERM", ["run", "script.js"]), ("HUP", ["runs", "list"]), ("TERM", ["demo"])]
)
def test_a_signal_during_start_up_gives_a_message_and_the_json(
    project, wf, signal_from_git, tmp_path, monkeypatch, name, command
):
    project.commit(SCRIPT)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    signal_from_git(name)

    with wf.spawn(*command, "--json") as process:
        out, err = process.communicate()

    assert (process.returncode, json.loads(out)["status"]) == (130, "cancelled")
    assert "wf-bot: Interrupted." in err and "Traceback" not in err


def test_repeated_ctrl_c_ends_the_run_in_order(project, wf, model):
    project.commit(SCRIPT)
    reached = threading.Event()
    model.answer = lambda request: "ok" if request.prompt == "a" else reached.set() or hang()

    with wf.spawn("run", "script.js", "--json", *model.flags) as process:
        assert reached.wait(60)
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.001)
        out, err = process.communicate()

    assert (process.returncode, json.loads(out)["status"]) == (130, "cancelled")
    assert "Traceback" not in err and "To continue" in err
    assert err.count("Still stopping") == 1
    model.answer = lambda _: "ok"
    assert wf.json("runs", "resume", "last")["usage"]["requests"] == 1


def test_a_run_under_nohup_survives_a_hangup(project, wf, model):
    project.commit(SCRIPT)
    model.answer = lambda _: process.send_signal(signal.SIGHUP) or "ok"

    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    process = wf.spawn("run", "script.js", "--json", *model.flags)
    signal.signal(signal.SIGHUP, previous)

    assert json.loads(process.communicate()[0])["result"] == ["ok", "ok"]
