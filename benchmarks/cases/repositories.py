"""One migration in many repositories: what the later ones cost, and the time beside all-repos."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.corpora import modules
from benchmarks.crew import RENAME, Crew, Migration
from benchmarks.measure import Ran, measure, require
from benchmarks.rows import Comparison, count, mebibytes, seconds
from tests.fakes.github import FakeGitHub
from tests.projects import Project

ALL_REPOS = "all-repos==1.33.0"
PACKAGES = """
    CacheControl==0.12.6 cachetools==3.1.1 coloredlogs==14.0 colorlog==4.2.1 Flask-WTF==0.14.3
    humanfriendly==8.2 isodate==0.6.0 itsdangerous==1.1.0 jmespath==0.10.0 jsonpatch==1.25 PyJWT==1.7.1
    python-json-logger==2.0.2 requests-oauthlib==1.3.0 responses==0.12.0 schema==0.7.2 sqlparse==0.3.1
    tenacity==6.2.0 toml==0.10.2 voluptuous==0.12.1 websocket-client==0.57.0
"""
SUPER = Migration(
    "Call super without arguments",
    "python",
    "super($C, self)",
    lambda code: (re.match(r"super\([^)]*\)", code)[0], "super()"),
    ({"pattern": "super($C, self)", "rewrite": "super()"},),
)
COMPILES = "python3 -m py_compile {files}"


def real_packages(bench: Bench) -> Iterator[Comparison]:
    """Twenty published packages and only a goal, with pull requests on the fake GitHub."""
    ours = bench.ours
    command = ("migrate", SUPER.goal, "--check", COMPILES, *ours.flags)
    with tempfile.TemporaryDirectory() as name, FakeGitHub(name) as github:
        projects = _unpack_packages(Path(name), bench.cache / "wheels")
        for project in projects:
            github.add_repository(f"pypi/{project.root.name}").host(project)
        ours.listen(Crew(SUPER))
        options = ("--org", "pypi", "--pr", "--max-prs", len(projects))
        ran = ours(Path(name), *command, *options, WF_BOT_WRITE_SECONDS="0", **github.environment)
        result = json.loads(ran.output)
        rows = {row["repo"].partition("/")[2]: row for row in result["repos"]}
        for project in projects:
            migrated = [site["status"] for site in rows[project.root.name]["sites"]]
            require(f"the sites of {project.root.name}", migrated, ["migrated"] * _count_calls(project))
        last = projects[10:]
        alone = [json.loads(ours(project.root, *command).output)["usage"] for project in last]
    # A learner works for all the repositories, so the last ten are charged with the whole of its cost.
    together = _count_tokens([result["usage"]]) - _count_tokens(
        [rows[p.root.name]["usage"] for p in projects[:10]]
    )
    sites = sum(len(row["sites"]) for row in rows.values())
    title = f"The last 10 of 20 real packages ({sites} sites in all), tokens"
    yield Comparison(title, count, together, _count_tokens(alone), "one by one", 1 / 5)


def _unpack_packages(folder: Path, wheels: Path) -> list[Project]:
    if len(list(wheels.glob("*.whl"))) != len(PACKAGES.split()):
        download = ["pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", wheels]
        subprocess.run([sys.executable, "-m", *download, *PACKAGES.split()], check=True)
    projects = []
    for wheel in sorted(wheels.iterdir(), key=lambda path: path.name.lower()):
        projects.append(Project.create(folder / wheel.name.partition("-")[0].lower()))
        shutil.unpack_archive(wheel, projects[-1].root, "zip")
        projects[-1].commit({".gitignore": "__pycache__/\n"})
    return projects


def _count_calls(project: Project) -> int:
    """Count the sites with Python's own parser."""
    trees = (ast.parse(path.read_bytes()) for path in project.root.rglob("*.py"))
    calls = (ast.unparse(node) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return sum(bool(re.fullmatch(r"super\([\w.]+, self\)", call)) for call in calls)


def _count_tokens(usages: Sequence[dict]) -> int:
    return sum(each["input_tokens"] + each["output_tokens"] for each in usages)


def generated(bench: Bench) -> Iterator[Comparison]:
    """Both clone and commit. all-repos then pushes, where wf-bot runs its gates and leaves a branch."""
    few, many = bench.size(50), bench.size(500)
    with tempfile.TemporaryDirectory() as name, bench.project(modules(3)) as project:
        folder = Path(name)
        project.git("clone", "--quiet", "--bare", "--template=", ".", folder / "seed.git")
        urls = [shutil.copytree(folder / "seed.git", folder / f"{n}.git").as_uri() for n in range(many)]
        small, large = (_migrate_by_rule(bench, folder / str(size), urls[:size]) for size in (few, many))
        peer = _run_all_repos(bench, folder, urls)
        require(
            "what all-repos pushed",
            b"new(" in Project(folder / "0.git").show("main", "package_0/module_0.py"),
            True,
        )
    title = f"{many:,} repositories by rule"
    yield Comparison(
        f"{title}, time", seconds, large.seconds, sum(each.seconds for each in peer), "all-repos", 3
    )
    yield Comparison(f"{title}, CPU", seconds, large.cpu, sum(each.cpu for each in peer), "all-repos", 3)
    yield Comparison(f"{title}, CPU", seconds, large.cpu, small.cpu, "a tenth of them", 11)
    yield Comparison(f"{title}, peak memory", mebibytes, large.memory, 500 << 20, "the limit", 1)


def _migrate_by_rule(bench: Bench, folder: Path, urls: Sequence[str]) -> Ran:
    folder.mkdir(exist_ok=True)
    (folder / "repos.txt").write_text("\n".join(urls))
    options = ("--rewrite", "new($A)", "--repos", "repos.txt", "--json")
    ran = bench.ours(folder, *RENAME.arguments, *options, XDG_CACHE_HOME=str(folder / "cache"))
    changed = [len(batch["files"]) for row in json.loads(ran.output)["repos"] for batch in row["batches"]]
    require("the changed files", changed, [3] * len(urls))
    return ran


def _run_all_repos(bench: Bench, folder: Path, urls: Sequence[str]) -> list[Ran]:
    tools = bench.cache / ALL_REPOS / "bin"
    if not tools.exists():
        subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
        subprocess.run([tools / "pip", "install", "--quiet", ALL_REPOS], check=True)
    (folder / "repos.json").write_text(json.dumps({f"r{n}": url for n, url in enumerate(urls)}))
    settings = {
        "output_dir": "output",
        "source": "all_repos.source.json_file",
        "source_settings": {"filename": "repos.json"},
        "push": "all_repos.push.merge_to_master",
        "push_settings": {},
    }
    (folder / "all-repos.json").touch(0o600)
    (folder / "all-repos.json").write_text(json.dumps(settings))
    env = bench.ours.env | {
        f"GIT_{role}_{part}": "a@example.com"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    commands = (["all-repos-clone"], ["all-repos-sed", "s/old(/new(/g", "*.py"])
    return [measure([tools / name, "--jobs", 4, *rest], folder, env) for name, *rest in commands]
