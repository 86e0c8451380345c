import json
import os
import shlex
import shutil
import sys

import pytest

from bot.core import process
from bot.core.errors import Refused
from bot.sites.listed.commands import TRACE_PIPELINES
from bot.sites.listed.lists import find_sites_by_command

PYTHON = f"{sys.executable} -I -S"


def tool(output, code):
    return "sh -c " + shlex.quote(f"printf '%s\\n' {shlex.quote(output)}; exit {code}")


@pytest.fixture
def listed(project, repo):
    base = project.commit({"a.py": "old(1)\n", "src/v1.ts": "1\n", "web/src/v1.ts": "1\n2\n"})

    async def run(command):
        argv = [shutil.which("bash"), "-c", TRACE_PIPELINES + command]
        return await process.run(argv, cwd=project.root, env=os.environ, timeout=60)

    async def listed(command):
        return [site.id for site in (await find_sites_by_command(repo, base, command, run)).sites]

    return listed


async def test_a_failed_search_is_refused_with_the_commands_words(listed):
    failures = {
        f"{PYTHON} -m not_installed": "No module named not_installed",
        f"{PYTHON} -m not_installed || true": "No module named",
        f"{PYTHON} -m not_installed | sort": "No module named",
        f"{PYTHON} -m not_installed 2>&1 | grep old": "No module named",
        f"{PYTHON} -c 'print(\"a.py:1: x\"); 1 / 0'": "ZeroDivisionError",
        f"{tool('bad settings', 1)}; grep -Hn old a.py": "bad settings",
        f"{tool('bad settings', 1)} | grep old || true": "bad settings",
        f"{tool('a.py:1: x', 2)} | sort": "exited with 2",
        "echo bad settings; exit 1": "bad settings",
        "echo a.py:1: x; exit 3": "exited with 3",
        "grep -n old a.py missing.py": "missing.py",
        "no-such-linter | cat; grep -Hn old a.py || true": "exited with 127",
        "cd missing && git grep -n old": "missing",
        "git grep old | sort": "format that cannot be read",
        "grep old a.py": "without their places",
        "grep -n old a.py | sort": "format that cannot be read",
        "git grep -c old": "counts",
        "grep -rHc old .": "counts",
        tool(json.dumps({"problems": [{"where": "a.py"}]}), 0): "format that cannot be read",
    }
    for command, words in failures.items():
        with pytest.raises(Refused) as refusal:
            pytest.fail(f"{command} listed {await listed(command)}")
        assert words in str(refusal.value).replace(command, ""), command


async def test_a_search_that_worked_may_fail_or_find_nothing(listed):
    expected = {
        "git grep -n absent": [],
        "git grep -n absent | grep -v x | sort": [],
        "git grep -n absent || echo none": [],
        "git ls-files | xargs grep -n absent": [],
        tool("Success: no issues found in 1 source file", 0): [],
        f"{tool('a.py:1: E1 x', 1)} 2>&1 | grep E2": [],
        tool("a.py:1: x", 1): ["a.py:1"],
        tool("a.py(1,1): error TS1: x", 2): ["a.py:1"],
        tool("error: x\n --> a.py:1:1\nerror: could not compile `a`", 101): ["a.py:1"],
        f"{tool('a.py:1: x', 7)} || true": ["a.py:1"],
        "yes a.py:1: x | head -1": ["a.py:1"],
        "git grep -l old": ["a.py:1"],
        "git grep -n --heading old": ["a.py:1"],
        "cd web && git grep -n 1": ["web/src/v1.ts:1"],
        "(cd web && git grep -n 2); git grep -n 1 src": ["src/v1.ts:1", "web/src/v1.ts:2"],
    }
    assert {command: await listed(command) for command in expected} == expected
