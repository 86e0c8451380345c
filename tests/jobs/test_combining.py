import shlex
import socketserver
import sys
import threading

import pytest

from tests.crew import BRANCH, MIGRATE, Crew, done, edit, migrating, modules, path_of, statuses
from tests.jobs.sweeps import BY_RULE, files_of, local_branches, reasons


@pytest.fixture
def suite():
    """Makes a check that reports each of its runs over loopback, since the sandbox hides its files."""

    class Count(socketserver.BaseRequestHandler):
        def handle(self):
            make.runs += 1
            self.request.sendall(b"\n")

    def make(condition, lint="! grep -rvh --include=*.py ^value ."):
        report = f"read </dev/tcp/127.0.0.1/{server.server_address[1]}"
        return "bash -c " + shlex.quote(f"{report} && {lint} && {condition}")

    make.runs = 0
    with socketserver.TCPServer(("127.0.0.1", 0), Count) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield make
        server.shutdown()


def test_each_batch_costs_one_suite_run_and_a_base_that_passed_costs_none(project, wf, suite):
    names = [f"p{number}" for number in range(6)]
    project.commit({f"{name}/__init__.py": "value = old(1) if 0 else 1\n" for name in names})
    check = suite(f"{sys.executable} -S -c 'import {', '.join(names)}'", lint="true")
    migrate = (*BY_RULE, "--check", check, "--max-files", "1")

    assert len(wf.json(*migrate)["batches"]) == len(names)
    assert suite.runs == len(names) + 3  # The base, all batches together, and the proof.
    suite.runs = 0
    wf.json(*migrate, "--limit", "1")
    assert suite.runs == 2


def test_one_bad_change_in_64_is_found_in_20_suite_runs(project, wf, model, suite):
    project.commit(modules(*(f"m{n:02}" for n in range(64))))
    # Each repair differs from the last and is still wrong, which is the dearest case.
    model.answer = Crew(lambda _: [edit("m41.py", ")\n", ") \n"), done()])

    result = wf.json(*BY_RULE, "--check", suite("! grep new m41.py"), *model.flags, "--no-learn", code=1)

    assert list(reasons(result, "failed")) == ["m41.py"]
    assert len(project.git("diff", "--name-only", "main", BRANCH).split()) == 63
    assert 8 < suite.runs <= 20


def test_two_changes_that_fail_only_together_are_found(project, wf, suite):
    project.commit(modules(*"abcdef"))

    result = wf.json(*BY_RULE, "--check", suite("grep -q old b.py e.py"), code=1)

    assert "Together with the change to b.py" in reasons(result, "failed")["e.py"]
    assert files_of(result) == {"all": ["a.py", "b.py", "c.py", "d.py", "f.py"]}


def test_a_batch_that_fails_a_files_check_is_not_published(project, wf):
    project.commit(modules(*"abc"))

    result = wf.json(*BY_RULE, "--check", "test $(echo {files} | grep -o '[ac].py' | wc -l) -lt 2", code=1)

    assert files_of(result) == {"all": ["a.py", "b.py"]}
    assert all(check["passed"] for check in result["batches"][0]["checks"])


def test_changes_that_pass_only_together_share_a_batch(project, wf, suite):
    project.commit(modules("a/x", "b/x", "c/x"))

    result = wf.json(*BY_RULE, "--max-files", 1, "--check", suite("cmp a/x.py c/x.py"))

    assert sorted(files_of(result).values()) == [["a/x.py", "c/x.py"], ["b/x.py"]]


def test_batches_that_all_fail_alone_go_out_as_one(project, wf, suite):
    project.commit(modules("a/x", "b/x", "c/x"))

    result = wf.json(*BY_RULE, "--max-files", 1, "--check", suite("cmp a/x.py b/x.py && cmp a/x.py c/x.py"))

    assert files_of(result) == {"all": ["a/x.py", "b/x.py", "c/x.py"]}


