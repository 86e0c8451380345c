"""Classifies ignored files as installed packages, build outputs, caches or possible secrets."""

import os
import re
from pathlib import Path

from bot.core.secrets.patterns import is_secret_path, may_be_secret

_CACHE = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage(\.[^.]+\.(pid)?\d+\..*)?|htmlcov"
    r"|\.nyc_output|\.eslintcache|\.tox|\.nox|.*\.pyc|\.DS_Store"
)
_BUILT = re.compile(
    r"build|dist|target|vendor|lib|out|_*gen(erated)?_*|.*\.egg-info|_?version\.py|\.pnp\..*js"
    r"|.*(\.(so|pyd|dylib|node|o|a|class|d\.ts|pb\.go)|_pb2(_grpc)?\.pyi?|[._]gen(erated)?\.\w+)"
)


def is_venv(path: Path) -> bool:
    """Tell whether the folder is a Python virtual environment."""
    return os.access(path / "pyvenv.cfg", os.R_OK)


def is_environment(path: Path) -> bool:
    """Tell whether the folder holds installed packages: node_modules, a venv or a conda environment."""
    return path.resolve().name == "node_modules" or is_venv(path) or os.access(path / "conda-meta", os.R_OK)


def is_cache(name: str) -> bool:
    """Tell whether a file or folder name is that of a tool's cache or report, such as `__pycache__`."""
    return bool(_CACHE.fullmatch(name))


def is_dot_secret(name: str) -> bool:
    """Tell whether a name starts with a dot and suggests a secret: `.env`, but not `secrets.py`."""
    return name.startswith(".") and may_be_secret(name)


def looks_secret(name: str) -> bool:
    """Tell whether an untracked file's name suggests a secret, such as `.env` or `id_rsa`."""
    return is_dot_secret(name) or is_secret_path(name)


def may_use(path: Path, *, agent: bool) -> bool:
    """Tell whether a command may use this ignored path.

    The user's commands get all but secrets and caches. An agent's get only what looks installed or built.
    """
    if is_environment(path):
        return True
    if may_be_secret(path.name) or is_cache(path.name) or os.path.lexists(path / ".git"):
        return False
    return not agent or bool(_BUILT.fullmatch(path.name))
