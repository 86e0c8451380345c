"""What input costs under the providers' documented cache rules, against the same tokens with no cache."""

import json
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.cases.sweeps import require_migrated
from benchmarks.contenders import CLAUDE
from benchmarks.corpora import modules
from benchmarks.crew import RENAME, Crew
from benchmarks.measure import Ran, require
from benchmarks.rows import Comparison, dollars
from bot.core.data.usage import Usage
from bot.core.settings.config import Config
from bot.models.names import parse_model
from bot.models.pool import Models
from tests.fakes.model import delay, output

MODELS = f"anthropic:{CLAUDE}", "openai-responses:gpt-6.2-sol"
CONVENTIONS = {"AGENTS.md": "".join(f"- Convention {n:03}: keep functions small.\n" for n in range(200))}
"""8,000 characters."""


def billed(bench: Bench) -> Iterator[Comparison]:
    swept, reviewed = bench.size(100), bench.size(20)
    reply_seconds = bench.size(1000) / 1000
    for model in MODELS:
        flags = bench.ours.model.flags_with("--model", model, "--json")
        with bench.project(modules(swept) | CONVENTIONS) as project:
            bench.ours.listen(lambda request: delay(reply_seconds, Crew(RENAME)(request)))
            ran = bench.ours(
                project.root, *RENAME.arguments, "--no-learn", *flags, WF_BOT_FILES_PER_AUTHOR="1"
            )
            require_migrated(project, ran, swept)
        yield _compare(f"{swept}-file sweep with `--no-learn`", model, ran)
        with bench.project(modules(reviewed, sites=20) | CONVENTIONS) as project:
            project.commit(modules(reviewed, sites=20, call="new"))
            bench.ours.listen(lambda request: delay(reply_seconds, output({"findings": []})))
            ran = bench.ours(project.root, "review", "--base", "HEAD~1", *flags)
            require("the review's status", json.loads(ran.output)["status"], "done")
        yield _compare(f"{reviewed}-file review", model, ran)


def _compare(case: str, model: str, ran: Ran) -> Comparison:
    counted = json.loads(ran.output)["usage"]
    name, models = parse_model(model), Models(Config())
    written = models.cost(name, Usage(counted["requests"], output_tokens=counted["output_tokens"]))
    uncached = models.cost(name, Usage(counted["requests"], counted["input_tokens"]))
    title = f"{case}, input billed for {name.name}"
    return Comparison(title, dollars, counted["cost_usd"] - written, uncached, "with no cache")
