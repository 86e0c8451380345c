"""Migrations of generated repositories."""

import json
from collections import Counter
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.contenders import CONCURRENCY
from benchmarks.corpora import modules
from benchmarks.crew import RENAME, Crew, role_of
from benchmarks.measure import Ran, measure, require
from benchmarks.rows import Comparison, mebibytes, seconds
from bot.core.data.recipes import Rule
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


def big_beside_ast_grep(bench: Bench) -> Iterator[Comparison]:
    """A call that keeps its arguments takes a shortcut, so a rule that builds other code is measured too."""
    for kind, rewrite in ("another call", "has_instance($B, $A)"), ("an operator", "type($A) is $B"):
        with bench.corpus("big") as project:
            rule = Rule("isinstance($A, $B)", rewrite, lang="python")
            yield from beside_ast_grep(bench, project, f"`big`, {kind}", rule, target=3)


def generated_beside_ast_grep(bench: Bench) -> Iterator[Comparison]:
    for kind, rewrite in ("another call", "new($A, True)"), ("an operator", "2 * $A"):
        with bench.project(modules(bench.size(5000), sites=10)) as project:
            rule = Rule("old($A)", rewrite, lang="python")
            yield from beside_ast_grep(bench, project, f"generated files, {kind}", rule, target=8)


def beside_ast_grep(
    bench: Bench, project: Project, name: str, rule: Rule, target: float
) -> Iterator[Comparison]:
    """Whole command against whole command. Ours also runs the gates, keeps a journal and makes branches."""
    options = "--pattern", rule.pattern, "--rewrite", rule.rewrite, "--lang", rule.lang
    # Sites that a rule doubts, such as some in doctests, fail for lack of a model.
    ours = bench.ours(project.root, "migrate", *options, "--json", code=(0, 1))
    theirs = measure([bench.ast_grep, "run", "--update-all", *options, "."], project.root, {})
    sites = [site for site in json.loads(ours.output)["sites"] if site["status"] == "migrated"]
    edited = set(project.git("diff", "--name-only").splitlines())
    missed = edited - {site["path"] for site in sites}
    require("at most 1% of ast-grep's files are left", len(missed) < len(edited) / 100, True)
    name = f"{len(sites):,} sites by rule in {name}"
    yield Comparison(f"{name}, time", seconds, ours.seconds, theirs.seconds, "ast-grep", target)
    yield Comparison(f"{name}, CPU time", seconds, ours.cpu, theirs.cpu, "ast-grep")
    yield Comparison(f"{name}, peak memory", mebibytes, ours.memory, 500 << 20, "the limit", 1)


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
