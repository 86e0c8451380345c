"""Guesses from a repository's manifests how it is tested, and what a fresh machine must install for that."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from bot.core.documents import read_text
from bot.core.errors import Refused

PYTEST = "pytest -q"
MAX_DEPTH = 2
IGNORED_FOLDER = re.compile(
    r"\..*|docs?|examples?|samples?|tests?|testdata|fixtures|vendor|node_modules|bench\w*"
)
PLAIN_PATH = re.compile(r"[\w ./@+-]+")
"""Any other character could mean something in the workflow that a command is written into."""
TEST_GROUPS = ("test", "tests", "testing", "dev")
INSTALLS_A_TOOL = re.compile(r"\b(pipx|sudo|corepack) |--global")
"""The steps that prepare one of GitHub's runners. A user's machine is not ours to change."""


@dataclass(frozen=True)
class TestSetup:
    """A project's test command, and what must be installed to run it."""

    check: str
    install: tuple[str, ...] = ()
    """Commands for one of GitHub's Ubuntu runners."""
    python: bool = False
    """They need a Python that packages can be installed into."""


Detector = Callable[[Path], TestSetup | None]


def detect_test_setups(root: Path, paths: Sequence[str], *, create_venv: bool = False) -> list[TestSetup]:
    """Guess the test commands of each ecosystem's outermost projects.

    If there are none, fall back to a Makefile's `test` target or to loose Python tests. With `create_venv`,
    Python's packages go into a virtual environment even where there is none yet.
    """
    files = [
        PurePosixPath(path) for path in paths if path.count("/") <= MAX_DEPTH and PLAIN_PATH.fullmatch(path)
    ]
    files = [file for file in files if not any(map(IGNORED_FOLDER.fullmatch, file.parent.parts))]
    found: list[TestSetup] = []
    detect_python: Detector = partial(_detect_python, create_venv=create_venv)
    for manifests, guess in (PYTHON_MANIFESTS, detect_python), *OTHER_ECOSYSTEMS:
        taken: list[PurePosixPath] = []
        for folder in sorted({file.parent for file in files if file.name in manifests}):
            if not any(map(folder.is_relative_to, taken)) and (tests := guess(root / folder)):
                taken.append(folder)
                found.append(_run_in_folder(folder, tests))
    if found:
        return found
    if re.search(r"^test\s*:", _read_if_present(root / "Makefile"), re.MULTILINE):
        return [TestSetup("make test")]
    return [tests] if (tests := detect_python(root)) else []


def build_setup_command(tests: Sequence[TestSetup]) -> str:
    """Return a command that installs the projects' packages, or "" if they need none."""
    return " && ".join(step for each in tests for step in each.install if not INSTALLS_A_TOOL.search(step))


def _run_in_folder(folder: PurePosixPath, tests: TestSetup) -> TestSetup:
    if not folder.parts:
        return tests
    enter = f"cd {shlex.quote(f'./{folder}')} && "
    return TestSetup(enter + tests.check, tuple(f"({enter}{line})" for line in tests.install), tests.python)


