"""The settings. Their docstrings are also what editors show, through schemas/config.json."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Seconds = Annotated[float, Meta(ge=0)]


@dataclass(frozen=True)
class McpServer:
    """A server whose tools agents may use. It has either a `command` or a `url`."""

    command: str | None = None
    """A program that speaks MCP over stdio."""
    args: tuple[str, ...] = ()
    """The command's arguments."""
    url: str | None = None
    """A server that speaks MCP over streamable HTTP."""
    env: dict[str, str] = field(default_factory=dict)
    """Variables for a `command`. `$NAME` in a value hands over ours by name."""
    headers: dict[str, str] = field(default_factory=dict)
    """Headers for a `url`, with `$NAME` as in `env`."""
    read_only: tuple[str, ...] = ()
    """The tools that change nothing, and so may be given to reviewers."""
    sandboxed: bool = False
    """Contain the `command` as a check is. Always so for a repository that is not trusted."""


@dataclass(frozen=True)
class Policy:
    """Which tools an agent may use freely, and which only after a person allows the call."""

    allow: tuple[str, ...] = ()
    """Tools that need no approval."""
    ask: tuple[str, ...] = ()
    """Tools whose every call waits for a person."""


@dataclass(frozen=True)
class Config:
    """wf-bot's settings, in .wf-bot/config.yml or in the user's own config.yml."""

    model: str | None = None
    """PROVIDER:NAME. By default it is chosen by the key in the environment."""
    review_model: str | None = None
    """Another model for reviewers."""
    base_url: str | None = None
    """The endpoint of a local or compatible server."""
    send_key: bool = True
    """Whether `base_url` gets the provider's key. Never one that an untrusted repository names."""
    flex: bool = False
    """Use the provider's cheaper and slower flex tier, where the model has one."""
    debug_log: str | None = None
    """A file that gets every model request and reply, without secrets. Not for an untrusted repository."""
    concurrency: Count = 16
    """Agents in flight."""
    budget: Count | None = None
    """Stop a run after this many tokens, input plus output, such as 200000, 500k or 2m."""
    max_cost: Positive | None = None
    """Stop a run after this many US dollars. The model's price must be known."""
    default_budget: Count | None = None
    """The budget of a run that has neither `budget` nor `max_cost`."""
    keep_default_budget: bool = False
    """Whether the derived budget also holds beside a limit. It does beside an untrusted repository's."""
    max_agents: Annotated[int, Meta(ge=1, le=10_000)] = 1000
    """Agents that one workflow may start."""
    max_turns: Count = 50
    """Requests that one agent may make."""
    agent_seconds: Positive = 600
    """How long one agent may work."""
    script_seconds: Positive = 30
    """How long a script may compute without waiting for an agent."""
    stall_seconds: Seconds = 180
    """How long a provider may stay silent before the request is sent again; 0 for ever."""
    retry_seconds: Seconds = 1
    """The first pause before a failed provider or GitHub request is tried again. Later ones grow."""
    write_seconds: Seconds = 1
    """The least time between writes to GitHub."""
    check_seconds: Positive = 1800
    """How long one check may run."""
    checks: tuple[str, ...] = ()
    """Commands that must pass. With {files} one runs on each change; {junit} names its report."""
    setup: str | None = None
    """A command that runs once in each checkout, before the checks."""
    format: str | None = None
    """A formatter, with {files}, that runs on each change."""
    pass_env: tuple[str, ...] = ()
    """Variables that look secret and that checks get all the same."""
    no_sandbox: bool = False
    """Where bubblewrap does not work, run checks on code that a model wrote with no sandbox at all."""
    unsandboxed_shell: bool = False
    """Give agents a shell even where there is no sandbox."""
    trusted: tuple[str, ...] = ()
    """Folders whose repositories' settings count as your own. A repository cannot set this."""
    mcp_servers: dict[str, McpServer] = field(default_factory=dict)
    """MCP servers, by name."""
    policies: dict[str, Policy] = field(default_factory=dict)
    """Tool policies of your own, by name."""
    policy: str | None = None
    """A tool policy that narrows every agent of a run."""
    pr_title: str = "{goal}"
    """The title of pull requests, with {goal}, {name} and {batch}."""
    commit_message: str = "{goal}"
    """The message of published commits, with {goal}, {name} and {batch}."""
    sign_off: bool = False
    """Add a Signed-off-by line to published commits."""
    labels: tuple[str, ...] = ("wf-bot",)
    """Labels for pull requests and issues."""
    max_files: Count = 100
    """Files in one batch, and so in one pull request."""
    files_per_author: Count = 40
    """The most files that one author is given at a time. Each is still gated and reviewed on its own."""
    max_prs: Count = 10
    """A migration's pull requests that may be open at once, in all of its repositories together."""
    repos_at_once: Count = 4
    """Repositories under way at once, with --repos or --org."""
    clone_cache_mb: Annotated[int, Meta(ge=0)] = 5000
    """The disk space for cached clones. Those with work that is not published are kept beyond it."""
