"""Each command on a small input and on a large one, to show what grows faster than its input."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases.agents import fan_out, last_word
from benchmarks.cases.sweeps import BY_RULE, require_migrated
from benchmarks.corpora import modules
from benchmarks.crew import RENAME, Crew
from benchmarks.measure import Ran, measure, require
from benchmarks.rows import Growth
from bot.agent.tools.reading import MAX_ROWS
from tests.fakes.github import FakeGitHub
from tests.fakes.model import call, output, turns
from tests.fakes.model_script import Request

Steps = Callable[[Bench, int], Iterator[tuple[str, Ran]]]
FAULTY = re.compile(r"package_(\d+)/module_(0|\d+00)\.py")
"""One file in a hundred gets a finding."""
SEARCHERS = "return await parallel(Array.from({length: args}, (_, n) => () => agent(`Search ${n}`)))"


def growing(small: int, large: int, unit: str) -> Callable[[Steps], Callable[[Bench], Iterator[Growth]]]:
    """Makes a case of a function that runs some commands on an input of the given size."""

    def decorate(steps: Steps) -> Callable[[Bench], Iterator[Growth]]:
        def case(bench: Bench) -> Iterator[Growth]:
            sizes = bench.size(small), bench.size(large)
            ran = {size: list(steps(bench, size)) for size in dict.fromkeys(sizes)}
            few, many = (f"{size:,} {unit}{'s' * (size != 1)}" for size in sizes)
            for (name, one), (_, other) in zip(*(ran[size] for size in sizes), strict=True):
                yield Growth(name, few, one.seconds, many, other.seconds, other.memory, other.pause)

        return case

    return decorate


@growing(1, 3000, "file")
def review(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    with bench.project(modules(files, sites=5)) as project:
        project.commit(modules(files, sites=5, call="new"))
        ran, _ = _examined(bench, project.root, files, "review", "--base", "HEAD~1", "--head", "HEAD")
        yield "`review`, 10 diff lines a file", ran


@growing(30, 3000, "file")
def audit(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    with bench.project(modules(files, sites=5, call="new")) as project:
        yield "`audit`, the first", _examined(bench, project.root, files, "audit")[0]
        ran, requests = _examined(bench, project.root, files, "audit")
        require("the second audit's requests", requests, 0)
        yield "`audit`, the second, with no request", ran


def _examined(bench: Bench, folder: Path, files: int, *command: str) -> tuple[Ran, int]:
    requests = bench.ours.listen(_find_or_confirm)
    ran = bench.ours.watched(folder, *command, *bench.ours.flags)
    result = json.loads(ran.output)
    require("the files not reviewed", result["unreviewed"], [])
    require("the findings", len(result["findings"]), -(-files // 100))
    return ran, len(requests)


def _find_or_confirm(request: Request) -> object:
    if "findings" not in request.schema["properties"]:
        return output({"reason": "It holds.", "refuted": False})
    claim = {"line": 2, "severity": "medium", "category": "correctness", "title": "Wrong", "body": "It is."}
    faulty = {found[0]: found[2] for found in FAULTY.finditer(request.prompt)}
    return output(
        {
            "findings": [
                claim | {"path": path, "quote": f"total = new(value + {n})"} for path, n in faulty.items()
            ]
        }
    )


@growing(10, 40, "agent")
def searches(bench: Bench, agents: int) -> Iterator[tuple[str, Ran]]:
    files, sites = bench.size(1000), 25
    lines = files * sites * 3
    with bench.project(modules(files, sites)) as project:
        answers = turns(
            call("grep_search", pattern="total|value"), lambda request: request.last.rpartition("\n")[2]
        )
        bench.ours.listen(answers)
        ran = bench.ours.watched(
            project.root, "run", bench.ours.saved(SEARCHERS), "--args", agents, *bench.ours.flags
        )
        last = f"[{lines - MAX_ROWS:,} more." if lines > MAX_ROWS else "package_0/"
        require("the searches", sum(it.startswith(last) for it in json.loads(ran.output)["result"]), agents)
        yield f"`run` of agents whose search matches {lines:,} lines", ran


@growing(1000, 4000, "hunk")
def hunks(bench: Bench, count: int) -> Iterator[tuple[str, Ran]]:
    def spread(call: str) -> dict[str, str]:
        return {path: text.replace("\n\n", "\n" * 9) for path, text in modules(1, count, call).items()}

    with bench.project(spread("old")) as project:
        project.commit(spread("new"))
        ran, _ = _examined(bench, project.root, 1, "review", "--base", "HEAD~1", "--head", "HEAD")
        yield "`review` of one file", ran


@growing(20, 2000, "file")
def learned(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    ours = bench.ours
    with bench.project(modules(files, sites=5)) as project:
        ours.listen(Crew(RENAME))
        ran = ours.watched(project.root, *RENAME.arguments, "--check", "true", *ours.flags)
        require_migrated(project, ran, files * 5)
        yield "`migrate` with a pilot, a learned rule, reviewers and a check", ran
        ran = ours.watched(project.root, "runs", "show", "last")
        require("the run is shown", "call-new" in ran.output, True)
        yield "`runs show` of that", ran
        ran = ours.watched(project.root, "runs", "report", "last", "--out", page := ours.home / "report.html")
        require("the report names the last file", f"module_{files - 1}.py" in page.read_text(), True)
        yield "`runs report` of that", ran
        ran = ours.watched(project.root, "runs", "clean", "last", "--all")
        require("the runs left", json.loads(ours(project.root, "runs", "list", "--json").output)["runs"], [])
        yield "`runs clean` of that", ran


@growing(10, 1000, "file")
def publish(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    with (
        bench.project(modules(files)) as project,
        tempfile.TemporaryDirectory() as hub,
        FakeGitHub(hub) as github,
    ):
        github.host(project)
        batches = json.loads(bench.ours(project.root, *BY_RULE).output)["batches"]
        ran = bench.ours.watched(
            project.root, "publish", "last", WF_BOT_WRITE_SECONDS="0", **github.environment
        )
        require("the pull requests", len(github.pulls), len(batches))
        yield "`publish`, with no pause between writes", ran


@growing(50, 500, "node")
def graph(bench: Bench, nodes: int) -> Iterator[tuple[str, Ran]]:
    ours = bench.ours
    # Ten nodes to a layer, and each needs two of the layer before.
    needs = [[f"n{earlier}" for earlier in (n - 10, n - 10 ^ 1) if earlier >= 0] for n in range(nodes)]
    listed = {f"n{n}": {"prompt": "Say ok", "needs": needs[n]} for n in range(nodes)}
    path = ours.saved(json.dumps({"name": "layers", "description": "Layers", "nodes": listed}), "layers.yml")
    with bench.project(modules(1)) as project:
        yield "`workflows validate` of a graph", ours.watched(project.root, "workflows", "validate", path)
        requests = ours.listen(lambda request: "ok")
        ran = ours.watched(project.root, "run", path, *ours.flags)
        require("the requests", len(requests), nodes)
        yield "`run` of a graph", ran


@growing(100, 1000, "agent")
def live_view(bench: Bench, agents: int) -> Iterator[tuple[str, Ran]]:
    ours = bench.ours
    with bench.project(modules(1)) as project:
        for terminal, name in (
            (False, "`run` of a script"),
            (True, "The same in a terminal, with the live view"),
        ):
            requests = ours.listen(last_word)
            command = "run", ours.saved(fan_out(agents)), "--yes", *ours.flags
            ran = ours.watched(project.root, *command, terminal=terminal)
            require("the requests", len(requests), agents)
            require("the view was drawn", "\x1b[" in ran.output, terminal)
            yield name, ran


@growing(10, 10_000, "file")
def setup(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    with bench.project(modules(files)) as project:
        ran = bench.ours.watched(project.root, "init")
        require("the settings are written", (project.root / ".wf-bot/config.yml").exists(), True)
        yield "`init`", ran


def install(bench: Bench) -> Iterator[Growth]:
    """The one case that measures the network: it runs in your environment, against your package index."""
    script = Path(__file__).parents[2] / "scripts/install"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = os.environ | {"UV_CACHE_DIR": str(folder / "cache")}
        cold, warm = (measure([script, folder / place], folder, env) for place in ("cold", "warm"))
        measure([folder / "warm/wf-bot", "--version"], folder, env)
    yield Growth(
        "The Action's install step",
        "packages cached",
        warm.seconds,
        "none cached",
        cold.seconds,
        cold.memory,
        0,
    )
