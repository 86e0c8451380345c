"""The limits that a process takes on under Linux, beyond those that nono sets. None can be lifted."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyseccomp
from pyseccomp import ERRNO, MASKED_EQ, NE, Arg

_LIBC = ctypes.CDLL(None, use_errno=True)
_CAPABILITY_VERSION = 0x20080522
"""_LINUX_CAPABILITY_VERSION_3, from capset(2)."""

_EXTENDED_ATTRIBUTES = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_NEWER_CALLS = (425, 452, 463, 466, 469)
"""io_uring_setup, fchmodat2, setxattrat, removexattrat and file_setattr, which libseccomp may not know by
name. Each can change metadata, and programs do without them, as they must on an older kernel."""
_ATTRIBUTE_IOCTLS = (0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685, 0x800C6613)
"""These set a file's flags, project, generation (two ways), verity and encryption, even if it is open only
for reading."""
_NEW_LISTENER = 8
"""SECCOMP_FILTER_FLAG_NEW_LISTENER. With a listener of its own, a command could answer for its supervisor."""
_SYSTEM_V_IPC = "shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl"
_SOCKET_TYPE_MASK = 0xF

# From linux/landlock.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_READ_DIR, _REFER, _RESOLVE_UNIX = 1 << 3, 1 << 13, 1 << 16
_FIRST_VERSION_WITH_RESOLVE_UNIX = 9


def call_libc(name: str, *arguments: object) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    result: int = getattr(_LIBC, name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def drop_capabilities() -> None:
    """Drop root's privileges, with which a command could read a disk or another process's keys."""
    call_libc("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def forbid_calls(*, network: bool) -> None:
    """Forbid the ways to change metadata that the supervisor does not handle.

    Without the network, also forbid sockets, reaching other processes, and leaving the session.
    """
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in _EXTENDED_ATTRIBUTES.split():  # Tools take this for a file system that has none.
        rules.add_rule(ERRNO(errno.ENOTSUP), name)
    for request in _ATTRIBUTE_IOCTLS:
        rules.add_rule(ERRNO(errno.ENOTSUP), "ioctl", Arg(1, MASKED_EQ, 0xFFFFFFFF, request))
    for number in _NEWER_CALLS:
        rules.add_rule(ERRNO(errno.ENOSYS), number)
    denied = ERRNO(errno.EACCES)
    rules.add_rule(denied, "seccomp", Arg(1, MASKED_EQ, _NEW_LISTENER, _NEW_LISTENER))
    if not network:
        for name in ("socket", "setsid", *_SYSTEM_V_IPC.split()):
            rules.add_rule(denied, name)
        for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:  # Either end of such a pair can send to any path.
            rules.add_rule(denied, "socketpair", Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, kind))
        rules.add_rule(denied, "prlimit64", Arg(0, NE, 0), Arg(2, NE, 0))
        rules.add_rule(ERRNO(errno.ENOSYS), "pidfd_send_signal")  # Programs then use the supervised `kill`.
    rules.load()


def limit_paths(listable: Iterable[Path], sockets: Iterable[Path]) -> None:
    """Add Landlock rules that nono cannot express: where to list folders, and where to reach Unix sockets.

    The second takes Linux 7.1. Every set of rules forbids moving files between folders unless it allows
    that, so this one does, and leaves the decision to nono's.
    """
    version = call_libc("syscall", _CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)
    resolve = _RESOLVE_UNIX if version >= _FIRST_VERSION_WITH_RESOLVE_UNIX else 0
    handled = struct.pack("Q", _READ_DIR | _REFER | resolve)
    ruleset = call_libc("syscall", _CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    rules = [(Path("/"), _REFER), *((path, _READ_DIR) for path in listable if path.is_dir())]
    for path, rights in rules + [(path, resolve) for path in sockets if resolve]:
        with suppress(FileNotFoundError, PermissionError):  # A path that has gone meanwhile stays closed.
            held = os.open(path, os.O_PATH)
            call_libc("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, held), 0)
            os.close(held)
    call_libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
