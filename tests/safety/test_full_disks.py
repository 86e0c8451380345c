"""A disk fills up at a known step."""

import json
import os
from pathlib import Path

import pytest

from bot.core.errors import DiskFull
from bot.git.errors import GitError
from bot.git.processes import Process
from bot.sandbox.ignored import copies
from tests.crew import MIGRATE, Crew, asked, done, edit, migrating, modules, statuses
from tests.fakes.model import call, say, turns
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


def test_an_author_whose_result_was_accepted_before_the_cache_filled_is_not_asked_again(project, wf, model):
    project.commit(modules("a"))
    with small_disk(Path.home() / ".cache") as disk:
        model.answer = Crew(lambda request: disk.fill() or migrating(request))
        assert statuses(stopped(disk, project, *MIGRATE, *model.flags)) == {"a.py:1": "pending"}

    assert statuses(wf.json("runs", "resume", "last")) == {"a.py:1": "migrated"}
    assert len(asked(model, "author")) == 1


def test_a_history_that_meets_a_full_cache_is_not_the_agents_problem(project, wf, model):
    project.commit({"a.txt": "one\n", "look.js": 'return await agent("a");'})
    looking = turns(call("git_history", kind="show"), lambda request: say(request.last))
    with small_disk(Path.home() / ".cache") as disk:
        model.answer = lambda request: disk.fill() or looking(request)
        stopped(disk, project, "run", project.root / "look.js", *model.flags)
    model.answer = looking

    assert "+one" in wf.json("runs", "resume", "last")["result"]


def test_a_recipe_that_cannot_be_saved_stops_the_run_and_leaves_no_stub(project, wf, tmp_path):
    project.commit(modules("a"))
    with small_disk(tmp_path / "recipes") as disk:
        disk.fill()
        stopped(disk, project, *BY_RULE, "--save-recipe", disk.folder / "r.yml")
    assert not any(disk.folder.iterdir())

    wf.json("runs", "resume", "last")
    assert "new($A)" in (disk.folder / "r.yml").read_text()


def test_a_folder_that_is_lent_in_part_is_put_down_to_the_disk(project, tmp_path):
    project.write({"data/large.txt": "x" * 100_000})
    with small_disk(tmp_path / "small") as disk, pytest.raises(DiskFull):
        disk.fill()
        copies.copy(project.root / "data", disk.filler.with_name("data"))


def test_a_check_that_fills_the_disk_and_cleans_up_is_not_held_against_the_change(project):
    project.commit(modules("a"))
    check = "grep -q old {files} || head -c 20M /dev/zero >large || { rm large; false; }"
    with small_disk(Path.home() / ".cache") as disk:
        assert statuses(stopped(disk, project, *BY_RULE, "--check", check)) == {"a.py:1": "pending"}


def test_a_ref_that_git_cannot_close_is_put_down_to_the_disk(tmp_path):
    with small_disk(tmp_path / "small") as disk:
        git = Process(["--version"], disk.filler.parent, os.environ)
        git.popen.communicate()
        assert isinstance(git.failure(b"error: couldn't close 'HEAD.lock'"), GitError)
        disk.fill()
        assert isinstance(git.failure(b"error: couldn't close 'HEAD.lock'"), DiskFull)
