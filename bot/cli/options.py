"""The options that commands share."""

from collections.abc import Callable, Mapping
from os.path import isfile
from pathlib import Path
from typing import Any, TypeVar

import click

from bot.cli import completion
from bot.core.errors import Refused

F = TypeVar("F", bound=Callable[..., Any])
# These options apply to one attempt only.
NOT_INHERITED_ON_RESUME = ("folder", "as_json", "resume", "dry_run", "yes")


def combine(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that applies all of these, as if they were stacked in this order."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def resolve_file(ctx: click.Context, _: click.Parameter, text: str | None) -> str | None:
    """Make the name of a file absolute, so that a resume finds it from any folder. Leave other text as is."""
    if not text:
        return text
    prefix = "@" if text.startswith("@") else ""
    for folder in Path.cwd(), ctx.params.get("folder", Path.cwd()):
        if isfile(path := folder / text.removeprefix(prefix)):  # noqa: PTH113  Path.is_file raises on long text.
            return f"{prefix}{path}"
    return text


def resolve_files(ctx: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> list[str]:
    return [resolve_file(ctx, parameter, name) or "" for name in names]


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the result, or the error, as one JSON object."
)

base_url = click.option("--base-url", metavar="URL", help="The endpoint of a local or compatible server.")
flex = click.option("--flex", is_flag=True, default=None, help="Use the provider's half-price, slower tier.")
debug_log = click.option(
    "--debug-log",
    type=click.Path(dir_okay=False, resolve_path=True),
    metavar="FILE",
    help="Append every model request and reply to this file, without secrets.",
)

common = combine(
    click.option(
        "-C",
        "folder",
        type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
        default=".",
        is_eager=True,
        metavar="DIR",
        help="The repository; default: the current folder.",
    ),
    as_json,
)

run_options = combine(
    click.option("--model", metavar="PROVIDER:NAME", help="Default: chosen by the key in the environment."),
    click.option("--review-model", metavar="PROVIDER:NAME", help="Another model for reviewers."),
    base_url,
    flex,
    debug_log,
    click.option("--concurrency", type=int, metavar="N", help="How many agents work at once; default 16."),
    click.option("--budget", metavar="TOKENS", help="Stop after this many tokens, such as 500k or 2m."),
    click.option("--max-cost", type=float, metavar="USD", help="Stop after this much is spent."),
    click.option(
        "--resume",
        metavar="RUN",
        shell_complete=completion.runs,
        help="Continue a run, with its options unless given anew.",
    ),
    click.option(
        "--no-sandbox",
        is_flag=True,
        default=None,
        help="Without bubblewrap, run code that a model wrote with no sandbox.",
    ),
    click.option("--dry-run", is_flag=True, help="Show the plan and a forecast; change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask for approval in a terminal."),
    common,
)

publishing = combine(
    click.option(
        "--target", metavar="BRANCH", help="Open pull requests against this, not the default branch."
    ),
    click.option("--draft", is_flag=True, help="Open pull requests as drafts."),
    click.option("--reopen", is_flag=True, help="Do again what people closed or reverted."),
    click.option("--max-files", type=int, metavar="N", help="The most files in a pull request; default 100."),
    click.option("--max-prs", type=int, metavar="N", help="Pull requests open at once; default 10."),
)

repositories = combine(
    click.option(
        "--repos",
        metavar="FILE",
        callback=resolve_file,
        help="Many repositories: one OWNER/NAME, git URL or folder a line.",
    ),
    click.option(
        "--org", metavar="NAME", help="An organization's or user's repositories, but no archives or forks."
    ),
    click.option(
        "--topic", "topics", metavar="T", multiple=True, help="With --org, only those with this topic."
    ),
)

base = click.option("--base", metavar="REF", default="HEAD", help="The commit to start from; default HEAD.")
check = click.option(
    "--check",
    "checks",
    metavar="CMD",
    multiple=True,
    help="A command that must pass, such as your tests. It may hold {files} or {junit}; repeatable.",
)
setup = click.option("--setup", metavar="CMD", help="Installs what the checks need, such as `npm ci`.")
formatter = click.option("--format", metavar="CMD", help="A formatter, with {files}, for each change.")
allow = click.option(
    "--allow", metavar="GATE", multiple=True, help="Allow a kind of edit that is normally refused."
)

recipe = combine(
    click.option(
        "--recipe",
        metavar="NAME-OR-FILE",
        callback=resolve_file,
        shell_complete=completion.recipes,
        help="A saved migration: see `wf-bot recipes list`.",
    ),
    click.option(
        "--name", metavar="SLUG", help="The migration's identity across runs; default: from the goal."
    ),
    click.option(
        "--pattern", "patterns", metavar="P", multiple=True, help="An ast-grep pattern; repeatable."
    ),
    click.option(
        "--lang", "langs", metavar="L", multiple=True, help="The patterns' language, such as python."
    ),
    click.option("--grep", metavar="REGEX", multiple=True, help="A regular expression, for any text file."),
    click.option("--sites-from", metavar="CMD", help="A command that prints path:line lines or SARIF."),
    click.option(
        "--path",
        "paths",
        metavar="GLOB",
        multiple=True,
        help="Only these files. With no search, change each one.",
    ),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Not these files."),
    click.option("--rewrite", metavar="TEMPLATE", help="What replaces a pattern's match. It needs no model."),
    click.option("--fixer", metavar="CMD", help="A tool's own fixer, with {files}, to run before any model."),
    check,
    setup,
    click.option("--prepare", metavar="CMD", help="Runs first. What it changes is reviewed and committed."),
    formatter,
    click.option("--atomic", is_flag=True, help="The changes only work together: one pull request or none."),
    allow,
)


policy = click.option(
    "--policy", metavar="NAME", help="Narrow every agent: read-only, edit, shell, or a policy of your own."
)

changes = combine(
    click.option("--check", "checks", metavar="CMD", multiple=True, help="Verified changes must pass it."),
    click.option("--pr", is_flag=True, help="Open pull requests with the changes that reviewers approved."),
    publishing,
)

findings = combine(
    click.option("--prove", is_flag=True, help="Test each finding by running a reproduction in the sandbox."),
    click.option("--full", is_flag=True, help="Read everything, not only what is new since the last time."),
    click.option(
        "--fail-on",
        type=click.Choice(["critical", "high", "medium", "low"], case_sensitive=False),
        help="Exit with 1 while a finding of this severity or worse stands.",
    ),
    click.option(
        "--sarif",
        type=click.Path(dir_okay=False, writable=True, resolve_path=True),
        metavar="FILE",
        help="Also write the findings as SARIF.",
    ),
)


class Resumable(click.Command):
    """A command that starts work. With `--resume`, the options not given are those of the run."""

    def __init__(self, *args: Any, sections: Mapping[str, str] | None = None, **kwargs: Any) -> None:
        """`sections` arranges `--help`: it maps each heading to its options, separated by spaces."""
        super().__init__(*args, **kwargs)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not self.sections:
            return super().format_options(ctx, formatter)
        rows = {each.opts[0]: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        for heading, names in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl([rows.pop(name) for name in names.split()])
        with formatter.section("Other options"):
            return formatter.write_dl(list(rows.values()))

    def invoke(self, ctx: click.Context) -> Any:
        if name := ctx.params["resume"]:
            from bot.cli.journals import open_runs

            with open_runs(ctx.params["folder"]) as runs:
                record = runs.find(name).record
            if record.job != self.name:
                raise Refused(
                    f"Run {record.id} was started by `{record.job}`: `wf-bot runs resume {record.id}`."
                )
            ctx.params["resume"] = record.id
            for option, value in record.options.items():
                if ctx.get_parameter_source(option) is click.core.ParameterSource.DEFAULT:
                    ctx.params[option] = tuple(value) if isinstance(value, list) else value
        return super().invoke(ctx)
