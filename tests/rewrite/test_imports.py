import pytest

from bot.core.data.recipes import Rule
from bot.rewrite.imports.names import MAX_NAMES_PER_SEARCH
from tests.rewrite.rewriting import rewritten

PYTHON = Rule("old()", "new()", imports=("from os import new",))
SCRIPT = Rule("old()", "neu()", imports=('import { neu } from "m"',))
GO = Rule("ioutil.ReadAll($A)", "io.ReadAll($A)", requires=('import "io/ioutil"',), imports=('import "io"',))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "from os import new\n\n"),
        ('#!/bin/py\n"""Doc."""\n', '#!/bin/py\n"""Doc."""\n\nfrom os import new\n\n'),
        ("# Licence\n\n# Why\n", "# Licence\n\nfrom os import new\n\n# Why\n"),
        (
            "from __future__ import annotations\n",
            "from __future__ import annotations\n\nfrom os import new\n",
        ),
        ("import sys\n\nimport yaml\n", "import sys\nfrom os import new\n\nimport yaml\n"),
        ("from os import a, z\n", "from os import a, new, z\n"),
        ("from os import (\n    a,  # why\n)\n", "from os import (\n    a,  # why\n    new,\n)\n"),
        ("from os import new\n", "from os import new\n"),
        ("from os import old\n", "from os import new\n"),
        ("import os\nfrom m import a, old\n", "import os\nfrom os import new\nfrom m import a\n"),
        ("from os import old\n__all__ = ['old']\n", "from os import new, old\n__all__ = ['old']\n"),
    ],
)
def test_python_imports_go_where_python_wants_them(before, after):
    assert rewritten("a.py", f"{before}old(); old()\n", PYTHON) == (f"{after}new(); new()\n", [])


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.tsx", '"use client";\n\n', '"use client";\n\nimport { neu } from "m";\n\n'),
        ("a.ts", "import a from 'a';\n", "import a from 'a';\nimport { neu } from 'm';\n"),
        ("a.js", "import a, { old } from 'm'\n", "import a, { neu } from 'm'\n"),
        ("a.js", "import a, { old } from 'a'\n", "import a from 'a'\nimport { neu } from 'm'\n"),
        ("a.js", "const old = require('a');\n", "const { neu } = require('m');\n"),
        ("a.js", "const { neu } = require('m');\n", "const { neu } = require('m');\n"),
    ],
)
def test_script_imports_follow_the_file(path, before, after):
    assert rewritten(path, f"{before}old()\n", SCRIPT) == (f"{after}neu()\n", [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('import "io/ioutil"', 'import "io"'),
        (
            'import (\n\t"fmt"\n\t"io/ioutil" // why\n\n\t"a.b/c"\n)',
            'import (\n\t"fmt"\n\t"io"\n\n\t"a.b/c"\n)',
        ),
        ('import (\n\t"io"\n\t"io/ioutil"\n)', 'import (\n\t"io"\n)'),
        ('import "io/ioutil"\nvar d = ioutil.D', 'import (\n\t"io"\n\t"io/ioutil"\n)\nvar d = ioutil.D'),
    ],
)
def test_go_imports_are_added_to_the_block_and_dropped_when_unused(before, after):
    file = "package a\n\n{}\n\n// ioutil\nfunc f() {{ {}.ReadAll(r) }}\n"
    assert rewritten("a.go", file.format(before, "ioutil"), GO) == (file.format(after, "io"), [])


@pytest.mark.parametrize("rival", ["from m import new", "import m as new", "new = 1", "class new: pass"])
def test_a_name_clash_is_a_doubt(rival):
    result, [doubt] = rewritten("a.py", f"{rival}\nold()\n", PYTHON)
    assert result == f"{rival}\nold()\n"
    assert "another of that name" in doubt


def test_only_the_imports_that_the_rewrite_left_unused_go_however_many_there_are():
    names = [f"m{n}" for n in range(MAX_NAMES_PER_SEARCH + 1)]
    file = "import idle\n" + "".join(f"import {name}\n" for name in names) + f"{{}}[{', '.join(names)}]\n"
    before = file.format("import gone\nold(gone)\n")
    assert rewritten("a.py", before, Rule("old($A)", "new()")) == (file.format("new()\n"), [])


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("__init__.py", "import m\n", ""),
        ("a.py", "import m\n", "__all__ = [name for name in dir() if name.islower()]\n"),
        ("a.py", "import m\n", "globals()[key]\n"),
        ("a.js", "import m from 'm'\n", "export { m }\n"),
        ("a.js", "const m = require('m')\n", "module.exports = { m }\n"),
        ("a.rs", "use a::m;\nfn f() { ", "}\nmod tests { use super::*; }\n"),
    ],
)
def test_an_import_that_the_file_may_pass_on_stays(path, before, after):
    result = rewritten(path, f"{before}old(m)\n{after}", Rule("old($A)", "neu()"))
    assert result == (f"{before}neu()\n{after}", [])


def test_an_import_with_a_comment_stays_after_the_lines_above_it_have_moved():
    before = "import collections\nimport m  # It registers a codec.\nold(collections, m)\n"
    after = "import m  # It registers a codec.\nnew()\n"
    assert rewritten("a.py", before, Rule("old($A, $B)", "new()")) == (after, [])
