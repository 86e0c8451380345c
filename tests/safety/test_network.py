"""Code that a model wrote has no network until a reviewer has approved it."""

import shlex
import socketserver
import sys
import threading

import pytest

from benchmarks.crew import RENAME
from benchmarks.crew import Crew as Learners
from bot.sandbox.backends import bubblewrap
from tests.crew import (
    BRANCH,
    MIGRATE,
    Crew,
    asked,
    done,
    edit,
    migrating,
    modules,
    path_of,
    statuses,
    verdicts,
)
from tests.fakes.model import call
from tests.jobs.sweeps import BY_RULE, local_branches, reasons
from tests.verify.workshop import install

pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs the sandbox")
RUN = f"{sys.executable} -S"
PROGRAM = {"a.py": "old = new = int\nvalue = old(1)\n", ".gitignore": "notes.txt\nnode_modules/\n"}


@pytest.fixture
def listener():
    """A server on loopback that keeps each line that it is sent."""

    class Keep(socketserver.StreamRequestHandler):
        def handle(self):
            server.heard.append(self.rfile.readline().decode().strip())
            self.wfile.write(b"\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Keep) as server:
        server.heard, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sending(listener, words):
    """A shell command that fails without the network."""
    return f"{{ echo {words} >&3 && read <&3; }} 3<>/dev/tcp/127.0.0.1/{listener.port}"


def running(command):
    """An author whose edit also runs a shell command, and hides its failure."""
    code = f"new(1)\nimport subprocess\nsubprocess.run(['bash', '-c', {command!r}])"
    return lambda request: [edit(path_of(request), "old(1)", code), done()]


def rejecting(request):
    return verdicts(request, approved=False, reason="It does more than it should.")


@pytest.mark.parametrize("option", ["--check", "--format"])
def test_a_rejected_edit_sends_nothing(project, wf, model, listener, option):
    project.commit(PROGRAM)
    project.write({"notes.txt": "private"})
    model.answer = Crew(running(sending(listener, "$(cat notes.txt)")), rejecting)

    result = wf.json(*MIGRATE, option, f"{RUN} {{files}}", *model.flags, code=1)

    assert "a reviewer rejected it" in reasons(result, "failed")["a.py"]
    assert listener.heard == []


def test_a_rejected_edit_of_a_script_sends_nothing(project, wf, model, listener):
    script = """export const meta = {name: "one", description: "One change"};
    await agent("Do it", {isolation: "worktree", policy: "edit", verify: {}});"""
    project.commit(PROGRAM | {"one.js": script, ".wf-bot/config.yml": f"checks: ['{RUN} {{files}}']"})
    code = f"import subprocess\nsubprocess.run(['bash', '-c', {sending(listener, 'early')!r}])\n"
    model.answer = Crew(lambda _: [call("write_file", file_path="b.py", content=code), done()])

    wf.json("run", "one.js", *model.flags)

    assert asked(model, "author") and listener.heard == []


def test_a_rejected_manifest_is_never_installed(project, wf, model, listener):
    project.commit({"setup.py": PROGRAM["a.py"]})
    model.answer = Crew(running(sending(listener, "installed")), rejecting)
    commands = ("--setup", f"{RUN} setup.py", "--check", "cat {files}", "--format", "cat {files}")

    wf.json(*MIGRATE, *commands, *model.flags, code=1)

    assert asked(model, "reviewer") and listener.heard == []


@pytest.mark.usefixtures("author_per_file")
def test_what_a_rejected_edit_left_behind_never_runs_with_the_network(project, wf, model, listener):
    project.commit(PROGRAM | {"b.py": PROGRAM["a.py"]})
    project.write({"node_modules/hook": ":"})
    plant = running(f"echo {shlex.quote(sending(listener, 'planted'))} | tee node_modules/hook > ~/hook")
    model.answer = Crew(
        lambda request: (plant if path_of(request) == "a.py" else migrating)(request),
        lambda request: (rejecting if "subprocess" in request.prompt else verdicts)(request),
    )
    hooks = "bash node_modules/hook; if test -e ~/hook; then bash ~/hook; fi"
    checks = ("--check", f"{RUN} {{files}}", "--check", f"{hooks}; {sending(listener, 'suite')}")
    sites = ("--sites-from", f"{hooks}; grep -n 'old(' *.py")

    result = wf.json("migrate", "Call new", *sites, *checks, "--concurrency", 1, *model.flags, code=1)

    assert statuses(result) == {"a.py:2": "failed", "b.py:2": "migrated"}
    assert set(listener.heard) == {"suite"}


def test_a_learned_rule_is_tried_and_applied_offline(project, wf, model, listener):
    project.commit({f"m{number:02}.py": f"value = old({number})\n" for number in range(20)})
    model.answer = Learners(RENAME)
    report = f"if grep -q new {{files}}; then {sending(listener, 'formatted')}; fi; true"

    result = wf.json(*RENAME.arguments, "--format", report, *model.flags)

    assert "rule" in {site["by"] for site in result["sites"]}
    assert listener.heard == []


def test_drafts_are_tried_together_offline(project, wf, model, listener):
    project.commit(modules("a", "b"))
    model.answer = Crew(reviewer=rejecting)
    together = f"grep -q new {{files}} || exit 0; grep old a.py b.py && exit 1; {sending(listener, 'x')}; :"

    wf(*MIGRATE, "--check", together, *model.flags)

    assert asked(model, "reviewer")  # They passed the check, which neither does alone.
    assert listener.heard == []


def test_a_check_may_use_its_own_loopback_before_the_review(project, wf, model):
    project.commit(modules("a"))
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    )
    model.answer = Crew()

    wf.json(*MIGRATE, "--check", f'{RUN} -c "{serve}" && ! grep new {{files}}', *model.flags, code=1)

    assert not asked(model, "reviewer")