def _detect_python(folder: Path, *, create_venv: bool) -> TestSetup | None:
    if not _has_python_tests(folder):
        return None
    if (folder / "uv.lock").exists():
        return TestSetup(
            f"uv run --no-sync {PYTEST}", ("pipx install uv", "uv sync --all-extras --all-groups")
        )
    if (folder / "poetry.lock").exists():
        install = ("pipx install poetry", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --all-extras")
        return TestSetup(f"poetry run {PYTEST}", install, python=True)
    own = create_venv or (folder / ".venv" / "pyvenv.cfg").exists()
    python = ".venv/bin/python" if own else "python3"
    create = ["python3 -m venv .venv"] if own else []
    pip = f"{python} -m pip install {shlex.join(_build_pip_arguments(folder))}"
    if (folder / "manage.py").exists() and "pytest" not in _read_python_settings(folder):
        return TestSetup(f"{python} manage.py test", (*create, pip), python=True)
    return TestSetup(f"{python} -m {PYTEST}", (*create, pip), python=True)


def _has_python_tests(folder: Path) -> bool:
    shapes = (
        "test*.py",
        "*_test.py",
        "test*/**/*.py",
        "[!.]*/test*.py",
        "[!.]*/test*/*.py",
        "src/**/test*.py",
    )
    return "pytest" in _read_python_settings(folder) or any(any(folder.glob(shape)) for shape in shapes)


def _read_python_settings(folder: Path) -> str:
    names = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    return "".join(
        map(_read_if_present, [*(folder / name for name in names), *folder.glob("requirements*.txt")])
    )


def _build_pip_arguments(folder: Path) -> list[str]:
    """Return pip's arguments to install the project and what its tests need."""
    try:
        manifest = tomllib.loads(_read_if_present(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{folder / 'pyproject.toml'} is not valid TOML: {error}.") from error
    extras = manifest.get("project", {}).get("optional-dependencies", {})
    arguments = ["pytest"]
    if manifest.keys() & {"project", "build-system"} or (folder / "setup.py").exists():
        arguments += ["-e", next((f".[{name}]" for name in TEST_GROUPS if name in extras), ".")]
    if group := next((name for name in TEST_GROUPS if name in manifest.get("dependency-groups", {})), None):
        arguments += ["--group", group]
    lists = [*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")]
    lists = [path for path in lists if PLAIN_PATH.fullmatch(path.name)]
    plain = [path for path in lists if path.stem == "requirements"]
    testing = [path for path in lists if "test" in path.stem] or [p for p in lists if "dev" in p.stem]
    return arguments + [a for path in sorted(plain + testing) for a in ("-r", str(path.relative_to(folder)))]


def _detect_node(folder: Path) -> TestSetup | None:
    try:
        script = json.loads(_read_if_present(folder / "package.json"))["scripts"]["test"]
    except json.JSONDecodeError as error:
        raise Refused(f"{folder / 'package.json'} is not valid JSON: {error}.") from error
    except (KeyError, TypeError):
        return None
    if "no test specified" in str(script):
        return None
    managers = {
        "pnpm-lock.yaml": TestSetup(
            "pnpm test", ("npm install --global pnpm", "pnpm install --frozen-lockfile")
        ),
        ".yarnrc.yml": TestSetup("yarn test", ("corepack enable", "yarn install --immutable")),
        "yarn.lock": TestSetup("yarn test", ("yarn install --frozen-lockfile",)),
        "bun.lock": TestSetup("bun run test", ("npm install --global bun", "bun install --frozen-lockfile")),
        "package-lock.json": TestSetup("npm test", ("npm ci",)),
    }
    unlocked = TestSetup("npm test", ("npm install --no-package-lock",))
    return next((tests for name, tests in managers.items() if (folder / name).exists()), unlocked)


def _detect_with_wrapper(wrapper: str, program: str, arguments: str) -> Callable[[Path], TestSetup]:
    return lambda folder: TestSetup(
        f"{f'./{wrapper}' if (folder / wrapper).exists() else program} {arguments}"
    )


def _detect_ruby(folder: Path) -> TestSetup | None:
    runner = "rspec" if (folder / "spec").is_dir() else "rake test" if (folder / "test").is_dir() else None
    install = ("sudo gem install bundler", "bundle config set --local path vendor/bundle", "bundle install")
    return TestSetup(f"bundle exec {runner}", install) if runner else None


def _detect_php(folder: Path) -> TestSetup | None:
    tests = TestSetup("vendor/bin/phpunit --log-junit {junit}", ("composer install",))
    return tests if any(folder.glob("phpunit*.xml*")) else None


def _read_if_present(path: Path) -> str:
    return read_text(path) if path.is_file() else ""


PYTHON_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "conftest.py",
)
OTHER_ECOSYSTEMS: tuple[tuple[tuple[str, ...], Detector], ...] = (
    (("package.json",), _detect_node),
    (("go.mod",), lambda _: TestSetup("go test ./...", ("go mod download",))),
    (("Cargo.toml",), lambda _: TestSetup("cargo test --workspace --no-fail-fast", ("cargo fetch",))),
    (("pom.xml",), _detect_with_wrapper("mvnw", "mvn", "--batch-mode test")),
    (
        ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "gradlew"),
        _detect_with_wrapper("gradlew", "gradle", "test --continue"),
    ),
    (("Gemfile",), _detect_ruby),
    (("composer.json",), _detect_php),
)
