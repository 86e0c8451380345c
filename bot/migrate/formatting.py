"""Formats approved changes for which the formatter could not run before the review."""

import asyncio

from bot.core.changes import Change
from bot.migrate.work import Work
from bot.verify.verifier import Unverified


async def format_approved(work: Work) -> list[tuple[Change, str]]:
    """Replaces each such change by its formatted version. Returns those that failed, each with why."""
    verifier = await work.run.verifier()

    async def attempt(change: Change) -> Change | Unverified:
        try:
            return await verifier.format_approved(change)
        except Unverified as failure:
            return failure

    changes = work.edits if work.run.recipe.format else []
    failed = []
    for change, result in zip(changes, await asyncio.gather(*map(attempt, changes)), strict=True):
        if isinstance(result, Unverified):
            failed.append((change, str(result)))
        elif result.id != change.id:
            del work.approved[change.id]
            work.adopt(result)
    replaced = {change.id for change in changes} - work.approved.keys()
    work.verdicts = [verdict for verdict in work.verdicts if verdict.change not in replaced]
    return failed
