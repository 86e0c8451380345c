"""The job of `wf-bot fix --pr`."""

import os
from contextlib import closing

from bot.core.errors import Refused
from bot.github.checks import fetch_failed_check_runs
from bot.github.client import RequestRejected
from bot.github.connection import connect
from bot.github.pulls import Pull, fetch_pulls_by_prefix, get_pull
from bot.jobs.conclusion import Conclusion
from bot.jobs.feedback.attempt import FixDelivery, FixOptions, PullWork
from bot.jobs.feedback.migration import FollowUp
from bot.publish.destination import Destination
from bot.publish.feedback.pushing import read_own_marker
from bot.publish.feedback.reading import MAX_UNPROMPTED_ATTEMPTS
from bot.review.proving import is_pull_request_target
from bot.workflow.run import Run


async def fix_pull(run: Run, number: int, head: str | None, options: FixOptions) -> Conclusion:
    """Fix a pull request's failures and requests. A migration's others then follow the general ones."""
    with closing(await connect(run.repo, run.config)) as connection:
        async with run.lock_work(f"fixing pull request {number}"):
            pull = await get_pull(connection.github, number)
            _require_safe_to_run(run, pull)
            if head and not pull.head.sha.startswith(head.lower()):
                return Conclusion(f"Pull request {number} has moved on from {head[:10]}. Nothing was done.")
            return await _follow_up(run, Destination(**vars(connection), target=pull.base.ref), pull, options)


async def _follow_up(run: Run, destination: Destination, pull: Pull, options: FixOptions) -> Conclusion:
    follow_up = FollowUp(run, destination)
    await follow_up.read([pull, *await _fetch_siblings(destination, pull)])
    feedback = follow_up.feedback[pull.number]
    if options.unprompted and feedback.head_was_tried:
        return Conclusion(f"wf-bot has already tried {pull.head.sha[:10]}. Nothing was done.")
    if options.unprompted and not feedback.has_attempts_left:
        return Conclusion(
            f"wf-bot has made its {MAX_UNPROMPTED_ATTEMPTS} unprompted attempts. Nothing was done."
        )
    try:
        failed = await fetch_failed_check_runs(destination.github, pull.head.sha)
    except RequestRejected as error:
        run.note(f"CI's results cannot be read, which needs the permission `checks: read`: {error.reason}.")
        failed = []
    work = PullWork(pull, feedback.requests, {}, follow_up.list_inherited(pull.number), failed)
    conclusion = await follow_up.attempt(work, options)
    if options.delivery is FixDelivery.PUSH and not options.dry_run:
        await follow_up.spread(options.recipe, apart_from=pull.number)
    return follow_up.add_results(conclusion)


def _require_safe_to_run(run: Run, pull: Pull) -> None:
    if pull.from_fork:
        raise Refused(f"Pull request {pull.number} is from a fork, which wf-bot never runs or pushes to.")
    if not pull.open:
        raise Refused(f"Pull request {pull.number} is closed.")
    if is_pull_request_target():
        raise Refused("A fix runs the pull request's code, which is never done under pull_request_target.")
    if os.environ.get("GITHUB_ACTIONS") and not run.commands.sandboxed:
        raise Refused(
            "The pull request's code and dependencies could reach this job's key and token, "
            f"since there is no sandbox: {run.commands.why_no_sandbox()}."
        )
    run.commands.require_sandbox("The checks would run the pull request's code and dependencies")


async def _fetch_siblings(destination: Destination, pull: Pull) -> list[Pull]:
    """Fetch the other pull requests of the migration that opened this one, if one did."""
    if not read_own_marker(pull, destination.login):
        return []
    prefix = "/".join(pull.head.branch.split("/")[:2])
    return [
        each
        for each in await fetch_pulls_by_prefix(destination.github, prefix)
        if each.number != pull.number
        and each.base.ref == pull.base.ref
        and read_own_marker(each, destination.login)
    ]
