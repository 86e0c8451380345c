"""Sorts a checkout's ignored files: what a command needs, what is only litter, and what may be secret."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bot.core.secret_patterns import is_secret_path, may_be_secret

_LITTER = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage(\.[^.]+\.(pid)?\d+\..*)?|htmlcov"
    r"|\.nyc_output|\.eslintcache|\.tox|\.nox|.*\.pyc|\.DS_Store"
)
_BUILT = re.compile(
    r"build|dist|target|vendor|lib|out|_*gen(erated)?_*|.*\.egg-info|_?version\.py|\.pnp\..*js"
    r"|.*(\.(so|pyd|dylib|node|o|a|class|d\.ts|pb\.go)|_pb2(_grpc)?\.pyi?|[._]gen(erated)?\.\w+)"
)


def is_venv(path: Path) -> bool:
    return os.access(path / "pyvenv.cfg", os.R_OK)


def is_environment(path: Path) -> bool:
    """A folder of installed packages."""
    return path.resolve().name == "node_modules" or is_venv(path) or os.access(path / "conda-meta", os.R_OK)


def is_cache(name: str) -> bool:
    return bool(_LITTER.fullmatch(name))


def is_dot_secret(name: str) -> bool:
    """The stricter test, for names that are not ignored, where `secrets.py` is just code."""
    return name.startswith(".") and may_be_secret(name)


def looks_secret(name: str) -> bool:
    """For an untracked file that is not ignored, such as a stray `id_rsa`."""
    return is_dot_secret(name) or is_secret_path(name)


def find_secret_paths(folder: Path) -> Iterator[str]:
    """Outside git nothing is ignored, so only names can tell."""
    for parent, folders, files in os.walk(folder):
        hidden = [name for name in (*folders, *files) if looks_secret(name)]
        yield from (str(Path(parent, name).relative_to(folder)) for name in hidden)
        folders[:] = [
            name for name in folders if name not in hidden and not is_environment(Path(parent, name))
        ]


def is_offered(path: Path, *, agent: bool) -> bool:
    """The user's commands get all but what looks secret; an agent's, only what looks installed or built."""
    if is_environment(path):
        return True
    if may_be_secret(path.name) or is_cache(path.name) or os.path.lexists(path / ".git"):
        return False
    return not agent or bool(_BUILT.fullmatch(path.name))
