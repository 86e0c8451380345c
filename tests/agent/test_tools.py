import asyncio

import pytest

from bot.agent.policy import Restriction
from bot.agent.tools.tool import ToolDefinition
from bot.sandbox.backends import bubblewrap
from bot.workspace.checkouts import CheckoutPool
from bot.workspace.lazy_tree import LazyTree
from tests.fakes.model import call

sandboxed = pytest.mark.skipif(bubblewrap.problem() is not None, reason="needs the sandbox")


def read(path, **more):
    return call("read_file", file_path=path, **more)


def shell(command, **more):
    return call("run_shell_command", command=command, **more)


async def test_reading_numbers_lines_as_git_does_and_says_what_is_left(crew, project):
    project.write({"odd": b"\xef\xbb\xbfa\fb\r\nc\r\nd", "latin": b"caf\xe9\n", "none": "", "image": b"\0\1"})
    calls = read("odd"), read("odd", offset="1", limit=1), read("odd", offset=3), read("latin", limit=None)
    assert await crew.results(*calls, read("none"), read("image")) == [
        "1\ta\fb\n2\tc\n3\td",
        "2\tc\n[1 more lines. Go on with offset 2.]",
        "odd has only 3 lines.",
        "1\tcafé",
        "The file is empty.",
        "image is a binary file of 2 bytes.",
    ]


async def test_files_are_found_by_folder_pattern_and_content(crew, project):
    project.write({"src/deep/c.ts": "three\n", ".env": "three\n"})
    assert await crew.results(
        call("list_directory"),
        call("list_directory", path=f"{project.root}/src/"),
        call("list_directory", path=".."),
        call("glob", pattern="*.py"),
        call("glob", pattern="**/*.{py,ts}", path="./src"),
        call("glob", pattern="src/*.ts"),
        call("grep_search", pattern=r"thr\w+"),
        call("grep_search", pattern="one|three", glob="*.{ts,js}"),
    ) == [
        ".gitignore\na.py\nsrc/",
        "b.py\ndeep/",
        ".. is not a folder of this repository.",
        "a.py\nsrc/b.py",
        "src/b.py\nsrc/deep/c.ts",
        "No files match.",
        "src/b.py:1:three = 3\nsrc/deep/c.ts:1:three",
        "src/deep/c.ts:1:three",
    ]


async def test_a_reader_has_history_and_diffs_without_a_shell(crew, project):
    project.commit({"a.py": "one = 111\n"}, "Grow one")
    calls = call("git_history", kind="log"), call("git_history", kind="diff", ref="HEAD~..HEAD")
    log, diff = await crew.results(*calls, role="Explore")
    assert "Grow one" in log
    assert "+one = 111" in diff


async def test_long_output_is_bounded_and_says_so(crew, project):
    project.commit({"long": f"{'x' * 99}\n" * 5000, "wide": "y" * 100_000})
    calls = read("long"), read("wide"), call("grep_search", pattern="x"), call("git_history", kind="show")
    long, wide, hits, shown = results = await crew.results(*calls)
    assert max(map(len, results)) < 31_000
    assert "Go on with offset" in long
    assert "98,000 more characters" in wide
    assert "more. Narrow the search" in hits
    assert "left out" in shown


async def test_a_secret_is_not_shown_and_not_overwritten_by_its_placeholder(crew, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "s3cr3t-0123456789")
    project.commit({"conf": f"token = {secret}\n"})
    back = call("write_file", file_path="conf", content="token = [redacted]\nmore = 1\n")
    shown, history, refused = await crew.results(read("conf"), call("git_history", kind="show"), back)
    assert shown == "1\ttoken = [redacted]"
    assert "+token = [redacted]" in history
    assert "hidden text" in refused
    assert project.git("status", "--short") == ""


async def test_a_path_that_the_tree_refuses_is_an_error_for_the_model(crew, project):
    project.write({".env": "private"})
    outside = call("write_file", file_path="../outside", content="x")
    assert await crew.run([read(".env"), read("absent"), outside], "done") == "done"
    assert [message.failed for message in crew.conversation.messages[2:5]] == [True, True, True]
    assert not (project.root.parent / "outside").exists()


