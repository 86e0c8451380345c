"""Runs a check so that the result of each of its commands and tests can be read afterwards."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.core.process import ProcessResult
from bot.verify.checks import steps, templates
from bot.verify.checks.outcomes import CheckRun
from bot.verify.checks.steps import CheckStep
from bot.verify.results import junit, runners

MAX_OUTPUT_BYTES = 64 << 20
"""Some runners' results are read from their output."""
_KEPT_CHARS = 1 << 20
_PACKAGE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: -\S+)*(?: run(?:-script)?)?(?: -\S+)* ([\w:.-]+)")
_MAX_SCRIPT_DEPTH = 5


class ObservedRun:
    """Builds the script for one run of a check, and reads the records that it leaves in `outbox`."""

    def __init__(self, command: str, outbox: Path, checkout: Path) -> None:
        self._command = command
        self._outbox = outbox
        self._checkout = checkout
        self._steps = steps.parse_steps(command)
        self._has_junit = templates.JUNIT in command

    def build_script(
        self, files: Iterable[str], manifests: Sequence[PurePosixPath], *, configure_runners: bool
    ) -> str:
        """Return the shell code that runs the check and leaves its records in the outbox."""
        command = steps.instrument(self._command, self._steps, self._outbox / "steps")
        script = templates.fill_placeholders(command, files, self._outbox / "junit.xml")
        if not configure_runners:
            return script
        if self._has_junit:
            return runners.wrap_script(f"export WF_BOT_OWN_REPORT=1; {script}", self._outbox, ())
        return runners.wrap_script(script, self._outbox, manifests)

    def read_outcome(self, done: ProcessResult, root: Path) -> CheckRun:
        """Read the steps' exit codes and the tests' results after the run.

        `root` is the checkout's path as the check saw it. It is removed from the tests' ids.
        """
        ran = steps.read_codes(self._steps, self._outbox / "steps", done.code)
        outcome = CheckRun(_shorten_output(done), steps=ran)
        try:
            if self._has_junit:
                report: junit.SuiteReport | None = junit.read_report(self._outbox / "junit.xml")
            else:
                report = runners.collect_reports(self._outbox, done.output, root.resolve())
        except junit.BadReport as error:
            return replace(outcome, error=str(error))
        if report and done.cut and not self._has_junit:
            return replace(outcome, error=f"printed over {MAX_OUTPUT_BYTES >> 20} MiB")
        unfinished = self._find_unfinished(ran, done) if report and report.failed else ""
        return replace(outcome, report=report, unfinished=unfinished)

    def _find_unfinished(self, ran: Sequence[CheckStep], done: ProcessResult) -> str:
        """Say what failing tests may have kept from being checked, or what else failed beside them."""
        failed = [step for step in ran if step.failed and not steps.is_expected_to_fail(step, ran)]
        failed = failed or [step for step in ran if step.failed]
        scripts = self._read_package_scripts()
        for step in failed:
            commands = _expand_scripts(step.text, scripts)
            is_opaque = not runners.is_runner(commands[-1]) or any(map(runners.is_runner, commands[:-1]))
            if is_opaque and not (self._has_junit and len(failed) == len(commands) == 1):
                return f"`{step.text}` may do more than run the failing tests (name the runner itself)"
            if reason := runners.find_early_stop(commands[-1], done.output):
                return reason
        ran = [step for step in ran if not step.substitution]
        if failed and failed[-1].operator == "&&" and failed[-1] in ran[-1:]:
            return f"what follows `{failed[-1].text}` never ran (give it a --check of its own)"
        for step in ran:
            is_later = failed and step.start.index > failed[0].start.index
            if is_later and step.code is None and step.checks_something:
                return f"`{step.text}` never ran, since tests fail before it (give it a --check of its own)"
        return ""

    def _read_package_scripts(self) -> dict[str, str]:
        folder = re.match(r"cd '?([\w ./@+-]+?)'? *(&&|;)", self._command)
        manifest = self._checkout / (folder[1] if folder else "") / "package.json"
        with suppress(OSError, Refused, ValueError, LookupError, TypeError, AttributeError):
            return {name: str(text) for name, text in json.loads(read_text(manifest))["scripts"].items()}
        return {}


def _expand_scripts(command: str, scripts: Mapping[str, str], depth: int = 0) -> list[str]:
    """List the commands that a command such as `npm test` stands for, in order."""
    found = _PACKAGE_SCRIPT.match(command)
    if not found or found[1] not in scripts or depth > _MAX_SCRIPT_DEPTH:
        return [command]
    texts = (scripts[name] for name in (f"pre{found[1]}", found[1], f"post{found[1]}") if name in scripts)
    found_steps = (step for text in texts for step in steps.parse_steps(text))
    inner = (step.text for step in found_steps if step.checks_something and not step.is_nested)
    return [each for text in inner for each in _expand_scripts(text, scripts, depth + 1)] or [command]


def _shorten_output(done: ProcessResult) -> ProcessResult:
    if len(done.output) <= _KEPT_CHARS:
        return done
    start, end = done.output[: _KEPT_CHARS // 4], done.output[-_KEPT_CHARS * 3 // 4 :]
    return replace(done, output=f"{start}\n[output left out]\n{end}", cut=True)
