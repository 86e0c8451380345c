"""The tools that read and search files and git history."""

import asyncio
import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import Annotated

from msgspec import Meta
from pathspec import GitIgnoreSpec

from bot.agent.tools import names
from bot.agent.tools.edits import DecodedFile, split_lines
from bot.agent.tools.symbols import ReadSymbol
from bot.agent.tools.tool import MAX_OUTPUT_CHARACTERS, ToolContext, ToolDefinition, ToolError
from bot.core.data.usage import BYTES_PER_TOKEN, TOKENS_PER_READ
from bot.core.secrets.patterns import is_judged_by_settings, is_secret_path, may_be_secret
from bot.core.secrets.redaction import redact_for_model
from bot.core.text.wording import join_first
from bot.git.errors import TreeError
from bot.sandbox.ignored.reading import find_package_folders, normalize_path
from bot.syntax.file_kinds import is_lock_file
from bot.workspace.grep import expand_braces
from bot.workspace.trees import GrepHit, GrepHits, HistoryKind, ReadableTree

DEFAULT_LINES = 2000
MAX_ROWS = 300
MAX_LINE_CHARACTERS = 2000
MAX_HIT_CHARACTERS = 300
MAX_CONTEXT_LINES = 30
MAX_LOCK_FILE_HITS = 10
MAX_HITS_WITH_CONTEXT = 30
FIRST_PAGE_CHARACTERS = TOKENS_PER_READ * BYTES_PER_TOKEN
"""What a read with no range shows of a file that is too long for one result. Every later turn pays for it."""


class ReadFile(ToolDefinition):
    """Read a file, skipping `offset` lines. Each line is shown after its number and a tab."""

    name = names.READ
    file_path: str
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1)] = DEFAULT_LINES

    async def run(self, context: ToolContext) -> str:
        tree = await context.find_files(self.file_path)
        return await asyncio.to_thread(self._number_lines, await tree.read(self.file_path))

    def _number_lines(self, data: bytes) -> str:
        content = DecodedFile.decode(data).content
        if "\0" in content:
            raise ToolError(f"{self.file_path} is a binary file of {len(data):,} bytes.")
        if not content:
            return "The file is empty."
        lines = split_lines(redact_for_model(content))
        if not lines[-1]:
            lines.pop()
        if self.offset >= len(lines):
            raise ToolError(f"{self.file_path} has only {len(lines):,} lines.")
        shown, room = [], MAX_OUTPUT_CHARACTERS - 200
        if (self.offset, self.limit) == (0, DEFAULT_LINES) and len(content) > room:
            room = FIRST_PAGE_CHARACTERS
        for number, line in enumerate(lines[self.offset : self.offset + self.limit], self.offset + 1):
            row = f"{number}\t{_truncate_line(line, MAX_LINE_CHARACTERS)}"
            if (room := room - len(row) - 1) < 0:
                break
            shown.append(row)
        if (end := self.offset + len(shown)) < len(lines):
            shown.append(f"[{len(lines) - end:,} more lines. Go on with offset {end}.]")
        return "\n".join(shown)


class ListDirectory(ToolDefinition):
    """List a folder."""

    name = names.LIST
    path: str = ""

    async def run(self, context: ToolContext) -> str:
        prefix, below = await _list_files_under(context, self.path)
        rows = sorted({"".join(path.partition("/")[:2]) for path in below})
        listing = _format_rows(rows, "There are no files.")
        if not prefix and (installed := await find_package_folders(context.commands.ignored_files)):
            listing += f"\n[Installed packages, which you can read: {join_first(list(installed), 5)}]"
        return listing


class Glob(ToolDefinition):
    """Find files below `path` by a pattern such as src/**/*.py."""

    name = names.GLOB
    pattern: str
    path: str = ""

    async def run(self, context: ToolContext) -> str:
        path, pattern = await _split_installed(context, self.path, self.pattern)
        prefix, below = await _list_files_under(context, path)
        pattern = pattern.removeprefix(f"{context.tree.root}/{prefix}").removeprefix("./")
        try:
            spec = GitIgnoreSpec.from_lines(expand_braces(pattern))
        except ValueError as error:
            raise ToolError(f"Invalid pattern: {error}") from None
        found = await asyncio.to_thread(sorted, spec.match_files(below))
        return _format_rows([prefix + path for path in found], "No files match.")


