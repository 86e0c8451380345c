"""Draws docs/run.svg from what a real run prints in a terminal: `python -m scripts.picture REPOSITORY`.

The repository is oauthlib's source release, committed, and `pytest` must pass its tests. The model is the
benchmarks' scripted one, and GitHub is the fake.
"""

import io
import os
import pty
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from benchmarks.crew import ASSERT_EQUAL, Crew
from bot.jobs.setup.demo import format_shell_command
from tests.commands import SCRIPT
from tests.fakes.github import FakeGitHub
from tests.fakes.model import ModelServer
from tests.projects import Project

PICTURE = Path(__file__).parents[1] / "docs" / "run.svg"
COLUMNS = 116
COMMAND = [
    ["migrate", ASSERT_EQUAL.goal, "--name", "plain-asserts", "--pr", "--budget", "1m"],
    ["--check", "pytest -q", "--yes"],
]


def printed(project, model, github, home):
    """All that the command writes to a terminal."""
    terminal = {"TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "LINES": "24", "LANG": "C.UTF-8"}
    settings = {"WF_BOT_MODEL": "openai:scripted", "WF_BOT_BASE_URL": model.url}
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [SCRIPT, *(word for line in COMMAND for word in line)],
        cwd=project.root,
        env={"PATH": os.environ["PATH"], "HOME": home} | terminal | settings | github.environment,
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    output = b""
    with suppress(OSError):  # How Linux says that the other side has closed.
        while chunk := os.read(ours, 65536):
            output += chunk
    if process.wait():
        sys.exit(screen(output.decode()))
    return output.decode()


def screen(output):
    """The lines that are left once the live view has erased its earlier frames."""
    lines = [""]
    for part in re.split(r"(\n|\x1b\[1A|\x1b\[2K)", re.sub(r"\r|\x1b\[\?25[hl]", "", output)):
        match part:
            case "\n":
                lines.append("")
            case "\x1b[1A":
                lines.pop()
            case "\x1b[2K":
                lines[-1] = ""
            case _:
                lines[-1] += part
    return "\n".join(lines).rstrip()


def drawn(text):
    console = Console(record=True, width=COLUMNS, file=io.StringIO(), color_system="truecolor")
    console.print(Text(f"$ {format_shell_command(COMMAND)}", "bold"), Text.from_ansi(text), sep="\n")
    svg = console.export_svg(title="wf-bot on oauthlib, with a scripted model and a fake GitHub")
    # An image may not load fonts from elsewhere.
    return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)


def main(repository):
    with (
        tempfile.TemporaryDirectory() as home,
        ModelServer(Crew(ASSERT_EQUAL)) as model,
        FakeGitHub(home) as github,
    ):
        project = Project.create(Path(home, "project"))
        project.git("pull", "--quiet", Path(repository).resolve())
        github.host(project)
        PICTURE.write_text(drawn(screen(printed(project, model, github, home))))


if __name__ == "__main__":
    main(*sys.argv[1:])
