"""The gates on a model's dependencies: it names packages of the project's registry, and locks nothing."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

from bot.core.data.changes import Change, Entry
from bot.core.data.recipes import Recipe
from bot.git.content.secret_files import find_secret_files
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_lock_file
from bot.verify.gates import GATE_NAMES, LOCK_FILES_GATE, PACKAGE_SOURCES_GATE, GateFailure, Gates
from bot.verify.gates.secrets import mask_secrets
from bot.verify.packages.dependencies import flatten, parse_manifest, read_before_and_after, read_text
from bot.verify.packages.manifests import is_package_settings

_LOCK_FILE_GATES = ("secrets", "mode")
"""A lock file may be of any size and form, but a registry's token is easily written into one."""
_SOURCE_SETTING = re.compile(
    r"(?i)://|registr|index|find-links|proxy|mirror|^source\.|^patch\.|^paths\b|config *="
)


async def find_package_failures(
    repo: Repo, entries: Sequence[Entry], allow: Container[str]
) -> list[GateFailure]:
    """Return a failure for each lock file that the entries write, and each new source of packages."""
    failures: list[GateFailure] = []
    if LOCK_FILES_GATE not in allow:
        message = (
            "only the package manager writes a lock file, once the change is approved. "
            "Put it back as it was, and edit only the manifest."
        )
        written = (entry.path for entry in entries if entry.new and is_lock_file(entry.path))
        failures += (GateFailure(LOCK_FILES_GATE, path, message) for path in written)
    if PACKAGE_SOURCES_GATE not in allow:
        settings = [(entry.path, entry.old) for entry in entries if is_package_settings(entry.path)]
        secret = await find_secret_files(repo, settings)
        for entry in entries:
            if entry.path in secret:
                message = "these settings hold a secret, so no reviewer could see the edit. Put them back."
                failures.append(GateFailure(PACKAGE_SOURCES_GATE, entry.path, message))
            elif sources := await _find_new_sources(repo, entry):
                message = (
                    f"`{mask_secrets(min(sources))[:200]}` says where to get packages. Give only a name and "
                    "a version from the project's own registry, with no URL, path, alias or option."
                )
                failures.append(GateFailure(PACKAGE_SOURCES_GATE, entry.path, message))
    return failures


async def gate_lock_files(repo: Repo, recipe: Recipe, change: Change) -> list[GateFailure]:
    """Run the gates that apply to a package manager's output on a change's lock files."""
    waived = [name for name in GATE_NAMES if name not in _LOCK_FILE_GATES]
    gates = Gates(repo, replace(recipe, allow=(*recipe.allow, *waived)))
    locks = tuple(entry for entry in change.entries if is_lock_file(entry.path))
    return await gates.find_failures(Change(change.base, locks)) if locks else []


async def _find_new_sources(repo: Repo, entry: Entry) -> frozenset[str]:
    if not is_package_settings(entry.path):
        before, after = await read_before_and_after(repo, entry)
        return after.sources - before.sources
    old, new = [_read_settings(entry.path, await read_text(repo, file)) for file in (entry.old, entry.new)]
    # Without its registry, a private package's name would be looked up in the public one.
    return frozenset(filter(_SOURCE_SETTING.search, old ^ new if entry.old and entry.new else new))


def _read_settings(path: str, text: str) -> set[str]:
    if path.endswith((".toml", ".yml", "/config")):
        return set(flatten((), parse_manifest(path, text)))
    return {line.strip() for line in text.splitlines() if not line.lstrip().startswith(("#", ";"))}
