"""Restricts its own process with nono, then becomes the command. `nono.py` starts it as a script.

A restriction cannot be lifted, so it needs a process of its own. The arguments are a JSON file with the
policy, and the command. Nothing of wf-bot is imported.
"""

import ctypes
import errno
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_CANNOT_START = 126
_CAPABILITY_VERSION = 0x20080522
"""_LINUX_CAPABILITY_VERSION_3, from capset(2)."""


def restrict(policy: dict[str, Any]) -> None:
    """Apply the policy's file and network limits to this process, for good."""
    import nono_py  # Found only once `main` has set the search path.

    allowed = nono_py.CapabilitySet()
    for name, mode in ("readable", nono_py.AccessMode.READ), ("writable", nono_py.AccessMode.READ_WRITE):
        for path in policy[name]:
            with suppress(OSError, ValueError):  # A path that has gone meanwhile stays closed.
                (allowed.allow_path if Path(path).is_dir() else allowed.allow_file)(path, mode)
    if not policy["network"]:
        allowed.block_network()
    if sys.platform == "darwin":
        # Landlock leaves these open. Seatbelt needs them to follow /etc and /var, and for multiprocessing.
        allowed.platform_rule("(allow file-read-metadata)")
        allowed.platform_rule("(allow ipc-posix-sem*)")
    else:
        if not policy["network"]:
            forbid_sockets_and_daemons()
        drop_capabilities()
    nono_py.apply(allowed)


def forbid_sockets_and_daemons() -> None:
    """Block what Landlock allows: UDP, Unix sockets, and leaving the process group."""
    import pyseccomp

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in "socket", "io_uring_setup", "setsid", "setpgid":
        rules.add_rule(pyseccomp.ERRNO(errno.EACCES), call)
    rules.load()


def drop_capabilities() -> None:
    """Drop root's privileges, with which a command could read a disk or another process's keys."""
    header, empty_sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, empty_sets) != 0:
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")


def main(policy_file: str, *argv: str) -> None:
    """Apply the policy in the file, then replace this process with the command."""
    policy = json.loads(Path(policy_file).read_text())
    sys.path += policy["import_from"]
    try:
        restrict(policy)
        os.chdir(policy["cwd"])
    except (ImportError, OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        sys.exit(_CANNOT_START)
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], argv, os.environ | policy["variables"])


if __name__ == "__main__":
    main(*sys.argv[1:])
