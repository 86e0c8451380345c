"""Migrations whose input grows in another way than by more small files."""

import json
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.cases.growth import growing
from benchmarks.cases.sweeps import BY_RULE, require_migrated
from benchmarks.measure import Ran, require

SERVICES_A_TEAM = 10


@growing(150, 1500, "service")
def owners(bench: Bench, services: int) -> Iterator[tuple[str, Ran]]:
    files = {f"service_{n}/src/main.py": f"def main():\n    total = old({n})\n" for n in range(services)}
    lines = (f"/service_{n}/src/ @org/team-{n // SERVICES_A_TEAM}\n" for n in range(services))
    with bench.project(files | {"CODEOWNERS": "".join(lines)}) as project:
        ran = bench.ours.watched(project.root, *BY_RULE)
        require_migrated(project, ran, services)
        require("the batches", len(json.loads(ran.output)["batches"]), -(-services // SERVICES_A_TEAM))
        yield "`migrate` by rule, with a CODEOWNERS line for each service and a batch for each ten", ran


@growing(200, 2000, "site")
def long_file(bench: Bench, sites: int) -> Iterator[tuple[str, Ran]]:
    imports = "".join(f"import module_{n}\n" for n in range(sites))
    steps = "".join(f"def step_{n}():\n    total = old(module_{n}.value)\n" for n in range(sites))
    with bench.project({"long.py": imports + steps}) as project:
        ran = bench.ours.watched(project.root, *BY_RULE)
        require_migrated(project, ran, sites)
        yield "`migrate` by rule of one file, with an import for each site", ran


@growing(1, 40, "pattern")
def patterns(bench: Bench, count: int) -> Iterator[tuple[str, Ran]]:
    given = ["$X.fromtimestamp($$$A)", *(f"self.absent_{n}($A)" for n in range(1, count))]
    options = (word for pattern in given for word in ("--pattern", pattern))
    with bench.corpus("big") as project:
        command = "migrate", "Pass a time zone", *options, "--lang", "python", "--dry-run", "--json"
        ran = bench.ours.watched(project.root, *command)
        require("sites are found", bool(json.loads(ran.output)["sites"]), True)
        yield "`migrate --dry-run` on `big`", ran
