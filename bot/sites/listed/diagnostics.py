"""Reads the places that compilers, linters and grep print."""

import re

from bot.sites.listed.reports import Diagnostic, ToolReport, convert_uri_to_path, parse_reports

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
LABELS = re.compile(r"\s*(?:\[[\w :-]+\]\s+|(?!note:)[A-Za-z][\w-]*:\s+)*")
"""What stands before a path: Maven's `[ERROR]`, Ant's `[javac]`, Kotlin's `e:`, Go's `vet:`."""
PLACE = re.compile(
    r"(?P<path>(?:[A-Za-z]:[\\/])?.+?)"
    r"(?::(?P<line>\d{1,9})(?:[:.]\d+(?:-\d+)?(?=[:\s]|$))*(?::| - |\s|$)"  # most tools
    r"|\((?P<msline>\d{1,9})(?:, ?\d+)*\) ?:"  # tsc, MSBuild
    r"|:\[(?P<mavenline>\d{1,9})(?:,\d+)?\]"
    r"|: line (?P<wordline>\d{1,9}), col \d+,)"  # eslint's compact format
    r"\s*(?P<note>.*)"
)
UNDER_HEADING = re.compile(r"\s+(\d{1,9}):\d+\s+((?:error|warning|✖|⚠)\s.*)|(\d{1,9}):(.*)")
"""eslint's and stylelint's rows, and those of `git grep --heading`."""
ARROW = re.compile(r"\s*--> (.*)")
QUOTED_CODE = re.compile(r"\s*\d*\s+\||\d+\s*\||In file included from |\s+from \S+:\d+[:,]$")
FILE_NAME = re.compile(r"\S*\.[A-Za-z]\w*")
NOT_A_PATH = re.compile(r"(?:^|[\s\[T])\d\d?$|(?<!file)://")
COMPILER_NOTE = re.compile(r"(?:note|help): ")
DETAIL = re.compile(r"\s+\S|\d+\s*[|+~-]|\.\.\.|(?:\S+:\d+(?::\d+)?: )?(?:note|help): |\[ERROR\]\s{2,}\S")
"""A line that belongs to the diagnostic above it: quoted code, a note or a suggestion."""
MAX_DETAIL_LINES = 30
MAX_LINE_LENGTH = 2000


def parse_diagnostics(text: str, origin: str) -> ToolReport:
    """Read the places in a tool's output, whether it is a structured report, lines of text or both."""
    report = parse_reports(COLOUR.sub("", text.removeprefix("\ufeff")), origin)
    return report._replace(diagnostics=[*report.diagnostics, *_parse_lines(report.rest)])


def _parse_lines(text: str) -> list[Diagnostic]:
    """Read one diagnostic for each place. Its note includes the lines under it that explain it."""
    found: list[tuple[Diagnostic, list[str]]] = []
    details: list[str] | None = None
    heading = ""
    for whole in text.split("\n"):
        line = whole[:MAX_LINE_LENGTH].rstrip()
        if (row := UNDER_HEADING.match(line)) and (row[1] or is_file_name(heading)):
            found.append(
                (Diagnostic(heading, int(row[1] or row[3]), " ".join((row[2] or row[4]).split())), [])
            )
            continue
        if diagnostic := _parse_place(line, heading):
            details = []
            found.append((diagnostic, details))
        elif details is not None and DETAIL.match(line):
            details.append(line)
        else:
            details = None
        if line[:1].strip() and not ARROW.match(line):
            heading = line
    return [
        each._replace(note="\n".join([each.note, *lines[:MAX_DETAIL_LINES]])) if lines else each
        for each, lines in found
    ]


def _parse_place(line: str, heading: str) -> Diagnostic | None:
    """Read the diagnostic that starts on this line. After an arrow, its message is `heading`."""
    arrow = ARROW.match(line)
    place = (
        None if QUOTED_CODE.match(line) else PLACE.match(arrow[1] if arrow else LABELS.sub("", line, count=1))
    )
    # A time of day and a URL with a port look like places too.
    if (
        not place
        or NOT_A_PATH.search(place["path"])
        or COMPILER_NOTE.match(note := heading if arrow else place["note"])
    ):
        return None
    number = int(place["line"] or place["msline"] or place["mavenline"] or place["wordline"])
    path = convert_uri_to_path(place["path"]) if place["path"].startswith("file:/") else place["path"]
    return Diagnostic(path, number, note)


def is_file_name(text: str) -> bool:
    """Return whether text looks like a file name: one word with an extension."""
    return bool(FILE_NAME.fullmatch(text))
