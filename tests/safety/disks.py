"""Disks that fill up: each is a small tmpfs, in a mount namespace of our own."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import SCRIPT

_SHELL = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec")
# The shell stays in the folder that the mount covers, so `.` is what was there.
_HOLD = 'cd "$0"; mount -t tmpfs -o size=16m small "$0"; cp -a . "$0"; echo on; cat; cp -a "$0" "$0.kept"'


@dataclass(frozen=True)
class Disk:
    folder: Path
    holder: int

    @property
    def filler(self):
        return Path(f"/proc/{self.holder}/root{self.folder}/filler")

    def spawn(self, *args):
        """A wf-bot that sees this disk."""
        enter = ("nsenter", f"--target={self.holder}", "--user", "--mount", "--preserve-credentials")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*enter, SCRIPT, *map(str, args)], text=True, **pipes)

    def fill(self, spare_bytes=0):
        """Writes until it fails, since a run changes the free space as we go."""
        with self.filler.open("wb", buffering=0) as file:
            with suppress(OSError):
                while True:
                    file.write(bytes(1 << 20))
            file.truncate(file.tell() - spare_bytes)


@contextmanager
def small_disk(folder):
    """Holds the folder. Afterwards its files are back on the ordinary disk, as if that had grown."""
    folder.mkdir(parents=True, exist_ok=True)
    probe = [*_SHELL, 'mount -t tmpfs small "$0"', folder]
    if not shutil.which("nsenter") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    with subprocess.Popen([*_SHELL, _HOLD, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        disk = Disk(folder, holder.pid)
        yield disk
        disk.filler.unlink(missing_ok=True)
    shutil.rmtree(folder)
    Path(f"{folder}.kept").rename(folder)
