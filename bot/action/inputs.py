"""The Action's inputs. They reach us as INPUT_* variables, and never through a shell's command line."""

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

from bot.core.errors import Refused
from bot.core.library import FOLDER
from bot.models.names import parse_model
from bot.models.providers import PROVIDERS, Provider, read_variable

COMMANDS = ("review", "audit", "migrate", "fix", "run")
SKIPPABLE = ("drafts", "bots", "own")
DEFAULT_BUDGET = "2m"
"""In tokens, since the price of a model may not be known."""
MODEL_PREFIX = re.compile(r"(?<![\w-])(\w[\w-]*):\w")
MODEL_OPTION = re.compile(r"""--model[=\s]+["']?([^\s"']+)""")
KEY_FORMS = {"anthropic": "sk-ant-", "openai": "sk-(proj-|svcacct-|.*T3BlbkFJ)"}
"""How the keys start of the providers that have a default model."""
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
    push_to_bots: str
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
    def pushes_to_bots(self) -> bool:
        """Tell whether a fix may be pushed to a dependency bot's branch although nobody asked for it."""
        if self.push_to_bots.lower() not in ("", "true", "false"):
            raise Refused(f'The input push-to-bots is "{self.push_to_bots}", but must be true or false.')
        return self.push_to_bots.lower() == "true"

    @property
    def key(self) -> str:
        """Return the provider's API key, from the input or else from the job's environment."""
        providers = [self.provider] if self.provider else PROVIDERS.values()
        return self.api_key or read_variable(*(name for each in providers for name in each.key_variables))

    @property
    def provider(self) -> Provider | None:
        """Return the provider of the model that the workflow names, if it names one."""
        model = self.model or read_variable("WF_BOT_MODEL")
        return parse_model(model).provider if model else None

    def find_providers(self, argv: Iterable[str], checkout: Path) -> set[Provider]:
        """Find the provider of each model named here or in the repository's settings, roles or workflows."""
        files = (file for file in (checkout / FOLDER).rglob("*") if file.is_file() and not file.is_symlink())
        texts = [
            *(self.model, self.review_model, *argv),
            *(value for name, value in os.environ.items() if name.startswith("WF_BOT_")),
            *(file.read_text(errors="replace") for file in files),
        ]
        prefixes = {prefix.lower() for text in texts for prefix in MODEL_PREFIX.findall(text)}
        return {PROVIDERS[prefix] for prefix in prefixes & PROVIDERS.keys()}

    def variables(self, configured_model: str | None) -> dict[str, str]:
        """Return the environment variables that pass these inputs on to a wf-bot command."""
        variables = {f"WF_BOT_{name.upper()}": getattr(self, name) for name in SETTINGS}
        variables["WF_BOT_DEFAULT_BUDGET"] = os.environ.get("WF_BOT_DEFAULT_BUDGET") or DEFAULT_BUDGET
        if self.api_key:
            variables[self._find_key_owner(configured_model).key_variables[0]] = self.api_key
        return {name: value for name, value in variables.items() if value}

    def _find_key_owner(self, configured_model: str | None) -> Provider:
        """Return the provider that `api-key` is for. A wrong guess would send it to another company."""
        if self.provider:
            return self.provider
        if option := MODEL_OPTION.search(self.options):
            return parse_model(option[1]).provider
        known = next((name for name, form in KEY_FORMS.items() if re.match(form, self.api_key)), None)
        if known and not self.base_url:
            return PROVIDERS[known]
        if configured_model is None:
            raise Refused("It is not clear which provider the input api-key is for. Set the input model.")
        return parse_model(configured_model).provider


def split_options(options: str) -> list[str]:
    """Split options into words as a shell would, but without expanding or running anything."""
    try:
        return shlex.split(options.replace("\\\n", " "))
    except ValueError as error:
        raise Refused(f"The options cannot be split into words: {error}.") from error
