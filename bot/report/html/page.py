"""A run as one HTML page that loads nothing. Its script builds the page from JSON, as text nodes only."""

import base64
import hashlib
import html
from importlib.resources import files
from typing import TextIO

from bot.core.ids import digest
from bot.core.secrets.redaction import redact_data
from bot.core.serial import dump_json
from bot.git.repo import Repo
from bot.journal.journal import Journal
from bot.report.html.page_data import build_page_data
from bot.report.html.transcript import split_into_steps
from bot.report.terminal.history import format_run_name

SCRIPTS = (
    "elements.js",
    "address.js",
    "agents.js",
    "changes.js",
    "findings.js",
    "migration.js",
    "repositories.js",
    "page.js",
)


async def write_page(page: TextIO, repo: Repo, journal: Journal, *, withhold: bool) -> None:
    """Write a run's HTML report. With `withhold`, leave out what could reveal a security finding."""
    assets = files("bot.report.html") / "assets"
    style = (assets / "page.css").read_text("utf-8")
    script = "\n".join(['"use strict"; {', *((assets / name).read_text("utf-8") for name in SCRIPTS), "}"])
    policy = (
        f"default-src 'none'; style-src {_hash_for_policy(style)}; script-src {_hash_for_policy(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    page.write(
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="referrer" content="no-referrer">\n'
        f"<title>wf-bot {html.escape(format_run_name(journal.record))}</title>\n<style>{style}</style>\n"
        "<body>\n<noscript>This report needs JavaScript.</noscript>\n"
    )
    page.write(_embed_json("run", await build_page_data(repo, journal, withhold=withhold)))
    # The script draws the page while the transcripts, which are most of it, are still loading.
    page.write(f"<script>{script}</script>\n")
    if not withhold:
        _write_transcripts(page, journal)


def _write_transcripts(page: TextIO, journal: Journal) -> None:
    """Embed each agent's transcript as JSON, which the page parses only when it is opened.

    A system prompt and tools that several agents share are written once.
    """
    written = set()
    for call in journal.calls():
        conversation = journal.transcript(call.key)
        if not (conversation and conversation.messages):
            continue
        opening = {"system": conversation.system, "tools": conversation.tools}
        if (name := f"opening-{digest(opening)}") not in written:
            written.add(name)
            page.write(_embed_json(name, opening))
        page.write(
            _embed_json(
                f"agent-{call.number}", {"opening": name, "steps": list(split_into_steps(conversation))}
            )
        )


def _embed_json(name: str, value: object) -> str:
    # With no `<` in it, no text can end the element or open a comment.
    text = dump_json(redact_data(value)).replace("<", "\\u003c")
    return f'<script type="application/json" id="data-{name}">{text}</script>\n'


def _hash_for_policy(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
