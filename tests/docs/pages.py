"""The README and docs/, parsed."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
OPERATORS = {"&&", "|", ">", ";"}


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    text: str
    saved_as: str | None
    """The file that the paragraph above tells the reader to save it as."""

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def name_of(page):
    return str(page.relative_to(ROOT))


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or () if child.type in types]


def examples(*languages, pages=PAGES):
    for page in pages:
        for index, token in enumerate(tokens(page)):
            if token.type == "fence" and token.info in languages:
                saved = re.match(r"Save this as `(.*?)`", tokens(page)[index - 2].content)
                yield Example(page, token.map[0] + 1, token.info, token.content, saved and saved[1])


def command_lines(script):
    """The arguments of each call of wf-bot in a shell script, and the exit code that its comment gives."""
    for line in script.replace("\\\n", " ").splitlines():
        code = re.search(r"# exits (\d+)", line)
        for _, words in groupby(shlex.split(line, comments=True), OPERATORS.__contains__):
            program, *arguments = [word for word in words if not re.match(r"[A-Z_]+=", word)] or [""]
            if Path(program).name == "wf-bot":
                yield arguments, int(code[1]) if code else 0
