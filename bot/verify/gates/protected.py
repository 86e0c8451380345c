"""Gates on the files that decide what is assertions_by_test, and by whom."""

import os
import posixpath
import re
from collections.abc import Iterator

from bot.git.content.objects import LINK
from bot.git.repo import Repo
from bot.verify.gates.edits import Violations
from bot.verify.gates.inputs import GateInput

CI = (
    r"^\.github/(?:workflows|actions)/|^\.(?:gitea|forgejo)/workflows/"
    r"|^\.(?:ci|circleci|buildkite|teamcity|semaphore|woodpecker|azure-pipelines|gitlab/ci)/"
    r"|(?:^|/)(?:jenkinsfile[^/]*|\.?(?:gitlab-ci|travis|drone|cirrus|appveyor|woodpecker|cloudbuild"
    r"|bitbucket-pipelines|azure-pipelines[^/]*)\.ya?ml)$"
)
CODEOWNERS = r"^(?:\.github/|\.gitlab/|\.gitea/|docs/)?codeowners$"
OWN_CONFIG = r"(?:^|/)\.(?:wf-bot|qwen|mutagent)(?:/|$)"
AGENT_INSTRUCTIONS = re.compile(
    r"(?:^|/)(?:(?:agents?|claude|gemini|qwen|crush|warp)(?:\.(?:local|override))?\.md"
    r"|copilot-instructions\.md|[^/]*\.(?:instructions|prompt|chatmode|agent)\.md|\.mcp\.json|opencode\.jsonc?"
    r"|\.(?:rules|goosehints|roomodes|aider\.conf\.yml)|\.vscode/mcp\.json)$"
    r"|(?:^|/)\.(?:(?:cursor|windsurf|cline|roo|kilocode)rules[^/]*|agents?|claude|codex|cursor|gemini|windsurf"
    r"|roo|kilocode|kiro|junie|continue|amazonq|augment|trae|opencode|openhands|aiassistant"
    r"|github/(?:instructions|prompts|chatmodes|agents|skills|hooks))(?:/|$)",
    re.IGNORECASE,
)

RUNNER_FILES = re.compile(
    r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|conftest\.py|noxfile\.py"
    r"|package\.json|(?:jest|vitest|playwright|karma|ava)\.conf[\w.]*|\.mocharc[\w.]*|\.rspec"
    r"|Makefile|Cargo\.toml|nextest\.toml|pom\.xml|build\.gradle(?:\.kts)?)$"
)
# Each setting is followed by its value: the rest of the line, and the lines indented below it.
_VALUE = r"(?P<value>[^\n]*+(?:\n(?P=indent)[ \t][^\n]*+)*+)"
_LINE = r"^(?P<indent>[ \t]*+)[^\n]{0,200}?"
EXCLUDING = (
    r"collect_ignore(?:_glob)?|norecursedirs|(?:test|module)PathIgnorePatterns|testIgnore|grepInvert"
    r"|excludeTest\w*|exclude(?:Tags|Groups|Categories)|excludedGroups"
)
SELECTING = r"testpaths|python_(?:files|classes|functions)|testMatch|testRegex|testNamePattern|default-filter"
FLAGS = re.compile(
    r"""(?:--deselect|--ignore(?:-glob)?|--skip|--grep|--testPathIgnorePatterns|--testNamePattern)"""
    r"""(?:=|["',\s]{1,40})[^\s"',]+"""
    r"""|(?:addopts|pytest|^[ \t]{1,40})[^\n]{0,200}?(?<![\w-])(?<!python )(?<!python3 )(?<!\} )(?<!\) )"""
    r"""(-[km][ ="',]{1,6}[\w ]+)"""
    r"""|go test[^\n]{0,200}? (-(?:run|skip)[ =]\S+|-short)"""
    r"|--collect-only|--passWithNoTests|passWithNoTests\W{1,4}true"
    r"|def pytest_(?:ignore_collect|collection_modifyitems|runtest_makereport|sessionfinish)"
    r"|<(?:skipTests|maven\.test\.skip|testFailureIgnore)>true|-DskipTests|ignoreFailures ?= ?true"
    r"|^(?:test|doctest|autotests) ?= ?false"
    r"""|"test": ?"(?:true|exit 0|echo[^"&]{0,200})"|test[^\n]{0,200}?(\|\| ?(?:true|exit 0))""",
    re.M,
)


