"""Runs scripts against a host that answers from a function."""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.errors import RunError
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.workflow.js.driver import UNDEFINED, CallOutcome, run_script
from bot.workflow.js.script import load_script

QWEN = ".wf-bot/workflows"
HELIX = ".mutagent/workflows"


@dataclass
class Scripts:
    """An agent echoes its prompt, and fails if that starts with "fail". Each costs ten tokens."""

    root: Path
    answers: dict = field(default_factory=dict)
    """By prompt: a value, or a RunError to stop with."""
    newest_first: bool = False
    calls: list = field(default_factory=list)
    phases: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    pending: deque = field(default_factory=deque)
    tokens: int = 0

    def save(self, source, name="main.js", folder=QWEN):
        path = self.root / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.encode())
        return path

    async def run(self, source, args=UNDEFINED, folder=QWEN, **config):
        script = load_script(self.save(source, folder=folder))
        return await run_script(script, args, self, Library(self.root), Config(**config))

    @property
    def prompts(self):
        return [call.prompt for call in self.calls]

    def submit(self, ticket, call):
        self.calls.append(call)
        self.pending.append((ticket, call.prompt))

    async def next(self):
        ticket, prompt = self.pending.pop() if self.newest_first else self.pending.popleft()
        answer = self.answers.get(prompt, prompt)
        if isinstance(answer, RunError):
            return CallOutcome(ticket, stop=answer)
        self.tokens += 10
        return (
            CallOutcome(ticket, error="no luck") if prompt.startswith("fail") else CallOutcome(ticket, answer)
        )

    def phase(self, title):
        self.phases.append(title)

    def log(self, line):
        self.lines.append(line)

    def spent(self):
        return self.tokens
