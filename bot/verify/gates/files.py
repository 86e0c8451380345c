"""Gates on whole files: which changed and how much, and their syntax, mode and encoding."""

import codecs
import re

from pathspec import GitIgnoreSpec

from bot.git.content.objects import LINK, PLAIN_MODES
from bot.syntax.new_errors import find_new_syntax_error, may_be_newer_syntax
from bot.syntax.source import is_utf16
from bot.verify.gates.edits import FileEdit, Violations
from bot.verify.gates.inputs import GateInput

MAX_LINES = 10_000
MAX_BYTES = 2_000_000
REPLACEMENT = "\ufffd".encode()


def check_size(given: GateInput) -> Violations:
    """Refuse a change that adds and removes too many lines or bytes."""
    changed = [side for edit in given.edits for side in (edit.added, edit.removed)]
    lines = sum(side.total() for side in changed)
    length = sum(len(line) * count for side in changed for line, count in side.items())
    if lines > MAX_LINES or length > MAX_BYTES:
        largest = max(given.edits, key=lambda edit: sum(map(len, (edit.added + edit.removed).elements())))
        yield (
            largest.path,
            f"the change adds and removes {lines:,} lines ({length:,} bytes); the limit is {MAX_LINES:,} "
            f"lines or {MAX_BYTES:,} bytes. Change only what the goal needs.",
        )


def check_scope(given: GateInput) -> Violations:
    """Refuse edits to files outside the change's scope. A file in the scope may take a new name."""
    allowed = given.change.scope
    exact = set(allowed)
    exact |= {edit.path for edit in given.edits if edit.old_path in exact}
    others = [path for path in given.change.files if path not in exact]
    if allowed and others:
        # The name of a site's file is never a glob, whatever characters it holds.
        named = {*given.sites, *given.change.files}
        globs = GitIgnoreSpec.from_lines(_convert_to_glob(item) for item in allowed if item not in named)
        shown = ", ".join(allowed[:10]) + (", …" if len(allowed) > 10 else "")
        for path in others:
            if not globs.match_file(path):
                yield path, f"this file is outside the scope ({shown}). Put it back as it was."


def _convert_to_glob(item: str) -> str:
    """Convert an item of a scope to a gitignore pattern.

    Only `*` makes a glob, so `pages/[id].js` is one file, and `a.py` is not `lib/a.py`.
    """
    item = item.removeprefix("./").replace("\\", "\\\\")
    if item in ("", "."):
        return "*"
    if "*" in item:
        return item
    return "/" + "".join(f"\\{char}" if char in "[]? " else char for char in item)


def check_syntax(given: GateInput) -> Violations:
    """Refuse a syntax error that the file did not have before."""
    for edit in given.edits:
        if edit.is_parsed:
            continue
        if error := edit.new and find_new_syntax_error(edit.path, edit.old, edit.new, edit.old_path):
            # A parser may quote part of a credential, which no longer looks like one.
            shown = re.sub(
                r"[\w+/=-]{12,}", lambda word: "…" if re.search(r"\d", word[0]) else word[0], error
            )
            advice = "Fix the syntax"
            if may_be_newer_syntax(edit.path, edit.old, edit.new):
                advice += ". If it is valid and only newer than this parser, " + (
                    "ask in `exceptions`, or the user may give --allow syntax"
                    if given.recipe.checks
                    else "the user must give a --check that compiles it, or --allow syntax"
                )
            yield edit.path, f"the file does not parse: {shown}. {advice}."


def takes_syntax_exception(given: GateInput, path: str) -> bool:
    """Return whether an edited file may be valid though it fails to parse, and a check will find that out."""
    edit = next(each for each in given.edits if each.path == path)
    return bool(given.recipe.checks) and may_be_newer_syntax(path, edit.old, edit.new)


def check_mode(given: GateInput) -> Violations:
    """Refuse a changed file mode, and a new or redirected symbolic link or submodule."""
    for edit in given.edits:
        old, new = edit.old_file, edit.new_file
        if new and new != old and new.mode not in PLAIN_MODES:
            kind = "symbolic link" if new.mode == LINK else "submodule"
            yield edit.path, f"the change adds or redirects a {kind}. Edit ordinary files only."
        elif old and new and old.mode != new.mode:
            yield edit.path, f"the file's mode changed from {old.mode} to {new.mode}. Restore it."


def check_binary(given: GateInput) -> Violations:
    """Refuse new binary data, and edits to binary files."""
    for edit in given.edits:
        if edit.new and edit.new != edit.old and is_utf16(edit.old):
            yield edit.path, "this file is UTF-16, so git shows no diff to review. Put it back as it was."
        elif edit.new != edit.old and edit.new.count(b"\0") > edit.old.count(b"\0"):
            yield edit.path, "the change writes binary data (NUL bytes), which nobody can review. Remove it."
        elif edit.new and edit.new != edit.old and b"\0" in edit.old[:8000]:  # as far as git looks
            yield edit.path, "this file is binary, so nobody can review the edit. Put it back as it was."


def check_encoding(given: GateInput) -> Violations:
    """Refuse a change to a file's encoding, byte order mark or line ends, and a lost final newline."""
    for edit in given.edits:
        if not (edit.old and edit.new):
            continue
        if edit.new.count(REPLACEMENT) > edit.old.count(REPLACEMENT):
            yield edit.path, "characters became U+FFFD. Edit only the lines that must change."
        if edit.old.startswith(codecs.BOM_UTF8) != edit.new.startswith(codecs.BOM_UTF8):
            yield edit.path, "a byte order mark was added or removed. Start the file as it started before."
        if _encoding_changed(edit):
            yield edit.path, "the file's encoding changed. Keep it, and edit only the lines that must change."
        if _line_ends_changed(edit):
            yield edit.path, "line ends changed between LF and CRLF. Keep those that the file had."
        if edit.old.endswith(b"\n") and not edit.new.endswith(b"\n"):
            yield edit.path, "the final newline was removed. Put it back."


def _encoding_changed(edit: FileEdit) -> bool:
    if _is_utf8(edit.old):
        return not _is_utf8(edit.new)
    added, removed = (
        sum(not line.isascii() and _is_utf8(line) for line in side) for side in (edit.added, edit.removed)
    )
    return added > removed


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _line_ends_changed(edit: FileEdit) -> bool:
    had = _find_line_ends(edit.old)
    if len(had) < 2:
        return bool(had and _find_line_ends(edit.new) - had)
    flipped = (line[:-2] + b"\n" if line.endswith(b"\r\n") else line[:-1] + b"\r\n" for line in edit.added)
    return any(line.strip() and line in edit.removed for line in flipped)


def _find_line_ends(data: bytes) -> set[str]:
    crlf = data.count(b"\r\n")
    return {name for name, count in (("CRLF", crlf), ("LF", data.count(b"\n") - crlf)) if count}
