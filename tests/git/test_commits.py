import asyncio
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.core.data.changes import Entry, File
from bot.git.content.commits import commit, write_tree_with
from bot.git.content.diffs import diff, entries_between
from bot.git.errors import GitError
from tests.git.edits import edits, shell

NAMES = st.lists(st.sampled_from(["a", "a.b", "a0", "é"]), min_size=1, max_size=3).map("/".join)
LAYOUTS = st.dictionaries(NAMES, st.sampled_from(["", "x\n", "x\r\ny\f\rz", "x\n\ny\n"]), max_size=6).map(
    lambda files: {
        path: text for path, text in files.items() if not any(p.startswith(f"{path}/") for p in files)
    }
)


def test_trees_and_diffs_are_the_ones_that_git_makes(project, repo):
    empty = project.commit({})

    async def compare(before, after):
        base = await commit(repo, empty, await edits(repo, empty, before), "Before")
        entries = await edits(repo, base, dict.fromkeys(before) | after)
        tree = await write_tree_with(repo, base, entries)
        rows = "".join(f"{e.new.mode} {e.new.blob}\t{e.path}\n" for e in entries if e.new)
        index = "export GIT_INDEX_FILE=.git/other; rm -f .git/other"
        assert (
            tree
            == shell(f"{index}; printf '{rows}' | git update-index --index-info; git write-tree", repo.root)[
                :-1
            ]
        )
        assert await entries_between(repo, base, tree) == tuple(e for e in entries if e.old != e.new)
        expected = project.git("-c", "core.quotePath=false", "diff", "-M", "--abbrev=7", base, tree)
        assert (await diff(repo, entries)).removesuffix("\n") == expected

    @settings(max_examples=30, suppress_health_check=[HealthCheck.too_slow])
    @given(LAYOUTS, LAYOUTS)
    def holds(before, after):
        asyncio.run(compare(before, after))

    holds()


async def test_a_move_is_shown_as_a_move_and_leaves_no_odd_object(project, repo):
    text = "".join(f"line {n}\n" for n in range(20))
    base = project.commit({"tests/old.py": text})
    shown = await diff(
        repo, await edits(repo, base, {"tests/old.py": None, "t/new.py": text + "#\n"}), context=0
    )
    assert "rename from tests/old.py\nrename to t/new.py\n" in shown
    assert shown.endswith("line 19\n+#\n")
    project.git("fsck", "--strict")


async def test_an_attribute_cannot_hide_a_change_from_the_diff(project, repo):
    base = project.commit({"a.py": "old\n", ".gitattributes": "*.py -diff\n"})
    assert "+caf\ufffd\n" in await diff(repo, await edits(repo, base, {"a.py": b"caf\xe9\n"}))


@pytest.mark.parametrize(
    "path", ["../x", "/x", "a//b", ".GIT/config", "d/.git/x", "git~1/x", "", "file/x", "dir"]
)
async def test_a_path_that_no_tree_may_hold_is_refused(project, repo, path):
    base = project.commit({"file": "", "dir/a": ""})
    with pytest.raises(GitError):
        await write_tree_with(repo, base, [Entry(path, None, File("100644", await repo.write(b"")))])


async def test_an_unpublished_commit_depends_on_its_input_alone(project, repo, trap):
    base = project.commit({"a": "1"})
    entries = await edits(repo, base, {"a": "2"})
    first = await commit(repo, base, entries, "Change")
    for key, value in {"user.name": "Someone", "commit.gpgSign": "true", "gpg.program": trap}.items():
        project.git("config", key, value)
    assert await commit(repo, base, entries, "Change") == first
    assert project.git("log", "-1", "--format=%ct", first) == project.git("log", "-1", "--format=%ct", base)


@pytest.mark.parametrize(
    ("user", "author"),
    [
        ({}, "wf-bot wf-bot@localhost"),
        ({"name": "Someone", "email": "s@example.com"}, "Someone s@example.com"),
    ],
)
async def test_a_published_commit_is_the_users_or_else_the_bots(project, repo, user, author):
    base = project.commit({"a": "1"})
    for key, value in user.items():
        project.git("config", f"user.{key}", value)
    made = [await commit(repo, base, (), message, publish=True) for message in "xy"]
    assert [project.git("log", "-1", "--format=%an %ce", each) for each in made] == [author, author]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
@pytest.mark.parametrize("passphrase", ["", "locked away"])
async def test_signing_signs_or_fails_but_never_prompts(project, repo, tmp_path, passphrase):
    base = project.commit({"a": "1"})
    shell(f"ssh-keygen -q -t ed25519 -a 1 -N '{passphrase}' -f key", tmp_path)
    for key, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": tmp_path / "key",
    }.items():
        project.git("config", key, value)
    if passphrase:
        with pytest.raises(GitError, match="signing failed"):
            await commit(repo, base, (), "x", publish=True)
    else:
        assert b"BEGIN SSH SIGNATURE" in await repo.read(await commit(repo, base, (), "x", publish=True))
