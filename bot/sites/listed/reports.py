"""Reads tools' structured reports: SARIF, Checkstyle's XML, and the JSON of cargo, eslint and others."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin
from xml.etree import ElementTree

from bot.core.errors import Refused

JSON_START = re.compile(r'^(?:\{\s*"|\[\s*[{\]])', re.MULTILINE)
CHECKSTYLE = re.compile(
    r"^(?:<\?xml[^>]*>)?<checkstyle\b(?:[^>]*/>|.*</checkstyle>)?", re.MULTILINE | re.DOTALL
)
FILE_URI = re.compile(r"^file:(?://[^/]*)?(?:/(?=[A-Za-z]:))?", re.IGNORECASE)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ElementTree.ParseError)


class Diagnostic(NamedTuple):
    """A place that a tool reported, with its message."""

    path: str
    line: int
    """0 for the whole file."""
    note: str
    end_line: int = 0


class ToolReport(NamedTuple):
    """The diagnostics read from a tool's output. `structured` is true if it had JSON or XML reports."""

    diagnostics: list[Diagnostic]
    rest: str
    """The text that is no part of a structured report."""
    structured: bool = False


def parse_reports(text: str, origin: str) -> ToolReport:
    """Read the reports in a text. A tool may print a banner or a summary around them."""
    diagnostics: list[Diagnostic] = []
    rest, position = [], 0
    try:
        for start, end, found in _find_reports(text, origin):
            diagnostics += found
            rest.append(text[position:start])
            position = end
    except MALFORMED as error:
        kind = "SARIF" if '"runs"' in text else "as a report"
        raise Refused(f"{origin} is not valid {kind} ({type(error).__name__}: {error}).") from error
    return ToolReport(diagnostics, "".join(rest) + text[position:], structured=bool(rest))


def convert_uri_to_path(uri: str) -> str:
    """Return the path of a file URI. `#` and `?` stay in the path, since many tools do not escape them."""
    return unquote(FILE_URI.sub("", uri))


def _find_reports(text: str, origin: str) -> Iterator[tuple[int, int, list[Diagnostic]]]:
    """Yield the start, the end and the diagnostics of each structured report in the text."""
    if xml := CHECKSTYLE.search(text):
        yield xml.start(), xml.end(), list(_read_checkstyle(xml[0]))
        return
    position, decoder = 0, json.JSONDecoder()
    while start := JSON_START.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        records = [_read_record(each, origin) for each in (value if isinstance(value, list) else [value])]
        if None not in records:
            yield start.start(), position, [found for record in records for found in record or ()]


def _read_record(record: dict[str, Any], origin: str) -> list[Diagnostic] | None:
    """Return the diagnostics in one JSON object, or None if its format is unknown."""
    if "runs" in record:
        return [found for run in record["runs"] for found in _read_sarif(run, origin)]
    if "reason" in record:  # cargo
        return _read_rustc(record["message"]) if record["reason"] == "compiler-message" else []
    if "spans" in record:
        return _read_rustc(record)
    if "filePath" in record:  # eslint
        return [
            Diagnostic(
                record["filePath"], each.get("line") or 0, _join_words(each.get("ruleId"), each["message"])
            )
            for each in record["messages"]
        ]
    # ruff, mypy, pylint and shellcheck
    path = record.get("filename") or record.get("file") or record.get("path")
    line = record.get("line") or (record.get("location") or {}).get("row")
    if not (isinstance(path, str) and isinstance(line, int) and "message" in record):
        return None
    note = _join_words(record.get("code") or record.get("message-id"), record["message"])
    return [] if record.get("severity") == "note" else [Diagnostic(path, max(line, 0), note)]


def _join_words(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)


def _read_rustc(message: dict[str, Any]) -> list[Diagnostic]:
    if message["level"] not in ("error", "warning"):
        return []
    note = _join_words(f"{message['level']}:", (message.get("code") or {}).get("code"), message["message"])
    found = []
    for span in message["spans"]:
        if span["is_primary"]:
            # Inside another crate's macro, the place to change is where the macro is called.
            while span.get("expansion") and span["file_name"].startswith(("/", "<")):
                span = span["expansion"]["span"]
            found.append(Diagnostic(span["file_name"], int(span["line_start"]), note, int(span["line_end"])))
    return found


def _read_checkstyle(xml: str) -> Iterator[Diagnostic]:
    for file in ElementTree.fromstring(xml).iter("file"):
        if file.find("exception") is not None:
            raise ValueError(f"the tool crashed on {file.get('name')}")
        for error in file.iter("error"):
            if error.get("severity") != "ignore":
                note = _join_words(error.get("source", "").rpartition(".")[2], error.get("message"))
                yield Diagnostic(file.attrib["name"], int(error.get("line", 0)), note)


def _read_sarif(run: dict[str, Any], origin: str) -> Iterator[Diagnostic]:
    for invocation in run.get("invocations") or ():
        if invocation.get("executionSuccessful") is False:
            notices = invocation.get("toolExecutionNotifications") or ()
            words = _join_words(*(notice.get("message", {}).get("text") for notice in notices))
            raise Refused(f"{origin} says that its tool did not finish. {words}".strip())
    for result in run.get("results") or ():
        suppressed = any(
            each.get("status", "accepted") == "accepted" for each in result.get("suppressions") or ()
        )
        if (
            suppressed
            or result.get("kind") in ("pass", "notApplicable")
            or result.get("baselineState") == "absent"
        ):
            continue
        note = _join_words(result.get("ruleId"), result.get("message", {}).get("text"))
        locations = (each.get("physicalLocation") for each in result.get("locations") or ())
        places = list(filter(None, locations))
        if not places:
            yield Diagnostic(f"(no file) {note}"[:200], 0, note)
        for place in places:
            region = place.get("region", {})
            path = _resolve_sarif_path(run, place["artifactLocation"])
            yield Diagnostic(path, int(region.get("startLine", 0)), note, int(region.get("endLine", 0)))


def _resolve_sarif_path(run: dict[str, Any], location: dict[str, Any]) -> str:
    if "uri" not in location:
        location = run["artifacts"][location["index"]]["location"]
    bases = dict(run.get("originalUriBaseIds") or {})
    uri = _escape_uri(location["uri"])
    while location := bases.pop(location.get("uriBaseId"), {}):  # One base may be relative to another.
        uri = urljoin(_escape_uri(location.get("uri", "")), uri)
    return convert_uri_to_path(uri)


def _escape_uri(uri: str) -> str:
    return uri.replace("#", "%23").replace("?", "%3F")
