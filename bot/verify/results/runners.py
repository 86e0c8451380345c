"""The test runners whose results are read test by test, with no change to the user's command."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bot.verify.results import junit, runner_formats
from bot.verify.results.junit import SuiteReport

NODE_HOOK = Path(__file__).with_name("runner_hook.cjs")
_WRAPPER = re.compile(r"(^|\s)(make|just|tox|nox|bash|sh)\s|\.sh\b")
_SETUP_REJECTED = re.compile(r"unrecognized arguments: .*--junitxml|runner_hook\.cjs'|parsing \$GOFLAGS")


@dataclass(frozen=True)
class KnownRunner:
    """How to recognize one test runner, get its results, and tell whether it stopped early."""

    name: str
    command: str
    """A pattern for a command that starts it."""
    manifests: tuple[str, ...] = ()
    """If given, `setup` and `report_folders` apply only to a repository that has such a file."""
    setup: str = ""
    """Shell code to run before the check. `$WF_BOT_REPORTS` is a folder for JUnit XML and Jest's JSON."""
    report_folders: tuple[str, ...] = ()
    """Where it writes JUnit XML, from each manifest's folder."""
    report_filter: str = ""
    """Arguments of `find` that narrow the search in those folders."""
    read_output: Callable[[str], SuiteReport] | None = None
    stopped_early: str = ""
    """A pattern for the command and its output, which matches if it may have stopped at a failure."""
    run_all: str = ""
    """How to make it run every test."""