@pytest.mark.parametrize("with_model", [False, True])
def test_changes_that_all_fail_a_files_check_alone_go_out_together(project, wf, model, with_model):
    project.commit(modules(*"abc"))
    model.answer = Crew(lambda r: migrating(r) if r.turn == 1 and "Account" in r.prompt else done())

    command = [*MIGRATE, *model.flags] if with_model else BY_RULE
    ran = wf(*command, "--max-files", 1, "--check", "true {files} && cmp a.py b.py && cmp a.py c.py")

    assert ran.code == 0 and "so they become one" in ran.err
    assert local_branches(project) == [BRANCH]
    assert project.git("diff", "--name-only", "main", BRANCH).split() == ["a.py", "b.py", "c.py"]


def test_a_late_failure_shows_the_ledger_and_a_resume_repeats_no_check_that_passed(project, wf, suite):
    project.commit(modules("a", "b"))
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", "false")

    failed = wf.json(*BY_RULE, "--check", suite("true"), code=1)
    runs = suite.runs
    project.git("config", "commit.gpgSign", "false")
    resumed = wf.json("migrate", "--resume", "last")

    assert "signing failed" in failed["error"] and set(statuses(failed).values()) == {"pending"}
    assert files_of(resumed) == {"all": ["a.py", "b.py"]}
    assert suite.runs == runs


LISTER = "grep -rn --include=*.py 'old(' . || true"


def test_a_site_that_the_command_still_lists_goes_back_to_its_author_and_then_fails(project, wf, model):
    project.commit(modules("mended", "stubborn") | {"left.py": "other = old(2)\nvalue = old(1)\n"})

    def author(request):
        path = path_of(request)
        if path == "left.py":
            return [edit(path, "other = old", "\nother = new"), done([("left.py:2", "Not ours.")])]
        if "still lists" not in request.prompt:
            return [edit(path, "(1)", "(1 )"), done()]
        return migrating(request) if path == "mended.py" else done()

    model.answer = Crew(author)
    result = wf.json("migrate", "Call new", "--sites-from", LISTER, *model.flags, code=1)

    assert statuses(result) == {
        "left.py:1": "migrated",
        "left.py:2": "left",
        "mended.py:1": "migrated",
        "stubborn.py:1": "failed",
    }
    assert "still lists" in reasons(result, "failed")["stubborn.py"]
    assert files_of(result) == {"all": ["left.py", "mended.py"]}


def test_the_last_scan_reports_a_site_that_the_ledger_does_not_explain(project, wf, model):
    project.commit(modules("a") | {"b.py": "caller = 1\n"})
    model.answer = Crew()
    lister = "grep -Hn old a.py || grep -Hn caller b.py"

    result = wf.json("migrate", "Call new", "--sites-from", lister, *model.flags, code=1)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "failed"}
    assert "last scan" in reasons(result, "failed")["b.py"]


def test_only_the_listed_sites_are_done(project, wf, model):
    project.commit(modules("a", "b"))
    project.write({"list.txt": "\ufeffb.py:1:9: W1 old is deprecated\r\n\r\n"})
    model.answer = Crew()

    assert statuses(wf.json("migrate", "Call new", "--sites", "list.txt", *model.flags)) == {
        "b.py:1": "migrated"
    }


def test_since_and_limit_narrow_a_sweep(project, wf):
    earlier = project.commit(modules("a"))
    project.commit(modules("b", "c"))

    result = wf.json(*BY_RULE, "--since", earlier, "--limit", 1)

    assert statuses(result) == {"b.py:1": "migrated", "c.py:1": "pending"}


def test_branches_of_an_earlier_run_are_named_as_stale(project, wf):
    project.commit(modules("a/x", "b/x"))
    wf.json(*BY_RULE, "--max-files", 1)

    result = wf.json(*BY_RULE)

    assert result["stale"] == ["wf-bot/call-new/a", "wf-bot/call-new/b"]
