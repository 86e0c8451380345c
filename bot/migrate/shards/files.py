"""One share of a sweep as a file, from `migrate --out` to `publish`.

It is a zip archive of `shard.json` and, under `objects/`, each blob that its changes bring.
"""

import asyncio
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from bot.core.data.changes import Change
from bot.core.data.sweeps import Cause, Sweep
from bot.core.errors import Refused
from bot.core.secrets.redaction import redact_data
from bot.core.serial import dump_json
from bot.git.content.objects import SUBMODULE
from bot.git.repo import Repo
from bot.migrate.request import MigrateRequest
from bot.migrate.result import AFTER_SUFFIX

VERSION = 1
MOST_SHARDS = 1000
MOST_BYTES = 1 << 30
"""Unpacked."""
RECORD = "shard.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, msgspec.MsgspecError)


@dataclass(frozen=True)
class Shard:
    """One machine's share of a migration: number `index` of `total`."""

    version: int
    index: int
    total: int
    base: str
    prepared: Change | None
    sweep: Sweep
    """Its ledger has only this share's sites."""

    @property
    def label(self) -> str:
        return f"{self.index}/{self.total}"

    @property
    def blobs(self) -> list[str]:
        """Return the ids of the new file contents that must travel with the shard."""
        changes = [change for batch in self.sweep.batches for change in batch.changes]
        changes += [self.prepared] if self.prepared else []
        files = (entry.new for change in changes for entry in change.entries)
        return sorted({file.blob for file in files if file and file.mode != SUBMODULE})


def require_shared_sites(request: MigrateRequest) -> None:
    """Refuse a request for which each machine might find different sites."""
    if request.needs_planner:
        raise Refused(
            "Shards and publish must follow the same plan, so they need more than a goal or a guide. "
            "Run migrate once with --dry-run --save-recipe FILE, then give them --recipe FILE."
        )
    if request.recipe.groundwork and request.shard and request.shard[1] > 1:
        raise Refused(
            "Each shard's author would write the recipe's groundwork differently. "
            "Merge the groundwork first, and take it out of the recipe."
        )


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise Refused(f"--out {folder} cannot be used as a folder: {error.strerror}.") from error


async def save_shard(repo: Repo, shard: Shard, folder: Path) -> Path:
    members = {RECORD: dump_json(redact_data(shard)).encode()}
    members |= {f"objects/{blob}": await repo.read(blob) for blob in shard.blobs}
    path = folder / f"shard-{shard.index}-of-{shard.total}.zip"

    def write() -> None:
        with zipfile.ZipFile(partial := path.with_suffix(".part"), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        partial.replace(path)

    await asyncio.to_thread(write)
    return path


def shard_files(folders: Sequence[Path]) -> list[Path]:
    """Return the shard files anywhere in the folders. Raises Refused if there is none."""
    if paths := sorted({path for folder in folders for path in folder.rglob("shard-*-of-*.zip")}):
        return paths
    raise Refused(f"There is no shard in {', '.join(map(str, folders))}. `migrate --out FOLDER` saves one.")


def read_base(path: Path) -> str:
    """Return the commit that a shard's work starts from."""
    with _open_archive(path) as archive:
        return _read_record(archive).base


def read_goal(paths: Sequence[Path]) -> str | None:
    """Return the goal of the first shard that can be read."""
    for path in paths:
        with suppress(Refused), _open_archive(path) as archive:
            return _read_record(archive).sweep.goal
    return None


async def load_shard(repo: Repo, path: Path) -> Shard:
    """Read a shard file, and put its blobs into the repository."""
    with _open_archive(path) as archive:
        shard = await asyncio.to_thread(_read_record, archive)
        for blob in shard.blobs:
            if await repo.write(await asyncio.to_thread(archive.read, f"objects/{blob}")) != blob:
                raise ValueError(f"object {blob[:12]} has other content than its name says")
    return shard


def _read_record(archive: zipfile.ZipFile) -> Shard:
    record = json.loads(archive.read(RECORD))
    if isinstance(record, dict) and record.get("version") != VERSION:
        raise Refused("it is of another format. Run the shards and publish with one version of wf-bot")
    shard = msgspec.convert(record, Shard)
    if not 1 <= shard.index <= shard.total < MOST_SHARDS:
        raise ValueError(f"there is no share {shard.label}")
    # Files written by 0.1 have no causes, and mark a site that was found in the result by its id alone.
    rows = (
        replace(row, cause=Cause.FOUND_AFTER_MIGRATION) if row.site.id.endswith(AFTER_SUFFIX) else row
        for row in shard.sweep.ledger
    )
    return replace(shard, sweep=replace(shard.sweep, ledger=tuple(rows)))


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise Refused(f"it unpacks to over {MOST_BYTES >> 20:,} MiB. Use more shards")
            yield archive
    except _DAMAGE as error:
        raise Refused(f"it is damaged ({error})") from error
