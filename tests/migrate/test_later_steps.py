"""What later rounds may change, and how their changes reach the ledger, shards and pull requests."""

import pytest

from tests.commands import WfBot
from tests.crew import BRANCH, MIGRATE, Crew, done, edit, migrating, modules, site_ids, statuses
from tests.fakes.model import say
from tests.jobs.sweeps import BY_RULE, files_of, local_branches, reasons
from tests.migrate.test_rounds import CHAIN, following_errors


def finishing_with(*steps):
    return Crew(lambda r: migrating(r) if site_ids(r) else [*steps, done()] if r.turn == 1 else done())


def test_an_atomic_migration_that_loses_a_change_in_a_later_round_has_no_branch(project, wf, model):
    project.commit(modules("a") | {"b.py": "value = old(old(1))\n"})

    def author(request):
        if "still lists" in request.prompt:
            return say("No.")
        if not site_ids(request):
            return done()
        return [edit("a.py", "old(", "new("), edit("b.py", "= old(", "= new("), done()]

    model.answer = Crew(author)
    lister = "grep -Hn old a.py b.py || true"
    result = wf.json("migrate", "Call new", "--atomic", "--sites-from", lister, *model.flags, code=1)

    assert not local_branches(project) and "migrated" not in statuses(result).values()


def test_a_site_whose_edit_a_later_step_undid_is_not_migrated(project, wf, model):
    project.commit(modules("a", "b"))
    model.answer = finishing_with(edit("b.py", "new(", "old("))

    result = wf.json("migrate", "Call new", "--path", "*.py", "--check", "grep -q old b.py", *model.flags)

    assert files_of(result) == {"all": ["a.py"]}
    assert "undid" in reasons(result, "left")["b.py"]


def test_the_finisher_may_not_edit_a_file_that_waits_for_a_later_run(project, wf, model):
    project.commit(modules("a", "b"))
    model.answer = finishing_with(edit("b.py", "old(", "new("))

    result = wf.json(*MIGRATE, "--limit", 1, "--check", "cmp a.py b.py", *model.flags, code=1)

    assert not local_branches(project) and statuses(result) == {"a.py:1": "failed", "b.py:1": "pending"}


def test_a_site_stays_failed_when_the_repair_that_mended_it_is_undone(project, wf, model, author_per_file):
    project.commit(modules("a", "b"))
    lister = "for f in a.py b.py; do grep -q old $f && echo $f:1:1: error: old; done; true"
    check = "grep -q old a.py || { grep -q old b.py && echo b.py:1:1: error: old; exit 1; }"

    def author(request):
        if site_ids(request) == ["b.py:1"] and "A check now reports" not in request.prompt:
            return say("No.")
        return migrating(request) if site_ids(request) and "<diff>" not in request.prompt else done()

    model.answer = Crew(author)
    result = wf.json("migrate", "Call new", "--sites-from", lister, "--check", check, *model.flags, code=1)

    assert statuses(result) == {"a.py:1": "failed", "b.py:1": "failed"}


def test_a_later_step_that_changes_dependencies_is_formatted(project, wf, model):
    project.commit(modules("a") | {"requirements.txt": "# None.\nclick\n"})
    model.answer = finishing_with(edit("requirements.txt", "click\n", ""), edit("a.py", "(1)", "( 1)"))

    wf.json(*MIGRATE, "--atomic", "--format", "sed -i 's/( /(/' {files}", "--setup", "true", *model.flags)

    assert project.show(BRANCH, "a.py") == b"value = new(1)\n"
    assert project.show(BRANCH, "requirements.txt") == b"# None.\n"


def test_the_sites_of_later_rounds_are_published_from_a_single_shard(project, wf, model, github, tmp_path):
    project.commit(CHAIN)
    github.host(project)
    project.git("clone", "--quiet", github.bare, tmp_path / "publisher")
    model.answer = Crew(following_errors)
    options = (*MIGRATE[2:], "--check", "sh compile.sh")

    wf.json(*MIGRATE[:2], *options, "--out", tmp_path / "out", *model.flags)
    result = WfBot(tmp_path / "publisher").json("publish", tmp_path / "out", *options)

    assert statuses(result) == dict.fromkeys(["a.py:1", "b.py:1", "c.py:1"], "migrated")
    assert files_of(result) == {"all": ["a.py", "b.py", "c.py"]}


def test_two_pull_requests_may_each_mend_the_error_that_they_cause(project, wf, model, github):
    check = "if grep -q new ?/x.py && grep -q stale b.py; then echo b.py:1:5: error: stale is gone; false; fi"
    project.commit(modules("p/x", "q/x") | {"b.py": "x = stale\n"})
    github.host(project)
    model.answer = Crew(following_errors)
    command = (*BY_RULE, "--check", check, "--pr", "--max-files", 1, *model.flags)

    first = wf.json(*command, "--max-prs", 1)
    second = wf.json(*command, "--max-prs", 2)

    assert [(batch["files"], batch["outcome"]) for batch in (*first["batches"], *second["batches"])] == [
        (["b.py", "p/x.py"], "opened"),
        (["b.py", "q/x.py"], "opened"),
    ]


def test_a_conflicted_pull_request_is_redone_with_its_later_rounds(project, wf, model, github):
    project.commit(CHAIN)
    github.host(project)
    model.answer = Crew(following_errors)
    command = (*MIGRATE, "--check", "sh compile.sh", "--pr", *model.flags)
    wf.json(*command)
    project.commit({"c.py": "y = stale\nz = 1\n"})
    project.git("push", "--quiet", github.bare, "main")

    (batch,) = wf.json(*command)["batches"]

    assert (batch["files"], batch["outcome"]) == (["a.py", "b.py", "c.py"], "updated")


@pytest.mark.parametrize("atomic", [(), ("--atomic",)])
def test_a_run_that_stops_between_rounds_repeats_no_request(project, wf, model, atomic):
    project.commit(CHAIN)
    model.answer = Crew(lambda request: following_errors(request) if site_ids(request) else done())
    stopped = wf(*MIGRATE, *atomic, "--check", "sh compile.sh", "--budget", 4000, *model.flags)
    assert stopped.code and not local_branches(project) and len(model.requests) in (3, 4, 5)

    result = wf.json("migrate", "--resume", "last", "--budget", 100_000)

    assert statuses(result) == dict.fromkeys(["a.py:1", "b.py:1", "c.py:1"], "migrated")
    assert len({request.prompt for request in model.requests}) == len(model.requests)
