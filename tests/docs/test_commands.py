import os
import shlex

import click
import pytest

from benchmarks.crew import ASSERT_EQUAL, Crew, Migration, renaming, role_of
from bot.cli.main import cli
from scripts.reference import PAGE, commands, help_of, reference
from tests.commands import SCRIPT
from tests.docs.pages import PAGES, command_lines, examples, inline, name_of
from tests.fakes.model import call, output, say

SAMPLE = {
    "src/clock.py": "import datetime\n\n\ndef year():\n    return datetime.datetime.utcnow().year\n",
    "test_clock.py": (
        "import unittest\n\nfrom src.clock import year\n\n\nclass TestClock(unittest.TestCase):\n"
        "    def test_year(self):\n        self.assertEqual(len(str(year())), 4)\n"
    ),
    "pyproject.toml": "[tool.pytest.ini_options]\n",
}
UTCNOW = Migration(
    "Use timezone-aware datetimes",
    "python",
    "$X.utcnow()",
    renaming("datetime.datetime.utcnow()", "datetime.datetime.now(datetime.UTC)"),
)
NOT_RUN = {
    "--base-url": "it names a server that is not the test's",
    "--prepare": "it installs packages",
    "--setup": "it installs packages",
    "--guide": "the sample has no such guide",
    "sqlalchemy-2.yml": "the command with --guide writes it",
    "--sites-from": "mypy takes seconds",
    "--atomic": "the sample has no such module",
    "NAME": "it is a placeholder",
    "demo": "tests/cli/test_demo.py runs it",
    "ask": "the scripted model drafts no workflow here",
}


def runnable(page):
    lines = (line for example in examples("sh", pages=[page]) for line in command_lines(example.text))
    return [(arguments, code) for arguments, code in lines if NOT_RUN.keys().isdisjoint(arguments)]


def parse(arguments):
    """The context of the command that the arguments name, which is not run."""
    context, arguments = click.Context(cli, info_name="wf-bot"), list(arguments)
    while isinstance(context.command, click.Group):
        name, command, arguments = context.command.resolve_command(context, arguments)
        is_group = isinstance(command, click.Group)
        context = click.Context(command, context) if is_group else command.make_context(name, arguments)
    return context


def filled(schema):
    """The least that fits a schema, with two items in each list of text."""
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"type": "object"}:
            return {key: filled(schema["properties"][key]) for key in schema.get("required", ())}
        case {"type": "array", "items": {"type": "string"}}:
            return ["src/clock.py", "test_clock.py"]
    return {"array": [], "string": "Nothing.", "boolean": False}[schema["type"]]


def answer(request):
    if "ping" in request.tools:
        return call("ping", word="here")
    if role_of(request) != "other":
        return Crew(UTCNOW if UTCNOW.goal in request.prompt else ASSERT_EQUAL)(request)
    return output(filled(request.schema)) if request.schema else say("Nothing.")


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "Run `python -m scripts.reference`."


def test_every_help_has_an_example_of_its_own_command():
    for context in commands():
        shown = [arguments for arguments, _ in command_lines(help_of(context.command)[1])]
        path = context.command_path.split()[1:]
        assert any(arguments[: len(path)] == path for arguments in shown), context.command_path
        for arguments in shown:
            parse(arguments)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_command_lines_parse(page):
    for example in examples("sh", pages=[page]):
        for arguments, _ in command_lines(example.text):
            parse(arguments)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_in_prose_name_real_commands_and_options(page):
    for span in inline(page, "code_inline"):
        program, *words = (word.strip("[]…") for word in span.content.split())
        if program != "wf-bot":
            continue
        command = cli
        for word in filter(None, words):
            # What follows a run's name is for the command that started the run.
            if word.startswith("--") and command.name not in ("resume", "retry"):
                assert word in [name for each in command.params for name in each.opts], span.content
            elif isinstance(command, click.Group):
                command = command.get_command(click.Context(command), word)
                assert command, span.content


# The reference's examples, and those for runs, each assume a past of their own.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in ("cli.md", "runs.md") and runnable(page)],
    ids=name_of,
)
def test_a_pages_commands_run_in_order(page, project, wf, model, github, monkeypatch):
    saved = {each.saved_as: each.text for each in examples("js", "yaml", pages=[page]) if each.saved_as}
    # The guides assume that `wf-bot init` has been run.
    settings = {".wf-bot/config.yml": "check: pytest -q\n"} if page.parent.name == "guides" else {}
    project.commit(SAMPLE | settings | saved)
    github.host(project)
    github.commit("topic", {"src/more.py": "more = 1\n"})
    project.git("fetch", "--quiet", github.bare, "topic:topic")
    github.last_number, github.topics = 41, ["python"]
    github.open_pull("topic")
    model.answer = answer
    monkeypatch.setenv("WF_BOT_MODEL", "openai:gpt-5")  # --max-cost needs a known price.
    monkeypatch.setenv("WF_BOT_BASE_URL", model.url)
    monkeypatch.setenv("PATH", str(SCRIPT.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    for arguments, code in runnable(page):
        ran = wf(*arguments)
        assert ran.code == code, f"wf-bot {shlex.join(arguments)}\n{ran.out}{ran.err}"
    if page.name == "README.md":
        assert "+        assert len(str(year())) == 4" in github.git("diff", "main", github.pulls[43].head)