RUNNERS = (
    KnownRunner(
        "pytest",
        r"\bpy\.?test\b",
        # A later option wins, and these come after `addopts`. pytest expands the variables itself.
        setup='export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --maxfail=0'
        " '--junitxml=\\$WF_BOT_REPORTS/pytest-\\$TOX_ENV_NAME.xml'\""
        ' TOX_OVERRIDE="${TOX_OVERRIDE:+$TOX_OVERRIDE;}testenv.pass_env+=PYTEST_ADDOPTS,WF_BOT_REPORTS"',
        stopped_early=r"^!+ (stopping after \d+ failures|.*Interrupted: .*|_pytest\.outcomes\.Exit.*) !+$",
        run_all="drop -x, --maxfail and --stepwise, and fix errors in collection",
    ),
    KnownRunner(
        "unittest",
        r"-m unittest\b|\bmanage\.py test\b",
        read_output=runner_formats.read_unittest,
        stopped_early=r"\A.*(unittest|manage\.py test)\b.* (-[vqb]*f[vqb]*|--failfast)\b",
        run_all="drop --failfast",
    ),
    KnownRunner(
        "Jest, Vitest or Mocha",
        r"\b(jest|vitest|_?mocha)\b",
        setup='export NODE_OPTIONS="$NODE_OPTIONS --require \\"$WF_BOT_REPORTS/../runner_hook.cjs\\""',
    ),
    KnownRunner("node:test", r"\bnode\b.* --test\b", read_output=runner_formats.read_node_test),
    KnownRunner(
        "Maven",
        r"\bmvnw?\b",
        manifests=("pom.xml",),
        report_folders=("target/surefire-reports", "target/failsafe-reports"),
        stopped_early=r"^\[INFO\] .* SKIPPED$|\A.*\bmvnw?\b.* (-q|--quiet|package|verify|install)\b",
        run_all="add -Dmaven.test.failure.ignore=true",
    ),
    KnownRunner(
        "Gradle",
        r"\bgradlew?\b",
        manifests=("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
        # Without bubblewrap, each run's daemon would stay for hours.
        setup='export GRADLE_OPTS="$GRADLE_OPTS -Dorg.gradle.daemon=false"',
        # A module needs no build file of its own, and may move its build folder.
        report_folders=(".",),
        report_filter="-name node_modules -prune -o -name resources -prune -o -path '*/test-results/*' "
        r"\( -path '*/build/*' -o -path '*/out/*' -o -path '*/target/*' \)",
        stopped_early=r"\A(?=.*\bgradlew?\b)(?!.* --continue\b)|\A.*\bgradlew?\b.* --fail-fast\b",
        run_all="add --continue, and drop --fail-fast",
    ),
    KnownRunner(
        "go test",
        r"\bgo test\b|\bgotestsum\b",
        manifests=("go.mod",),
        # The variable hides what `go env -w` has stored, so that is read first.
        setup='export GOFLAGS="${GOFLAGS:-$(GOTOOLCHAIN=local go env GOFLAGS 2>/dev/null)} -test.v=true"',
        read_output=runner_formats.read_go_test,
        stopped_early=r"\A.* --?failfast\b|^panic: (?s:.*)^FAIL\t",
        run_all="drop -failfast, and fix tests that panic",
    ),
    KnownRunner(
        "cargo test",
        r"\bcargo( \+\S+)? t(est)?\b",
        read_output=runner_formats.read_cargo_test,
        stopped_early=r"\A(?!.* --no-fail-fast\b)(?s:.*)^error: \w+ failed, to rerun"
        r"|^  process didn't exit.*signal",
        run_all="add --no-fail-fast, and fix tests that crash",
    ),
)


def is_runner(command: str) -> bool:
    """Say whether a simple command starts a known runner."""
    return not _WRAPPER.search(command) and any(re.search(runner.command, command) for runner in RUNNERS)


def rejected_setup(output: str) -> bool:
    """Say whether a runner rejects the settings from `wrap_script`, as pytest does under `-p no:junitxml`."""
    return bool(_SETUP_REJECTED.search(output))


def find_manifests(paths: Iterable[str]) -> list[PurePosixPath]:
    """Return the build files among `paths`, such as `pom.xml`, that tell where a runner is used."""
    names = {name for runner in RUNNERS for name in runner.manifests}
    return sorted(PurePosixPath(path) for path in paths if path.rpartition("/")[2] in names)


def wrap_script(script: str, outbox: Path, manifests: Sequence[PurePosixPath]) -> str:
    """Wrap a check's script so that the runners that it starts leave their reports in the outbox."""
    (outbox / "reports").mkdir()
    (outbox / NODE_HOOK.name).write_bytes(NODE_HOOK.read_bytes())
    setup = [f"export WF_BOT_REPORTS={shlex.quote(str(outbox / 'reports'))}"]
    searches = []
    for runner in RUNNERS:
        roots = [manifest.parent for manifest in manifests if manifest.name in runner.manifests]
        if runner.setup and (roots or not runner.manifests):
            setup.append(runner.setup)
        folders = {root / folder for root in roots for folder in runner.report_folders}
        if outermost := sorted(f"./{folder}" for folder in folders if folders.isdisjoint(folder.parents)):
            searches.append(f"find {shlex.join(outermost)} {runner.report_filter} -type f -name 'TEST-*.xml'")
    if not searches:
        return "; ".join([*setup, script])
    # The shell copies them, since a build folder may be an overlay that only the sandbox sees.
    # Old reports go first. That also makes Gradle run tests that it would call up to date.
    copy = """sh -c 'for f; do cp "$f" "$(mktemp -d "$0/XXXXXX")"; done' "$WF_BOT_REPORTS" {} +"""
    before = [f"{find} -exec rm {{}} + 2>/dev/null" for find in searches]
    after = [f"{find} -exec {copy} 2>/dev/null" for find in searches]
    return "; ".join([*setup, *before, f"({script}\n)\nwf_bot_code=$?", *after, "exit $wf_bot_code"])


def collect_reports(outbox: Path, output: str, root: Path) -> SuiteReport | None:
    """Gather the results of every runner that ran in the folder `root`. Raises BadReport."""
    output = output.replace(f"{root}/", "")
    files = junit.find_files(outbox / "reports", "*")
    reports = [junit.read_files([file for file in files if file.suffix == ".xml"])]
    reports += [runner_formats.read_jest_json(file, root) for file in files if file.suffix == ".json"]
    reports += [runner.read_output(output) for runner in RUNNERS if runner.read_output]
    reports.append(runner_formats.read_pytest(output, sum(file.name.startswith("pytest-") for file in files)))
    merged = junit.merge(reports)
    return merged if merged.tests else None


def find_early_stop(command: str, output: str) -> str | None:
    """Say which runner may have stopped at a failure and how to prevent that, if one did."""
    text = f"{' '.join(command.split())}\n{output}"
    for runner in RUNNERS:
        if runner.stopped_early and re.search(runner.stopped_early, text, re.MULTILINE):
            return f"{runner.name} may have stopped at a failing test ({runner.run_all})"
    return None