async def test_the_writing_tools_change_a_lazy_tree_and_not_the_checkout(crew, project):
    base = project.commit({"dos": b"a\r\nb\r\n"})
    tree = LazyTree(crew.repo, CheckoutPool(crew.repo), base)
    await crew.results(
        call("write_file", file_path="dos", content="a\nc\n"),
        call("write_file", file_path="new/file", content="fresh\n"),
        call("move_file", file_path="a.py", new_path="z.py"),
        call("delete_file", file_path="src/b.py"),
        tree=tree,
    )
    assert sorted(await tree.paths()) == [".gitignore", "dos", "new/file", "z.py"]
    assert await tree.read("dos") == b"a\r\nc\r\n"
    assert project.git("status", "--short") == ""


async def test_agents_that_edit_one_file_at_once_lose_no_edit(crew, model, project):
    project.write({"list": "end\n"})
    edits = [call("edit", file_path="list", old_string="end", new_string="item\nend")] * 5
    await asyncio.gather(*(crew.run(edits, "done") for _ in range(4)))
    assert (project.root / "list").read_text() == "item\n" * 20 + "end\n"


async def test_an_extra_tool_is_given_whatever_the_allow_list_says(crew, model):
    class Greet(ToolDefinition):
        """Greet somebody."""

        name = "greet"
        who: str

        async def run(self, place):
            return f"Hello, {self.who}."

    options = {"extra_tools": (Greet.tool(),), "restrictions": (Restriction(("glob",)),)}
    assert await crew.results(call("greet", who="you"), **options) == ["Hello, you."]
    assert model.requests[0].tools == ["glob", "greet"]


async def test_the_shell_reports_output_exit_code_and_timeout(crew, project):
    crew.configure(unsandboxed_shell=True)
    failed, slow = await crew.results(shell("echo hi | tee made; exit 3"), shell("sleep 30", timeout=50))
    assert failed.split() == ["hi", "[Exit", "code", "3]"]
    assert "timeout of 50 ms" in slow
    assert (project.root / "made").read_text() == "hi\n"


@sandboxed
async def test_a_reviewers_shell_cannot_change_its_tree(crew, project):
    restrictions = Restriction(read_only=True), Restriction(("Shell",))
    (result,) = await crew.results(shell("cat a.py; echo x > a.py; touch new"), restrictions=restrictions)
    assert "two = 2" in result
    assert project.git("status", "--short") == ""


async def test_a_search_shows_the_lines_around_its_matches(crew, project):
    project.commit({"n.txt": "".join(f"row {number}\r\n" for number in range(1, 10))})
    (shown,) = await crew.results(call("grep_search", pattern="row [129]", context=1))
    assert shown == "n.txt\n1:row 1\n2:row 2\n3-row 3\n--\n8-row 8\n9:row 9"


@pytest.mark.parametrize(
    ("path", "before", "code", "symbol"),
    [
        ("s.py", "def go(): ...\nclass B:\n", "    def go(self):\n        pass", "B.go"),
        ("s.py", "go()\n", "LIMITS = [\n    1,\n]", "LIMITS"),
        ("s.c", "static void go(struct job *j);\n", "static void\ngo(struct job *j)\n{\n}", "go"),
        ("s.js", "b.go()\n", "B.prototype.go = function () {\n}", "B.go"),
        ("s.go", "package s\n", "func (b *B) Go() {\n}", "B.Go"),
        ("s.rs", "use go;\n", "pub fn go<T>(t: T) {\n}", "s::go"),
    ],
)
async def test_one_symbol_is_read_whole_and_alone(crew, project, path, before, code, symbol):
    project.commit({path: f"{before}{code}\n\n"})
    found, missing = await crew.results(call("read_symbol", symbol=symbol), call("read_symbol", symbol="job"))
    assert [row.partition("\t")[2] for row in found.split("\n")[1:-1]] == code.split("\n")
    assert "No definition" in missing
