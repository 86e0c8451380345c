"""The Action's two steps of Python. Between them action.yml sets up the sandbox and fetches the cache."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from bot.action import state
from bot.action.inputs import Inputs
from bot.action.plan import ActionPlan, plan_event
from bot.core.errors import Refused, RunError, Status
from bot.core.ids import digest
from bot.core.serial import dump_json, load_json
from bot.core.settings.config import Config
from bot.core.settings.loading import load_config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.github.access import find_access
from bot.github.client import GitHub
from bot.github.events import read_event
from bot.github.issues import fetch_own_login
from bot.github.reviews import add_comment, edit_comment, fetch_comments, select_own_comments
from bot.report.markdown import step
from bot.report.markdown.escaping import BODY_LIMIT

Result = dict[str, Any]
Command = Callable[[Sequence[str]], Result]
"""Runs a wf-bot command and gives its `--json`."""
# Strangers can start these, and they run with the default branch's secrets and caches.
UNTRUSTED_EVENTS = ("issue_comment", "pull_request_target", "workflow_run")
NO_KEY = "The input api-key is empty. Is the secret set? `gh secret set WF_BOT_API_KEY`"


class ActionSteps:
    """Runs the Action's `plan` and `run` steps, which share files in the runner's temporary folder."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._inputs = Inputs.read()
        self._event = _require_variable("GITHUB_EVENT_NAME")
        self._folder = Path(_require_variable("RUNNER_TEMP")) / "wf-bot"
        self._folder.mkdir(exist_ok=True)
        self._plan, self._result, self._report = [
            self._folder / name for name in ("plan.json", "result.json", "report.html")
        ]
        self._location = locate(checkout)
        # A cache is found by its path as written. One within the workspace is the same on every runner.
        self._state = (self._location.common_dir or self._folder) / "wf-bot-state.bin"
        secret = self._inputs.state_key or self._inputs.key
        self._secret = secret if len(secret) >= state.MIN_KEY_LENGTH else None

    def plan(self) -> Result | None:
        """Decide what to run and save that for the `run` step. Return a result only if nothing will run."""
        for file in self._plan, self._result, self._report, self._state:
            file.unlink(missing_ok=True)
        event = read_event(Path(_require_variable("GITHUB_EVENT_PATH")))
        branch = os.environ.get("GITHUB_REF_NAME") if os.environ.get("GITHUB_REF_TYPE") == "branch" else None
        plan = asyncio.run(plan_event(self._event, event, self._inputs, self._load_config(), branch))
        if not plan.argv:
            status = "skipped" if plan.skipped else "not-reviewed" if plan.not_reviewed else Status.REFUSED
            result = {"status": status, "error": plan.skipped or plan.not_reviewed or plan.refused}
            return self._reply_if_asked(plan, result)
        self._plan.write_text(dump_json(plan))
        # Jobs that do different work keep different states, and none overwrites another's.
        subject = [word for word in plan.argv if word.startswith(("--pr=", "--recipe="))]
        family = f"wf-bot-{plan.argv[0]}-{digest(os.environ.get('GITHUB_JOB', ''), subject)}-"
        path = (
            self._state.relative_to(self._checkout) if self._checkout in self._state.parents else self._state
        )
        cache = {"state": path, "cache-family": family, "cache-key": family + os.urandom(8).hex()}
        providers = self._inputs.find_providers(plan.argv, self._checkout)
        set_outputs({"extras": " ".join(sorted({each.extra for each in providers if each.extra}))})
        set_outputs({"run": "true", "sandbox": str(plan.runs_code).lower()} | (cache if self._secret else {}))
        return None

    def run(self, command: Command) -> Result:
        """Run the planned command, save its result, and reply to the comment that asked for it, if any."""
        plan = load_json(self._plan.read_text(), ActionPlan)
        try:
            result = self._run(plan, command)
        except RunError as error:
            result = {"status": error.status, "error": str(error)}
        inputs = self._inputs
        logs_in = any(each.is_cloud for each in inputs.find_providers(plan.argv, self._checkout))
        if result["status"] != Status.DONE and not (inputs.key or inputs.base_url or logs_in):
            result.setdefault("action_warnings", []).append(NO_KEY)
        self._result.write_text(json.dumps(result))
        set_outputs({"result": self._result})
        return self._reply_if_asked(plan, result)

    def _run(self, plan: ActionPlan, command: Command) -> Result:
        job, *options = plan.argv
        if self._location.common_dir is None:
            raise Refused("There is no checkout. Run actions/checkout before this step.")
        if self._event in UNTRUSTED_EVENTS and self._resolve_head() != os.environ.get("GITHUB_SHA"):
            raise Refused(
                f"On {self._event} a pull request's code must not be checked out: give checkout no ref."
            )
        warnings = [self._transfer_state(state.restore)]
        # These settings were committed by people who could as well have edited the workflow.
        variables = {"WF_BOT_TRUSTED": str(self._location.root)}
        model = None
        with _set_environment(variables), suppress(Refused):  # The command reports the settings that it uses.
            model = load_config(self._location.root, {}).model
        variables |= self._inputs.variables(model)
        if not any(self._location.common_dir.glob("lfs/objects/*/*/*")):
            # The checkout fetched no Git LFS content, and looking for each file's in turn is slow.
            variables["GIT_LFS_SKIP_SMUDGE"] = "1"
        with _set_environment(variables):
            result = command([job, "-C", str(self._checkout), "--json", "--yes", *options])
            if run_id := result.get("run_id"):
                warnings.append(self._write_report(run_id, command))
        # GitHub lets those events read the cache but not write it.
        if run_id and self._secret and self._event not in UNTRUSTED_EVENTS:
            warnings.append(self._transfer_state(state.save))
            set_outputs({"save": str(self._state.exists()).lower()})
            if job == "migrate" and result["status"] == Status.STOPPED and self._state.exists():
                warnings.append(f"To continue, run this workflow again with the options `--resume {run_id}`.")
        return result | {"action_warnings": list(filter(None, warnings))}

    def _write_report(self, run_id: str, command: Command) -> str | None:
        """Write the run's HTML report. Return a warning if there is none."""
        written = command(
            ["runs", "report", run_id, "-C", str(self._checkout), "--json", f"--out={self._report}"]
        )
        if not self._report.exists():
            return f"There is no report: {written.get('error')}"
        set_outputs({"report": self._report})
        return None

    def _transfer_state(self, move: Callable[[Repo, Path, str], Awaitable[str | None]]) -> str | None:
        """Save or restore the state. A failure is only a warning, since the state just saves tokens."""

        async def moved() -> str | None:
            with closing(Repo(self._location)) as repo:
                return await move(repo, self._state, self._secret) if self._secret else None

        try:
            return asyncio.run(moved())
        except RunError as error:
            return f"The state was not carried between runs: {error}"

    def _resolve_head(self) -> str:
        with closing(Repo(self._location)) as repo:
            return asyncio.run(repo.resolve("HEAD"))

    def _reply_if_asked(self, plan: ActionPlan, result: Result) -> Result:
        """Reply with the result to the comment that gave the command, unless a review was posted."""
        if plan.answer and not result.get("posted"):
            try:
                asyncio.run(
                    post_reply(
                        self._load_config(), *plan.answer, step.format_step_summary(result, BODY_LIMIT - 100)
                    )
                )
            except RunError as error:
                result.setdefault("action_warnings", []).append(f"The comment got no answer: {error}")
        return result

    def _load_config(self) -> Config:
        """Load the settings without the checkout's own file, which may come from a pull request."""
        return load_config(self._folder, {})


async def post_reply(config: Config, issue: int, comment: int, markdown: str) -> None:
    """Reply to the comment that gave a command. A job that is run again edits its first reply."""
    marker = f"<!-- wf-bot:answer {comment} -->\n"
    with closing(GitHub(await find_access(None), config)) as github:
        if earlier := select_own_comments(
            await fetch_comments(github, issue), marker, await fetch_own_login(github)
        ):
            await edit_comment(github, earlier[0], marker + markdown)
        else:
            await add_comment(github, issue, marker + markdown)


def set_outputs(values: Mapping[str, object]) -> None:
    """Set outputs of the current GitHub Actions step."""
    append("GITHUB_OUTPUT", step.format_output_file(values))


def append(variable: str, text: str) -> None:
    """Append text to the runner's file that an environment variable names, such as GITHUB_OUTPUT."""
    with Path(_require_variable(variable)).open("a", encoding="utf-8") as file:
        file.write(text)


def _require_variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise Refused(f"{name} is not set: `wf-bot action` runs only as a step of GitHub Actions.")


@contextmanager
def _set_environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
