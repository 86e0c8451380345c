"""Migrations of generated repositories."""

import json
from collections import Counter
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.contenders import CONCURRENCY
from benchmarks.corpora import modules
from benchmarks.crew import RENAME, Crew, role_of
from benchmarks.measure import Ran, require
from benchmarks.rows import Comparison, mebibytes, seconds
from tests.fakes.model import delay
from tests.projects import Project

BY_RULE = (*RENAME.arguments, "--rewrite", "new($A)", "--json")


def floor(bench: Bench) -> Iterator[Comparison]:
    files, reply_seconds = bench.size(500), bench.size(1000) / 1000
    with bench.project(modules(files)) as project:
        requests = bench.ours.listen(lambda request: delay(reply_seconds, Crew(RENAME)(request)))
        ran = bench.ours(
            project.root, *RENAME.arguments, "--no-learn", *bench.ours.flags, WF_BOT_FILES_PER_AUTHOR="1"
        )
        require_migrated(project, ran, files)
    for role in "author", "reviewer":
        shown = "\n".join(request.prompt for request in requests if role_of(request) == role)
        require(f"the files that no {role} saw", [path for path in modules(files) if path not in shown], [])
    require("the requests in flight", max(bench.ours.model.peak, CONCURRENCY), CONCURRENCY)
    name = f"{files}-file sweep with `--no-learn`, {len(requests):,} replies of {reply_seconds:g} s"
    least = len(requests) * reply_seconds / CONCURRENCY
    yield Comparison(name, seconds, ran.seconds, least, f"model time / {CONCURRENCY}", 1.15)


def by_rule(bench: Bench) -> Iterator[Comparison]:
    files = bench.size(10_000)
    tenth, whole = _rewritten(bench, bench.size(1000)), _rewritten(bench, files)
    name = f"{files * 10:,} sites in {files:,} files by rule"
    yield Comparison(f"{name}, time", seconds, whole.seconds, tenth.seconds, "a tenth of them", 11)
    yield Comparison(f"{name}, peak memory", mebibytes, whole.memory, 500 << 20, "the limit", 1)


def _rewritten(bench: Bench, files: int) -> Ran:
    with bench.project(modules(files, sites=10)) as project:
        ran = bench.ours(project.root, *BY_RULE)
        require_migrated(project, ran, files * 10)
    return ran


def require_migrated(project: Project, ran: Ran, sites: int) -> None:
    """By the ledger, and by what the branches hold."""
    result = json.loads(ran.output)
    require("the ledger", Counter(site["status"] for site in result["sites"]), {"migrated": sites})
    diffs = (project.git("diff", "--unified=0", "main", batch["branch"]) for batch in result["batches"])
    require("the edits", sum(diff.count("\n+    total = new(") for diff in diffs), sites)
