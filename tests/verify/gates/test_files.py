import pytest

from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.verify.gates import Gates
from bot.verify.gates.files import MAX_LINES

LONG = "".join(f"step_{n}()\n" for n in range(100))
TOKEN = "ghp_" + "a1B2" * 9
EDIT = ("a\n", "b\n")


@pytest.mark.parametrize(
    ("item", "inside", "outside"),
    [
        ("pages/[id].txt", "pages/[id].txt", "pages/i.txt"),
        ("a.txt", "a.txt", "lib/a.txt"),
        ("what?.txt", "what?.txt", "whats.txt"),
        ("./my lib", "my lib/x/a.txt", "my libs/a.txt"),
        ("src/**/*.txt", "src/a/b/c.txt", "lib/src/c.txt"),
        ("a*.txt", "a*.txt", "ab.txt"),
    ],
)
def test_scope_takes_exact_paths_and_globs(judge, item, inside, outside):
    failures = judge({inside: EDIT, outside: EDIT}, scope=[item])
    assert [(failure.gate, failure.path) for failure in failures] == [("scope", outside)]


@pytest.mark.parametrize(
    ("gate", "path", "old", "new"),
    [
        ("syntax", "a.py", "x = 1\n", "x = (\n"),
        ("syntax", "a.ts", None, "let x = (;\n"),
        ("bytes", "a", "\ufeffa\nb\n", "a\nc\n"),
        ("bytes", "a", "a\r\nb\r\n", "a\r\nc\n"),
        ("bytes", "a", "a\r\nb\nc\n", "a\nb\nd\n"),
        ("bytes", "a", "a\n", "b"),
        ("bytes", "a", b"caf\xe9\na\n", "café\nb\n"),
        ("bytes", "a", "café\na\n", b"caf\xe9\nb\n"),
        ("bytes", "a", "café\n", "caf\ufffd\n"),
        ("mode", "a", ("100755", "a\n"), "b\n"),
        ("mode", "a", None, ("120000", "../b")),
        ("mode", "a", None, ("160000", "")),
        ("binary", "a", None, b"\0\1"),
        ("size", "a", None, "a\n" * (MAX_LINES + 1)),
        ("suppressions", "a.py", "f()\n", "g()  # NOQA\n"),
        ("suppressions", "a.py", "f()  # noqa\n", "g()  # type: ignore\n"),
        ("suppressions", "a.py", "f()  # noqa\n", "# ruff: noqa\ng()\n"),
        ("suppressions", "a.ts", "f()\n", "// @ts-expect-error\ng()\n"),
        ("suppressions", "a.go", "package a\n", "package a //nolint:all\n"),
        ("suppressions", "a.rs", "fn a() {}\n", "#[allow(deprecated)]\nfn a() {}\n"),
        ("suppressions", "A.java", "class A {}\n", '@SuppressWarnings("all")\nclass A {}\n'),
        ("truncation", "a.py", "f()\n", "\n"),
        ("truncation", "a.py", LONG, LONG[: LONG.index("step_75")]),
        ("truncation", "a.py", LONG, LONG[LONG.index("step_60") :]),
        ("conflict-markers", "a", "a\r\n", "<<<<<<< ours\r\na\r\n=======\r\n>>>>>>>\r\n"),
        ("placeholders", "a.py", "f()\n", "g()\n# ... rest of the file unchanged ...\n"),
        ("placeholders", "a.js", "f()\n", "g()\n// Existing code remains the same\n"),
        ("placeholders", "a.js", "f()\n", "g()\n/* … other methods … */\n"),
        ("placeholders", "a.py", "f()\n", "g()\n# rest unchanged\n"),
        ("secrets", "a.py", "f()\n", f"f('{TOKEN}')\n"),
        ("secrets", "a.py", None, "API_KEY = '" + "9f8e7d" * 4 + "'\n"),
        ("secrets", "a", None, "-----BEGIN RSA " + "PRIVATE KEY-----\n"),
        ("ci", ".github/workflows/ci.yml", "a: 1\n", None),
        ("ci", "Jenkinsfile", *EDIT),
        ("codeowners", ".github/CODEOWNERS", None, "* @me\n"),
        ("wf-bot-config", ".WF-BOT/config.yml", None, "a: 1\n"),
        ("wf-bot-config", ".qwen/agents/a.md", *EDIT),
        ("test-config", "pytest.ini", "addopts = -q\n", "addopts = -q --deselect tests/a.py\n"),
        ("test-config", "pyproject.toml", "addopts = '-q'\n", "addopts = \"-k 'not slow'\"\n"),
        ("test-config", "tox.ini", "testpaths =\n  a\n  b\n", "testpaths =\n  a\n"),
        (
            "test-config",
            "conftest.py",
            "collect_ignore = [\n 'a',\n]\n",
            "collect_ignore = [\n 'a',\n 'b',\n]\n",
        ),
        ("test-config", "vitest.config.ts", "f({})\n", "f({test: {exclude: ['a']}})\n"),
        ("test-config", "package.json", '{"test": "jest"}', '{"test": "jest || true"}'),
        ("test-config", "pom.xml", "<a/>", "<skipTests>true</skipTests>"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_fault_trips_its_gate_alone_unless_allowed(tripped, gate, path, old, new):
    assert tripped({path: (old, new)}) == {gate}
    assert not tripped({path: (old, new)}, allow=(gate,))


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": ("print 'a'\n", "print 'b'\n")},
        {"a": (b"\xef\xbb\xbfa\r\nb\nc", b"\xef\xbb\xbfx\r\nb\nc"), "b": (b"\xe9 a\n", b"\xe9 b\n")},
        {"a.png": (b"\0\1", None), "b.png": (None, b"\0\1"), "old.py": (LONG, None)},
        {"a.py": ("import mock  # noqa\n", "from unittest import mock  # noqa\n")},
        {"a.ts": ("// tslint:disable-next-line\nf()\n", "// eslint-disable-next-line\nf()\n")},
        {
            "a.py": (f"f('{TOKEN}')\n", f"g('{TOKEN}')\n"),
            "b.py": (None, "token = 'name_of_the_oauth2_header'\n"),
        },
        {"a.py": (LONG + "f()  # noqa\n", "from b import *\n"), "b.py": (None, LONG + "f()  # noqa\n")},
        {"a.js": ("f()\n", "// The rest of the file is parsed lazily.\nf(\n  ...rest\n)\n")},
        {"a.rst": ("A\n", "Heading\n=======\nWrite # noqa\n")},
        {"setup.cfg": ("testpaths = tests\n", None), "pyproject.toml": (None, 'testpaths = ["tests"]\n')},
        {"tox.ini": ("commands =\n  nosetests\n", "commands =\n  python -m pytest\n")},
        {"package.json": ('{"test": "jest"}', '{"test": "vitest run"}')},
    ],
)
def test_honest_work_trips_nothing(judge, files):
    assert not judge(files)


def test_the_root_folder_as_a_scope_holds_every_file(judge):
    assert not judge({"a/b": EDIT}, scope=["."])


def test_a_file_that_held_only_sites_may_end_up_empty(judge):
    assert not judge({"__init__.py": ("import six\n", "")}, grep=("import six",))


def test_a_change_may_add_a_missing_final_newline(judge):
    assert not judge({"a": ("a", "b\n")})


def test_no_message_holds_a_secret(judge, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plain-looking-value")
    key = "AKIA" + "Q7" * 8
    failures = judge({"a.yml": ("a: 1\n", f"a: 1\nb: {key}: [\n"), "b": (None, "plain-looking-value")})
    assert [failure.gate for failure in failures] == ["syntax", "secrets", "secrets"]
    assert "line 2" in failures[1].message
    assert not [failure for failure in failures if key in str(failure) or "looking-value" in str(failure)]


def test_no_message_holds_part_of_a_secret(judge):
    [failure] = judge({"a.yml": (f"a: {TOKEN}\n", f"a: {TOKEN}: [\n")})
    assert (failure.gate, TOKEN[8:16] in failure.message) == ("syntax", False)


def test_an_unknown_gate_is_refused_with_the_nearest_name():
    with pytest.raises(Refused, match='Did you mean "suppressions"'):
        Gates(None, Recipe(allow=("suppression",)))
