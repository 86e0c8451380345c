"""Tells programs from prose, data and lock files."""

import re

from bot.syntax.languages import LOOSE, language_of

PROSE = re.compile(
    r"(?i)(.*/)?(?!requirements|constraints|cmakelists)([^/]*\.(md|mdx|rst|adoc|txt)"
    r"|licen[cs]e|copying|notice|authors|changelog|changes|history|news|readme)"
)
DATA = re.compile(r"(?i).*\.(csv|tsv|jsonl|ndjson|svg|po|pot|snap|golden|log|patch|diff|ipynb)")
LARGEST_SETTINGS = 20_000
LOCK_FILE = re.compile(
    r".*\.lock|.*[-.]lock\.(json|ya?ml|hcl)|go\.(work\.)?sum|npm-shrinkwrap\.json|pylock\.toml"
)


def is_prose(path: str) -> bool:
    return bool(PROSE.fullmatch(path))


def is_program(path: str) -> bool:
    grammar = language_of(path)
    return grammar is not None and (grammar == "bash" or grammar not in LOOSE)


def is_lock_file(path: str) -> bool:
    return bool(LOCK_FILE.fullmatch(path.rpartition("/")[2]))


def not_code(path: str, data: bytes) -> str | None:
    """Why an audit passes over a file."""
    if is_prose(path):
        return "prose"
    bulky = path.lower().endswith((".json", ".xml")) and len(data) > LARGEST_SETTINGS
    return "data" if bulky or DATA.fullmatch(path) else None if data.strip() else "empty"
