"""Read-only history for agents that have no shell. Only commit ids and checked paths reach git."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from bot.core.data.changes import Entry
from bot.core.errors import Refused
from bot.git.content.commits import commit
from bot.git.content.diffs import diff, entries_between
from bot.git.content.objects import PLAIN_MODES
from bot.git.content.secret_files import find_secret_files, omit_secret_files, require_no_secrets
from bot.git.errors import GitError, TreeError
from bot.git.repo import Repo
from bot.workspace.trees import MAX_FILE_BYTES, HistoryKind, require_small

LOG_COMMITS = 50
MAX_DIFF_FILES = 1000

_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)", re.DOTALL)


@dataclass(frozen=True)
class History:
    """Answers an agent's log, show, diff and blame requests, leaving out secret files."""

    repo: Repo
    head: str
    uncommitted: Callable[[], Awaitable[Sequence[Entry]]]

    async def answer(self, kind: HistoryKind, ref: str, path: str) -> str:
        """Return the output of log, show, diff or blame for a revision and path. Either may be empty."""
        handler = {"log": self._log, "show": self._show, "diff": self._diff, "blame": self._blame}.get(kind)
        if handler is None:
            raise TreeError(f"{kind!r} is not one of log, show, diff and blame.")
        try:
            return await handler(ref.strip(), path)
        except (Refused, GitError, UnicodeEncodeError) as error:
            raise TreeError(str(error)) from error

    async def _log(self, ref: str, path: str) -> str:
        span = _RANGE.fullmatch(ref)
        start = (
            span[2].join([await self._resolve_commit(span[1]), await self._resolve_commit(span[3])])
            if span
            else None
        )
        command = (
            "log",
            f"--max-count={LOG_COMMITS}",
            "--format=%h %as %an: %s",
            start or await self._resolve_commit(ref),
        )
        return await self._run_git(*command, "--", *filter(None, [path]))

    async def _show(self, ref: str, path: str) -> str:
        """Return the file's content at the commit if the path is a file, or else the commit's diff."""
        shown = await self._resolve_commit(ref)
        if file := (await self.repo.files(shown)).get(path):
            data = await self.repo.read(file.blob)
            require_small(path, len(data))
            require_no_secrets(path, data)
            return data.decode(errors="replace")
        parent, _, header = (
            await self._run_git("log", "-1", "--format=%P%n%H %as %an%n%n%B", shown)
        ).partition("\n")
        before = parent.partition(" ")[0] or self.repo.objects.id_of("tree", b"")
        return header + await self._diff_commits(before, shown, path)

    async def _diff(self, ref: str, path: str) -> str:
        span = _RANGE.fullmatch(ref)
        if not span:
            return await self._diff_commits(
                await self._resolve_commit(ref), await self._commit_current_files(), path
            )
        old, new = await self._resolve_commit(span[1]), await self._resolve_commit(span[3])
        return await self._diff_commits(
            await self.repo.line("merge-base", old, new) if span[2] == "..." else old, new, path
        )

    async def _blame(self, ref: str, path: str) -> str:
        if not path:
            raise TreeError("blame needs the path of a file.")
        at = await self._resolve_commit(ref) if ref else await self._commit_current_files()
        if (file := (await self.repo.files(at)).get(path)) and file.mode in PLAIN_MODES:
            require_no_secrets(path, await self.repo.read(file.blob))
        return await self._run_git(
            "blame", "--no-textconv", "--no-ignore-revs-file", "--date=short", at, "--", path
        )

    async def _diff_commits(self, old: str, new: str, path: str) -> str:
        entries = await entries_between(self.repo, old, new)
        chosen = [entry for entry in entries if not path or f"{entry.path}/".startswith(f"{path}/")]
        if len(chosen) > MAX_DIFF_FILES:
            raise TreeError(
                f"{len(chosen):,} files differ, over the limit of {MAX_DIFF_FILES:,}. Give a path."
            )
        versions = ((entry.path, file) for entry in chosen for file in (entry.old, entry.new))
        shown, notes = omit_secret_files(chosen, await find_secret_files(self.repo, versions))
        return notes + await diff(self.repo, shown)

    async def _commit_current_files(self) -> str:
        entries = await self.uncommitted()
        return await commit(self.repo, self.head, entries, "Not committed yet") if entries else self.head

    async def _resolve_commit(self, ref: str) -> str:
        found = await self.repo.resolve(re.sub(r"^(HEAD|@)?(?=[~^]|$)", self.head, ref))
        # A stash can hold ignored files.
        if await self.repo.git(
            "rev-list", "-1", found, "--not", self.head, "--branches", "--tags", "--remotes"
        ):
            raise TreeError(f"{ref} is on no branch or tag, so it is not yours to read.")
        return found

    async def _run_git(self, *args: str) -> str:
        return (await self.repo.git(*args, limit=MAX_FILE_BYTES)).decode(errors="replace")
