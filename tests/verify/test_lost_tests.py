import pytest

from bot.core.data.changes import File
from bot.verify.gates.counting import split_tests
from bot.verify.gates.edits import FileEdit
from bot.verify.lost_tests.files import read_excepted_file
from bot.verify.lost_tests.removed_code import find_removed_code

SOME = File("100644", "0" * 40)
OLD = "def old(x):\n    return x + 1\n"
CALLS_OLD = "def test_a():\n    assert old(1) == 2\n"
KEEP = "def keep():\n    pass\n"


def edit(path, old, new):
    return FileEdit(path, path, old and SOME, new and SOME, (old or "").encode(), (new or "").encode())


def may_go(code, test_path, test):
    removed = find_removed_code([edit(path, *sides) for path, sides in code.items()])
    file = read_excepted_file(edit(test_path, test, None), {}, removed)
    return bool(file.obsolete) and not file.doubtful


@pytest.mark.parametrize(
    ("code", "test_path", "test"),
    [
        ({"a.py": (OLD + KEEP, KEEP)}, "test_a.py", CALLS_OLD),
        ({"a.py": ("LIMIT = 1\n" + KEEP, KEEP)}, "test_a.py", "def test_a():\n    assert a.LIMIT\n"),
        ({"gone.py": ("import os\n", None)}, "test_a.py", "def test_a():\n    assert gone.os\n"),
        (
            {"a.py": ("def get(url, mode=1):\n    pass\n", "def get(url):\n    pass\n")},
            "test_a.py",
            "def test_a():\n    assert get(1, mode=2)\n",
        ),
        (
            {"a.ts": ("export class Timer { stop() {} }\n", "export {};\n")},
            "a.spec.ts",
            "beforeEach(() => {\n  timer = new Timer();\n});\nit('stops', () => {\n  timer.stop();\n});\n",
        ),
        (
            {"a.go": ("package a\nfunc Old() {}\n", "package a\n")},
            "a_test.go",
            "package a\nfunc TestOld(t *testing.T) {\n\tOld()\n}\n",
        ),
        (
            {
                "A.java": (
                    "class A {\n  void old() {}\n  void keep() {}\n}\n",
                    "class A {\n  void keep() {}\n}\n",
                )
            },
            "ATest.java",
            "class ATest {\n  @Test\n  void works() {\n    new A().old();\n  }\n}\n",
        ),
    ],
)
def test_a_test_of_removed_code_may_go(code, test_path, test):
    assert may_go(code, test_path, test)


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ({"a.py": (OLD, OLD.replace("1", "2"))}, CALLS_OLD),
        ({"a.py": (OLD, "def new(x):\n    return x + 2\n")}, CALLS_OLD),
        ({"a.py": (OLD + KEEP, KEEP), "b.py": (None, OLD)}, CALLS_OLD),
        ({"a.py": ("value = old(1)\n", "value = new(1)\n")}, CALLS_OLD),
        ({"a.py": (OLD + KEEP, KEEP)}, "from a import old\n\n\ndef test_a():\n    assert keep()  # old\n"),
        ({"a.py": (OLD + KEEP, KEEP)}, f"{CALLS_OLD}\n\ndef test_b():\n    assert keep()\n"),
        ({"a.py": ("value = 1\n" + KEEP, KEEP)}, "def test_a():\n    value = keep()\n    assert value\n"),
        ({"a.js": ("const old = require('old');\n", "run();\n")}, CALLS_OLD),
        ({"tests/helper.py": (OLD + KEEP, KEEP)}, CALLS_OLD),
    ],
    ids=[
        "edited",
        "renamed",
        "moved",
        "only called",
        "only imported",
        "a neighbour's",
        "a local",
        "an import",
        "a test's helper",
    ],
)
def test_no_other_test_may(code, test):
    assert not may_go({"a.py": (KEEP, KEEP)} | code, "test_a.py", test)


def test_a_decorator_belongs_to_the_test_below_it():
    old = f"{CALLS_OLD}\n\ndef test_b():\n    assert keep()\n"
    new = old.replace("def test_b", "@pytest.mark.skipif(\n    True,\n)\ndef test_b")

    file = read_excepted_file(edit("test_a.py", old, new), {}, ())

    assert (file.kept, file.doubtful) == ({"test_a"}, {"test_b"})


@pytest.mark.parametrize(
    ("moved", "doubtful"), [(CALLS_OLD, set()), ("def test_a():\n    pass\n", {"test_a"})]
)
def test_a_moved_test_is_lost_only_if_it_is_weaker(moved, doubtful):
    (test,) = split_tests("test_b.py", moved.encode()).tests

    assert read_excepted_file(edit("test_a.py", CALLS_OLD, None), {"test_a": test}, ()).doubtful == doubtful
