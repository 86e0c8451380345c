"""A command's `--json` as a step of GitHub Actions shows it: a summary, annotations and outputs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bot.core.text.plain_text import line
from bot.core.text.terminal import printable
from bot.core.text.wording import counted
from bot.report.markdown.escaping import (
    code_span,
    escape_line,
    escape_paragraphs,
    format_bullets,
    format_table,
    join_within_limit,
)
from bot.report.terminal.migration import UNREVIEWED

SUMMARY_LIMIT = 1 << 20
MAX_ANNOTATIONS_PER_LEVEL = 10
"""GitHub drops a step's further annotations without a word."""
LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}
HEADLINES = {"done": "", "skipped": "Skipped", "not-reviewed": "Not reviewed"}
LEVEL_BY_STATUS = {"done": None, "skipped": "notice", "not-reviewed": "warning"}
NOT_POSTED = "Nothing could be posted, so the findings are only here and in the annotations."
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})

Result = Mapping[str, Any]


@dataclass(frozen=True)
class Annotation:
    """A message that GitHub Actions shows on a run. `str` gives its workflow command."""

    level: str
    message: str
    title: str = "wf-bot"
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        given = {"title": line(self.title, 250), "file": self.file, "line": self.line}
        named = ",".join(f"{k}={printable(str(v)).translate(_PROPERTY)}" for k, v in given.items() if v)
        return f"::{self.level} {named}::{printable(self.message)[:4000].translate(_DATA)}"


def build_annotations(result: Result) -> list[Annotation]:
    """Build a step's annotations, up to GitHub's limit for each level. The last counts any that are cut."""
    shown = []
    found = list(_list_all_annotations(result))
    for level in "error", "warning", "notice":
        alike = [each for each in found if each.level == level]
        if len(alike) > MAX_ANNOTATIONS_PER_LEVEL:
            more = len(alike) - MAX_ANNOTATIONS_PER_LEVEL + 1
            alike[MAX_ANNOTATIONS_PER_LEVEL - 1 :] = [Annotation(level, f"{more:,} more: see the summary.")]
        shown += alike
    return shown


def format_step_summary(result: Result, limit: int = SUMMARY_LIMIT) -> str:
    """Format a command's `--json` result as Markdown for GITHUB_STEP_SUMMARY."""
    status = result["status"]
    headline = HEADLINES.get(status, status.capitalize())
    blocks = [
        f"**wf-bot: {headline}.** {escape_paragraphs(result.get('error') or '')}" if headline else "",
        *map(escape_line, _list_warnings(result)),
        result.get("summary", ""),
        *_format_migration(result),
        _format_closing_line(result),
    ]
    return join_within_limit(blocks, limit - 1, "The run's report has them.") + "\n"


def build_outputs(result: Result) -> dict[str, object]:
    """Return the Action's outputs, by name, from a command's `--json` result."""
    usage = result.get("usage", {})
    return {
        "status": result["status"],
        "run-id": result.get("run_id"),
        "findings": len(result.get("findings", ())),
        "pull-requests": " ".join(batch["pr"] for batch in result.get("batches", ()) if batch["pr"]),
        "url": result.get("url"),
        "tokens": usage.get("input_tokens", 0) + usage.get("output_tokens", 0),
        "cost-usd": usage.get("cost_usd"),
    }


def format_output_file(values: Mapping[str, object]) -> str:
    """Format values for GITHUB_OUTPUT. Each is kept to one line, so that none can set another."""
    return "".join(f"{name}={line('' if value is None else str(value))}\n" for name, value in values.items())


def _list_all_annotations(result: Result) -> Iterator[Annotation]:
    if level := LEVEL_BY_STATUS.get(result["status"], "error"):
        headline = HEADLINES.get(result["status"])
        yield Annotation(level, (f"{headline}: " if headline else "") + (result.get("error") or "Failed."))
    yield from (Annotation("warning", warning) for warning in _list_warnings(result))
    for found in result.get("findings", ()):
        yield Annotation(
            LEVELS[found["severity"]], found["body"], found["title"], found["path"], found["line"]
        )
    for site in result.get("sites", ()):
        if site["status"] == "failed":
            yield Annotation("warning", site["reason"] or "", "Not migrated", site["path"], site["line"])


def _list_warnings(result: Result) -> list[str]:
    return [*([NOT_POSTED] if result.get("posted") is False else []), *result.get("action_warnings", ())]


def _format_migration(result: Result) -> Iterable[str]:
    if (sites := result.get("sites")) is None:
        return
    statuses = Counter(site["status"] for site in sites)
    counts = ", ".join(f"{counted(number, 'site')} {status}" for status, number in statuses.items())
    yield f"**{escape_line(result.get('name', 'Fixes'))}**: {counts or 'no sites'}."
    if result.get("unreviewed") and "summary" not in result:
        yield UNREVIEWED
    if batches := result.get("batches"):
        rows = (
            [
                code_span(each["branch"]),
                str(len(each["files"])),
                escape_line(each["outcome"] or ""),
                _format_link(each["pr"]),
            ]
            for each in batches
        )
        yield format_table(["Branch", "Files", "Outcome", "Pull request"], rows)
    for status in "failed", "pending", "left":
        reasons = [
            code_span(f"{site['path']}:{site['line']}") + f": {escape_line(site['reason'] or '', 300)}"
            for site in sites
            if site["status"] == status
        ]
        if reasons:
            yield f"**{status.capitalize()}**\n\n{format_bullets(reasons, 100, 'site')}"


def _format_link(url: str | None) -> str:
    return f"<{url}>" if url else ""


def _format_closing_line(result: Result) -> str:
    if not result.get("run_id"):
        return ""
    known = build_outputs(result)
    price = f" · ${cost:,.2f}" if (cost := result["usage"]["cost_usd"]) else ""
    return f"Run {code_span(result['run_id'])} · {known['tokens']:,} tokens{price}"
