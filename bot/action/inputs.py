"""The Action's inputs. They reach us as INPUT_* variables, and never through a shell's command line."""

import os
import re
import shlex
from dataclasses import dataclass, field, fields

from bot.core.errors import Refused
from bot.models.names import parse_model
from bot.models.providers import ANTHROPIC, OPENAI

COMMANDS = ("review", "audit", "migrate", "run")
SKIPPABLE = ("drafts", "bots", "own")
DEFAULT_BUDGET = "2m"
"""In tokens, since the price of a model may not be known."""
SETTINGS = ("model", "review_model", "base_url", "budget", "max_cost")


@dataclass(frozen=True)
class Inputs:
    """The values of the inputs that action.yml declares."""

    api_key: str = field(repr=False)
    state_key: str = field(repr=False)
    command: str
    recipe: str
    options: str
    fail_on: str
    skip: str
    model: str
    review_model: str
    base_url: str
    budget: str
    max_cost: str

    @classmethod
    def read(cls) -> "Inputs":
        return cls(*(os.environ.get(f"INPUT_{each.name.upper()}", "").strip() for each in fields(cls)))

    @property
    def job(self) -> str:
        """Return the `command` input, or "" if the event decides the command."""
        if self.command.lower() not in ("", *COMMANDS):
            raise Refused(f'The input command is "{self.command}", but must be one of {", ".join(COMMANDS)}.')
        return self.command.lower()

    @property
    def skipped(self) -> set[str]:
        """Return the kinds of pull request that the `skip` input excludes from review."""
        words = set(re.findall(r"[^\s,]+", self.skip.lower())) - {"none"}
        if unknown := words - set(SKIPPABLE):
            raise Refused(f'The input skip has "{min(unknown)}", but takes {", ".join(SKIPPABLE)} or none.')
        return words

    @property
    def key(self) -> str:
        """Return the provider's API key, from the input or else from the job's environment."""
        variable = ANTHROPIC.key_variable() or OPENAI.key_variable()
        return self.api_key or (os.environ[variable].strip() if variable else "")

    def variables(self) -> dict[str, str]:
        """Return the environment variables that pass these inputs on to a wf-bot command."""
        variables = {f"WF_BOT_{name.upper()}": getattr(self, name) for name in SETTINGS}
        variables["WF_BOT_DEFAULT_BUDGET"] = os.environ.get("WF_BOT_DEFAULT_BUDGET") or DEFAULT_BUDGET
        guessed = ANTHROPIC if self.api_key.startswith("sk-ant-") else OPENAI
        model = self.model or os.environ.get("WF_BOT_MODEL")
        variables[(parse_model(model).provider if model else guessed).key_variables[0]] = self.api_key
        return {name: value for name, value in variables.items() if value}


def split_options(options: str) -> list[str]:
    """Split options into words as a shell would, but without expanding or running anything."""
    try:
        return shlex.split(options.replace("\\\n", " "))
    except ValueError as error:
        raise Refused(f"The options cannot be split into words: {error}.") from error
