"""Compares sites with those that each language's own parser finds, and compiles what the rules wrote."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measure import Undone, require
from benchmarks.rows import Agreement
from bot.core.data.recipes import Recipe, Rule
from bot.sites.recipes import dump_recipe
from tests.projects import Project

ORACLES = Path(__file__).parent.with_name("oracles")
TYPESCRIPT = "typescript@5.9.3"
Places = Counter[tuple[str, int]]


@dataclass(frozen=True)
class Language:
    name: str
    judge: str
    globs: tuple[str, ...]
    packages: tuple[str, ...]
    rules: tuple[Rule, ...]
    """Their patterns are those that the language's oracle looks for."""
    download: Callable[[str, Path], Path]
    """Unpacks a package in an empty folder, and returns where its code is."""
    build_oracle: Callable[[Path], Sequence[object]]
    """Returns the oracle's command, given a folder for what it needs."""


def _run(*command: object, folder: Path | None = None) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Undone(f"{command[0]} {command[1]} failed: {done.stderr[-2000:]}")
    return done.stdout


def _download_wheel(package: str, folder: Path) -> Path:
    _run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", folder, package)
    return folder


def _download_npm(package: str, folder: Path) -> Path:
    archive = _run("npm", "pack", "--silent", package, folder=folder).strip()
    shutil.unpack_archive(folder / archive, folder, filter="data")
    return folder / "package/src"


def _download_debian_module(package: str, folder: Path) -> Path:
    _run("apt-get", "download", f"golang-github-{package}-dev", folder=folder)
    _run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
    module = min(folder.glob("usr/share/gocode/src/**/go.mod"), key=lambda path: len(path.parts)).parent
    _run("go", "mod", "edit", "-go=1.21", folder=module)  # `any` needs 1.18.
    return module


def _build_typescript_oracle(folder: Path) -> Sequence[object]:
    _run("npm", "install", "--prefix", folder, TYPESCRIPT)
    return "node", shutil.copy(ORACLES / "typescript_sites.cjs", folder)


def _build_go_oracle(folder: Path) -> Sequence[object]:
    _run("go", "build", "-o", folder / "go_sites", ORACLES / "go_sites.go")
    return [folder / "go_sites"]


PYTHON = Language(
    "python",
    "`ast` and `doctest`",
    ("*.py",),
    (
        "attrs==23.2.0",
        "click==8.1.7",
        "httpx==0.27.0",
        "more-itertools==10.2.0",
        "networkx==3.2.1",
        "pydantic==2.5.3",
        "rich==13.7.1",
    ),
    (
        Rule("isinstance($A, $B)", "issubclass(type($A), $B)"),
        Rule("$X.join($A)", "$X.concatenate($A)"),
        Rule("sum($$$A)", "math.fsum($$$A)", imports=("import math",)),
        Rule("Optional[$T]", "$T | None"),
    ),
    _download_wheel,
    lambda _: (sys.executable, ORACLES / "python_sites.py"),
)
SCRIPT = Language(
    "typescript",
    "TypeScript's compiler",
    ("*.ts", "*.tsx"),
    (
        "@reduxjs/toolkit@2.2.1",
        "@tanstack/query-core@5.28.4",
        "@tanstack/table-core@8.14.0",
        "immer@10.0.4",
        "mobx@6.12.0",
        "rxjs@7.8.1",
        "zod@3.25.76",
    ),
    (
        Rule("new Map($$$A)", "new globalThis.Map($$$A)"),
        Rule("Array<$T>", "$T[]"),
        Rule("$X.push($$$A)", "$X.unshift($$$A)"),
        Rule("$X.reduce($$$A)", "$X.reduceRight($$$A)"),
    ),
    _download_npm,
    _build_typescript_oracle,
)
GO = Language(
    "go",
    "`go/ast`",
    ("*.go",),
    ("burntsushi-toml", "go-chi-chi", "google-go-cmp", "gorilla-mux", "gorilla-websocket", "spf13-pflag"),
    (
        Rule("interface{}", "any"),
        Rule("fmt.Errorf($$$A)", "errors.New(fmt.Sprintf($$$A))", imports=('import "errors"',)),
        Rule("ioutil.ReadAll", "io.ReadAll", requires=('import "io/ioutil"',), imports=('import "io"',)),
        Rule("testing.T", "gotest.T", imports=('import gotest "testing"',)),
    ),
    _download_debian_module,
    _build_go_oracle,
)


def compare(language: Language, bench: Bench) -> Iterator[Agreement]:
    recipe = Recipe(
        "Rewrite", "differential", langs=(language.name,), paths=language.globs, rules=language.rules
    )
    recipe_file = bench.ours.saved(dump_recipe(recipe), "differential.yml")
    with tempfile.TemporaryDirectory() as scratch:
        oracle = language.build_oracle(Path(scratch))
        for package in language.packages[: bench.size(len(language.packages))]:
            with bench.project({}) as project, tempfile.TemporaryDirectory() as downloads:
                shutil.copytree(language.download(package, Path(downloads)), project.root, dirs_exist_ok=True)
                project.commit({}, "Import the release")
                yield _compare_package(bench, language, package, project, oracle, recipe_file)


def _compare_package(
    bench: Bench, language: Language, package: str, project: Project, oracle: Sequence[object], recipe: Path
) -> Agreement:
    result = json.loads(
        bench.ours(project.root, "migrate", "--recipe", recipe, "--yes", "--json", code=(0, 1)).output
    )
    skipped = {file["path"] for file in result["skipped"] if file["reason"] in ("generated", "vendored")}
    paths = [path for path in project.git("ls-files", *language.globs).splitlines() if path not in skipped]

    def ask_oracle() -> tuple[Places, Counter[str]]:
        answer = json.loads(_run(*oracle, *paths, folder=project.root))
        return Counter((path, line) for path, line in answer["sites"]), Counter(answer["errors"])

    theirs, old_errors = ask_oracle()
    ours = Counter((site["path"], site["line"]) for site in result["sites"] if site["path"] not in skipped)
    near = {(site["path"], site["line"]) for site in result["near_misses"]}
    for batch in result["batches"]:
        project.git("checkout", batch["commit"], "--", *batch["files"])
    remaining, errors = ask_oracle()
    migrated = sum(site["status"] == "migrated" for site in result["sites"])
    require("rules did some sites", migrated > 0, True)
    return Agreement(
        package,
        language.judge,
        theirs.total(),
        ours.total(),
        sum(count for place, count in (theirs - ours).items() if place not in near),
        len(near),
        migrated,
        remaining.total(),
        (errors - old_errors).total(),
    )
