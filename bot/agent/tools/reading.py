"""The tools that look at a tree."""

import asyncio
import posixpath
from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from msgspec import Meta
from pathspec import GitIgnoreSpec

from bot.agent.tools import names
from bot.agent.tools.edits import DecodedFile, split_lines
from bot.agent.tools.tool import MAX_OUTPUT_CHARACTERS, ToolContext, ToolDefinition, ToolError
from bot.core.secrets.patterns import is_secret_path, may_be_secret
from bot.core.secrets.redaction import redact_for_model
from bot.git.errors import TreeError
from bot.workspace.grep import expand_braces
from bot.workspace.trees import GrepHits, HistoryKind, Tree

MOST_LINES = 2000
MAX_ROWS = 300
LONGEST_LINE = 2000
LONGEST_HIT = 300


class ReadFile(ToolDefinition):
    """Read a file, skipping `offset` lines. Each line is shown after its number and a tab."""

    name = names.READ
    file_path: str
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1)] = MOST_LINES

    async def run(self, place: ToolContext) -> str:
        return await asyncio.to_thread(self._numbered, await place.tree.read(self.file_path))

    def _numbered(self, data: bytes) -> str:
        content = DecodedFile.of(data).content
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
        for number, line in enumerate(lines[self.offset : self.offset + self.limit], self.offset + 1):
            row = f"{number}\t{_clipped(line, LONGEST_LINE)}"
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

    async def run(self, place: ToolContext) -> str:
        _, below = await _below(place.tree, self.path)
        return _listing(sorted({"".join(path.partition("/")[:2]) for path in below}), "There are no files.")


class Glob(ToolDefinition):
    """Find files below `path` by a pattern such as src/**/*.py."""

    name = names.GLOB
    pattern: str
    path: str = ""

    async def run(self, place: ToolContext) -> str:
        prefix, below = await _below(place.tree, self.path)
        pattern = self.pattern.removeprefix(f"{place.tree.root}/{prefix}").removeprefix("./")
        try:
            spec = GitIgnoreSpec.from_lines(expand_braces(pattern))
        except ValueError as error:
            raise ToolError(f"Invalid pattern: {error}") from None
        found = await asyncio.to_thread(sorted, spec.match_files(below))
        return _listing([prefix + path for path in found], "No files match.")


class GrepSearch(ToolDefinition):
    """Search for a regular expression, in the files below `path` whose names match `glob`."""

    name = names.GREP
    pattern: str
    path: str = ""
    glob: str = ""

    async def run(self, place: ToolContext) -> str:
        hits = await _without_secret_files(
            place.tree, await place.tree.grep(self.pattern, self.path, self.glob)
        )
        shown = islice(hits, MAX_ROWS)
        rows = [f"{hit.path}:{hit.line}:{_clipped(redact_for_model(hit.text), LONGEST_HIT)}" for hit in shown]
        return _listing(rows, "No matches.", len(hits))


class GitHistory(ToolDefinition):
    """Read the git history, optionally of one path. `ref` is a commit, or a range such as main..HEAD."""

    name = names.HISTORY
    # The chat templates of local models expect every parameter to state its type.
    kind: Annotated[HistoryKind, Meta(extra_json_schema={"type": "string"})]
    ref: str = ""
    path: str = ""

    async def run(self, place: ToolContext) -> str:
        return await place.tree.history(self.kind, self.ref, self.path) or "There is nothing to show."


async def _without_secret_files(tree: Tree, hits: GrepHits) -> GrepHits:
    """Drop the hits in files that the tree refuses to read. Only a doubtful name is worth the try."""
    kept = dict(hits.printed)
    for path in hits.printed:
        if is_secret_path(path) or may_be_secret(posixpath.basename(path)):
            try:
                await tree.read(path)
            except TreeError:
                del kept[path]
    return GrepHits(kept)


async def _below(tree: Tree, path: str) -> tuple[str, list[str]]:
    """A folder's prefix and the files under it without that prefix."""
    folder = posixpath.relpath(posixpath.join(tree.root, path), tree.root)
    prefix = "" if folder == "." else f"{folder}/"
    below = [each.removeprefix(prefix) for each in await tree.paths() if each.startswith(prefix)]
    if prefix and not below:
        raise ToolError(f"{path} is not a folder of this repository.")
    return prefix, below


def _clipped(line: str, most: int) -> str:
    return line if len(line) <= most else f"{line[:most]}[{len(line) - most:,} more characters]"


def _listing(rows: Sequence[str], empty: str, total: int = 0) -> str:
    more = max(total, len(rows)) - MAX_ROWS
    return (
        "\n".join(rows[:MAX_ROWS]) + (f"\n[{more:,} more. Narrow the search.]" if more > 0 else "") or empty
    )


TOOLS = tuple(each.tool() for each in (ReadFile, ListDirectory, Glob, GrepSearch, GitHistory))