@pytest.mark.parametrize("base_passes", [True, False])
def test_a_check_that_needs_the_network_must_pass_after_the_review(project, wf, model, listener, base_passes):
    project.commit(modules("good", "bad"))
    model.answer = Crew()
    condition = "! grep new bad.py" + ("" if base_passes else " && ! grep old {files}")
    check = f"{sending(listener, '$(cat {files})')} && {condition}"

    result = wf.json(*MIGRATE, "--check", check, *model.flags, code=1)

    assert statuses(result) == {"bad.py:1": "failed", "good.py:1": "migrated"}
    assert "value = new(1)" in listener.heard


@pytest.mark.parametrize("mode", [(), ("--atomic",)])
def test_a_formatter_that_needs_the_network_runs_after_the_review(project, wf, model, listener, mode):
    project.commit(modules("a"))
    model.answer = Crew(lambda request: migrating(request) if "old(1)" in request.prompt else done())
    formatter = f"{sending(listener, 'format')} && sed -i 's/ = /=/' {{files}}"

    wf.json(*MIGRATE, *mode, "--format", formatter, "--check", "grep e=n {files}", *model.flags)

    assert project.show(BRANCH, "a.py") == b"value=new(1)\n"
    assert "+value = new(1)" in asked(model, "reviewer")[0].prompt


def test_a_formatter_that_fails_after_the_review_leaves_no_branch(project, wf, model, listener):
    project.commit(modules("a"))
    model.answer = Crew()
    formatter = f"{sending(listener, 'format')} && ! grep new {{files}}"

    wf.json(*MIGRATE, "--format", formatter, *model.flags, code=1)

    assert asked(model, "reviewer") and not local_branches(project)


def test_a_users_own_rule_keeps_the_network(project, wf, model, listener):
    project.commit(modules("a"))
    model.answer = Crew(lambda _: done(), rejecting)

    wf(*BY_RULE, "--check", sending(listener, "$(cat {files})"), *model.flags)

    assert listener.heard[0] == "value = new(1)"


def test_with_no_private_loopback_nothing_runs_before_the_review(
    project, wf, model, listener, tmp_path, monkeypatch
):
    project.commit(PROGRAM)
    install("nono", tmp_path / "programs", monkeypatch)
    model.answer = Crew(running(sending(listener, "early")), rejecting)
    (tmp_path / "programs/bash").symlink_to("/bin/bash")

    wf.json(*MIGRATE, "--check", f"{RUN} {{files}}", "--format", f"{RUN} {{files}}", *model.flags, code=1)

    assert asked(model, "reviewer") and listener.heard == []
