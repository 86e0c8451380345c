import json
import zipfile

import pytest

from bot.core.data.changes import Change
from bot.core.serial import load_json
from tests.commands import WfBot
from tests.crew import BRANCH, MIGRATE, SUITE, Crew, done, edit, migrating, modules, path_of, statuses
from tests.jobs.sweeps import BY_RULE, files_of, local_branches, reasons
from tests.migrate.test_fixer import FILES

OPTIONS = (*BY_RULE[2:], "--max-files", 2)


@pytest.fixture
def publisher(project, github, tmp_path):
    """wf-bot in a clone of its own, which has none of the shards' objects."""

    def cloned():
        github.host(project)
        project.git("clone", "--quiet", github.bare, tmp_path / "publisher")
        return WfBot(tmp_path / "publisher")

    return cloned


def trees(repository, result):
    return {b["branch"]: repository.git("rev-parse", f"{b['branch']}^{{tree}}") for b in result["batches"]}


def test_a_local_run_is_published_later_as_it_was_told(project, wf, github):
    project.commit(modules("a/x", "b/x"))
    github.host(project)
    github.git("branch", "next", "main")
    local = wf.json(*BY_RULE, "--target", "next", "--draft", "--max-files", 1, "--max-prs", 1)

    published = wf.json("publish")
    again = wf.json("publish", "last", "--max-prs", 2)

    assert [batch["outcome"] for batch in published["batches"]] == ["opened", "held back"]
    assert list(statuses(published).values()) == ["migrated", "pending"]
    assert [batch["outcome"] for batch in again["batches"]] == ["current", "opened"]
    first = next(iter(github.pulls.values()))
    assert (first.base, first.draft, first.head_sha) == ("next", True, local["batches"][0]["commit"])


def test_a_scripts_run_is_published_with_no_model(project, wf, model, github):
    project.commit(modules("a"))
    github.host(project)
    script = """const verify = {scope: ["a.py"], sites: [{path: "a.py", line: 1}]};
    await agent("Right?", {reviews: [await agent("Call new", {isolation: "worktree", verify})]});"""
    project.write({"fix.js": script, "idle.js": "return 1"})
    model.answer = Crew()
    fixed = wf.json("run", "fix.js", *model.flags)
    wf.json("run", "idle.js")

    assert "no verified changes" in wf.json("publish", code=2)["error"]
    assert wf.json("publish", fixed["run_id"])["batches"][0]["outcome"] == "opened"


@pytest.mark.parametrize("search", [(), ("--pattern", "old($A)", "--rewrite", "other($A)")])
def test_shards_with_a_fixer_give_the_trees_of_one_run(project, wf, github, publisher, tmp_path, search):
    project.commit(FILES | {"d/a.py": FILES["a.py"], "e/b.py": FILES["b.py"]})
    publish, out = publisher(), tmp_path / "out"
    options = ["--name", "new", "--lang", "python", "--max-files", 1, *search]
    fixer = "--fixer", "sh fix.sh {files}"
    for index in 1, 2:
        wf("migrate", "Use new", *options, *fixer, "--shard", f"{index}/2", "--out", out / str(index))

    # The fixer would fail, if it ran.
    result = publish("publish", out, *options, "--fixer", "exit 2 {files}", "--json").json

    whole = wf("migrate", "Use new", *options, *fixer, "--json").json
    assert trees(github, result) == trees(project, whole) and len(github.pulls) == 4
    assert statuses(result) == statuses(whole)


def test_three_shards_and_publish_give_the_trees_of_one_run(project, wf, github, publisher, tmp_path):
    project.commit(modules(*(f"{folder}/{name}" for folder in "abcd" for name in "xy")))
    publish, out = publisher(), tmp_path / "out"
    options = [*OPTIONS, "--prepare", "echo 2 > version.txt"]
    for index in 1, 2, 3:
        wf.json("migrate", "Call new", *options, "--shard", f"{index}/3", "--out", out / str(index))
    assert not local_branches(project)

    # Its commands would fail, if they ran.
    result = publish.json("publish", out, *OPTIONS, "--prepare", "false", "--setup", "false")

    whole = wf.json("migrate", "Call new", *options)
    assert trees(github, result) == trees(project, whole) and len(github.pulls) == 4
    assert result["sites"] == whole["sites"]


def test_a_lost_shard_is_reported_and_run_again_alone(project, wf, github, publisher, tmp_path, monkeypatch):
    project.commit(modules("a/x", "a/y", "b/x"))
    publish = publisher()

    def share(index):
        with monkeypatch.context() as reading:
            reading.setenv("GITHUB_TOKEN", github.token(write=False))
            out = tmp_path / f"out-{index}"
            wf.json("migrate", "Call new", *OPTIONS, "--pr", "--shard", f"{index}/2", "--out", out)
        return out

    partial = publish.json("publish", share(1), *OPTIONS, code=1)
    rest = publish.json("publish", share(2), *OPTIONS)

    assert "--shard 2/2" in partial["error"] and list(reasons(partial, "pending")) == ["b/x.py"]
    assert set(statuses(rest).values()) == {"migrated"} and len(github.pulls) == 2


