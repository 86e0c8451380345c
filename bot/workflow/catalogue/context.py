"""The settings, roles and policies that a workflow is validated against."""

from dataclasses import dataclass, field

from bot.agent.policy import Restriction, resolve_policy
from bot.agent.roles import Role, load_role
from bot.agent.setup import SetupBuilder
from bot.core.errors import AgentFailed, Refused
from bot.core.library import Kind, Library
from bot.core.settings.config import Config
from bot.core.text.wording import did_you_mean
from bot.sandbox.commands import CommandRunner


@dataclass
class ValidationContext:
    """Loads roles and policies for validation, and records which of them a workflow uses."""

    config: Config
    library: Library
    commands: CommandRunner
    pinned: dict[str, Role] = field(default_factory=dict)
    """The roles of a saved revision, which are used instead of the library's."""
    roles: dict[str, Role] = field(default_factory=dict)
    policies: dict[str, Restriction] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.setups = SetupBuilder(self.config, self.commands, self.library)
        self.run_restrictions = (
            (resolve_policy(self.config.policy, self.config),) if self.config.policy else ()
        )

    def load_role(self, name: str) -> Role:
        """Return the named role and record that it is used, or raise Refused."""
        if name not in self.roles:
            try:
                role = self.pinned.get(name) or load_role(self.library, name)
            except AgentFailed as error:
                known = [path.stem for path in self.library.files(Kind.ROLE)]
                missing = f'there is no role "{name}".{did_you_mean(name, known)}'
                raise Refused(str(error.__cause__ or missing)) from error
            if role.policy:
                self.load_policy(role.policy)
            self.roles[name] = role
        return self.roles[name]

    def load_policy(self, name: str) -> Restriction:
        """Return the named policy and record that it is used, or raise Refused."""
        return self.policies.setdefault(name, resolve_policy(name, self.config))
