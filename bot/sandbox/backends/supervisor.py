"""Runs a command under Landlock as a child process, and decides the system calls that Landlock cannot.

Landlock lets a process change the mode, owner and times of any file, connect to any Unix socket and,
before Linux 6.12, kill any of the user's processes. The kernel stops the command at each such call and asks
this process (see seccomp_unotify(2)).

A change is made here, on a descriptor that was checked, so the command gains nothing by swapping a path or
a link meanwhile. A connection cannot be made here, since containers forbid taking another process's socket.
It is checked and then let through, and `linux_limits.limit_paths` closes that race where the kernel can.
"""

import ctypes
import errno
import os
import re
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pyseccomp

from bot.sandbox.backends.linux_limits import call_libc

_ARGUMENTS = {
    "chmod": "path mode",
    "fchmod": "fd mode",
    "fchmodat": "fd path mode",
    "chown": "path user group",
    "lchown": "link user group",
    "fchown": "fd user group",
    "fchownat": "fd path user group flags",
    "utime": "path utimbuf",
    "utimes": "path timevals",
    "futimesat": "fd path timevals",
    "utimensat": "fd path timespecs flags",
    "connect": "socket address length",
    "kill": "process",
}
"""The supervised calls. A `link` is a path whose last part is not followed."""
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_PATH_MAX, _SOCKADDR_UN_BYTES = 4096, 110
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_CONTINUE = 1
"""SECCOMP_USER_NOTIF_FLAG_CONTINUE, with which the kernel makes the call after all."""
_OWN_PROCESS = re.compile(rb"\A/(proc/(self|thread-self)|dev(?=/fd/))(?=/)")