class GrepSearch(ToolDefinition):
    """Search for a regular expression, in the files below `path` whose names match `glob`."""

    name = names.GREP
    pattern: str
    path: str = ""
    glob: str = ""
    context: Annotated[int, Meta(ge=0, description="Lines to show around each match")] = 0

    async def run(self, context: ToolContext) -> str:
        path, glob = await _split_installed(context, self.path, self.glob)
        tree = await context.find_files(path)
        hits = await _drop_secret_files(tree, await tree.grep(self.pattern, path, glob))
        counts = {name: rows.count(b"\n") for name, rows in hits.printed.items() if is_lock_file(name)}
        noisy = [name for name in counts if counts[name] > MAX_LOCK_FILE_HITS and len(hits.printed) > 1]
        others = GrepHits({name: rows for name, rows in hits.printed.items() if name not in noisy})
        notes = [f"[{counts[name]:,} matches in {name}. Give it as `path` to see them.]" for name in noisy]
        return "\n".join([await self._format_hits(tree, others), *notes] if others or not notes else notes)

    async def _format_hits(self, tree: ReadableTree, hits: GrepHits) -> str:
        if self.context and hits:
            shown = islice(hits, MAX_HITS_WITH_CONTEXT)
            rows = await _format_with_context(tree, shown, min(self.context, MAX_CONTEXT_LINES))
            more = len(hits) - MAX_HITS_WITH_CONTEXT
            return "\n".join(rows) + f"\n[{more:,} more matches. Narrow the search.]" * (more > 0)
        shown = islice(hits, MAX_ROWS)
        rows = [
            f"{hit.path}:{hit.line}:{_truncate_line(redact_for_model(hit.text), MAX_HIT_CHARACTERS)}"
            for hit in shown
        ]
        return _format_rows(rows, "No matches.", len(hits))


class GitHistory(ToolDefinition):
    """Read the git history, optionally of one path. `ref` is a commit, or a range such as main..HEAD."""

    name = names.HISTORY
    # The chat templates of local models expect every parameter to state its type.
    kind: Annotated[HistoryKind, Meta(extra_json_schema={"type": "string"})]
    ref: str = ""
    path: str = ""

    async def run(self, context: ToolContext) -> str:
        return await context.tree.history(self.kind, self.ref, self.path) or "There is nothing to show."


async def _format_with_context(tree: ReadableTree, hits: Iterable[GrepHit], reach: int) -> list[str]:
    """List each file's matches with the lines around them. As in grep, `:` marks a match and `--` a gap."""
    rows = []
    for path, found in groupby(hits, lambda hit: hit.path):
        matched = {hit.line for hit in found}
        content = redact_for_model(DecodedFile.decode(await tree.read(path)).content)
        lines = split_lines(content.removesuffix("\n").removesuffix("\r"))
        near = {n for line in matched for n in range(max(1, line - reach), min(len(lines), line + reach) + 1)}
        rows.append(path)
        for number in sorted(near):
            text = _truncate_line(lines[number - 1], MAX_HIT_CHARACTERS)
            rows.append(f"{number}{':' if number in matched else '-'}{text}")
            if number + 1 not in near:
                rows.append("--")
    return rows[:-1]


async def _drop_secret_files(tree: ReadableTree, hits: GrepHits) -> GrepHits:
    """Drop the hits in files that the tree refuses to read. Only files with suspect names are tried."""
    kept = dict(hits.printed)
    for path in hits.printed:
        name = posixpath.basename(path)
        if is_secret_path(path) or may_be_secret(name) or is_judged_by_settings(name):
            try:
                await tree.read(path)
            except TreeError:
                del kept[path]
    return GrepHits(kept)


async def _split_installed(context: ToolContext, path: str, glob: str) -> tuple[str, str]:
    """Move the folders that a glob starts with into the path, if they lead into installed packages."""
    start = re.match(r"[^*?\[{!]*/", glob)
    if start and await context.find_files(inner := posixpath.join(path, start[0])) is not context.tree:
        return inner, f"/{glob[start.end() :] or '**'}"
    return path, glob


async def _list_files_under(context: ToolContext, path: str) -> tuple[str, list[str]]:
    """Return a folder's path prefix, and the files under it without that prefix."""
    tree = await context.find_files(path)
    prefix = f"{folder}/" if (folder := normalize_path(tree.root, path)) else ""
    below = [each.removeprefix(prefix) for each in await tree.paths() if each.startswith(prefix)]
    if prefix and not below:
        raise ToolError(f"{path} is not a folder of this repository.")
    return prefix, below


def _truncate_line(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]}[{len(line) - limit:,} more characters]"


def _format_rows(rows: Sequence[str], empty: str, total: int = 0) -> str:
    """Join up to MAX_ROWS rows and say how many were left out. Return `empty` if there are none."""
    more = max(total, len(rows)) - MAX_ROWS
    return (
        "\n".join(rows[:MAX_ROWS]) + (f"\n[{more:,} more. Narrow the search.]" if more > 0 else "") or empty
    )


TOOLS = tuple(each.tool() for each in (ReadFile, ListDirectory, Glob, GrepSearch, GitHistory, ReadSymbol))
