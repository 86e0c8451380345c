import json

import pytest

from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.sites.listed.lists import read_site_list
from bot.sites.search import filter_sites

OUTPUTS = {
    "ruff": "src/a b.py:2:5: E1 bad\nFound 1 error.\n[*] 1 fixable with the `--fix` option.",
    "ruff full": "E1 bad\n --> src/a b.py:2:5\n  |\n1 | def f():\n2 |     x.py:1: y\n  |     ^\nhelp: no",
    "mypy": "src/a b.py:2: error: bad  [misc]\nsrc/a b.py:1: note: defined here\nFound 1 error in 1 file",
    "flake8": "./src/a b.py:2:5: E1 bad",
    "pyright": "{root}/src/a b.py\n  {root}/src/a b.py:2:5 - error: bad (reportX)\n1 error, 0 warnings",
    "tsc": "src/a b.py(2,5): error TS1: bad",
    "tsc pretty": "\x1b[96msrc/a b.py\x1b[0m:\x1b[93m2\x1b[0m:\x1b[93m5\x1b[0m - error TS1: bad\n\n2   x\n"
    "\nFound 1 error in src/a b.py\x1b[90m:2\x1b[0m\n\nErrors  Files\n     1  src/a b.py:2",
    "eslint": "\n{root}/src/a b.py\n  2:5  error  bad  no-x\n\n✖ 1 problem (1 error, 0 warnings)",
    "go vet": "# example.com/m\nvet: ./src/a b.py:2:5: bad",
    "gcc": "In file included from src/c.py:1:\nsrc/a b.py: In function 'f':\nsrc/a b.py:2:5: warning: bad\n"
    "    2 |     x\n      |     ^",
    "windows": "\ufeffC:\\work\\src\\a b.py:2:5: bad\r\n.\\src\\a b.py:2: bad\r\n",
    "maven": "[INFO] Total time: 1:02 min\n[ERROR] {root}/src/a b.py:[2,5] bad\n[ERROR] -> [Help 1]",
    "checkstyle": "Starting audit...\n[WARN] {root}/src/a b.py:2:5: bad [Rule]\nAudit done.",
    "checkstyle xml": '<?xml version="1.0"?>\n<checkstyle version="10">\n<file name="src/c.py"/>\n'
    '<file name="{root}/src/a b.py"><error line="2" message="bad" source="a.B"/></file>\n</checkstyle>\n',
    "kotlin": "e: file://{root}/src/a%20b.py:2:5 bad",
    "cargo json": '   Checking a\n{"reason":"compiler-message","message":{"level":"warning","message":"bad",'
    '"spans":[{"file_name":"src/c.py","line_start":1,"line_end":1,"is_primary":false},'
    '{"file_name":"src/a b.py","line_start":2,"line_end":2,"is_primary":true}]}}\n'
    '{"reason":"build-finished","success":true}\n',
    "eslint json": '[{"filePath":"src/a b.py","messages":[{"line":2,"message":"bad"}]}]',
    "ruff json": '[\n  {"filename": "src/a b.py", "location": {"row": 2}, "message": "bad"}\n]',
    "sarif": json.dumps(
        {
            "runs": [
                {
                    "results": [
                        {
                            "message": {"text": "bad"},
                            "suppressions": suppressions,
                            "locations": [
                                {
                                    "physicalLocation": {
                                        "artifactLocation": {"uri": "file://{root}/src/a%20b.py"},
                                        "region": {"startLine": line},
                                    }
                                }
                            ],
                        }
                        for line, suppressions in [(2, []), (1, [{"kind": "inSource"}])]
                    ]
                }
            ]
        }
    ),
}


@pytest.fixture
def base(project):
    return project.commit({"src/a b.py": "def f():\n    x = 1\n", "src/c.py": "y\n"})


async def test_tools_output_gives_the_site_and_its_message(project, repo, base):
    for tool, output in OUTPUTS.items():
        found = await read_site_list(repo, base, output.replace("{root}", str(project.root)), tool)
        rows = [(site.id, site.text, site.symbol, site.note.count("bad")) for site in found.sites]
        assert (tool, rows, found.skipped) == (tool, [("src/a b.py:2", "x = 1", "f", 1)], ())


async def test_a_list_may_mix_file_names_with_places(repo, base):
    found = await read_site_list(repo, base, "src/c.py\nsrc/a b.py:2\n", "list")
    assert [site.path for site in found.sites] == ["src/a b.py", "src/c.py"]


async def test_grep_lines_and_bare_places_are_sites_and_unknown_files_are_listed(repo, base):
    found = await read_site_list(repo, base, "src/a b.py:2:    x = 1\nsrc/c.py:1\n../gone.py:3: bad", "list")
    assert [(site.id, site.note) for site in found.sites] == [("src/a b.py:2", ""), ("src/c.py:1", "")]
    assert [each.path for each in found.skipped] == ["../gone.py"]
    assert len((await filter_sites(repo, base, found, Recipe(exclude=("c.py",)))).sites) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("src/c.py:9: bad", "ends at line 1"),
        ("c.py:1: bad", "repository's root"),
        ("src/c.py:1: bad\na b.py:1:5: bad", "though src/a b.py is"),
        ("lib/v1.ts:1:5: bad", "lib/v1.ts"),
        ('{"runs": [', "SARIF"),
        ('{"runs": [{"invocations": [{"executionSuccessful": false}], "results": []}]}', "did not finish"),
        ("file,line,message\nsrc/c.py,1,bad\n", "src/c.py,1,bad"),
        ("bash: mypy: command not found\n", "command not found"),
    ],
)
async def test_a_list_that_does_not_fit_the_commit_is_refused(repo, base, text, cause):
    with pytest.raises(Refused, match=cause):
        await read_site_list(repo, base, text, "list")


@pytest.mark.parametrize("text", ["", "\r\n", "All checks passed!\n", "[]", '{"runs": [{"results": []}]}'])
async def test_a_list_that_says_it_is_empty_has_no_sites(repo, base, text):
    assert await read_site_list(repo, base, text, "list") == ((), (), ())


@pytest.mark.parametrize(
    "location", [{"uri": "c#/a.py"}, {"uri": "c%23/a.py"}, {"uri": "a.py", "uriBaseId": "SRC"}]
)
async def test_a_sarif_uri_may_hold_a_hash(project, repo, location):
    base = project.commit({"c#/a.py": "x\n", "a.py": "x\n"})
    run = {
        "originalUriBaseIds": {
            "SRC": {"uri": "c#/", "uriBaseId": "ROOT"},
            "ROOT": {"uri": project.root.as_uri() + "/"},
        },
        "results": [{"locations": [{"physicalLocation": {"artifactLocation": location}}]}],
    }
    found = await read_site_list(repo, base, json.dumps({"runs": [run]}), "list")
    assert [site.id for site in found.sites] == ["c#/a.py:1"]
