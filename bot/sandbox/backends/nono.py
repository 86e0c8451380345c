"""The sandbox for where bubblewrap does not work: Landlock on Linux and Seatbelt on macOS, through nono.

It cannot mount anything. It can only allow a command to read or write paths where they are.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

NAME = "Seatbelt" if sys.platform == "darwin" else "Landlock"
_LAUNCHER = Path(__file__).with_name("nono_launcher.py")
_PROBE = """
import os, socket, sys

def works(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True

secret, read_only = sys.argv[1:]
open("allowed", "w").close()
if works(open, secret) or works(open, read_only, "a"):
    sys.exit("it leaves files open")
if works(os.truncate, read_only, 0):
    sys.exit("it needs Linux 6.2 or later, to keep files from being emptied")
if works(os.chmod, read_only, 0o777) or not works(os.chmod, "allowed", 0o700):
    sys.exit("it cannot control who changes a file's mode")
if works(lambda: socket.socket().bind(("127.0.0.1", 0))):
    sys.exit("it leaves the network open")
"""


@dataclass
class NonoPolicy:
    """What a command may do. Of the paths that cover a file, the deepest decides."""

    cwd: Path
    network: bool
    readable: set[Path] = field(default_factory=set)
    writable: set[Path] = field(default_factory=set)
    hidden: set[Path] = field(default_factory=set)
    devices: set[Path] = field(default_factory=set)
    """Writable too, but shared with other programs: on Linux they cannot be listed or their modes changed."""
    sockets: set[Path] = field(default_factory=set)
    """Where the command may connect to Unix sockets, apart from where it can write."""
    variables: dict[str, str] = field(default_factory=dict)
    """Set only once the process is restricted, since they may lead to code that a model wrote."""

    def command(self, argv: list[str], scratch: Path) -> list[str]:
        """Return the arguments that run `argv` under this policy. `scratch` must not be writable."""
        hidden = _resolve_all(self.hidden)
        around_hidden = {parent for path in hidden for parent in path.parents}

        def without_hidden(paths: Iterable[Path]) -> Iterator[str]:
            """Landlock cannot make an exception within a folder, so the folder's other entries are named."""
            for path in paths:
                if path in hidden:
                    continue
                if path not in around_hidden:
                    yield str(path)
                    continue
                with suppress(OSError):
                    yield from without_hidden(child for child in path.iterdir() if not child.is_symlink())

        policy = {
            "readable": list(without_hidden(_resolve_all(self.readable))),
            "writable": list(without_hidden(_resolve_all(self.writable))),
            "devices": list(map(str, self.devices)),
            "sockets": list(map(str, _resolve_all(self.sockets))),
            "network": self.network,
            "cwd": str(self.cwd),
            "variables": self.variables,
            "import_from": _import_path(),
        }
        (scratch / "policy.json").write_text(json.dumps(policy))
        return [sys.executable, "-I", "-S", str(_LAUNCHER), str(scratch / "policy.json"), *argv]


def problem() -> str | None:
    """Return why nono cannot contain a command here, or None if it can."""
    return _probe(_import_path())


@cache
def _probe(_import_path: tuple[str, ...]) -> str | None:
    """Try what a sandboxed command must be unable to do, and return the problem, if any.

    The argument is only the cache's key: the result depends on where nono is imported from.
    """
    with tempfile.TemporaryDirectory(prefix="wf-bot-") as name:
        scratch = Path(name)
        tree, secret, read_only = scratch / "tree", scratch / "secret", scratch / "read-only"
        tree.mkdir()
        secret.touch()
        read_only.touch()
        policy = NonoPolicy(tree, network=False, readable={Path("/")}, writable={tree}, hidden={secret})
        argv = policy.command(
            [sys.executable, "-I", "-S", "-c", _PROBE, str(secret), str(read_only)], scratch
        )
        try:
            done = subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{NAME} does not work ({error})"
    if done.returncode == 0:
        return None
    reason = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
    return f"{NAME} does not work ({reason})"


def _import_path() -> tuple[str, ...]:
    """Return this process's module search path, for the launcher, which ignores the environment."""
    return (str(_LAUNCHER.parents[3]), *(str(Path(entry).absolute()) for entry in sys.path))


def _resolve_all(paths: Iterable[Path]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths}
