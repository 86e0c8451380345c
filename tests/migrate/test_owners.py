import pytest

from bot.git.locate import locate
from bot.git.repo import Repo
from bot.migrate.combine.owners import MAX_BYTES, Owners, load_owners


@pytest.mark.parametrize(
    ("pattern", "owned", "others"),
    [
        ("*", ["a", ".env", "a/b/c"], []),
        ("*.js", ["a.js", "x/y/.js"], ["a.jsx", "a.JS"]),
        ("/build/logs/", ["build/logs/a", "build/logs/a/b"], ["x/build/logs/a", "build/logs"]),
        ("docs/*", ["docs/a.md"], ["docs/guide/a.md", "x/docs/a.md"]),
        ("docs/*", ["docs/my file.md"], []),
        ("logs", ["logs/my file"], ["my logs/a"]),
        ("/*", ["a"], ["a/b"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("apps", ["apps", "x/apps/a"], ["apps.py"]),
        ("**/logs", ["logs/a", "a/b/logs/c/d"], ["a/blogs/c"]),
        ("a/**/b", ["a/b", "a/x/y/b", "a/x/b/c"], ["x/a/b"]),
        ("a/**", ["a/b", "a/b/c"], ["a"]),
        ("v?.txt", ["v1.txt"], ["v10.txt"]),
        (r"my\ docs/", ["my docs/a"], ["my/a"]),
        (r"/pages/\[id\].js", ["pages/[id].js"], ["pages/i.js"]),
        ("*.[ch]", [], ["a.c", "a.[ch]"]),
        ("!a", [], ["a", "!a", "b"]),
        (r"\#a", [], ["#a"]),
    ],
)
def test_patterns_match_as_on_github(pattern, owned, others):
    owners = Owners(f"{pattern} @team")
    assert [path for path in owned + others if owners.of(path)] == owned


def test_the_last_valid_line_wins_even_with_no_owner():
    owners = Owners("* @all\n/apps/ @org/apps a@example.com #note @x\n/apps/free\n/apps/ nobody\n# * @y\n")
    assert owners.of("a") == ("@all",)
    assert owners.of("apps/a") == ("@org/apps", "a@example.com")
    assert owners.of("apps/free/a") == ()


async def test_the_first_file_at_the_commit_is_read_however_it_was_saved(project):
    commits = [
        project.commit({"a": ""}),
        project.commit({"docs/CODEOWNERS": "* @docs"}),
        project.commit({"CODEOWNERS": b"\xef\xbb\xbf*\t@root\r\n\r\n"}),
        project.commit({".github/CODEOWNERS": "* @github\n"}),
        project.commit({".github/CODEOWNERS": "* @large\n" + "#" * MAX_BYTES}),
    ]
    repo = Repo(locate(project.root))
    found = [(await load_owners(repo, commit)).of("a") for commit in commits]
    repo.close()
    assert found == [(), ("@docs",), ("@root",), ("@github",), ()]
