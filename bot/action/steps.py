"""The Action's two steps of Python. Between them action.yml sets up the sandbox and fetches the cache."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from bot.action import state
from bot.action.answer import answer
from bot.action.inputs import Inputs
from bot.action.plan import ActionPlan, plan_event
from bot.core.errors import Refused, RunError, Status
from bot.core.ids import digest
from bot.core.serial import dump_json, load_json
from bot.core.settings.config import Config
from bot.core.settings.loading import load_config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.github.events import read_event
from bot.report.markdown import step
from bot.report.markdown.escaping import BODY_LIMIT

Result = dict[str, Any]
Command = Callable[[Sequence[str]], Result]
"""Runs a wf-bot command and gives its `--json`."""
# Strangers can start these, and they run with the default branch's secrets and caches.
OPEN_EVENTS = ("issue_comment", "pull_request_target")
NO_KEY = "The input api-key is empty. Is the secret set? `gh secret set WF_BOT_API_KEY`"


class ActionSteps:
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._inputs = Inputs.read()
        self._event = _variable("GITHUB_EVENT_NAME")
        self._folder = Path(_variable("RUNNER_TEMP")) / "wf-bot"
        self._folder.mkdir(exist_ok=True)
        self._plan, self._result, self._report = [
            self._folder / name for name in ("plan.json", "result.json", "report.html")
        ]
        self._location = locate(checkout)
        # A cache is found by its path as written. One within the workspace is the same on every runner.
        self._state = (self._location.common_dir or self._folder) / "wf-bot-state.bin"
        secret = self._inputs.state_key or self._inputs.key
        self._secret = secret if len(secret) >= state.SHORTEST_SECRET else None

    def plan(self) -> Result | None:
        """A result, if there is nothing to run."""
        for file in self._plan, self._result, self._report, self._state:
            file.unlink(missing_ok=True)
        event = read_event(Path(_variable("GITHUB_EVENT_PATH")))
        branch = os.environ.get("GITHUB_REF_NAME") if os.environ.get("GITHUB_REF_TYPE") == "branch" else None
        plan = asyncio.run(plan_event(self._event, event, self._inputs, self._config(), branch))
        if not plan.argv:
            status = "skipped" if plan.skipped else "not-reviewed" if plan.not_reviewed else Status.REFUSED
            result = {"status": status, "error": plan.skipped or plan.not_reviewed or plan.refused}
            return self._answered(plan, result)
        self._plan.write_text(dump_json(plan))
        # Jobs that do different work keep different states, and none overwrites another's.
        subject = [word for word in plan.argv if word.startswith(("--pr=", "--recipe="))]
        family = f"wf-bot-{plan.argv[0]}-{digest(os.environ.get('GITHUB_JOB', ''), subject)}-"
        path = (
            self._state.relative_to(self._checkout) if self._checkout in self._state.parents else self._state
        )
        cache = {"state": path, "cache-family": family, "cache-key": family + os.urandom(8).hex()}
        set_outputs({"run": "true", "sandbox": str(plan.runs_code).lower()} | (cache if self._secret else {}))
        return None

    def run(self, command: Command) -> Result:
        plan = load_json(self._plan.read_text(), ActionPlan)
        try:
            result = self._run(plan, command)
        except RunError as error:
            result = {"status": error.status, "error": str(error)}
        if result["status"] != Status.DONE and not (self._inputs.key or self._inputs.base_url):
            result.setdefault("action_warnings", []).append(NO_KEY)
        self._result.write_text(json.dumps(result))
        set_outputs({"result": self._result})
        return self._answered(plan, result)

    def _run(self, plan: ActionPlan, command: Command) -> Result:
        job, *options = plan.argv
        if self._location.common_dir is None:
            raise Refused("There is no checkout. Run actions/checkout before this step.")
        if self._event in OPEN_EVENTS and self._head() != os.environ.get("GITHUB_SHA"):
            raise Refused(
                f"On {self._event} a pull request's code must not be checked out: give checkout no ref."
            )
        warnings = [self._carry(state.restore)]
        # These settings were committed by people who could as well have edited the workflow.
        with _environment(self._inputs.variables() | {"WF_BOT_TRUSTED": str(self._location.root)}):
            result = command([job, "-C", str(self._checkout), "--json", "--yes", *options])
            if run_id := result.get("run_id"):
                warnings.append(self._write_report(run_id, command))
        # GitHub lets those events read the cache but not write it.
        if run_id and self._secret and self._event not in OPEN_EVENTS:
            warnings.append(self._carry(state.save))
            set_outputs({"save": str(self._state.exists()).lower()})
            if job == "migrate" and result["status"] == Status.STOPPED and self._state.exists():
                warnings.append(f"To continue, run this workflow again with the options `--resume {run_id}`.")
        return result | {"action_warnings": list(filter(None, warnings))}

    def _write_report(self, run_id: str, command: Command) -> str | None:
        """`runs report` itself leaves out what a public repository must not show."""
        written = command(
            ["runs", "report", run_id, "-C", str(self._checkout), "--json", f"--out={self._report}"]
        )
        if not self._report.exists():
            return f"There is no report: {written.get('error')}"
        set_outputs({"report": self._report})
        return None

    def _carry(self, move: Callable[[Repo, Path, str], Awaitable[str | None]]) -> str | None:
        """The state only saves tokens, so trouble with it is a warning."""

        async def moved() -> str | None:
            with closing(Repo(self._location)) as repo:
                return await move(repo, self._state, self._secret) if self._secret else None

        try:
            return asyncio.run(moved())
        except RunError as error:
            return f"The state was not carried between runs: {error}"

    def _head(self) -> str:
        with closing(Repo(self._location)) as repo:
            return asyncio.run(repo.resolve("HEAD"))

    def _answered(self, plan: ActionPlan, result: Result) -> Result:
        if plan.answer and not result.get("posted"):
            try:
                asyncio.run(
                    answer(self._config(), *plan.answer, step.format_step_summary(result, BODY_LIMIT - 100))
                )
            except RunError as error:
                result.setdefault("action_warnings", []).append(f"The comment got no answer: {error}")
        return result

    def _config(self) -> Config:
        """Without the checkout's own, which may be a pull request's."""
        return load_config(self._folder, {})


def set_outputs(values: Mapping[str, object]) -> None:
    append("GITHUB_OUTPUT", step.format_output_file(values))


def append(variable: str, text: str) -> None:
    with Path(_variable(variable)).open("a", encoding="utf-8") as file:
        file.write(text)


def _variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise Refused(f"{name} is not set: `wf-bot action` runs only as a step of GitHub Actions.")


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
