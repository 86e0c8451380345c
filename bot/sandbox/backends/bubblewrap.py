"""Bubblewrap, the preferred sandbox: whether it works here, and what a command sees in it."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent"),
)
_DEVICES = ("--dev", "/dev", "--proc", "/proc")
_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_MAX_LINKS = 40


def problem() -> str | None:
    """Return why bubblewrap does not work here and how to fix that, or None if it works."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed; install it, for example with `sudo apt-get install bubblewrap`"
    failure = _probe(_find_bwrap())
    if failure is None:
        return None
    if _RESTRICTION.exists() and _RESTRICTION.read_text().strip() == "1":
        fix = "allow them with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    else:
        fix = "allow them in the kernel's settings, or in the container's seccomp and AppArmor profiles"
    return f"bubblewrap cannot start ({failure}). It needs user namespaces; {fix}"


@cache
def supports_overlays(folder: Path) -> bool:
    """Tell whether overlay mounts can keep their writes in `folder`.

    That takes bubblewrap 0.11 and a suitable file system.
    """
    with tempfile.TemporaryDirectory(dir=folder) as name:
        lower, upper, work = (tempfile.mkdtemp(dir=name) for _ in range(3))
        overlay = ("--overlay-src", lower, "--overlay", upper, work, lower)
        return _probe(_find_bwrap(), *overlay) is None


def can_overlay(source: Path) -> bool:
    """Tell whether a folder can be an overlay's lower layer. One with a mount in it cannot."""
    overlay = ("--overlay-src", str(source), "--tmp-overlay", str(source))
    return _probe(_find_bwrap(), *overlay) is None


def _find_bwrap() -> str:
    """Return bwrap's absolute path, since a relative entry of PATH could find one that a model wrote."""
    return str(Path(shutil.which("bwrap") or "/usr/bin/bwrap").absolute())


@cache
def _probe(bwrap: str, *options: str) -> str | None:
    """Run an empty command under bubblewrap, and return the error message, or None on success."""
    argv = [bwrap, *_ISOLATION, "--unshare-net", "--ro-bind", "/", "/", *_DEVICES, *options]
    try:
        done = subprocess.run([*argv, "/bin/sh", "-c", ":"], capture_output=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"


class MountTable:
    """The mounts that a command sees. It starts empty; a deeper path wins, and then a later call."""

    def __init__(self) -> None:
        self._mounts: dict[Path, tuple[str | Path, ...]] = {}
        self._blank: dict[Path, Path | None] = {Path("/"): None}
        """The folders that show nothing of the host, each with the folder that stands in for it."""
        self._read_only: list[Path] = []

    def bind(self, source: Path, at: Path, *, writable: bool = False) -> None:
        """Mount the host's `source` at `at`, read-only by default."""
        self._mount(at, "--bind" if writable else "--ro-bind-try", source, at)

    def overlay(self, source: Path, at: Path, layer: Path | None = None) -> None:
        """Mount `source` at `at` so that writes go to `layer`, or are discarded if there is none."""
        if layer is None:
            self._mount(at, "--overlay-src", source, "--tmp-overlay", at)
            return
        for name in ("upper", "work"):
            (layer / name).mkdir(parents=True, exist_ok=True)
        self._mount(at, "--overlay-src", source, "--overlay", layer / "upper", layer / "work", at)

    def replace(self, at: Path, private: Path) -> None:
        """Mount the writable folder `private` in place of the host's folder at `at`."""
        private.mkdir(parents=True, exist_ok=True)
        self.bind(private, at, writable=True)
        self._blank[at] = private

    def mount_empty(self, at: Path) -> None:
        """Mount an empty, read-only folder at `at`."""
        self._mount(at, "--tmpfs", at)
        self._blank[at] = None
        self._read_only.append(at)

    def link(self, at: Path, target: Path) -> None:
        """Add a symbolic link, unless something is mounted at its path."""
        self._mounts.setdefault(at, ("--symlink", target, at))

    def follow(self, path: Path) -> Path:
        """Return the real path, and add the symbolic links that lead to it to the sandbox."""
        for _ in range(_MAX_LINKS):
            steps = (*reversed(path.parents), path)
            link = next((step for step in steps if os.path.lexists(step) and step.is_symlink()), None)
            if link is None:
                break
            self.link(link, link.readlink())
            path = Path(os.path.normpath(link.parent / link.readlink() / path.relative_to(link)))
        return path

    def is_visible(self, path: Path) -> bool:
        """Tell whether the host's `path`, or a folder around it, is mounted."""
        mounted = path in self._mounts and self._mounts[path][0] != "--symlink"
        return (path if mounted else self._enclosing_mount(path)) not in self._blank

    def command(self, argv: list[str], *, cwd: Path, network: bool) -> list[str]:
        """Return the bubblewrap command line that runs `argv` with these mounts."""
        options: list[str | Path] = [*_ISOLATION, *([] if network else ["--unshare-net"])]
        for at in sorted(self._mounts, key=lambda path: len(path.parts)):
            if self._mounts[at][0] != "--symlink" or not self.is_visible(at):
                self._remove_links_to(at)
                options += self._mounts[at]
        options += _DEVICES
        for at in (*self._read_only, Path("/")):
            if at in self._blank or at == Path("/"):
                options += ("--remount-ro", at)
        return [_find_bwrap(), *map(str, options), "--chdir", str(cwd), "--", *argv]

    def _mount(self, at: Path, *options: str | Path) -> None:
        self._mounts[at] = options
        self._blank.pop(at, None)

    def _enclosing_mount(self, path: Path) -> Path:
        return next((parent for parent in path.parents if parent in self._mounts), Path("/"))

    def _remove_links_to(self, at: Path) -> None:
        """Remove links that a command left on the way to a mount point: bwrap follows them."""
        around = self._enclosing_mount(at)
        if step := self._blank.get(around):
            for part in at.relative_to(around).parts:
                step /= part
                if step.is_symlink():
                    step.unlink()