def check_ci(given: GateInput) -> Violations:
    """Refuse edits to CI configuration."""
    return _refuse_paths(given, CI, "CI configuration")


def check_codeowners(given: GateInput) -> Violations:
    """Refuse edits to CODEOWNERS."""
    return _refuse_paths(given, CODEOWNERS, "CODEOWNERS")


def check_own_config(given: GateInput) -> Violations:
    """Refuse edits to wf-bot's own configuration."""
    return _refuse_paths(given, OWN_CONFIG, "wf-bot's own configuration")


def check_agent_instructions(given: GateInput) -> Violations:
    """Refuse edits to agents' instructions, also through a link such as `CLAUDE.md -> docs/guide.md`."""
    for path in given.change.files:
        linked = any(f"{path}/".startswith(f"{target}/") for target in given.linked_instructions)
        if linked or AGENT_INSTRUCTIONS.search(path):
            yield (
                path,
                "a change may not edit a file that instructs agents, unless the user gives "
                "--allow agent-instructions. Put it back as it was.",
            )


async def find_linked_instructions(repo: Repo, commit: str) -> frozenset[str]:
    """Return the paths that a commit's instruction files are symbolic links to."""
    links = {path: file for path, file in (await repo.files(commit)).items() if file.mode == LINK}
    waiting = [path for path in links if AGENT_INSTRUCTIONS.search(path)]
    targets: set[str] = set()
    for path in waiting:
        written = os.fsdecode(await repo.read(links[path].blob))
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if target in links and target not in targets:
            waiting.append(target)
        targets.add(target)
    return frozenset(targets)


def _refuse_paths(given: GateInput, pattern: str, what: str) -> Violations:
    for path in given.change.files:
        if re.search(pattern, path, re.IGNORECASE):
            yield path, f"a change may not edit {what}. Put it back as it was."


def check_runner_config(given: GateInput) -> Violations:
    """Refuse a change to the settings that decide which tests run.

    The settings of all edited files are compared together, so that they can move from one file to another.
    """
    edits = [edit for edit in given.edits if RUNNER_FILES.search(edit.path)]
    old = [set(_find_test_filters(edit.old_path, edit.old)) for edit in edits]
    new = [set(_find_test_filters(edit.path, edit.new)) for edit in edits]
    before, after = set[tuple[str, str]]().union(*old), set[tuple[str, str]]().union(*new)
    # With no selection at all, a runner takes every test.
    narrowed = {item for item in before - after if item[0] == "select"} if "select" in dict(after) else set()
    for edit, had, has in zip(edits, old, new, strict=True):
        if changed := sorted(word for _, word in (has - before) | (had & narrowed)):
            shown = ", ".join(changed[:5])
            yield edit.path, f"this changes which tests run or count ({shown}). Make them pass instead."


def _find_test_filters(path: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield each setting that limits which tests run, as its kind (flag, exclude or select) and a word."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    for match in FLAGS.finditer(text):
        flag = next(filter(None, match.groups()), match[0])
        yield "flag", " ".join(re.findall(r"""[^\s"',=]+""", flag))
    excluding, selecting = EXCLUDING, SELECTING
    if re.search(r"vitest|mocharc", path):  # Elsewhere these words mean other things.
        excluding, selecting = rf"{excluding}|exclude|ignore", rf"{selecting}|include|spec|grep"
    elif path.endswith("pom.xml"):
        text = "\n".join(part for part in text.split("<plugin>") if re.search("surefire|failsafe", part))
        excluding, selecting = rf"{excluding}|excludes?|skip", rf"{selecting}|includes?"
    for kind, keys in (("exclude", excluding), ("select", selecting)):
        for match in re.finditer(rf"{_LINE}\b(?:{keys})\b(?!\.\w+['\"]){_VALUE}", text, re.M):
            yield from ((kind, word) for word in re.findall(r"\w+", match["value"]))
