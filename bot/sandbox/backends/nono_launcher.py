"""Starts a command in a process that nono has restricted. `nono.py` runs this as a script.

A restriction cannot be lifted, so it needs a process of its own. The arguments are a JSON file with the
policy, and the command. Libraries are found only once `main` has set the search path.
"""

import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

_CANNOT_START = 126


def restrict(policy: dict[str, Any]) -> None:
    """Apply the policy's file and network limits to this process, for good."""
    import nono_py

    allowed = nono_py.CapabilitySet()
    modes = dict.fromkeys(("writable", "devices"), nono_py.AccessMode.READ_WRITE)
    for name, mode in {"readable": nono_py.AccessMode.READ, **modes}.items():
        for path in policy[name]:
            with suppress(OSError, ValueError):  # A path that has gone meanwhile stays closed.
                (allowed.allow_path if Path(path).is_dir() else allowed.allow_file)(path, mode)
    if not policy["network"]:
        allowed.block_network()
    if sys.platform == "darwin":
        # Landlock leaves these open. Seatbelt needs them to follow /etc and /var, and for multiprocessing.
        allowed.platform_rule("(allow file-read-metadata)")
        allowed.platform_rule("(allow ipc-posix-sem*)")
    nono_py.apply(allowed)


def become_command(policy: dict[str, Any], argv: Sequence[str]) -> NoReturn:
    """Replace this process with the command."""
    os.chdir(policy["cwd"])
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], list(argv), os.environ | policy["variables"])


def supervise_command(policy: dict[str, Any], argv: Sequence[str]) -> int:
    """Run the command with the further limits that it needs on Linux, and return its exit code."""
    from bot.sandbox.backends import linux_limits
    from bot.sandbox.backends.supervisor import Supervisor

    readable, writable, sockets = (
        list(map(Path, policy[name])) for name in ("readable", "writable", "sockets")
    )

    def start() -> NoReturn:
        linux_limits.forbid_calls(network=policy["network"])
        restrict(policy)
        linux_limits.limit_paths(readable + writable, writable + sockets)
        become_command(policy, argv)

    linux_limits.drop_capabilities()
    return Supervisor(writable, writable + sockets, one_session=not policy["network"]).run(start)


def main(policy_file: str, *argv: str) -> None:
    """Run the command under the policy in the file, and exit as it does."""
    policy = json.loads(Path(policy_file).read_text())
    sys.path += policy["import_from"]
    try:
        if sys.platform == "linux":
            sys.exit(supervise_command(policy, argv))
        restrict(policy)
        become_command(policy, argv)
    except (ImportError, OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        sys.exit(_CANNOT_START)


if __name__ == "__main__":
    main(*sys.argv[1:])
