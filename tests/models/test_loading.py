import subprocess
import sys

import pytest

from tests.projects import Project

LIBRARY = {
    "sdk/__init__.py": "from ._client import Client as Api\nfrom ._cloud import Cloud\nLIMIT = 3\n",
    "sdk/_client.py": "from . import types\nfrom .types import Used\nfrom .lib import ready\nClient = Used\n",
    "sdk/_cloud.py": "Cloud = 'cloud'\n",
    "sdk/lib/__init__.py": "from .state import ready\nready.append(True)\n",
    "sdk/lib/state.py": "ready = []\n",
    "sdk/types/__init__.py": "from .unused import Unused\nfrom .used import Used as Used\n",
    "sdk/types/unused.py": "Unused = 'unused'\n",
    "sdk/types/used.py": "Used = 'used'\n",
}


def printed(folder, files, code):
    Project(folder).write(files)
    script = f"import sys\nfrom bot.models.loading import load\n{code}"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_only_the_modules_behind_the_names_are_imported(tmp_path):
    code = """
print(*load("sdk", "Api"), sys.modules["sdk.lib.state"].ready)
print(*{"sdk._cloud", "sdk.types.unused"} & set(sys.modules))
"""
    assert printed(tmp_path, LIBRARY, code) == ["used [True]", ""]


def test_the_rest_of_the_library_is_still_there(tmp_path):
    code = """
load("sdk", "Api")
from sdk.types import *
from sdk import LIMIT, Cloud
print(Unused, LIMIT, Cloud, hasattr(sys.modules["sdk"], "absent"))
"""
    assert printed(tmp_path, LIBRARY, code) == ["unused 3 cloud False"]


def test_a_cycle_that_needs_the_librarys_own_order_gets_it(tmp_path):
    cycle = {
        "sdk/types/unused.py": "Unused = 'first'\nfrom .used import Used\n",
        "sdk/types/used.py": "from .unused import Unused\nUsed = Unused\n",
    }
    assert printed(tmp_path, LIBRARY | cycle, 'print(*load("sdk", "Api"))') == ["first"]


def test_a_module_that_needs_the_work_of_an_init_gets_it(tmp_path):
    needy = {
        "sdk/__init__.py": "from . import _cloud\n_cloud.name = 'set'\nfrom ._client import Client as Api\n",
        "sdk/_client.py": "from . import _cloud\nClient = _cloud.name\n",
    }
    assert printed(tmp_path, LIBRARY | needy, 'print(*load("sdk", "Api"))') == ["set"]


@pytest.mark.parametrize(("sdk", "client"), [("openai", "AsyncOpenAI"), ("anthropic", "AsyncAnthropic")])
def test_most_of_an_installed_sdk_is_left_out(tmp_path, sdk, client):
    code = f"""
def count(): print(sum(name.startswith("{sdk}.") for name in sys.modules))
load("{sdk}", "{client}"), count()
from {sdk} import *
count()
"""
    ours, whole = map(int, printed(tmp_path, {}, code))
    assert ours < whole / 2
