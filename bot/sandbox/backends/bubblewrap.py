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
_MOST_LINKS = 40


def problem() -> str | None:
    """None if bubblewrap works; else why it does not, and the fix."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed; install it, for example with `sudo apt-get install bubblewrap`"
    complaint = _complaint(_program())
    if complaint is None:
        return None
    if _RESTRICTION.exists() and _RESTRICTION.read_text().strip() == "1":
        fix = "allow them with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    else:
        fix = "allow them in the kernel's settings, or in the container's seccomp and AppArmor profiles"
    return f"bubblewrap cannot start ({complaint}). It needs user namespaces; {fix}"


@cache
def supports_overlays(folder: Path) -> bool:
    """Whether overlays can keep their writes in `folder`: it takes bubblewrap 0.11 and a fit file system."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        lower, upper, work = (tempfile.mkdtemp(dir=name) for _ in range(3))
        overlay = ("--overlay-src", lower, "--overlay", upper, work, lower)
        return _complaint(_program(), *overlay) is None


def can_overlay(source: Path) -> bool:
    """Not every folder can lie under an overlay: one with a mount in it cannot."""
    overlay = ("--overlay-src", str(source), "--tmp-overlay", str(source))
    return _complaint(_program(), *overlay) is None


def _program() -> str:
    """Its full path, or a relative entry of PATH would find a `bwrap` that a model wrote into the tree."""
    return str(Path(shutil.which("bwrap") or "/usr/bin/bwrap").absolute())


@cache
def _complaint(bwrap: str, *options: str) -> str | None:
    argv = [bwrap, *_ISOLATION, "--unshare-net", "--ro-bind", "/", "/", *_DEVICES, *options]
    try:
        done = subprocess.run([*argv, "/bin/sh", "-c", ":"], capture_output=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"


class MountTable:
    """The files that a command sees. It starts empty; a deeper path wins, and then a later call."""

    def __init__(self) -> None:
        self._mounts: dict[Path, tuple[str | Path, ...]] = {}
        self._blank: dict[Path, Path | None] = {Path("/"): None}
        """The folders that show nothing of the host, each with the folder that stands in for it."""
        self._sealed: list[Path] = []

    def bind(self, source: Path, at: Path, *, writable: bool = False) -> None:
        self._mount(at, "--bind" if writable else "--ro-bind-try", source, at)

    def overlay(self, source: Path, at: Path, layer: Path | None = None) -> None:
        """Writable, but `source` never changes: writes go to `layer`, or are discarded."""
        if layer is None:
            self._mount(at, "--overlay-src", source, "--tmp-overlay", at)
            return
        for name in ("upper", "work"):
            (layer / name).mkdir(parents=True, exist_ok=True)
        self._mount(at, "--overlay-src", source, "--overlay", layer / "upper", layer / "work", at)

    def replace(self, at: Path, private: Path) -> None:
        """Puts a writable folder of ours in the place of the host's."""
        private.mkdir(parents=True, exist_ok=True)
        self.bind(private, at, writable=True)
        self._blank[at] = private

    def blank(self, at: Path) -> None:
        """An empty, read-only folder."""
        self._mount(at, "--tmpfs", at)
        self._blank[at] = None
        self._sealed.append(at)

    def link(self, at: Path, target: Path) -> None:
        self._mounts.setdefault(at, ("--symlink", target, at))

    def follow(self, path: Path) -> Path:
        """The real path. The links on the way to it will be in the view, though their folders may not."""
        for _ in range(_MOST_LINKS):
            steps = (*reversed(path.parents), path)
            link = next((step for step in steps if os.path.lexists(step) and step.is_symlink()), None)
            if link is None:
                break
            self.link(link, link.readlink())
            path = Path(os.path.normpath(link.parent / link.readlink() / path.relative_to(link)))
        return path

    def shows(self, path: Path) -> bool:
        """Whether the host's `path`, or a folder around it, is in the view."""
        mounted = path in self._mounts and self._mounts[path][0] != "--symlink"
        return (path if mounted else self._around(path)) not in self._blank

    def command(self, argv: list[str], *, cwd: Path, network: bool) -> list[str]:
        options: list[str | Path] = [*_ISOLATION, *([] if network else ["--unshare-net"])]
        for at in sorted(self._mounts, key=lambda path: len(path.parts)):
            if self._mounts[at][0] != "--symlink" or not self.shows(at):
                self._clear_the_way(at)
                options += self._mounts[at]
        options += _DEVICES
        for at in (*self._sealed, Path("/")):
            if at in self._blank or at == Path("/"):
                options += ("--remount-ro", at)
        return [_program(), *map(str, options), "--chdir", str(cwd), "--", *argv]

    def _mount(self, at: Path, *options: str | Path) -> None:
        self._mounts[at] = options
        self._blank.pop(at, None)

    def _around(self, path: Path) -> Path:
        return next((parent for parent in path.parents if parent in self._mounts), Path("/"))

    def _clear_the_way(self, at: Path) -> None:
        """bubblewrap would follow a link that an earlier command left where a mount point goes."""
        around = self._around(at)
        if step := self._blank.get(around):
            for part in at.relative_to(around).parts:
                step /= part
                if step.is_symlink():
                    step.unlink()
