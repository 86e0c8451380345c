"""Gates on the files that decide what is checked, and by whom. Only the user can open them."""

import os
import posixpath
import re
from collections.abc import Collection

from bot.core.data.recipes import Recipe
from bot.core.globs import path_filter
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

_PROTECTED = {
    "ci": (re.compile(CI, re.IGNORECASE), "CI configuration"),
    "codeowners": (re.compile(CODEOWNERS, re.IGNORECASE), "CODEOWNERS"),
    "wf-bot-config": (re.compile(OWN_CONFIG, re.IGNORECASE), "wf-bot's own configuration"),
    "agent-instructions": (AGENT_INSTRUCTIONS, "a file that instructs agents"),
}
"""By gate, the paths that it protects and what they are."""
_WARNING = re.compile(
    r"(?i)\b(?:not|never|no|except|without|leave|keep|follow|following|see|read|says?|described|per)\b|n't\b"
)
"""Words that show that a sentence names a file for another purpose than to have it edited."""


def check_protected(gate: str, given: GateInput) -> Violations:
    """Refuse edits to the files that this gate protects, unless the user has opened them."""
    for path in given.change.files:
        if _is_closed(gate, path, given.recipe, given.linked_instructions, is_site=path in given.sites):
            yield path, f"a change may not edit {_PROTECTED[gate][1]}. Put it back as it was."


def find_closed_gate(path: str, recipe: Recipe, linked: Collection[str] = ()) -> str | None:
    """Return the gate that would refuse every edit to this file of a site, or None.

    `linked` is the result of `find_linked_instructions`.
    """
    gates = (gate for gate in _PROTECTED if gate not in recipe.allow)
    return next((gate for gate in gates if _is_closed(gate, path, recipe, linked, is_site=True)), None)


def names_protected_place(glob: str) -> bool:
    """Tell whether a glob names a protected file, or a folder such as `.github` that exists to hold them.

    A glob that only takes them in, such as `*.md` or `src`, does not.
    """
    path = glob.removeprefix("./").removeprefix("/").rstrip("/")
    return bool(re.match(r"\.git(?:hub|lab|ea)(?:/|$)", path)) or any(
        pattern.search(path) or pattern.search(f"{path}/") for pattern, _ in _PROTECTED.values()
    )


def _is_closed(gate: str, path: str, recipe: Recipe, linked: Collection[str], *, is_site: bool) -> bool:
    """Tell whether a gate protects a file, also through a link such as `CLAUDE.md -> docs/guide.md`."""
    is_linked = gate == "agent-instructions" and any(f"{path}/".startswith(f"{each}/") for each in linked)
    if not (is_linked or _PROTECTED[gate][0].search(path)):
        return False
    opened = [*recipe.opened, *(_find_named_places(recipe.goal) if is_site else ())]
    return gate == "wf-bot-config" or not (opened and path_filter(opened)(path))


def _find_named_places(goal: str) -> list[str]:
    """Return the protected files and folders that a goal asks to have edited."""
    sentences = (each for each in re.split(r"[.;!?]\s|\n", goal) if not _WARNING.search(each))
    words = (word.rstrip(".") for each in sentences for word in re.findall(r"[\w./*-]+", each))
    return [word for word in words if names_protected_place(word)]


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
