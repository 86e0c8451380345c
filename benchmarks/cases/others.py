"""The commands around a job, on a small repository and on a large one."""

import json
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.cases.growth import growing
from benchmarks.corpora import modules
from benchmarks.measure import Ran, require
from tests.fakes.model import call, output
from tests.fakes.model_script import Request

CHOICE = {"reason": "None is saved.", "kind": "graph", "name": "greet", "args": ""}
DRAFT = json.dumps({"name": "greet", "description": "Greets", "nodes": {"greet": {"prompt": "Say ok"}}})


@growing(10, 10_000, "file")
def commands(bench: Bench, files: int) -> Iterator[tuple[str, Ran]]:
    ours = bench.ours
    with bench.project(modules(files)) as project:
        ours.listen(_plan_or_greet)
        ran = ours.watched(project.root, "ask", "Greet", "--yes", *ours.flags)
        require("the drafted graph's result", json.loads(ran.output)["result"], {"greet": "ok"})
        yield "`ask`, which drafts and runs one node", ran
        requests = ours.listen(lambda request: call("ping", word="hello"))
        ran = ours.watched(project.root, "doctor", "--skip", "github", "--skip", "sandbox", *ours.model.flags)
        require("doctor's requests", len(requests), 4)
        yield "`doctor`, without GitHub and the sandbox", ran
        # These two end with another code if their work fails, and neither reads the repository's code.
        yield "`recipes test` of the built-in recipes", ours.watched(project.root, "recipes", "test")
        yield "`demo`", ours.watched(project.root, "demo")


def _plan_or_greet(request: Request) -> object:
    if not request.schema:
        return "ok"
    return output(CHOICE if "kind" in request.schema["properties"] else {"source": DRAFT})
