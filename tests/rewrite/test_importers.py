"""An import stays if another file may reach its name through the module."""

import pytest

from bot.rewrite.imports.importers import find_imports_used_elsewhere

IMPORTS = {"pkg/a.py": ("List", "os")}


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"b.py": "from pkg.a import List\n"}, "List"),
        (
            {"pkg/b.py": "def f():\n    from .a import (\n        B,  # (why)\n        List as L,\n    )\n"},
            "List",
        ),
        ({"b.py": "from pkg.a import B, \\\r\n    os\r\n"}, "os"),
        ({"b.py": "import pkg.a\npkg.a.os.getcwd()\n"}, "os"),
        ({"b.py": "from pkg import a as first\nfirst.os\n"}, "os"),
        ({"b.py": "mock.patch('pkg.a.os.getcwd')\n"}, "os"),
        ({"b.py": "mock.patch.object(\n    a,\n    'os',\n)\n"}, "os"),
        ({"b.py": "patch(f'{MODULE}.os')\n"}, "os"),
        ({"b.py": "sys.modules['pkg.a'].os = fake\n"}, "os"),
        ({"b.py": "from pkg.a import *\nx: List[int]\n"}, "List"),
        ({"pkg/__init__.py": "from .a import *\n", "pkg/sub/b.py": "from .. import List\n"}, "List"),
        ({"b.py": "from pkg.a import *\n", "c.py": "from b import *\n", "d.py": "import c\nc.os\n"}, "os"),
        ({"setup.cfg": "[options.entry_points]\nx = pkg.a:os\n"}, "os"),
    ],
)
async def test_each_way_to_reach_it_keeps_it(project, repo, files, kept):
    found = await find_imports_used_elsewhere(repo, project.commit(files), IMPORTS)
    assert found == {"pkg/a.py": {kept}}


async def test_other_uses_of_the_name_do_not(project, repo):
    files = {
        "b.py": "import os\nfrom typing import List\nfrom pkg.a import *\na.ostrich, data.os\n",
        "c.js": "a.os\n",
    }
    assert await find_imports_used_elsewhere(repo, project.commit(files), IMPORTS) == {}


def test_a_migration_drops_only_the_imports_that_no_other_file_takes(project, wf):
    code = "from typing import List\n\nx: List[int]\n"
    project.commit({"a.py": code, "b.py": code, "c.py": "from a import List\n"})

    result = wf.json(
        "migrate", "Use list", "--lang", "python", "--pattern", "List[$T]", "--rewrite", "list[$T]"
    )

    assert [project.show(result["batches"][0]["branch"], path) for path in ("a.py", "b.py")] == [
        b"from typing import List\n\nx: list[int]\n",
        b"x: list[int]\n",
    ]
