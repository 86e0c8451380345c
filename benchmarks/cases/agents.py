"""Scripts that run unchanged in both contenders."""

import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.contenders import Contender, Played
from benchmarks.corpora import modules
from benchmarks.measure import disk_used, require
from benchmarks.rows import Comparison, count, mebibytes, seconds
from tests.fakes.model import call, turns
from tests.fakes.model_script import Request
from tests.projects import Project

EDIT = "# Edited.\n"


def fan_out(agents: int) -> str:
    return f"""
const ask = (_, n) => () => agent(`Repeat the word item-${{n}}`);
const answers = await parallel(Array.from({{ length: {agents} }}, ask));
return {{ right: answers.filter((answer, n) => answer === `item-${{n}}`).length }};
"""


def last_word(request: Request) -> str:
    """Of the user's last text. Qwen Code may send its reminders as texts before it."""
    return [part.text for part in request.parts if part.kind == "user"][-1].split()[-1]


def one_agent(bench: Bench) -> Iterator[Comparison]:
    ours, theirs = yield from _costs(bench, "1 agent", 1)
    sizes = ours.requests[0].size, theirs.requests[0].size
    yield Comparison(
        "An agent's first request with default tools, bytes", count, *sizes, bench.peer.name, 1 / 8
    )
    yield from _costs(bench, "1 agent, Anthropic's format", 1, anthropic=True)


def many_agents(bench: Bench) -> Iterator[Comparison]:
    agents = bench.size(1000)
    yield from _costs(bench, f"{agents:,} agents", agents)
    yield from _costs(bench, f"{agents:,} agents, Anthropic's format", agents, anthropic=True)


def _costs(
    bench: Bench, name: str, agents: int, *, anthropic: bool = False
) -> Generator[Comparison, None, tuple[Played, Played]]:
    ours, theirs = (_fanned(bench, each, agents, anthropic) for each in (bench.ours, bench.peer))
    peer = bench.peer.name
    cpu_target, memory_target = (1 / 1.5, 1 / 2) if agents > 1 else (None, None)  # One agent is only imports.
    yield Comparison(f"{name}, CPU", seconds, ours.ran.cpu, theirs.ran.cpu, peer, cpu_target)
    yield Comparison(
        f"{name}, peak memory", mebibytes, ours.ran.memory, theirs.ran.memory, peer, memory_target
    )
    return ours, theirs


def _fanned(bench: Bench, contender: Contender, agents: int, anthropic: bool) -> Played:
    options = contender.anthropic if anthropic else ()
    with bench.project(modules(1)) as project:
        played = contender.play(fan_out(agents), project.root, last_word, *options)
    require(f"{contender.name}'s result", played.result, {"right": agents})
    wires = [request.wire for request in played.requests]
    require(f"{contender.name}'s requests", wires, ["messages" if anthropic else "chat"] * agents)
    return played


def resume(bench: Bench) -> Iterator[Comparison]:
    agents = bench.size(1000)
    with bench.project(modules(1)) as project:
        first = bench.ours.play(fan_out(agents), project.root, last_word)
        again = bench.ours.play(fan_out(agents), project.root, last_word, "--resume", "last")
    require("the results", [first.result, again.result], [{"right": agents}] * 2)
    require("the resume's requests", len(again.requests), 0)
    name = f"Resume of {agents:,} finished agents, with no request"
    yield Comparison(name, seconds, again.ran.seconds, first.ran.seconds, "the first run", 1 / 3)


def worktrees(bench: Bench) -> Iterator[Comparison]:
    agents = bench.size(50)
    times, disks = zip(*(_edited(bench, each, agents) for each in (bench.ours, bench.peer)), strict=True)
    name = f"{agents} worktree agents on `big`"
    yield Comparison(f"{name}, time", seconds, *times, bench.peer.name, 1 / 8)
    yield Comparison(f"{name}, disk", mebibytes, *disks, bench.peer.name, 1 / 8)


def _edited(bench: Bench, contender: Contender, agents: int) -> tuple[float, int]:
    """The time and disk that it takes for each agent to read a file, edit it and answer."""
    with bench.corpus("big") as project:
        texts = _spread(project, agents)

        def read(request: Request) -> object:
            return call("read_file", file_path=contender.path(request, last_word(request)))

        def edit(request: Request) -> object:
            path = last_word(request)
            start = texts[path][:200]
            return call(
                "edit", file_path=contender.path(request, path), old_string=start, new_string=EDIT + start
            )

        script = f"""
const edit = (path) => () => agent(`Put a comment first in ${{path}}`, {{ isolation: "worktree" }});
return await parallel({json.dumps(list(texts))}.map(edit));
"""
        before = disk_used(project.root, contender.home)
        played = contender.play(script, project.root, turns(read, edit, "Done."))
        disk = disk_used(project.root, contender.home) - before
        require(f"{contender.name}'s requests", len(played.requests), 3 * agents)
        for (path, text), answer in zip(texts.items(), played.result, strict=True):
            folder = re.search(r"\[worktree preserved: (.+) \(branch", answer or "")
            require(f"{contender.name}'s {path}", folder and Path(folder[1], path).read_text(), EDIT + text)
            changed = Project(Path(folder[1])).git("diff", "--name-only", "main", "--")
            require(f"what git finds changed in {contender.name}'s worktree", changed, path)
        require(f"{contender.name}'s edits to the checkout", project.git("diff", "--name-only"), "")
        return played.ran.seconds, disk


def _spread(project: Project, files: int) -> dict[str, str]:
    """Modules that one read shows whole, from all over the tree."""
    paths = project.git("ls-files", "*.py").splitlines()
    paths = [path for path in paths if 500 < (project.root / path).stat().st_size < 20_000]
    return {path: (project.root / path).read_text() for path in paths[:: len(paths) // files][:files]}
