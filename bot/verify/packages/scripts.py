"""Writes the shell scripts that lock and install a project's dependencies."""

import shlex
from collections.abc import Iterable
from typing import Any

from bot.verify.packages.dependencies import look_up, parse_manifest
from bot.verify.packages.package_managers import GO, PIP, POETRY, UV
from bot.verify.packages.projects import Project

_FIND_PYTHON = (
    "python=$(ls .venv/bin/python venv/bin/python 2>/dev/null | head -n 1); python=${python:-python3}"
)
_USE_ACTIVE_VENV = (
    'test -d .venv || export UV_PROJECT_ENVIRONMENT="${UV_PROJECT_ENVIRONMENT:-${VIRTUAL_ENV:-.venv}}"'
)
_UV_OPTIONS = {("project", "optional-dependencies"): "--extra", ("dependency-groups",): "--group"}


def build_lock_script(project: Project, *, unfinished: bool = False) -> str:
    """Return a script that updates a project's lock file and verifies it.

    An `unfinished` tree may not import its new packages yet, so Go must not tidy them away.
    """
    manager, lock = project.manager, project.manager.lock
    if manager is UV:
        # What is locked already and has no wheel can only be built. Nothing new is.
        packages = (each for each in _list_locked(project.lock) if "sdist" in each and "wheels" not in each)
        lock += _format_words(f"--no-binary-package={each['name']}" for each in packages)
    elif manager is GO and unfinished:
        modules = _format_words(f"{each.name}@{each.version}" for each in project.added)
        lock = f"go get --{modules}" if modules else "go mod download"
    return _join_steps(project, lock, manager.verify)


def build_install_script(project: Project, *, sandboxed: bool) -> str:
    """Return a script that brings a copy of the user's environment up to date with a project."""
    manager = project.manager
    if manager is PIP:
        return _build_pip_script(project, sandboxed=sandboxed)
    if manager not in (UV, POETRY):
        return _join_steps(project, manager.install)
    # An exact sync would also remove the test tools that the user installed by other means.
    old, new = ({each["name"] for each in _list_locked(text)} for text in (project.old_lock, project.lock))
    gone = _format_words(sorted(old - new))
    if manager is POETRY:
        remove = f"poetry run python -m pip uninstall --yes{gone}"
        return _join_steps(project, manager.install, remove if gone else "")
    sections = {each.section for each in project.added if each.section[:-1] in _UV_OPTIONS}
    options = _format_words(sorted(f"{_UV_OPTIONS[keys[:-1]]}={keys[-1]}" for keys in sections))
    remove = f'uv pip uninstall --python "${{UV_PROJECT_ENVIRONMENT:-.venv}}"{gone}'
    return _join_steps(project, _USE_ACTIVE_VENV, manager.install + options, remove if gone else "")


def _build_pip_script(project: Project, *, sandboxed: bool) -> str:
    wanted = [each for each in project.after.requirements if each.section[:1] != ("build-system",)]
    added = [each for each in project.added if each in wanted]
    gone = sorted(project.before.names - project.after.names)
    if not (added or gone):
        return ""
    # A removed package comes back if one of the project's other requirements needs it.
    needed = [each for each in wanted if gone and each.section in ((), ("project", "dependencies"))]
    requirements = _format_words(sorted({each.text or each.name for each in (*added, *needed)}))
    return _join_steps(
        project,
        _FIND_PYTHON,
        "" if sandboxed else "export PIP_REQUIRE_VIRTUALENV=true",  # Only virtual environments are copied.
        '"$python" -m pip --version || "$python" -m ensurepip',
        f'"$python" -m pip uninstall --yes{_format_words(gone)} || true' if gone else "",
        PIP.install + requirements if requirements else "",
    )


def _list_locked(lock: str) -> list[dict[str, Any]]:
    packages = look_up(parse_manifest("uv.lock", lock), "package")
    return [each for each in packages if look_up(each, "name")] if isinstance(packages, list) else []


def _format_words(words: Iterable[str]) -> str:
    return "".join(f" {shlex.quote(word)}" for word in words)


def _join_steps(project: Project, *steps: str) -> str:
    enter = f"cd {shlex.quote(f'./{project.folder}')}"
    return f"({' && '.join(f'{{ {step}; }}' for step in (enter, *steps) if step)})"
