"""Runs `agent({reviews})`: a read-only reviewer judges changes, and its verdicts go into the journal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from bot.agent.assignment import Assignment, RunAgent
from bot.core.data.changes import Change, Verdict
from bot.verify.packages.locking import Packages
from bot.workflow.changes.authoring import find_unknown_ids
from bot.workflow.changes.exceptions import render_exceptions
from bot.workflow.changes.rendering import is_large, render_edits_for_model, render_sites_with_code
from bot.workflow.run import Run


async def run_reviewer(
    run: Run,
    packages: Packages,
    assignment: Assignment,
    changes: Sequence[Change],
    key: str,
    run_agent: RunAgent,
) -> object:
    """Have a model review the changes. Store its verdicts under the call's `key`, and return them."""
    ids = [change.id for change in changes]

    async def accept(output: Any) -> str | None:
        given = Counter(verdict["change"] for verdict in output["verdicts"])
        wrong = [change_id for change_id in ids if given[change_id] != 1]
        if wrong:
            return run.library.prompt("verdict-each", changes=", ".join(wrong))
        return find_unknown_ids(run, list(given), ids)

    last_change_by_path = {path: change.id for change in changes for path in change.files}
    shown = "\n\n".join(
        [await _render_change(run, packages, change, last_change_by_path) for change in changes]
    )
    legend = [run.library.prompt("condensed")] if any(map(is_large, changes)) else []
    prompt = "\n\n".join([assignment.prompt, *legend, run.library.prompt("changes", changes=shown)])
    output = await run_agent(replace(assignment, prompt=prompt, schema=_build_output_schema(), accept=accept))
    answers = {answer["change"]: answer for answer in cast(dict[str, Any], output)["verdicts"]}
    verdicts = [
        Verdict(each, answers[each]["approved"], answers[each]["reason"], str(assignment.model))
        for each in ids
    ]
    run.journal.add_verdicts(key, verdicts)
    return [{"change": each.change, "approved": each.approved, "reason": each.reason} for each in verdicts]


async def _render_change(
    run: Run, packages: Packages, change: Change, last_change_by_path: dict[str, str]
) -> str:
    """Return a change as the reviewer sees it. The author's summary is left out, so it cannot sway them."""
    prompt, parts = (
        run.library.prompt,
        [await render_edits_for_model(run.repo, change) or "(nothing was edited)"],
    )
    if reasons := {left.site: left.reason for left in change.left}:
        left = [site for site in change.sites if site.id in reasons]
        parts.append(
            prompt("sites-left", sites=await render_sites_with_code(run.repo, change.base, left, reasons))
        )
    if change.exceptions:
        parts.append(prompt("exceptions", exceptions=render_exceptions(change)))
    if noted := [site for site in change.sites if site.note and site.id not in reasons]:
        parts.append(prompt("to-settle", notes="\n".join(f"- {site.id}: {site.note}" for site in noted)))
    if await packages.changes_dependencies(change.base, change.entries):
        parts.append(prompt("dependencies"))
    if added := await packages.describe_new(change.base, change.entries):
        parts.append(prompt("new-packages", packages="\n".join(f"- {package}" for package in added)))
    if covered := [path for path in change.files if last_change_by_path[path] != change.id]:
        parts.append(prompt("later-version", paths=", ".join(covered)))
    body = "\n".join(part.rstrip("\n") for part in parts)
    return f'<change id="{change.id}">\n{body}\n</change>'


def _build_output_schema() -> dict[str, Any]:
    # The reason comes first, so that a model gives it before it commits to a verdict.
    properties = {
        "change": {"type": "string", "description": "Its id."},
        "reason": {"type": "string"},
        "approved": {"type": "boolean"},
    }
    verdict = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "type": "object",
        "properties": {"verdicts": {"type": "array", "items": verdict}},
        "required": ["verdicts"],
    }
