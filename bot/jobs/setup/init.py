"""The init job: writes a short configuration and the GitHub workflows, and overwrites nothing."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import yaml

from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.core.library import BUILT_IN, FOLDER
from bot.core.settings.loading import CONFIG_FILE_NAMES, find_config_file
from bot.git.repo import Repo
from bot.jobs.setup.projects import TestSetup, detect_test_setups
from bot.syntax.languages import detect_grammar
from bot.workspace.folder_tree import FolderTree

TEMPLATES = BUILT_IN / "github"
PLACEHOLDER = "OWNER/wf-bot@main"
CI_NAMES = '["CI"]'
INSTALL_HERE = "      # Install here what your checks need.\n"
SETUP_PYTHON = """\
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.x"
"""
ADDRESS = re.compile(r"([\w.-]+/[\w.-]+)@([\w./-]+)", re.ASCII)
ON_GITHUB = re.compile(r"[\w+]+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")
NOT_CODE = ("json", "yaml", "toml", "html", "css", "markdown")


@dataclass(frozen=True)
class InitResult:
    languages: list[str]
    checks: list[str]
    action: str
    written: list[str]
    kept: list[str]


async def init(repo: Repo, action: str | None, *, workflows: bool) -> InitResult:
    """Detect how the repository is tested, and write the configuration and workflows that it lacks."""
    action = action or find_action_address(distribution("wf-bot").read_text("direct_url.json"))
    if not ADDRESS.fullmatch(action):
        raise Refused(f'--action is "{action}", but must be OWNER/REPOSITORY@REF.')
    root = repo.root
    paths = await FolderTree(repo, root).paths()
    tests = detect_test_setups(root, paths)
    files = {
        find_config_file(root / FOLDER) or root / FOLDER / CONFIG_FILE_NAMES[0]: render_config(tests, action)
    }
    ci = find_ci_workflows(root)
    for template in sorted(TEMPLATES.glob("*.yml")) if workflows else ():
        files[root / ".github" / "workflows" / template.name] = render_workflow(template, tests, action, ci)
    if outside := [path for path in files if not path.parent.resolve().is_relative_to(root)]:
        raise Refused(f"{outside[0].parent} is a link that leads out of the repository. Nothing was written.")
    kept = [path for path in files if os.path.lexists(path)]
    written = [path for path in files if path not in kept]
    for path in written:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(files[path])
    languages = Counter(
        language for language in map(detect_grammar, paths) if language not in (None, *NOT_CODE)
    )
    return InitResult(
        [str(language) for language, _ in languages.most_common()],
        [each.check for each in tests],
        action,
        *([str(path.relative_to(root)) for path in group] for group in (written, kept)),
    )


def find_action_address(direct_url: str | None) -> str:
    """Return OWNER/REPOSITORY@COMMIT if wf-bot was installed from GitHub, or else a placeholder."""
    origin = json.loads(direct_url or "{}")
    found, commit = ON_GITHUB.fullmatch(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    return f"{found[1]}@{commit}" if found and commit else PLACEHOLDER


def render_config(tests: Sequence[TestSetup], action: str) -> str:
    """Return the text of a new config.yml."""
    schema = f"https://raw.githubusercontent.com/{action.replace('@', '/')}/schemas/config.json"
    checks = yaml.safe_dump({"checks": [each.check for each in tests]}, width=1000, allow_unicode=True)
    return (
        ("" if action == PLACEHOLDER else f"# yaml-language-server: $schema={schema}\n")
        + "# What every change must pass.\n"
        + (checks if tests else "# checks:\n# - make test\n")
        + "\n# By default the model is chosen by the key in the environment.\n# model: PROVIDER:NAME\n"
        + "\n# Stop a run after this many US dollars.\n# max_cost: 5\n"
    )


def find_ci_workflows(root: Path) -> list[str]:
    """List the names of the repository's own workflows that a pull request or a push starts."""
    names = []
    for path in sorted(root.glob(".github/workflows/*.y*ml")):
        with suppress(Refused, yaml.YAMLError, AttributeError):
            workflow = yaml.safe_load(read_text(path))
            triggers = workflow.get(True) or workflow.get("on")  # YAML 1.1 reads the key `on` as true.
            if re.search(r"\b(pull_request|push)\b", str(triggers)) and not path.name.startswith("wf-bot"):
                names.append(str(workflow.get("name") or path.relative_to(root).as_posix()))
    return names


def render_workflow(template: Path, tests: Sequence[TestSetup], action: str, ci: Sequence[str]) -> str:
    """Fill a GitHub workflow template with the Action's address and the install steps."""
    steps = SETUP_PYTHON if any(each.python for each in tests) else ""
    if commands := [line for each in tests for line in each.install]:
        steps += "      - run: |\n" + "".join(f"          {line}\n" for line in commands)
    text = read_text(template).replace(CI_NAMES, json.dumps(ci, ensure_ascii=False) if ci else CI_NAMES)
    return text.replace(PLACEHOLDER, action).replace(INSTALL_HERE, INSTALL_HERE + steps)


def describe(done: InitResult) -> str:
    """Say what `init` found and wrote, and what the user should do next."""
    lines = [f"Languages: {', '.join(done.languages) or 'none found'}"]
    lines += [f"Tests: {check}" for check in done.checks or ["none found"]]
    lines += [f"Wrote {path}" for path in done.written] + [f"Kept {path} as it is" for path in done.kept]
    steps = (
        [] if done.checks else [f"Put your test command under `checks` in {FOLDER}/{CONFIG_FILE_NAMES[0]}."]
    )
    steps.append("Set ANTHROPIC_API_KEY or OPENAI_API_KEY, and run `wf-bot doctor`.")
    if any(path.startswith(".github") for path in done.written):
        if done.action == PLACEHOLDER:
            steps.append(f"In the workflows, replace {PLACEHOLDER} with where wf-bot is on GitHub.")
        steps += [
            "Give the workflows the key: `gh secret set WF_BOT_API_KEY`.",
            'For migrations, turn on "Allow GitHub Actions to create and approve pull requests" in the '
            "repository's Settings > Actions > General.",
        ]
    if done.written:
        steps.append("Commit and push the new files.")
    return "\n".join([*lines, "", "Next:", *(f"  {n}. {step}" for n, step in enumerate(steps, 1))])
