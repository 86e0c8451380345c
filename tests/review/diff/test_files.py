import asyncio
import re
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.core.data.changes import File
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.review.diff import passages
from bot.review.diff.files import FileDiff, load_hunks, read_patch

ROWS = ["a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "\\ z", "c\fd", "diff --git a/0 b/0"]
LINES = st.lists(st.sampled_from(ROWS), max_size=25)


@pytest.fixture
def repository(project):
    with asyncio.Runner() as runner, closing(Repo(locate(project.root))) as repo:
        yield repo, runner.run


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(old=LINES, new=LINES, newline=st.sampled_from(["\n", "\r\n"]), neighbours=st.sampled_from([0, 1, 101]))
def test_the_changes_lead_back_from_the_new_file_to_the_old(repository, old, new, newline, neighbours):
    repo, run = repository
    texts = ("".join(line + newline for line in lines).encode() for lines in (old, new))
    files = [File("100644", run(repo.write(text))) for text in texts]

    # Among enough neighbours, some of which git could take for a move, to need several requests.
    others = [FileDiff("b", "b", files[0], None), FileDiff("c", "c", None, files[0])] * neighbours
    diffs = run(load_hunks(repo, [*others, FileDiff("a.txt", "a.txt", *files), *others[:2]]))
    added, removed = diffs.pop(len(others)).changes()

    assert all(len(each.removed_line_numbers() | each.changes()[0]) == len(old) for each in diffs)
    restored = []
    for number in range(1, len(new) + 2):
        restored += removed.get(number, []) + ([] if number in added else new[number - 1 : number])
    assert restored == old


def test_moves_deletions_modes_and_changes_of_type_are_all_shown(project, repository):
    repo, run = repository
    (project.root / "link.py").symlink_to("old.py")
    moved = "".join(f"x{number} = 1\n" for number in range(9))
    base = project.commit(
        {"old.py": moved, "gone.py": "def lost():\n    pass\n", "run.sh": "ls\n", "a.lock": "x"}
    )
    project.write({"link.py": None})
    (project.root / "run.sh").chmod(0o755)
    head = project.commit(
        {"old.py": None, "-né w.py": moved, "gone.py": None, "link.py": "y = 2", "a.lock": None}
    )

    patch = run(read_patch(repo, base, head))

    def shown(file):
        sides = (run(repo.read(side.blob)) if side else b"" for side in (file.old, file.new))
        return passages.render_diff(file, *sides)[0]

    by_path = {file.path: shown(file) for file in patch.files}
    assert "moved from old.py" in by_path["-né w.py"].text
    assert by_path["gone.py"].symbols == ("lost",)
    assert "mode now 100755" in by_path["run.sh"].text
    assert "1+\ty = 2" in by_path["link.py"].text
    assert [file.path for file in patch.skipped] == ["a.lock"]


def test_only_names_that_others_may_rely_on_count_as_altered(project, repository):
    repo, run = repository
    old = "class A:\n    def kept(s): ...\n    def edited(s):\n        1\n" + "\n" * 20 + "def lost(): ...\n"
    new = "def fresh(): ...\n" + old.replace(" 1", " 2").replace("lost", "renamed")
    base, head = project.commit({"a.py": old}), project.commit({"a.py": new})

    (file,) = run(read_patch(repo, base, head)).files

    assert passages.render_diff(file, old.encode(), new.encode())[0].symbols == ("edited", "lost")


def test_every_line_of_a_large_file_is_in_some_unit_of_bounded_size():
    data = "".join(f"value_{number} = {number}\n" for number in range(9000)).encode()

    units = [
        "".join(each.text for each in unit)
        for unit in passages.pack_into_units(passages.render_file("a.py", data))
    ]

    assert {int(line) for unit in units for line in re.findall(r"(?m)^(\d+)\t", unit)} == set(range(1, 9001))
    assert max(map(len, units)) < 1.1 * passages.UNIT_CHARACTERS
