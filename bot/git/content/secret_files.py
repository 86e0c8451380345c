"""Keeps files of secrets, such as `.env` and private keys, out of what a model is shown."""

from collections.abc import Iterable, Sequence

from bot.core.data.changes import Entry, File
from bot.core.secrets.patterns import SECRET_FILE, is_code, is_secret_file
from bot.git.content.objects import PLAIN_MODES
from bot.git.errors import TreeError
from bot.git.repo import Repo


class SecretFile(TreeError):
    """An agent asked for a file that no model may see."""


def require_no_secrets(path: str, data: bytes) -> None:
    """Raise SecretFile if the file's name or content shows that it may hold secrets."""
    if is_secret_file(path, data):
        raise SecretFile(f"{path} {SECRET_FILE}, so it is not yours to read or change.")


class _Verdicts:
    """Remembers which files hold secrets, since each command of an agent asks about all of them."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._known: dict[tuple[str, str], bool] = {}

    def is_secret(self, path: str, blob: str) -> bool:
        if (path, blob) not in self._known:
            self._known[path, blob] = not is_code(path) and is_secret_file(path, self._objects.read(blob))
        return self._known[path, blob]


async def find_secret_files(repo: Repo, files: Iterable[tuple[str, File | None]]) -> set[str]:
    """Return those of the paths whose file may hold secrets."""
    plain = [(path, file.blob) for path, file in files if file and file.mode in PLAIN_MODES]
    verdicts = repo.part(_Verdicts)
    return await repo.objects.pipe.call(
        lambda: {path for path, blob in plain if verdicts.is_secret(path, blob)}
    )


def omit_secret_files(entries: Sequence[Entry], secret: set[str]) -> tuple[list[Entry], str]:
    """Return the entries for a diff without the secret files, and lines that stand in for those."""
    notes = [
        f"({entry.path} was {'changed' if entry.new else 'deleted'}. It {SECRET_FILE}, so it is not shown.)\n"
        for entry in entries
        if entry.path in secret
    ]
    return [entry for entry in entries if entry.path not in secret], "".join(notes)
