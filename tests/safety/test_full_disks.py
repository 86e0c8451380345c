"""A disk fills up at a known step."""

import json
from pathlib import Path

from tests.crew import MIGRATE, Crew, asked, done, edit, modules, statuses
from tests.fakes.model import call, turns
from tests.safety.disks import small_disk

BY_RULE = (*MIGRATE, "--rewrite", "new($A)")


def stopped(disk, project, *command):
    with disk.spawn(*command, "-C", project.root, "--json") as process:
        out, err = process.communicate()
    assert process.returncode == 3 and "The disk is full" in err and "To continue" in err, err
    return json.loads(out)


def test_a_rule_that_cannot_store_its_edit_stops_the_sweep(project, wf):
    project.commit(modules("a"))
    with small_disk(project.root / ".git/objects") as disk:
        disk.fill()
        assert statuses(stopped(disk, project, *BY_RULE)) == {"a.py:1": "pending"}

    assert statuses(wf.json("runs", "resume", "last")) == {"a.py:1": "migrated"}


def test_a_checkout_that_git_cannot_write_is_put_down_to_the_disk(project, wf):
    project.commit(modules("a") | {"large.txt": "x" * 400_000})
    with small_disk(Path.home() / ".cache") as disk:
        disk.fill(spare_bytes=200_000)
        result = stopped(disk, project, *BY_RULE, "--check", "true")

    assert "unable to write file large.txt" in result["error"]
    assert statuses(wf.json("runs", "resume", "last")) == {"a.py:1": "migrated"}


def test_an_author_that_meets_a_full_cache_goes_on_later_with_its_edits(project, wf, model):
    project.commit(modules("a") | {".gitignore": "build/\n"})
    # A new file is held against a copy of .gitignore, in the cache.
    edits = [edit("a.py", "old(", "new("), call("write_file", file_path="b.py", content="value = 2\n")]
    author = turns([*edits, done(also_changed=["b.py"])])
    with small_disk(Path.home() / ".cache") as disk:
        model.answer = Crew(lambda request: disk.fill() or author(request))
        assert statuses(stopped(disk, project, *MIGRATE, *model.flags)) == {"a.py:1": "pending"}

    assert statuses(wf.json("runs", "resume", "last")) == {"a.py:1": "migrated"}
    assert len(asked(model, "author")) == 1


def test_no_agent_starts_once_a_result_could_not_be_journaled(project, model):
    project.commit({"two.js": "return await parallel([() => agent('a'), () => agent('b')]);"})
    with small_disk(project.root / ".git/wf-bot") as disk:
        model.answer = lambda request: disk.fill(spare_bytes=200_000) or "long " * 100_000
        stopped(disk, project, "run", project.root / "two.js", "--concurrency", 1, *model.flags)

    assert len(model.requests) == 1
