"""Reads the stack traces that failing tests print, in Python, JavaScript, Java, Go and Rust."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.sites.listed.diagnostics import COLOUR, MAX_LINE_LENGTH
from bot.sites.listed.reports import convert_uri_to_path

MAX_MESSAGE_LINES = 8
_PYTHON_FRAME = re.compile(r'\s*File "(.+)", line (\d{1,9})')
_PYTEST_FRAME = re.compile(r"(\S+\.py):(\d{1,9}): ?(?:in \S+|\w*)$")
_PYTEST_BOUNDARY = re.compile(r"_+ \S.*[^_ ] _+$|={3,}|-{3,} Captured |(During handling|The above exception)")
_JAVA_FRAME = re.compile(r"\s+at (?:\S+/)?((?:\w+\.)*)[\w$]+\.[\w$<>]+\((\w+\.(?:java|kt|scala)):(\d{1,9})\)")
_OTHER_FRAME = re.compile(
    r"\s+(?:at|\u276f) (?:.*[( ])?(\S+?):(\d{1,9}):\d+\)?(?: \{)?$|\t(\S+\.go):(\d{1,9})(?: \+0x\w+)?$"
)
_RUST_PANIC = re.compile(r"thread .* panicked at (\S+):(\d{1,9}):\d+:$")
_GO_FAILURE = re.compile(r" {4,}(\w+_test\.go):(\d{1,9}): (.*)")
_MESSAGE_START = re.compile(r"\s*(?:[\w.$]*(?:Error|Exception)\b[^:]{0,40}(?::|$)|panic: )")

Frame = tuple[str, int]


@dataclass(frozen=True)
class Traceback:
    frames: tuple[Frame, ...]
    """Paths and lines, the innermost first. Java and Go give only the end of a path."""
    message: str


def parse_tracebacks(output: str) -> list[Traceback]:
    """Return each different traceback in a command's output."""
    lines = [line[:MAX_LINE_LENGTH].rstrip() for line in COLOUR.sub("", output).split("\n")]
    found = (
        *_parse_python(lines),
        *_parse_pytest(lines),
        *_parse_innermost_first(lines),
        *_parse_single(lines),
    )
    return list(dict.fromkeys(each for each in found if each.frames and each.message))


def _parse_python(lines: list[str]) -> Iterator[Traceback]:
    frames: list[Frame] = []
    for number, line in enumerate(lines):
        if frame := _PYTHON_FRAME.match(line):
            frames.append((frame[1], int(frame[2])))
        elif frames and line[:1].strip():
            yield Traceback(tuple(reversed(frames)), _take_paragraph(lines, number))
            frames = []


def _parse_pytest(lines: list[str]) -> Iterator[Traceback]:
    frames: list[Frame] = []
    message: list[str] = []
    for line in (*lines, "==="):
        if _PYTEST_BOUNDARY.match(line):
            yield Traceback(tuple(reversed(frames)), "\n".join(message[:MAX_MESSAGE_LINES]))
            frames, message = [], []
        elif frame := _PYTEST_FRAME.match(line) or (line.startswith("E ") and _PYTHON_FRAME.match(line[1:])):
            frames.append((frame[1], int(frame[2])))
        elif line.startswith("E "):
            message.append(line[1:].strip())


def _parse_innermost_first(lines: list[str]) -> Iterator[Traceback]:
    """Read traces whose frames follow their message, as in JavaScript, Java and a Go panic."""
    frames: list[Frame] = []
    message = ""
    for number, line in enumerate(lines):
        if java := _JAVA_FRAME.match(line):
            frames.append((java[1].replace(".", "/") + java[2], int(java[3])))
        elif frame := _OTHER_FRAME.match(line):
            path = frame[1] or frame[3]
            frames.append(
                (convert_uri_to_path(path) if path.startswith("file:") else path, int(frame[2] or frame[4]))
            )
        elif _MESSAGE_START.match(line):
            yield Traceback(tuple(frames), message)
            frames, message = [], _take_paragraph(lines, number)
    yield Traceback(tuple(frames), message)


def _parse_single(lines: list[str]) -> Iterator[Traceback]:
    """Read the failures that name one place: a Rust panic, and what a failed Go test reports."""
    reported: list[Traceback] = []
    for number, line in enumerate(lines):
        if panic := _RUST_PANIC.match(line):
            yield Traceback(((panic[1], int(panic[2])),), _take_paragraph(lines, number + 1))
        elif failure := _GO_FAILURE.match(line):
            reported.append(Traceback(((failure[1], int(failure[2])),), failure[3]))
        elif line.lstrip().startswith("--- "):  # Tests that pass may log in the same form.
            yield from reported if "--- FAIL" in line else ()
            reported = []


def _take_paragraph(lines: list[str], start: int) -> str:
    taken = []
    for line in lines[start : start + MAX_MESSAGE_LINES]:
        if not line or line.lstrip().startswith(("at ", "====", "note: ")) or _OTHER_FRAME.match(line):
            break
        taken.append(line.strip())
    return "\n".join(taken)
