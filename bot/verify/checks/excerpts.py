"""Picks the parts of a command's output that explain its failure."""

import re

EXCERPT_CHARS = 6000
LEFT_OUT = "[output left out]"
_LINE_CHARS = 400
_LAST_LINES = 12
_LINES_BEFORE, _LINES_AFTER = 3, 12
_PASSING_TEST = re.compile(
    r"^[ \t]*(?:[✓✔√] |ok \d|ok[ \t]+\S+[ \t]+(?:\d|\(cached)|PASS(?:ED)?\b|--- PASS: |# Subtest: "
    r"|=== (?:RUN|PAUSE|CONT|NAME) )"
    r"|\.\.\. ok$| PASSED\b[ \[\]\d%]*$"
)
_FAILURE = re.compile(
    r"(?:Error|Exception)\b(?::| \[|$)|\berror(?:\[\w+\]| TS\d+)?:|\bpanic(?::|ked at)|\bFAIL(?:ED|URE)?\b"
    r"|^\s*(?:not ok|E  |[●✗✕✖×] |\[ERROR\]|\d+ failing|Traceback )"  # noqa: RUF001
)
"""How runners and compilers mark a failure."""
_MENTIONS_FAILURE = re.compile(r"error|fail|panic|exception|assert", re.IGNORECASE)


def excerpt_output(output: str) -> str:
    """Shorten long output to its first failures, with the lines around them, followed by its end."""
    if len(output := output.strip()) <= EXCERPT_CHARS:
        return output
    lines = [line[:_LINE_CHARS] for line in output.splitlines() if not _is_passing_test(line)]
    if len(text := "\n".join(lines)) <= EXCERPT_CHARS:
        return text
    failures = _quote_failures(lines)[: EXCERPT_CHARS * 2 // 3]
    return f"{failures}\n{LEFT_OUT}\n{text[len(failures) - EXCERPT_CHARS :]}".lstrip()


def quote_last_lines(output: str) -> str:
    """Return the output's last lines that are not blank, indented."""
    lines = [line for line in output[-EXCERPT_CHARS:].splitlines() if line.strip()]
    return "\n".join(f"  {line[:_LINE_CHARS]}" for line in lines[-_LAST_LINES:])


def _is_passing_test(line: str) -> bool:
    return bool(_PASSING_TEST.search(line[:_LINE_CHARS]))


def _quote_failures(lines: list[str]) -> str:
    """Return each different failure with the lines around it, or else the lines that mention a failure."""
    first_at = {line: number for number, line in reversed(list(enumerate(lines))) if _FAILURE.search(line)}
    if not first_at:
        return "\n".join(dict.fromkeys(filter(_MENTIONS_FAILURE.search, lines)))
    near = {n for at in first_at.values() for n in range(at - _LINES_BEFORE, at + _LINES_AFTER + 1)}
    return "\n".join(line for number, line in enumerate(lines) if number in near)
