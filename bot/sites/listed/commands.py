"""Runs a command that lists sites, and decides whether it worked.

Its exit code does not tell: linters fail when they find something, grep fails when it finds nothing, and
a pipe or a `;` hides a failure. So the shell marks the output after each pipeline, which is judged alone.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from bot.core.errors import Refused
from bot.core.process import ProcessResult
from bot.core.text.terminal import quote_command
from bot.sites.listed.diagnostics import parse_diagnostics

TRACE_PIPELINES = (
    r"""[ -z "$BASH_VERSION" ] || { exec 9>&2; set -T; """
    r"""trap 'printf "\036%s\037%s/\036" "${PIPESTATUS[*]}" "$PWD" >&9' DEBUG EXIT; }; """
)
"""Shell code to put before the command. A mark holds the last pipeline's exit codes and the folder."""
MARK = re.compile(r"\x1e([\d ]+)\x1f([^\x1e]*)\x1e")
BROKEN_PIPE = 141
"""What `head` does to the command before it."""
ORDINARY_FAILURES = frozenset({1, 123})
"""1 is a linter's "found something" and grep's "found nothing". xargs turns it into 123."""
LOWEST_SHELL_ERROR = 124
"""From here up, a program timed out, could not start or was ended by a signal."""
CODES_FOR_FINDINGS = {
    r"\b(?:tsc|stylelint|phpcs|psalm|swiftlint|detekt|tflint|yamllint)\b|\berror TS\d+:": {2},
    r"^g?make(?:\[\d+\])?: \*\*\* .*Error (?:1|101)$": {2},
    r'^error: could not compile|"reason":"compiler-message"': {101},
    r"\bpylint\b|^\*{13} Module ": set(range(2, 32, 2)),
    r"\bvulture\b": {3},
    r"\bpmd\b": {4},
    r"^Checkstyle ends with \d+ errors": set(range(256)),
}
"""Other exit codes that only mean "found something", by what the command or its output holds."""
CRASH = re.compile(
    r"^(?:Traceback \(most recent call last\)|\S*python[\d.]*: (?:No module named|can't open file)"
    r"|Node\.js v\d+|Oops! Something went wrong|Exception in thread \"|goroutine \d+ \[running\]"
    r"|thread '.*' (?:\(\d+\) )?panicked at|error: internal compiler error|\S+: error: INTERNAL ERROR"
    r"|Found \d+ errors? in .*\(errors prevented further checking\))",
    re.MULTILINE,
)
IGNORES_FAILURE = re.compile(r"\|\|\s*(?:true|:|exit 0)\s*(?:$|[;)}&|])", re.MULTILINE)
GREP = re.compile(r"\b(?:[ef]?grep|rg)\b")
COUNTING = re.compile(r"\b(?:[ef]?grep|rg)(?: +-[\w-]+)*? +(?:-[rRnHiIEFPw]*c[rRnHiIEFPw]*|--count) ")
ONLY_GREP = re.compile(r"\s*(?:git +)?(?:[ef]?grep|rg) [^|;&\n]*")
FILTERED = re.compile(r"""((?:[^'"(){}`\\]|'[^']*'|"[^"\\]*")+?)(?<!\|)\|&?\s*(?:[ef]?grep|rg|awk|sed)\b""")
"""A command up to its first filter, if it can be cut there."""
COMPOUND = re.compile(r"[;\n]\s*(?:do|then)\s|\besac\b")
FILE_NAMES = re.compile(r"(?:\S+\.\w+\r?\n)++")
PATH = re.compile(r"\S+|[^:]+\.[A-Za-z]\w*")
"""Tells a path from a sentence that happens to hold a colon and a number."""
SHOWN_CHARACTERS = 1500

RunTraced = Callable[[str], Awaitable[ProcessResult]]
"""Runs a shell command with TRACE_PIPELINES before it."""


class SiteCommandFailed(Refused):
    """A command that lists sites failed, so its list may be incomplete."""


class Listing(NamedTuple):
    """Text that lists sites, and the folder from which its paths count."""

    text: str
    folder: str = ""


class PipelineResult(NamedTuple):
    """The output, exit codes and working folder of one pipeline of a shell command."""

    output: str
    codes: tuple[int, ...]
    folder: str


