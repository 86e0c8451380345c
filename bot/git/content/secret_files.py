"""Keeps files of secrets, such as `.env` and private keys, out of what a model is shown."""

from collections.abc import Iterable, Sequence

from bot.core.data.changes import Entry, File
from bot.core.secrets.patterns import SECRET_FILE, is_secret_file
from bot.git.content.objects import PLAIN_MODES
from bot.git.errors import TreeError
from bot.git.repo import Repo


class SecretFile(TreeError):
    """An agent asked for a file that no model may see."""


def require_no_secrets(path: str, data: bytes) -> None:
    """Raise SecretFile if the file's name or content shows that it may hold secrets."""
    if is_secret_file(path, data):
        raise SecretFile(f"{path} {SECRET_FILE}, so it is not yours to read or change.")


async def find_secret_files(repo: Repo, files: Iterable[tuple[str, File | None]]) -> set[str]:
    """Return those of the paths whose file may hold secrets."""
    plain = [(path, file.blob) for path, file in files if file and file.mode in PLAIN_MODES]
    objects = repo.objects
    return await objects.pipe.call(
        lambda: {path for path, blob in plain if is_secret_file(path, objects.read(blob))}
    )


def omit_secret_files(entries: Sequence[Entry], secret: set[str]) -> tuple[list[Entry], str]:
    """Return the entries for a diff without the secret files, and lines that stand in for those."""
    notes = [
        f"({entry.path} was {'changed' if entry.new else 'deleted'}. It {SECRET_FILE}, so it is not shown.)\n"
        for entry in entries
        if entry.path in secret
    ]
    return [entry for entry in entries if entry.path not in secret], "".join(notes)