@dataclass(frozen=True)
class _StoppedCall:
    """A system call at which a thread of the command waits, with its arguments by name."""

    thread: int
    arguments: dict[str, int]

    def read(self, name: str, size: int) -> bytes:
        """Read up to `size` bytes of what an argument points to."""
        with Path(f"/proc/{self.thread}/mem").open("rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, self.arguments[name])

    def read_struct(self, name: str, size: int) -> bytes | None:
        """Read exactly `size` bytes, or return None for a null pointer."""
        return self.read(name, size).ljust(size, b"\0") if self.arguments[name] else None

    def read_path(self) -> bytes:
        """Return the path that the call names, or b"" if it acts on its descriptor."""
        name = "link" if "link" in self.arguments else "path"
        if not self.arguments.get(name):
            return b""
        path = self.read(name, _PATH_MAX).partition(b"\0")[0]
        if not (path or self.arguments.get("flags", 0) & _AT_EMPTY_PATH):
            raise OSError(errno.ENOENT, "the path is empty")
        return path

    @contextmanager
    def open_within(self, path: bytes, places: Sequence[Path]) -> Iterator[bytes]:
        """Find the file as the thread would, and yield a name that cannot come to mean another.

        Raise PermissionError unless it is in one of the places.
        """
        process, fd = b"/proc/%d" % self.thread, ctypes.c_int(self.arguments.get("fd", _AT_FDCWD)).value
        start = process + (b"/cwd" if fd == _AT_FDCWD else b"/fd/%d" % fd)
        is_link = "link" in self.arguments or self.arguments.get("flags", 0) & _AT_SYMLINK_NOFOLLOW
        whole = os.path.join(start, _OWN_PROCESS.sub(process, path)) if path else start  # noqa: PTH118
        held = os.open(whole, os.O_PATH | (os.O_NOFOLLOW if path and is_link else 0))
        try:
            name = f"/proc/self/fd/{held}"
            real = Path(name).readlink()
            # A pipe has no path, and a file in memory has no name.
            if real.is_absolute() and os.fstat(held).st_nlink and not any(map(real.is_relative_to, places)):
                raise OSError(errno.EPERM, "it is outside the sandbox")
            yield name.encode()
        finally:
            os.close(held)


def _change_metadata(call: _StoppedCall, writable: Sequence[Path]) -> None:
    arguments = call.arguments
    with call.open_within(call.read_path(), writable) as file:
        if "mode" in arguments:
            call_libc("chmod", file, ctypes.c_uint(arguments["mode"]))
        elif "user" in arguments:
            call_libc("chown", file, ctypes.c_uint(arguments["user"]), ctypes.c_uint(arguments["group"]))
        elif "utimbuf" in arguments:
            call_libc("utime", file, call.read_struct("utimbuf", 16))
        elif "timevals" in arguments:
            call_libc("utimes", file, call.read_struct("timevals", 32))
        else:
            call_libc("utimensat", _AT_FDCWD, file, call.read_struct("timespecs", 32), 0)


def _require_own_socket(call: _StoppedCall, sockets: Sequence[Path]) -> None:
    address = call.read("address", min(ctypes.c_uint(call.arguments["length"]).value, _SOCKADDR_UN_BYTES))
    if address[:2] == struct.pack("H", socket.AF_UNIX) and (path := address[2:].partition(b"\0")[0]):
        with call.open_within(path, sockets):
            pass


def _require_own_process(call: _StoppedCall) -> None:
    """Refuse a `kill` of a process, or of a process group, outside the caller's session."""
    target = ctypes.c_int(call.arguments["process"]).value
    if call.thread == os.getpid() or target in (0, -os.getpgid(call.thread)):
        return
    if target == -1 or os.getsid(abs(target)) != os.getsid(call.thread):
        raise OSError(errno.ESRCH, "it is outside the sandbox")


class Supervisor:
    """Lets a command change metadata only under `writable`, and connect only to sockets under `sockets`.

    A command that must stay in `one_session` can kill only the processes of that session.
    """

    def __init__(self, writable: Sequence[Path], sockets: Sequence[Path], *, one_session: bool) -> None:
        self._writable, self._sockets = writable, sockets
        self._names = {pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name): name for name in _ARGUMENTS}
        self._filter = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        for number, name in self._names.items():
            if one_session or name != "kill":
                self._filter.add_rule(pyseccomp.NOTIFY, number)

    def run(self, become_command: Callable[[], NoReturn]) -> int:
        """Call the function in a child process, end all that it leaves running, and return its exit code."""
        call_libc("prctl", _PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        # wf-bot stops a command by killing its process group, which `timeout` and `setsid` leave.
        # That also kills the parent of this process, and the kernel then sends the signal.
        signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
        call_libc("prctl", _PR_SET_PDEATHSIG, *map(ctypes.c_ulong, (signal.SIGHUP, 0, 0, 0)))
        # A filter binds the thread that loads it and what that starts later, so this thread is free of it.
        forked = threading.Event()
        threading.Thread(target=self._serve, args=(forked,), daemon=True).start()
        self._filter.load()
        if (command := os.fork()) == 0:
            become_command()
        forked.set()
        with suppress(PermissionError):  # To outlive the command when its process group is killed.
            os.setsid()
        try:
            while (ended := os.wait())[0] != command:
                pass
        finally:
            _kill_descendants()
        code = os.waitstatus_to_exitcode(ended[1])
        return code if code >= 0 else 128 - code

    def _serve(self, forked: threading.Event) -> None:
        forked.wait()
        while True:
            with suppress(OSError):  # A signal has interrupted the call.
                self._filter.respond_notify(self._answer(self._filter.receive_notify()))

    def _answer(self, request: pyseccomp.Notification) -> pyseccomp.NotificationResponse:
        name, error, flags = self._names[request.syscall], 0, 0
        call = _StoppedCall(
            request.pid, dict(zip(_ARGUMENTS[name].split(), request.syscall_args, strict=False))
        )
        try:
            if name == "connect":
                _require_own_socket(call, self._sockets)
                flags = _CONTINUE
            elif name == "kill":
                _require_own_process(call)
                flags = _CONTINUE
            else:
                _change_metadata(call, self._writable)
        except OSError as failure:
            error = failure.errno or errno.EPERM
        except OverflowError:
            error = errno.EFAULT
        return pyseccomp.NotificationResponse(error=-error, flags=flags, id=request.id, val=0)


def _kill_descendants() -> None:
    """Kill this process's children until it has none. It inherits theirs, and every daemon."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for status in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                        # This call is supervised too. `os.kill` would hold the GIL that the answer needs.
                        call_libc("kill", int(status.name), signal.SIGKILL)
