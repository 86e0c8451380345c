"""The benchmarks still run: tiny, in this process, and with wf-bot standing in for Qwen Code."""

from dataclasses import replace

import pytest

from benchmarks import rows
from benchmarks.bench import Bench
from benchmarks.cases import CASES
from benchmarks.contenders import WfBot
from benchmarks.measure import Ran, Undone, measure
from tests import commands

CORPUS = {
    "clock.py": "now = datetime.fromtimestamp(0)\n" + "#\n" * 300,
    "test_clock.py": "def test_now(self):\n    self.assertEqual(now, 0)\n",
}
# Most need a package index. The live view needs a terminal, which a command in this process cannot be given.
LEFT_OUT = (
    "install",
    "python-sites",
    "typescript-sites",
    "go-sites",
    "rules-big",
    "rules-generated",
    "real-repositories",
    "many-repositories",
    "live-view",
)


class InProcess(WfBot):
    def __call__(self, folder, *args, code=0, **env):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            ran = commands.WfBot(folder)(*args)
        assert ran.code == code, ran.err
        return Ran(ran.out, seconds=1, cpu=1, memory=1)

    watched = __call__


class Tiny(Bench):
    def corpus(self, name):
        return self.project(CORPUS)


@pytest.mark.parametrize("name", [name for name in CASES if name not in LEFT_OUT])
def test_the_case_does_its_work(name, tmp_path, model):
    bench = Tiny(tmp_path, tmp_path, model, scale=0)
    bench.ours = bench.peer = InProcess(tmp_path / "home", model)

    found = list(CASES[name](bench))

    assert found
    assert rows.tables(found).count("\n") == len(found) + 1


def test_a_target_is_judged_by_the_medians():
    row = rows.Comparison("CPU", rows.seconds, 1, 3, "peer", 1 / 3)
    slow = replace(row, ours=9)

    assert rows.median([row, slow, row]).cells()[-3:] == ("3x less", "3x less", "met")
    assert rows.median([slow, row, slow]).cells()[-3:] == ("3x", "3x less", "**missed**")


def test_a_command_that_fails_gives_no_figures(tmp_path):
    with pytest.raises(Undone, match="ended with 3: broken"):
        measure(["/bin/sh", "-c", "echo broken >&2; exit 3"], tmp_path, {})
