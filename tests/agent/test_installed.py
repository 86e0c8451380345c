"""Agents read installed packages, and no other ignored file."""

from tests.fakes.model import call


def read(path):
    return call("read_file", file_path=path)


async def test_installed_packages_are_read_listed_and_searched(crew, project):
    package = "node_modules/.pnpm/rx@7/node_modules/rx"
    project.commit({".gitignore": "node_modules\n.venv\n"})
    project.write(
        {
            f"{package}/types/index.d.ts": "declare function pipe();\n",
            f"{package}/index.js": "function pipe() {}\n",
            ".venv/pyvenv.cfg": "",
            ".venv/lib/python3.11/site-packages/six.py": "PY3 = True\n",
        }
    )
    (project.root / "node_modules/rx").symlink_to(".pnpm/rx@7/node_modules/rx")

    *results, top = await crew.results(
        read("node_modules/rx/types/index.d.ts"),
        read(f"{project.root}/.venv/lib/python3.11/site-packages/six.py"),
        call("list_directory", path="node_modules"),
        call("glob", pattern="node_modules/rx/**/*.d.ts"),
        call("grep_search", pattern="pipe", path="node_modules/rx", glob="!*.js"),
        call("grep_search", pattern="pipe", glob="node_modules/rx/*.js"),
        call("grep_search", pattern="pipe"),
        call("list_directory"),
    )

    assert results == [
        "1\tdeclare function pipe();",
        "1\tPY3 = True",
        ".pnpm/\nrx/",
        "node_modules/rx/types/index.d.ts",
        "node_modules/rx/types/index.d.ts:1:declare function pipe();",
        "node_modules/rx/index.js:1:function pipe() {}",
        "No matches.",
    ]
    assert top.endswith("which you can read: .venv/lib/python3.11/site-packages, node_modules]")


async def test_installed_packages_lead_to_no_secret_and_cannot_be_changed(crew, project):
    project.commit({".gitignore": "node_modules\nlocal.txt\n"})
    hidden = ("local.txt", "node_modules/a/.env", "node_modules/.cache/built.js")
    project.write(dict.fromkeys(hidden, "hidden\n") | {"node_modules/a/index.js": "1\n"})
    (project.root / "node_modules/a/link").symlink_to("../../local.txt")

    results = await crew.results(
        *map(read, (*hidden, "node_modules/a/link", "node_modules/../local.txt")),
        call("grep_search", pattern="hid", path="node_modules"),
        call("write_file", file_path="node_modules/a/index.js", content="2\n"),
    )

    assert not [result for result in results if "hidden" in result]
    assert (project.root / "node_modules/a/index.js").read_text() == "1\n"


async def test_a_lock_file_does_not_crowd_out_the_other_matches(crew, project):
    project.write({"pnpm-lock.yaml": "three\n" * 50})
    wide, narrow = await crew.results(
        call("grep_search", pattern="three"), call("grep_search", pattern="three", path="pnpm-lock.yaml")
    )
    assert [row[:29] for row in wide.splitlines()[1:]] == ["[50 matches in pnpm-lock.yaml"]
    assert (wide.startswith("src/b.py:"), len(narrow.splitlines())) == (True, 50)


async def test_a_negated_glob_searches_the_other_files(crew, project):
    project.write({"pnpm-lock.yaml": "three\n", "docs/deep/c.md": "three\n"})
    globs = ("!pnpm-lock.yaml", "!*.{yaml,md}", "!docs/", "docs/")
    results = await crew.results(*(call("grep_search", pattern="three", glob=glob) for glob in globs))
    assert [[row.partition(":")[0] for row in result.splitlines()] for result in results] == [
        ["docs/deep/c.md", "src/b.py"],
        ["src/b.py"],
        ["pnpm-lock.yaml", "src/b.py"],
        ["docs/deep/c.md"],
    ]
