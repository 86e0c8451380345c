"""The doctor job: tries each thing that a run needs, for real, and gives the fix for what fails."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum

from bot.core.errors import AgentFailed, Refused, RunError
from bot.core.library import FOLDER
from bot.core.settings.loading import CONFIG_FILE_NAMES
from bot.git.refs.remote import AccessDenied, origin_url
from bot.github.access import find_access
from bot.github.connection import connect
from bot.github.issues import probe_permission
from bot.jobs.setup.model_trial import try_model
from bot.publish.destination import PERMISSIONS
from bot.sandbox.backends import bubblewrap
from bot.workflow.run import Run
from bot.workflow.session import NO_MODEL


class Health(StrEnum):
    OK = "ok"
    LIMITED = "limited"
    """Something optional is not set up, and the rest works without it."""
    BROKEN = "broken"


@dataclass(frozen=True)
class HealthCheck:
    """One thing that `doctor` tried, and how it went."""

    name: str
    health: Health
    detail: str


Outcome = tuple[Health, str]


async def run_diagnostics(run: Run, skipped: tuple[str, ...]) -> AsyncIterator[HealthCheck]:
    """Try git, the sandbox, the model, GitHub and the checks, and yield a diagnosis of each."""
    if run.repo.location.common_dir is None:
        skipped += ("github", "checks")
    for name, trial in DIAGNOSTICS.items():
        if name not in skipped:
            try:
                yield HealthCheck(name, *await trial(run))
            except (RunError, AgentFailed) as error:
                yield HealthCheck(name, Health.BROKEN, str(error))


async def _diagnose_git(run: Run) -> Outcome:
    if run.repo.location.common_dir is None:
        return Health.BROKEN, f"{run.repo.root} is not in a repository. Run `git init`, or name one with -C."
    version = await run.repo.version()
    try:
        head = await run.repo.resolve("HEAD")
    except Refused:
        return Health.BROKEN, "The repository has no commit to start from. Commit your files."
    return Health.OK, f"{version}; HEAD is {head[:12]}"


async def _diagnose_sandbox(run: Run) -> Outcome:
    commands = run.commands
    if commands.private_loopback:
        return Health.OK, f"{commands.sandbox_name} works"
    if commands.sandboxed:
        return Health.OK, (
            f"{commands.sandbox_name} works. Checks run only after the review, "
            f"because {bubblewrap.problem()}."
        )
    if commands.may_run_uncontained:
        return Health.LIMITED, f"Checks run with no sandbox, as you allow: {commands.why_no_sandbox()}."
    return Health.LIMITED, (
        f"There is none: {commands.why_no_sandbox()}. Until there is, agents get no shell, and a run that "
        "would check a model's code is refused unless you give --no-sandbox."
    )


async def _diagnose_model(run: Run) -> Outcome:
    if run.session.model is None:
        return Health.LIMITED, f"{NO_MODEL} Until then, only rules can migrate."
    models = dict.fromkeys(map(run.session.require_model, (run.session.model, run.session.review_model)))
    trials = [await try_model(run, model) for model in models]
    health = Health.OK if all(trial.as_expected for trial in trials) else Health.LIMITED
    return health, "; ".join(trial.summary for trial in trials)


async def _diagnose_github(run: Run) -> Outcome:
    try:
        await find_access(await origin_url(run.repo))
    except RunError as error:
        if os.environ.get("GITHUB_API_URL") and os.environ.get("GITHUB_TOKEN"):
            raise
        return Health.LIMITED, f"{error} Until then, --pr and --post do not work."
    with closing(await connect(run.repo, run.config)) as connection:
        github, branch = connection.github, connection.default_branch
        if connection.repository.archived:
            return Health.BROKEN, f"{github.repository} is archived, so it takes nothing. Unarchive it."
        refusals = {
            "open pull requests": await probe_permission(
                github, "pulls", title="x", head=branch, base=branch
            ),
            "open issues": await probe_permission(github, "issues", title=""),
        }
        try:
            await connection.remote.try_push(await run.repo.resolve("HEAD"), "refs/heads/wf-bot/preflight")
        except AccessDenied:
            refusals["push"] = "denied"
    if lacks := [f"{what} ({why})" for what, why in refusals.items() if why]:
        return Health.BROKEN, f"In {github.repository} the token cannot {' or '.join(lacks)}. {PERMISSIONS}."
    return Health.OK, f"the token can push, and open pull requests and issues, in {github.repository}"


async def _diagnose_checks(run: Run) -> Outcome:
    if not run.config.checks:
        return Health.LIMITED, (
            f"None is configured, so no test sees a change. Run `wf-bot init`, or add `checks` to "
            f"{FOLDER}/{CONFIG_FILE_NAMES[0]}."
        )
    await run.create_verifier().checks.run_baseline(await run.base(), fresh=True)
    return Health.OK, f"usable on HEAD: {'; '.join(run.config.checks)}"


DIAGNOSTICS: dict[str, Callable[[Run], Awaitable[Outcome]]] = {
    "git": _diagnose_git,
    "sandbox": _diagnose_sandbox,
    "model": _diagnose_model,
    "github": _diagnose_github,
    "checks": _diagnose_checks,
}
