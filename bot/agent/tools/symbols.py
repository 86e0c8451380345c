"""Finds definitions by name in a tree, and the tool that reads them."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from bot.agent.tools import names
from bot.agent.tools.tool import ToolContext, ToolDefinition, ToolError
from bot.core.secrets.redaction import redact_for_model
from bot.core.testfiles import is_test
from bot.git.errors import TreeError
from bot.syntax.definitions import find_definitions_at
from bot.syntax.file_kinds import is_program
from bot.syntax.source import Source
from bot.workspace.trees import GrepHit, ReadableTree

MAX_PARSED_FILES = 20
MAX_SHOWN, MAX_LINES = 4, 200
_LINE_LENGTH = 300
_CONSTANT = r"(#\s*define\s+{0}\b|((export|pub|static|const|var|let)\s+)*{0}\s*(:[^=]+)?=(?!=))"
_DECLARES = (
    r"\b(def|class|fn|func|fun|function|interface|struct|enum|trait|type|module)\b[^=]*\b{0}\b"
    r"|\b{0}\s*[=:]\s*(async\b|function\b|lambda\b|\(|\w+\s*=>)"
    r"|^(?!\s*(return|if|else|while|await|new|raise|assert)\b)[\w\s*&<>,:\[\]]*\b{0}\s*[(<][^;]*$"
)
"""Matches the lines that may define a name. Only their files are parsed."""


@dataclass(frozen=True)
class Symbol:
    """A definition with its code."""

    path: str
    name: str
    line: int
    code: tuple[str, ...]

    def format(self, most: int) -> str:
        """Format the first `most` lines with their numbers, in a <definition> tag."""
        rows = [f"{line}\t{text[:_LINE_LENGTH]}" for line, text in enumerate(self.code[:most], self.line)]
        if len(self.code) > most:
            rows.append(f"… goes on to line {self.line + len(self.code) - 1}")
        return "\n".join([f'<definition path="{self.path}">', *rows, "</definition>"])


async def find_symbols(tree: ReadableTree, name: str, hits: Iterable[GrepHit]) -> list[Symbol]:
    """Return the definitions of a name, given the lines that mention it. Those in tests come last."""
    word = re.escape(name)
    declares = re.compile(f"{_DECLARES.format(word)}|^{_CONSTANT.format(word)}")
    lines = defaultdict(list)
    for hit in hits:
        if is_program(hit.path) and declares.search(hit.text[:_LINE_LENGTH]):
            lines[hit.path].append(hit.line)
    found: list[Symbol] = []
    for path in islice(sorted(lines, key=is_test), MAX_PARSED_FILES):
        with suppress(TreeError):  # It is too large, or holds secrets.
            source = Source(await tree.read(path))
            found += await asyncio.to_thread(list, _read_symbols(path, source, name, lines[path]))
    return found


def _read_symbols(path: str, source: Source, name: str, lines: list[int]) -> Iterator[Symbol]:
    """Yield the functions and types with this name, or else the constants and macros."""
    spans = [
        (each.name, each.lines)
        for each in find_definitions_at(path, source, lines)
        if re.split(r"\.|::", each.name)[-1] == name
    ]
    constant = re.compile(_CONSTANT.format(re.escape(name)))
    spans = spans or [
        (name, _find_statement(source, line)) for line in lines if constant.match(source.display_line(line))
    ]
    for dotted, span in sorted(spans, key=lambda pair: pair[1].start):
        code = redact_for_model("\n".join(map(source.display_line, span)))
        yield Symbol(path, dotted, span.start, tuple(code.split("\n")))


def _find_statement(source: Source, start: int) -> range:
    """Return the lines of a top-level statement: its first, and those that are indented or close it."""
    end = start + 1
    while end <= source.line_count and re.match(r"\s+\S|[)\]}]", source.display_line(end)):
        end += 1
    return range(start, end)


class ReadSymbol(ToolDefinition):
    """Read the definition of a function, class or constant, such as `parse` or `Reader.parse`."""

    name = names.SYMBOL
    symbol: str
    path: str = ""

    async def run(self, context: ToolContext) -> str:
        *owners, name = re.split(r"\.|::|#", self.symbol.strip().removesuffix("()"))
        if not re.fullmatch(r"[\w$]+", name):
            raise ToolError("Give one name. To search for other text, use grep_search.")
        tree = await context.find_files(self.path)
        hits = await tree.grep(rf"(?<![\w$]){re.escape(name)}(?![\w$])", self.path)
        found = await find_symbols(tree, name, hits)
        found = [each for each in found if owners and owners[-1] in re.split(r"\W+", each.name)] or found
        shown = [each.format(MAX_LINES) for each in found[:MAX_SHOWN]]
        shown += (f"Also at {each.path}:{each.line} ({each.name})" for each in found[MAX_SHOWN:])
        return "\n".join(shown) or f"No definition of {name} was found. Try grep_search."
