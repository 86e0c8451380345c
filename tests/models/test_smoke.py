"""The live smoke test, tried against the scripted model."""

from scripts.smoke_model import find_failure
from tests.commands import WfBot
from tests.crew import done, edit, path_of
from tests.fakes.model import call
from tests.panel import Panel, claim, claims


def test_it_passes_a_model_that_does_the_work_and_fails_one_that_calls_no_tool(tmp_path, model):
    def run(folder, *arguments):
        return WfBot(folder)(*arguments, "--json").json

    def author(request):
        changes = ("import datetime", "import UTC, datetime"), ("utcnow()", "now(UTC)")
        return [*(edit(path_of(request), *each) for each in changes), done()]

    (tmp_path / "bad").mkdir()
    assert find_failure(tmp_path / "bad", model.flags, run).startswith("doctor failed")

    (tmp_path / "good").mkdir()
    finder = claims(claim("mean.py", "    return sum(values) / (len(values) - 1)", line=2))
    model.answer = Panel(author, other=lambda _: call("ping", word="hello"), finder=finder)
    assert find_failure(tmp_path / "good", model.flags, run) is None