def test_two_shards_that_edit_one_file_are_noticed(project, wf, model, github, publisher, tmp_path):
    project.commit(modules("a/x", "b/x") | {"notes.txt": "before\n"})
    publish, options = publisher(), [*MIGRATE[2:], "--max-files", 1]
    model.answer = Crew(
        lambda r: [edit("notes.txt", "before", path_of(r)), migrating(r)[0], done(also_changed=["notes.txt"])]
    )
    for share in "1/2", "2/2":
        wf.json("migrate", "Call new", *options, "--shard", share, "--out", tmp_path / "out", *model.flags)

    result = publish.json("publish", tmp_path / "out", *options, code=1)

    assert files_of(result) == {"a": ["a/x.py", "notes.txt"]}
    assert "both edit notes.txt" in reasons(result, "failed")["b/x.py"]


def test_a_join_sets_aside_a_batch_that_fails_with_another_shards(project, wf, github, publisher, tmp_path):
    project.commit(modules("a/x", "b/x", "c/x"))
    options = [*BY_RULE[2:], "--max-files", 1, "--check", "grep -q old a/x.py b/x.py"]
    publish, out, joined = publisher(), tmp_path / "out", tmp_path / "joined"
    for share in "1/2", "2/2":
        wf.json("migrate", "Call new", *options, "--shard", share, "--out", out)

    unjoined = publish.json("publish", out, *options, "--dry-run")
    wf.json("migrate", "Call new", *options, "--join", out, "--out", joined, code=1)
    result = publish.json("publish", joined, *options, code=1)

    assert all("not together" in batch["checks"][0]["detail"] for batch in unjoined["batches"])
    assert "Together with wf-bot/call-new/a" in reasons(result, "failed")["b/x.py"]
    assert [pull.head[-1] for pull in github.pulls.values()] == ["a", "c"]
    assert not any("not together" in pull.body for pull in github.pulls.values())


def test_a_shard_that_does_not_fit_is_refused(project, wf, github, publisher, tmp_path):
    project.commit(modules("a") | {"other.txt": "text\n"})
    publish, out = publisher(), tmp_path / "out"
    wf.json(*BY_RULE, "--check", SUITE, "--out", out)
    path = out / "shard-1-of-1.zip"
    with zipfile.ZipFile(path) as archive:
        original = {name: archive.read(name) for name in archive.namelist()}
    (blob,) = original.keys() - {"shard.json"}

    def refusal(alter=lambda shard, batch, change: None, members=(), options=()):
        shard = json.loads(original["shard.json"])
        (batch,) = shard["sweep"]["batches"]
        verdicts = shard["sweep"]["verdicts"]
        alter(shard, batch, change := batch["changes"][0])
        for verdict in verdicts:
            verdict["change"] = load_json(json.dumps(change), Change).id
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in (original | {"shard.json": json.dumps(shard)} | dict(members)).items():
                archive.writestr(name, data)
        return publish.json("publish", out, *BY_RULE[2:], *options, code=2)["error"]

    def adding(name):
        return lambda s, b, change: change["entries"].append(
            change["entries"][0] | {"path": name, "old": None}
        )

    assert "outside the scope" in refusal(adding("z.py"))
    assert "does not start from the base" in refusal(adding("other.txt"))
    assert "not approved" in refusal(lambda shard, b, c: shard["sweep"]["verdicts"].clear())
    assert "not a branch of this" in refusal(lambda s, batch, c: batch.update(branch="wf-bot/call-new/../x"))
    assert "another format" in refusal(lambda shard, b, c: shard.update(version=2))
    assert "was made on" in refusal(lambda shard, b, c: shard.update(base="0" * 40))
    assert "damaged" in refusal(members={blob: "value = 666\n"})
    assert "not a site here" in refusal(options=["--exclude", "a.py"])
    assert 'not passed the check "make"' in refusal(options=["--check", "make"])
    assert not github.pulls and BRANCH not in github.branches


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ([*BY_RULE, "--shard", "4/3", "--out", "out"], "not a share"),
        ([*BY_RULE, "--shard", "1/3"], "--out"),
        ([*BY_RULE, "--join", "out"], "--out"),
        ([*BY_RULE, "--out", "a.py"], "as a folder"),
        (["migrate", "Call new", "--shard", "1/3", "--out", "out"], "--save-recipe"),
        (["publish"], "No run"),
        (["publish", "."], "no shard"),
        (["publish", "no/such"], "not a folder"),
    ],
)
def test_bad_input_is_refused(project, wf, command, cause):
    project.commit(modules("a"))

    assert cause in wf.json(*command, code=2)["error"]
