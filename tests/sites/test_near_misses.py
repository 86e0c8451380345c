import codecs

import pytest

from bot.core.data.recipes import Recipe, Rule
from bot.sites.matcher import Matcher
from bot.sites.search import MIN_JUDGED_FILES, find_sites, include_near_misses
from bot.syntax.languages import detect_grammar


def near_misses(pattern, path, code, **fields):
    recipe = Recipe(patterns=(pattern,), langs=(detect_grammar(path),), **fields)
    return [site.text for site in Matcher(recipe).scan(path, code.encode()).near_misses]


@pytest.mark.parametrize(
    ("pattern", "path", "head", "line"),
    [
        ("old($A)", "a.py", "", "old(1, 2)"),
        ("old($A)", "a.py", "", "map(old, items)"),
        ("old($A)", "a.py", "import lib\n", "lib.old(1)"),
        ("old($A)", "a.py", "from lib import old as older\n", "older(1)"),
        ("old($A)", "a.py", "", "patch('lib.old')"),
        ("$X.utcnow()", "a.py", "", "getattr(a, 'utcnow')()"),
        ("datetime.utcnow()", "a.py", "from datetime import datetime as dt\n", "dt.utcnow()"),
        ("os.path.join($$$A)", "a.py", "", "from os.path import exists, join"),
        ("Optional[$T]", "a.py", "", "x: 'dict[str, Optional[int]]'"),
        ("new Old($$$A)", "a.ts", "", "new rx.Old(1)"),
        ("new Old($$$A)", "a.js", "", "x = new Old;"),
        ("console.log($$$A)", "a.js", "", "const { log } = console"),
        ("$X.get($A)", "a.js", "", "h['get'](u)"),
        ("ioutil.ReadAll($A)", "a.go", 'package a\nimport u "io/ioutil"\n', "var a = u.ReadAll(r)"),
        ("from lib import old", "a.py", "", "from lib import (a, b, old)"),
        ("import mock", "a.py", "", "import os, sys, mock"),
        ('import $A from "lodash"', "a.js", "", "import _ from 'lodash/fp'"),
        ("await $X", "a.js", "await a\n", "x = await (b).c"),
        ("old($A)", "a.c", "", "#define CALL(x) old(x)"),
    ],
)
def test_code_with_the_names_of_a_pattern_is_a_near_miss(pattern, path, head, line):
    assert near_misses(pattern, path, f"{head}{line}\n") == [line]


@pytest.mark.parametrize(
    ("pattern", "path", "code"),
    [
        ("old($A)", "a.py", "from lib import old\nold(1)  # old(2)\n'Use the old one.'\n__all__ = ['old']"),
        ("old($A)", "a.py", "def old(x): ...\ndef f(old, a): return old + a.old(1) + g(old=1)"),
        ("$X.get($A)", "a.py", "get = 1\nrequest('get')\nclass A:\n  def get(self): ..."),
        ("json.loads($A)", "a.py", "import json\npickle.loads(a)"),
        ("new Old($$$A)", "a.ts", "let a: Old = new Other(b as Old)"),
        ("import mock", "a.py", "from unittest import mock\nimport unittest.mock\nmock.patch"),
        ("Buffer($$$A)", "a.ts", "let a: Buffer = Buffer.concat(b); a instanceof Buffer"),
        ("$X.json()", "a.py", "import json\nfrom json import loads\nfrom a.json import b\nopen(f'{c}.json')"),
        ("$X.json()", "a.py", "open('data.json')"),
        ("old($A)", "a.rs", "use a::old;\nfn old(a: u8) {}"),
    ],
)
def test_prose_definitions_and_other_things_of_that_name_are_not(pattern, path, code):
    assert near_misses(pattern, path, code) == []


def test_an_import_is_not_if_another_pattern_finds_the_uses_of_its_name():
    recipe = Recipe(patterns=("typing.List[$T]", "List[$T]"), langs=("python",))
    scan = Matcher(recipe).scan("a.py", b"from typing import List, List as L\na: List[int]\nb: L[int]\n")
    assert [site.text for site in scan.near_misses] == ["b: L[int]"]


def test_what_a_rule_writes_or_the_recipe_leaves_is_not():
    assert near_misses("old($A)", "a.py", "old(1, tz)", rules=(Rule("old($A)", "old($A, tz)"),)) == []
    assert near_misses("old($A)", "a.py", "lib.old(1)", leave=("near: lib.old(",)) == []


async def test_authors_judge_the_rare_near_misses_and_the_common_ones_stay_listed(project, repo):
    common = {f"m{n}.py": "lib.old(1)\n" for n in range(MIN_JUDGED_FILES + 1)}
    base = project.commit(common | {"a.py": "map(old, [old(1)])\n"})
    found = include_near_misses(await find_sites(repo, base, Recipe(patterns=("old($A)",))))
    assert [(site.id, site.text) for site in found.sites] == [
        ("a.py:1", "old(1)"),
        ("a.py:1:1", "map(old, [old(1)])"),
    ]
    assert {site.path for site in found.near_misses} == common.keys()


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")]
)
async def test_utf16_is_searched(project, repo, mark, encoding):
    texts = {"a.ps1": "é\r\nold(1)\r\n", "b.ps1": "other"}
    base = project.commit({path: mark + text.encode(encoding) for path, text in texts.items()})
    found = await find_sites(repo, base, Recipe(grep=(r"old\(",)))
    assert ([site.id for site in found.sites], found.skipped) == (["a.ps1:2"], ())


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_rewritten_once_the_user_allows_a_binary_diff(project, wf, encoding):
    project.commit({"a.ps1": "\ufeffé\r\nold(1)\r\n".encode(encoding)})
    migrate = "migrate", "Call new", "--grep", r"old\(", "--rewrite", "new("

    (site,) = wf.json(*migrate, code=1)["sites"]
    assert "UTF-16" in site["reason"] and "--allow binary" in site["reason"]

    (batch,) = wf.json(*migrate, "--allow", "binary")["batches"]
    assert project.show(batch["branch"], "a.ps1") == "\ufeffé\r\nnew(1)\r\n".encode(encoding)