async def run_site_command(command: str, run: RunTraced) -> list[Listing]:
    """Return what a command prints in each folder that it enters. Raises SiteCommandFailed."""
    if COUNTING.search(command):  # `a.py:3` would be read as line 3.
        raise SiteCommandFailed(
            f"{quote_command(command)} prints counts, not places. Give grep -n in place of -c."
        )
    steps = _check_pipelines(command, await run(command))
    listings = _group_by_folder(steps)
    failed_in_pipe = any(set(step.codes[:-1]) - {0, BROKEN_PIPE} for step in steps)
    found = any(_names_a_place(listing.text) for listing in listings)
    if ONLY_GREP.fullmatch(command) and listings and not found:
        raise SiteCommandFailed(
            f"{quote_command(command)} printed matches without their places. Give grep -H and -n."
        )
    unfiltered = FILTERED.match(command)
    if failed_in_pipe and unfiltered and not COMPOUND.search(unfiltered[1]) and not found:
        # The filter dropped either other findings or the words of a crash.
        source = unfiltered[1].strip() + (" || true" if IGNORES_FAILURE.search(command) else "")
        _check_pipelines(source, await run(source))
    return listings


def _check_pipelines(command: str, done: ProcessResult) -> list[PipelineResult]:
    """Return the result of each pipeline of a finished command. Raises SiteCommandFailed if one failed."""
    steps = list(_split_pipelines(done))
    output = "".join(step.output for step in steps)
    found = _names_a_place(output)
    codes_for_findings = {
        code
        for pattern, codes in CODES_FOR_FINDINGS.items()
        if re.search(pattern, f"{command}\n{output}", re.MULTILINE)
        for code in codes
    }
    last = []
    if not steps or done.code not in steps[-1].codes:  # After `exit` or `exec`, or in a shell other than bash
        last = [PipelineResult(output, (done.code or 0,), "")]
    for step in steps + last:
        if problem := _find_problem(step, command, codes_for_findings, found):
            words = (step.output.strip() or output.strip())[-SHOWN_CHARACTERS:]
            printed = f"It printed:\n{words}" if words else "It printed nothing."
            raise SiteCommandFailed(
                f"the search for sites failed: {quote_command(command)} {problem}. {printed}"
            )
    return steps


def _split_pipelines(done: ProcessResult) -> Iterator[PipelineResult]:
    start, folder = 0, ""
    for mark in MARK.finditer(done.output):
        yield PipelineResult(done.output[start : mark.start()], tuple(map(int, mark[1].split())), folder)
        start, folder = mark.end(), mark[2]
    if rest := done.output[start:]:
        yield PipelineResult(rest, (done.code or 0,), folder)


def _group_by_folder(steps: list[PipelineResult]) -> list[Listing]:
    groups = groupby((step for step in steps if step.output), lambda step: step.folder)
    return [Listing("".join(step.output for step in group), folder) for folder, group in groups]


def _names_a_place(output: str) -> bool:
    """Return whether output lists files, or lines in files."""
    if FILE_NAMES.fullmatch(output):
        return True
    try:
        diagnostics = parse_diagnostics(output, "").diagnostics
    except Refused:  # A report that is cut short. The command's own words say more.
        return False
    return any(PATH.fullmatch(found.path) for found in diagnostics)


def _find_problem(
    step: PipelineResult, command: str, codes_for_findings: set[int], found: bool
) -> str | None:
    """Say why a step did not work. `found` is whether any step of the command named a place."""
    failures = set(step.codes) - {0, BROKEN_PIPE}
    if (failures or not found) and CRASH.search(step.output):
        return "crashed or stopped early"
    if not failures:
        return None
    unusual = max(failures - ORDINARY_FAILURES - codes_for_findings, default=0)
    ignores_failure = bool(IGNORES_FAILURE.search(command))
    if unusual >= LOWEST_SHELL_ERROR:
        return f"exited with {unusual}"
    if _printed_only_errors(step, command) and not (ignores_failure and found):
        return f"exited with {max(failures)} and named no place"
    if unusual and not ignores_failure:
        return f"exited with {unusual} (add `|| true` if that only means that it found something)"
    return None


def _printed_only_errors(step: PipelineResult, command: str) -> bool:
    """Return whether a failed pipeline printed a message but listed no place."""
    if not step.output.strip():
        return False
    # In `tool | grep x`, a tool that succeeded may print warnings while grep matches nothing.
    if len(step.codes) > 1 and step.codes[-1] == 1 and not any(step.codes[:-1]) and GREP.search(command):
        return False
    return not _names_a_place(step.output)
