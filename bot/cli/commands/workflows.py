"""wf-bot workflows"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli import completion, options
from bot.core.errors import Refused, Status

if TYPE_CHECKING:
    from bot.workflow.catalogue.context import ValidationContext

workflow_argument = click.argument(
    "workflow", metavar="NAME-OR-FILE", callback=options.resolve_file, shell_complete=completion.workflows
)


@click.group("workflows")
def command() -> None:
    """List, check, preview and save workflows. None of these runs one.

    \b
    Example:
      wf-bot workflows preview survey
    """


@command.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the workflows that can be run by name.

    \b
    Example:
      wf-bot workflows list
    """
    from bot.cli.output import show_result
    from bot.core.library import Library
    from bot.git.locate import locate
    from bot.report.terminal.workflows import describe_catalogue
    from bot.workflow.catalogue.listing import list_workflows

    library = Library(locate(folder).root)
    saved, skipped = list_workflows(library)
    show_result(
        describe_catalogue(saved, skipped, library.root), {"workflows": saved, "skipped": skipped}, as_json
    )


@command.command("show")
@workflow_argument
@options.common
def show_(workflow: str, folder: Path, as_json: bool) -> None:
    """Print a workflow's file.

    \b
    Example:
      wf-bot workflows show survey > .wf-bot/workflows/risks.yml
    """
    from bot.cli.output import show, show_result
    from bot.report.terminal.workflows import workflow_to_json
    from bot.workflow.catalogue.revisions import resolve_workflow

    found = resolve_workflow(workflow, _load_surroundings(folder, {}))
    if not found.source:
        found.require_valid()
    fields = {"name": found.name, "path": str(found.path)} if found.problems else workflow_to_json(found)
    show(f"{found.path}:", err=True)
    show_result(
        found.source.rstrip("\n"), fields | {"source": found.source, "problems": found.problems}, as_json
    )


@command.command("validate")
@click.argument(
    "workflows",
    metavar="[NAME-OR-FILE]...",
    nargs=-1,
    callback=options.resolve_files,
    shell_complete=completion.workflows,
)
@options.common
def validate(workflows: list[str], folder: Path, as_json: bool) -> Status:
    """Report problems, each with its line. With no name, check every workflow that is not built in.

    \b
    Example:
      wf-bot workflows validate drafts/release.yml
    """
    from bot.cli.output import show_result
    from bot.core.library import BUILT_IN, Kind
    from bot.core.text.wording import counted
    from bot.workflow.catalogue.revisions import resolve_workflow

    surroundings = _load_surroundings(folder, {})
    files = surroundings.library.files(Kind.WORKFLOW)
    own = (str(path) for path in files if path.parent != BUILT_IN and not path.name.endswith(".d.ts"))
    found = [resolve_workflow(name, surroundings) for name in workflows or own]
    problems = [problem for each in found for problem in each.problems]
    warnings = [f"{each.path}: {text}" for each in found for text in (*each.obstacles, *each.warnings)]
    verdict = f"{counted(len(problems), 'problem')} in {counted(len(found), 'workflow')}."
    status = Status.REFUSED if problems else Status.DONE
    fields = {"status": status, "error": "\n".join(problems) or None, "valid": not problems}
    text = "\n".join([*problems, *(f"Warning: {warning}" for warning in warnings), verdict])
    show_result(text, fields | {"problems": problems, "warnings": warnings}, as_json)
    return status


@command.command("preview")
@workflow_argument
@click.option("--model", metavar="PROVIDER:NAME", help="The model that the launch would have.")
@click.option("--review-model", metavar="PROVIDER:NAME", help="Another model for reviewers.")
@click.option("--base-url", metavar="URL", help="As for a launch. It is not contacted.")
@options.policy
@options.common
def preview(workflow: str, folder: Path, as_json: bool, **flags: Any) -> None:
    """Show each node's model, tools and limits, the graph in Mermaid, and a fingerprint.

    \b
    Example:
      wf-bot workflows preview survey --policy read-only
    """
    from bot.cli.output import show_result
    from bot.report.terminal.workflows import describe_workflow, suggest_save_command, workflow_to_json
    from bot.workflow.catalogue.revisions import resolve_workflow

    surroundings = _load_surroundings(folder, flags)
    found = resolve_workflow(workflow, surroundings).require_valid()
    lines = [
        describe_workflow(found, surroundings.config, diagram=True),
        suggest_save_command(workflow, found, folder),
    ]
    show_result("\n".join(lines), workflow_to_json(found), as_json)


@command.command("save")
@workflow_argument
@click.option("--fingerprint", help="From the preview that you approved.")
@click.option("--name", help="Default: a saved workflow's own name, or the name that the file gives.")
@options.common
def save(workflow: str, fingerprint: str | None, name: str | None, folder: Path, as_json: bool) -> None:
    """Store a revision in the repository, unless the draft or its roles changed since the preview.

    \b
    Example:
      wf-bot workflows save drafts/release.yml --fingerprint 3f9a1c0de2b47a65
    """
    from bot.cli.output import show_result
    from bot.core.library import Kind
    from bot.workflow.catalogue.revisions import describe_saved_revision, resolve_workflow, save_revision

    if not fingerprint:
        raise Refused(f"Give --fingerprint, as `wf-bot workflows preview {shlex.quote(workflow)}` prints it.")
    surroundings = _load_surroundings(folder, {})
    found = resolve_workflow(workflow, surroundings)
    name = name or (
        found.path.stem if found.path in surroundings.library.files(Kind.WORKFLOW) else found.name
    )
    number = save_revision(surroundings.library, found, fingerprint, name)
    fields = {"name": name, "revision": number, "fingerprint": found.fingerprint, "run": f"{name}@{number}"}
    show_result(describe_saved_revision(surroundings.library, found, name, number), fields, as_json)


def _load_surroundings(folder: Path, flags: dict[str, Any]) -> "ValidationContext":
    from bot.core.library import Library
    from bot.core.settings.loading import load_config
    from bot.git.locate import locate
    from bot.git.repo import Repo
    from bot.sandbox.commands import CommandRunner
    from bot.workflow.catalogue.context import ValidationContext

    location = locate(folder)
    config = load_config(location.root, flags)
    return ValidationContext(config, Library(location.root), CommandRunner(Repo(location), config))
