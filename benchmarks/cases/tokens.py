"""What a migration of botocore costs in tokens: a quarter of the bytes of the requests and replies."""

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from benchmarks.bench import Bench
from benchmarks.contenders import Answer, Contender
from benchmarks.crew import ASSERT_EQUAL, Crew, assert_edits, role_of
from benchmarks.measure import require
from benchmarks.rows import Comparison, count
from tests.fakes.model_script import Request, as_answer, call, output
from tests.projects import Project

CALL = "self.assertEqual("
# Qwen Code cuts a read at 1,000 lines or 25,000 characters.
PAGE_LINES, PAGE_CHARACTERS = 1000, 24_000
FILE_BY_FILE = """
const goal = %s;
// With a schema, an author can answer in the same turn as its edits.
const author = { tools: ["read_file", "edit", "write_file"], schema: { type: "object" } };
const write = (path) => agent(`${goal}. Do that in ${path}`, author);
const review = (_, path) => agent(`${goal}. Is that done rightly in ${path}`, { tools: ["read_file"] });
return await pipeline(%s, write, review);
"""


@dataclass
class Meter:
    """An answer that counts what passes through it."""

    answer: Answer
    sizes: list[int] = field(default_factory=list)

    def __call__(self, request: Request) -> object:
        reply = as_answer(self.answer(request))
        self.sizes.append(
            request.size + len(reply.text) + sum(len(c.name + c.arguments) for c in reply.calls)
        )
        return reply

    @property
    def tokens(self) -> int:
        return sum(self.sizes) // 4


def botocore(bench: Bench) -> Iterator[Comparison]:
    with bench.corpus("botocore") as project:
        paths = project.git("grep", "-lF", CALL, "--", "*.py").splitlines()
        texts = {path: text for path in paths if _migrated(text := (project.root / path).read_text()) != text}
        ours, theirs = _swept(bench, project, texts), _file_by_file(bench.peer, project, texts)
    name = f"`botocore` sweep of {len(texts)} files, every change reviewed, tokens"
    yield Comparison(name, count, ours, theirs, bench.peer.name, 1 / 20)


def _swept(bench: Bench, project: Project, texts: dict[str, str]) -> int:
    requests = bench.ours.listen(meter := Meter(Crew(ASSERT_EQUAL)))
    result = json.loads(bench.ours(project.root, *ASSERT_EQUAL.arguments, *bench.ours.flags).output)
    branches = {path: batch["branch"] for batch in result["batches"] for path in batch["files"]}
    reviewed = "\n".join(request.prompt for request in requests if role_of(request) == "reviewer")
    for path, text in texts.items():
        made = project.show(branches.get(path, "main"), path).decode()
        require(f"wf-bot made the same edits in {path}", _syntax(made) == _syntax(_migrated(text)), True)
        added = set(made.splitlines()) - set(text.splitlines())
        unseen = [line for line in (path, *added) if line.strip() not in reviewed]
        require(f"what no reviewer saw of {path}", unseen, [])
    return meter.tokens


def _file_by_file(peer: Contender, project: Project, texts: dict[str, str]) -> int:
    """An author reads, then makes all its edits and answers in one turn. A reviewer reads and answers."""

    def answer(request: Request) -> object:
        path = request.prompt.split()[-1]
        place, writes = peer.path(request, path), "edit" in request.tools
        if request.turn == 1:
            return _reads(
                place, texts[path] if writes else _migrated(texts[path]), CALL if writes else "assert "
            )
        return [*_writes(place, texts[path]), output({})] if writes else "Done."

    script = FILE_BY_FILE % (json.dumps(ASSERT_EQUAL.goal), json.dumps(list(texts)))
    played = peer.play(script, project.root, meter := Meter(answer))
    require(f"{peer.name}'s answers", played.result, ["Done."] * len(texts))
    require(f"{peer.name}'s requests", len(played.requests), 4 * len(texts))
    for path, text in texts.items():
        require(f"{peer.name} migrated {path}", (project.root / path).read_text() == _migrated(text), True)
    return meter.tokens


def _syntax(text: str) -> str:
    """A rule and an author may lay out the same code differently."""
    return ast.dump(ast.parse(text))


@cache
def _migrated(text: str) -> str:
    for old, new in assert_edits(text):
        text = text.replace(old, new)
    return text


def _reads(place: str, text: str, word: str) -> list[object]:
    """All in one reply, and only the pages that hold the word, which no real model would know."""
    pages: list[list[str]] = [[]]
    size = 0
    for line in text.splitlines(keepends=True):
        if size + len(line) > PAGE_CHARACTERS or len(pages[-1]) == PAGE_LINES:
            pages.append([])
            size = 0
        pages[-1].append(line)
        size += len(line)
    return [
        call("read_file", file_path=place, offset=sum(map(len, pages[:number])), limit=len(page))
        for number, page in enumerate(pages)
        if word in "".join(page)
    ]


def _writes(place: str, text: str) -> list[object]:
    """An edit for each distinct call, or the whole file where that is cheaper."""
    edits = [
        call("edit", file_path=place, old_string=old, new_string=new, replace_all=True)
        for old, new in assert_edits(text)
    ]
    whole = [call("write_file", file_path=place, content=_migrated(text))]
    return min(edits, whole, key=lambda way: sum(len(each.calls[0].arguments) for each in way))
