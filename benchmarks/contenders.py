"""wf-bot and Qwen Code, each with a scratch home, an otherwise empty environment and the scripted model."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.measure import ExitCodes, Ran, Undone, measure, require
from tests.fakes.model import ModelServer, call
from tests.fakes.model_script import Request

CONCURRENCY = 16
QWEN_VERSION = "0.24.4"
CLAUDE = "claude-sonnet-5-6"
"""A name for the scripted model that has a price to look up."""
Answer = Callable[[Request], object]


@dataclass(frozen=True)
class Played:
    """A workflow's run."""

    ran: Ran
    result: Any
    requests: list[Request]
    """Its agents' requests."""


class Contender:
    name: str
    anthropic: tuple[str, ...]
    """The options for Anthropic's wire format, in place of OpenAI's."""

    def __init__(self, home: Path, model: ModelServer) -> None:
        self.home, self.model = home, model
        (home / "tmp").mkdir(parents=True)
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def play(self, script: str, folder: Path, answer: Answer, *options: str) -> Played:
        raise NotImplementedError

    def path(self, request: Request, relative: str) -> str:
        """How an agent names a file of its tree to a tool."""
        return relative

    def listen(self, answer: Answer) -> list[Request]:
        """The requests from now on, which get this answer."""
        self.model.answer, self.model.requests, self.model.peak = answer, [], 0
        return self.model.requests


class WfBot(Contender):
    name = "wf-bot"
    anthropic = "--model", f"anthropic:{CLAUDE}"

    def __call__(self, folder: Path, *args: object, code: ExitCodes = 0, **env: str) -> Ran:
        return self.python(folder, Path(sys.executable).with_name("wf-bot"), *args, code=code, **env)

    def python(self, folder: Path, *args: object, code: ExitCodes = 0, **env: str) -> Ran:
        ran = measure([sys.executable, *args], folder, self.env | env, code)
        require("the scripted model's errors", self.model.errors, [])
        return ran

    def watched(self, folder: Path, *args: object, terminal: bool = False, code: int = 0, **env: str) -> Ran:
        record = self.home / "pause"
        command = ["-P", Path(__file__).with_name("pauses.py"), record, *args]
        if terminal:
            command = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", sys.executable, *command]
            env |= {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
        return replace(self.python(folder, *command, code=code, **env), pause=float(record.read_text()))

    @property
    def flags(self) -> list[object]:
        return [*self.model.flags, "--concurrency", CONCURRENCY, "--json"]

    def saved(self, text: str, name: str = "workflow.js") -> Path:
        (self.home / name).write_text(text)
        return self.home / name

    def play(self, script: str, folder: Path, answer: Answer, *options: str) -> Played:
        requests = self.listen(answer)
        flags = self.model.flags_with(*options, "--concurrency", CONCURRENCY, "--json")
        ran = self(folder, "run", self.saved(script), *flags)
        return Played(ran, json.loads(ran.output)["result"], requests)


class Qwen(Contender):
    """Only its main agent can start a workflow. That agent's two requests are left out of `Played`."""

    name = "Qwen Code"
    anthropic = "--auth-type", "anthropic", "--model", CLAUDE

    def __init__(self, home: Path, model: ModelServer, cache: Path) -> None:
        super().__init__(home, model)
        self._command = _installed(cache / f"qwen-code-{QWEN_VERSION}")
        # Workflows on; off, all that would ask the model or the network for something else.
        settings = {
            "tools": {"workflowsEnabled": True},
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "telemetry": {"enabled": False},
            "privacy": {"usageStatisticsEnabled": False},
            "ui": {"enableFollowupSuggestions": False},
            "memory": {
                f"enable{job}": False for job in ("ManagedAutoMemory", "ManagedAutoDream", "AutoSkill")
            },
        }
        # Its worktrees would otherwise make the checkout look dirty to the next worktree agent.
        for name, text in (".qwen/settings.json", json.dumps(settings)), (".config/git/ignore", ".qwen/\n"):
            (home / name).parent.mkdir(parents=True)
            (home / name).write_text(text)
        self.env |= {
            "ANTHROPIC_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"),
            "OPENAI_API_KEY": "unused",
            "OPENAI_BASE_URL": model.url,
            "OPENAI_MODEL": "scripted",
            "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY": str(CONCURRENCY),
            "QWEN_CODE_DISABLE_PRECONNECT": "1",
            "QWEN_CODE_SKIP_UPDATE_CHECK_ONCE": "true",
            "QWEN_DISABLE_AUTO_TITLE": "1",
            "QWEN_USAGE_STATISTICS_ENABLED": "0",
        }

    def play(self, script: str, folder: Path, answer: Answer, *options: str) -> Played:
        def hosted(request: Request) -> object:
            if "workflow" not in request.tools:
                return answer(request)
            return call("workflow", script=script) if request.turn == 1 else "Done."

        requests = self.listen(hosted)
        command = [self._command, "--approval-mode", "yolo", "--output-format", "json", "-p", "Run it."]
        ran = measure([*command, *options], folder, self.env)
        require("the scripted model's errors", self.model.errors, [])
        try:
            result, _ = json.JSONDecoder().raw_decode(requests[-1].last)
        except ValueError:
            raise Undone(f"Qwen Code's workflow gave no result: {requests[-1].last[:2000]}") from None
        return Played(ran, result, [request for request in requests if "workflow" not in request.tools])

    def path(self, request: Request, relative: str) -> str:
        folder = request.prompt.partition("working in the directory: ")[2].partition("\n")[0]
        return f"{folder}/{relative}"


def _installed(folder: Path) -> Path:
    command = folder / "node_modules/.bin/qwen"
    if not shutil.which("npm"):
        raise Undone("Qwen Code needs Node 22 or later, and npm, on PATH.")
    if not command.exists():
        install = ["npm", "install", "--prefix", folder, f"@qwen-code/qwen-code@{QWEN_VERSION}"]
        subprocess.run(install, stdout=sys.stderr, check=True)
    return command
