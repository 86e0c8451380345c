"""Carries the journal and our refs from one job to the next, as one encrypted file.

A fork's pull request can read the default branch's caches, and a journal holds security findings. The
cipher also proves the file ours, so that no planted verdict is believed.
"""

import hashlib
import zlib
from base64 import urlsafe_b64encode
from contextlib import closing
from pathlib import Path

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from bot.git.refs import release_blobs
from bot.git.refs.packs import Pack, pack, unpack
from bot.git.repo import Repo
from bot.journal.runs import Runs

RUNS_KEPT = 3
MAX_JOURNAL_BYTES = 512 << 20
MIN_KEY_LENGTH = 20
"""Anything shorter is a local server's placeholder, which could be guessed."""


class _State(msgspec.Struct):
    journal: bytes
    packs: list[Pack]


async def restore(repo: Repo, file: Path, secret: str) -> str | None:
    """Restore the journal and refs from the encrypted file. Return a warning if that fails.

    A journal that is already here is newer, and is kept.
    """
    journal = _journal_path(repo)
    if journal.exists() or not file.exists():
        return None
    try:
        state = msgspec.msgpack.decode(
            zlib.decompress(_derive_cipher(secret).decrypt(file.read_bytes())), type=_State
        )
    except (InvalidToken, msgspec.DecodeError):
        return "The saved state is not from this key, so this run starts afresh."
    await unpack(repo, state.packs)
    journal.parent.mkdir(exist_ok=True)
    journal.write_bytes(state.journal)
    return None


async def save(repo: Repo, file: Path, secret: str) -> str | None:
    """Write the latest runs' journal and refs to the encrypted file. Return a warning if that fails."""
    file.unlink(missing_ok=True)
    # Closing the journal also folds SQLite's log into its one file.
    with closing(Runs(repo.location.state_dir)) as runs:
        for record in runs.all()[RUNS_KEPT:]:
            await release_blobs(repo, record.id)
            runs.delete(record.id)
    if _journal_path(repo).stat().st_size > MAX_JOURNAL_BYTES:
        return f"The journal is over {MAX_JOURNAL_BYTES >> 20} MiB, so it is not kept for the next run."
    state = _State(_journal_path(repo).read_bytes(), await pack(repo))
    file.write_bytes(_derive_cipher(secret).encrypt(zlib.compress(msgspec.msgpack.encode(state), 3)))
    return None


def _journal_path(repo: Repo) -> Path:
    return repo.location.state_dir / "journal.db"


def _derive_cipher(secret: str) -> Fernet:
    return Fernet(
        urlsafe_b64encode(
            hashlib.scrypt(secret.encode(), salt=b"wf-bot state", n=1 << 14, r=8, p=1, dklen=32)
        )
    )
