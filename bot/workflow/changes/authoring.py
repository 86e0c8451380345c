"""Runs `agent({verify})`: an author edits or explains each of its sites, and its change is verified."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.agent.assignment import Assignment, RunAgent
from bot.core.data.changes import By, Change, LeftSite
from bot.core.data.sites import Site
from bot.core.errors import AgentFailed
from bot.core.secrets.redaction import redact
from bot.syntax.source import Source
from bot.verify.verifier import VerificationFailed, Verifier
from bot.workflow.changes.exceptions import EXCEPTIONS_SCHEMA, add_exceptions
from bot.workflow.changes.rendering import (
    condense_if_large,
    is_large,
    render_diff,
    render_edits_for_model,
    render_sites_with_code,
)
from bot.workflow.changes.splitting import split_by_file
from bot.workflow.js.options import Verify
from bot.workflow.run import Run
from bot.workspace.folder_tree import FolderTree
from bot.workspace.lazy_tree import LazyTree

MAX_DIFF_LENGTH = 8000


async def run_author(
    run: Run,
    verifier: Verifier,
    assignment: Assignment,
    verify: Verify,
    start: Change | None,
    tree: LazyTree | FolderTree,
    run_agent: RunAgent,
) -> list[Change]:
    """Have a model write a change that passes the gates and checks, and return the change.

    `start` is the change that the working folder already holds. Its scope and sites are the defaults.
    With `verify.split` there is a change for each file, and only those that passed are returned.
    """
    verifier.checks.require_sandbox()
    await verifier.checks.run_baseline(await run.base())
    start = start or Change(await run.base(), ())
    task = replace(
        start,
        scope=start.scope if verify.scope is None else verify.scope,
        sites=start.sites if verify.sites is None else await _fill_site_text(run, start.base, verify.sites),
        by=By.AGENT,
    )
    # An author that only finishes a rule's work is told of the rule's doubts, and not of all that it did.
    finishing = start.by is By.RULE and bool(start.left) and is_large(task)
    ids = [site.id for site in (list_unfinished_sites(task) if finishing else task.sites)]
    made: list[Change] = []
    refusals = 0

    async def accept(output: Any) -> str | None:
        nonlocal made, refusals
        if ids and (problem := find_unknown_ids(run, [left["site"] for left in output.get("left", ())], ids)):
            return problem
        entries = await (tree.entries(task.base) if isinstance(tree, FolderTree) else tree.entries())
        asked = output.get("also_changed", ()) if verify.widen and task.scope else ()
        asked = [path for path in asked if "*" not in path]  # A repair would inherit such a name as a glob.
        draft = replace(
            task,
            entries=entries,
            scope=(*task.scope, *(entry.path for entry in entries if entry.path in asked)),
            left=_read_left_sites(task, output),
            summary=output["summary"],
        )
        draft = await add_exceptions(verifier, draft, output)
        results = await verifier.verify_each(
            await split_by_file(run.repo, draft) if verify.split else [draft]
        )
        made = [result for result in results if isinstance(result, Change)]
        failures = [str(result) for result in results if isinstance(result, VerificationFailed)]
        refusals += bool(failures)
        if not failures or (made and refusals > 1):  # A few failing files must not hold up the others.
            return None
        return run.library.prompt("unverified", failure="\n".join(failures))

    prompt = f"{assignment.prompt}\n\n{await _render_task(run, task, verify, finishing)}"
    schema = _build_output_schema(verify)
    try:
        output = await run_agent(replace(assignment, prompt=prompt, schema=schema, accept=accept))
    except AgentFailed:
        if verify.split and made:
            return made
        raise
    # A call that was paused after its result was accepted gives that result back unchecked.
    failure = None if made else await accept(output)
    if failure and not made:
        raise AgentFailed(failure)
    return made


def find_unknown_ids(run: Run, given: Sequence[str], known: Sequence[str]) -> str | None:
    """Tell a model which of its ids it was never shown.

    The output's schema cannot list the ids: tools that differ between agents defeat the prompt cache.
    """
    if unknown := sorted(set(given) - set(known)):
        return run.library.prompt("unknown-ids", unknown=", ".join(unknown), known=", ".join(known))
    return None


async def describe_change_for_script(run: Run, change: Change, place: str) -> dict[str, object]:
    """Return the object that a script receives for a change."""
    diff = await render_diff(run.repo, change)
    return {
        "id": change.id,
        "path": place,
        "files": change.files,
        "diff": diff,
        "size": len(await condense_if_large(change, diff)),
        "sites": [site.id for site in change.sites],
        "summary": change.summary,
        "left": [{"site": left.site, "reason": left.reason} for left in change.left],
    }


async def _fill_site_text(run: Run, base: str, sites: Sequence[Site]) -> tuple[Site, ...]:
    """Add the source text to sites that a script gave only by line, since the gates need it."""
    files = await run.repo.files(base)
    paths = {site.path for site in sites if not site.text and site.path in files}
    sources = {path: Source(await run.repo.read(files[path].blob)) for path in paths}

    def text(site: Site) -> str:
        if not (source := sources.get(site.path)) or site.line > source.line_count:
            return ""
        last = min(site.end_line, source.line_count)
        return source.display(source.line_span(site.line)[0], source.line_span(last)[1]).strip()

    return tuple(replace(site, text=site.text or text(site)) for site in sites)


def _read_left_sites(task: Change, output: dict[str, Any]) -> tuple[LeftSite, ...]:
    """Return the sites that the author says it left unchanged, with its reasons."""
    # A change's id is made from these reasons, so they must already be as the journal will store them.
    reasons = {left["site"]: redact(left["reason"]) for left in output.get("left", ())}
    return tuple(LeftSite(site.id, reasons[site.id]) for site in task.sites if site.id in reasons)


def list_unfinished_sites(task: Change) -> list[Site]:
    """Return the sites that still need work: those left unchanged, or all if nothing is edited yet."""
    left = {left.site for left in task.left}
    return [site for site in task.sites if site.id in left or not task.entries]


async def _render_task(run: Run, task: Change, verify: Verify, finishing: bool) -> str:
    """Return the part of an author's prompt that gives the scope, the sites and the edits so far."""
    prompt, parts = run.library.prompt, []
    if task.scope:
        parts.append(prompt("scope-widen" if verify.widen else "scope", scope=", ".join(task.scope)))
    if to_do := list_unfinished_sites(task):
        reasons = {left.site: left.reason for left in task.left}
        sites = await render_sites_with_code(run.repo, task.base, to_do, reasons, task.entries)
        parts.append(prompt("sites", sites=sites))
    unfinished = {site.id for site in to_do}
    if not finishing and (changed := [site.id for site in task.sites if site.id not in unfinished]):
        parts.append(prompt("sites-changed", ids="\n".join(changed)))
    if task.entries:
        edits = "" if finishing else await render_edits_for_model(run.repo, task)
        if finishing or (is_large(task) and len(edits) > MAX_DIFF_LENGTH):
            parts.append(prompt("so-far-long", count=len(task.sites) - len(to_do)))
        else:
            parts += [prompt("condensed")] * is_large(task) + [prompt("so-far", diff=edits)]
    return "\n\n".join(parts)


def _build_output_schema(verify: Verify) -> dict[str, Any]:
    text = {"type": "string", "minLength": 1}
    site = {**text, "description": "Its id, exactly as listed."}
    left = {"type": "object", "properties": {"site": site, "reason": text}, "required": ["site", "reason"]}
    unchanged = {"type": "array", "items": left, "description": "Only the sites that you did not change."}
    properties: dict[str, Any] = {
        "summary": {"type": "string"},
        "left": unchanged,
        "exceptions": EXCEPTIONS_SCHEMA,
    }
    if verify.widen:
        properties["also_changed"] = {"type": "array", "items": text}
    return {"type": "object", "properties": properties, "required": ["summary"]}
