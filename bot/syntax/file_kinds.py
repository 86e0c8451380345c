"""Tells programs from prose, data and lock files."""

import re

from bot.syntax.languages import LENIENT_GRAMMARS, detect_grammar

PROSE = re.compile(
    r"(?i)(.*/)?(?!requirements|constraints|cmakelists)([^/]*\.(md|mdx|rst|adoc|txt)"
    r"|licen[cs]e|copying|notice|authors|changelog|changes|history|news|readme)"
)
DATA = re.compile(r"(?i).*\.(csv|tsv|jsonl|ndjson|svg|po|pot|snap|golden|log|patch|diff|ipynb)")
MAX_SETTINGS_BYTES = 20_000
LOCK_FILE = re.compile(
    r".*\.lock|.*[-.]lock\.(json|ya?ml|hcl)|go\.(work\.)?sum|npm-shrinkwrap\.json|pylock\.toml"
)


def is_prose(path: str) -> bool:
    """Return whether a path names documentation, a licence or other text for people."""
    return bool(PROSE.fullmatch(path))


def is_program(path: str) -> bool:
    """Return whether a path names code in a known programming language, shell scripts included."""
    grammar = detect_grammar(path)
    return grammar is not None and (grammar == "bash" or grammar not in LENIENT_GRAMMARS)


def is_lock_file(path: str) -> bool:
    return bool(LOCK_FILE.fullmatch(path.rpartition("/")[2]))


def describe_non_code(path: str, data: bytes) -> str | None:
    """Return "prose", "data" or "empty" for a file that an audit skips, or None for code."""
    if is_prose(path):
        return "prose"
    bulky = path.lower().endswith((".json", ".xml")) and len(data) > MAX_SETTINGS_BYTES
    return "data" if bulky or DATA.fullmatch(path) else None if data.strip() else "empty"
