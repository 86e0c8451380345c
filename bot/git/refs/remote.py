"""Fetches from and pushes to the repository on GitHub.

It is never named as `origin`, so the user's remote-tracking refs stay where they are.
"""

import asyncio
import re
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from bot.core.errors import Refused, RunError, Stopped
from bot.core.secrets.patterns import URL_PASSWORD
from bot.core.secrets.redaction import is_safe_for_token, redact, register_secret
from bot.git.errors import GitError
from bot.git.repo import Repo

ATTEMPTS = 8
MAX_REFUSAL_LENGTH = 1500
FIRST_DEEPENING = 64
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
FETCHED_TIP = "refs/remotes/origin/wf-bot-tip"
PUSH_REMOTE = "wf-bot-pushes"
"""A remote that tracks nothing. Given a bare URL, git 2.56 pushes as the user's remote with that URL."""
DENIED = re.compile(
    r"error: 40[134]|HTTP 40[13]|could not read Username|Authentication failed|repository '.*' not found"
)
REDIRECTED = re.compile(r"(error: |HTTP )30[12378]")
TRANSIENT = re.compile(
    r"error: (5\d\d|429)|RPC failed|hung up|early EOF|unexpected disconnect|remote failure"
    r"|Empty reply|timed out|too slow|Failed to connect|Could not resolve|reset by peer|Recv failure"
    r"|Internal Server Error|expected flush|expected 'acknowledgments'|expected 'packfile'"
)


class AccessDenied(Stopped):
    """The token has expired, or does not give this access."""


class RefMoved(RunError):
    """Someone else has moved a remote ref from the commit that a push expected."""


class PushDeclined(RunError):
    """The remote refused what was pushed; the message is its reason."""


async def origin_url(repo: Repo) -> str | None:
    """Return the URL of `origin`, or None, and register any password in it for redaction."""
    url = (await repo.git("remote", "get-url", "origin", ok=(0, 2))).decode().strip()
    for password in URL_PASSWORD.findall(url):
        register_secret(password)
    return url or None


def _token_settings(url: str, token: str) -> list[tuple[str, str]]:
    """Return the git settings that send the token to this URL alone.

    A URL that `insteadOf` rewrites it to does not match them.
    """
    if not is_safe_for_token(url):
        raise Refused(f"The repository's URL, {url}, would carry the token unencrypted. It must use https.")
    credentials = b64encode(f"x-access-token:{token}".encode()).decode()
    register_secret(credentials)
    return [
        # An empty value empties the list, dropping the header that actions/checkout leaves behind.
        (f"http.{url}.extraHeader", ""),
        (f"http.{url}.extraHeader", f"Authorization: Basic {credentials}"),
        # After a redirect, git sends its later requests to the new host with the same headers.
        (f"http.{url}.followRedirects", "false"),
    ]


def _explain_refusal(refusals: list[str], report: str) -> str:
    """Return git's reason for a declined push, and then what the server said, which names any broken rule."""
    reason = min(refusals, key=lambda refusal: "atomic" in refusal)
    reason = reason.partition("(")[2].removesuffix(")") or reason
    said = " ".join(word for line in re.findall(r"(?m)^remote: (.*)", report) for word in line.split())
    return redact(f"{reason}. It said: {said}" if said else reason)[:MAX_REFUSAL_LENGTH]


class Remote:
    """A remote repository, reached by URL with a token. Transient network failures are retried."""

    def __init__(self, repo: Repo, url: str, token: str, retry_seconds: float) -> None:
        self._repo = repo
        self._url = url
        self._retry_seconds = retry_seconds
        settings = [
            *(_token_settings(url, token) if token else ()),
            (f"remote.{PUSH_REMOTE}.url", url),
            ("credential.helper", ""),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "300"),
        ]
        self._env = {"GIT_ASKPASS": "", "GIT_SSH_COMMAND": "ssh -o BatchMode=yes"}
        self._env["GIT_CONFIG_COUNT"] = str(len(settings))
        for index, (key, value) in enumerate(settings):
            self._env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}

    async def clone(self, folder: Path, branch: str | None) -> None:
        """Clone the last commit of a branch, by default the default one, into a new folder."""
        options = (
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--template=",
            *([f"--branch={branch}"] if branch else []),
        )
        await self._git("clone", *options, "--", self._url, str(folder), cwd=folder.parent)

    async def check_out_tip(self, branch: str | None) -> None:
        """Move the current branch and the files to the branch's last commit. Only for wf-bot's own clones."""
        await self._git(*FETCH, "--depth=1", "--", self._url, f"+{branch or 'HEAD'}:{FETCHED_TIP}")
        await self._repo.git("reset", "--quiet", "--hard", FETCHED_TIP)

    async def refs(self, *patterns: str) -> dict[str, str]:
        """Map the full name of each matching remote ref to its commit."""
        listed = (await self._git("ls-remote", "--refs", "--", self._url, *patterns)).splitlines()
        return {ref: commit for commit, ref in (line.split("\t") for line in listed)}

    async def fetch(self, *commits: str) -> None:
        """Fetch those of the commits that this clone lacks. Raise GitError if the remote lacks one."""
        if not commits:
            return
        listed = await self._repo.git("cat-file", "--batch-check", input="\n".join(commits).encode() + b"\n")
        missing = {line.split()[0] for line in listed.decode().splitlines() if line.endswith(" missing")}
        if missing:
            # Without a depth, a commit that forks below a shallow clone's edge brings all of history.
            depth = ["--depth=1"] if await self._read_shallow_boundary() else []
            await self._git(*FETCH, *depth, "--", self._url, *sorted(missing))

    async def fetch_descendant(self, commit: str) -> None:
        """Fetch a commit that builds on one of ours, with the commits between, also into a shallow clone."""
        await self._git(*FETCH, "--", self._url, commit)

    async def merge_base(self, ours: str, theirs: str) -> str:
        """Fetch both commits and return their merge base, deepening a shallow clone as needed."""
        await self.fetch(ours, theirs)
        depth, before = FIRST_DEEPENING, None
        while True:
            bases = (await self._repo.git("merge-base", "--all", ours, theirs, ok=(0, 1))).decode().split()
            boundary = await self._read_shallow_boundary()
            if boundary:
                boundary &= set(
                    (await self._repo.git("rev-list", ours, theirs, "--not", *bases)).decode().split()
                )
            if not boundary or boundary == before:
                break
            await self._git(*FETCH, f"--deepen={depth}", "--", self._url, *sorted(boundary))
            depth, before = depth * 4, boundary
        if not bases:
            raise Refused(f"The commits {ours[:12]} and {theirs[:12]} have no history in common.")
        return bases[0]

    async def try_push(self, commit: str, ref: str) -> None:
        """Do a dry run of a push, and raise AccessDenied if the token may not push."""
        await self._git(*PUSH, "--dry-run", "--force", "--", PUSH_REMOTE, f"{commit}:{ref}")

    async def push(self, commit: str | None, leases: Mapping[str, str | None]) -> None:
        """Atomically move remote refs to `commit`, or delete them if it is None.

        `leases` maps each ref to the commit that it must be at now, or to None if it must not exist.
        """
        options = [f"--force-with-lease={ref}:{expected or ''}" for ref, expected in leases.items()]
        targets = [f"{commit or ''}:{ref}" for ref in leases]
        for attempt in range(ATTEMPTS):
            command = (*PUSH, "--atomic", *options, "--", PUSH_REMOTE, *targets)
            report = await self._git(*command, ok=(0, 1), with_stderr=True)
            # git says "Done" even when the connection broke, but then has no line for the refs.
            results = [line.split("\t") for line in report.splitlines() if line[1:2] == "\t"]
            refusals = [summary for flag, _, summary in results if flag == "!"]
            if len(results) == len(leases) and not refusals:
                return
            # A push whose answer was lost may have taken effect.
            present = await self.refs(*leases)
            if all(present.get(ref) == commit for ref in leases):
                return
            if moved := [ref for ref, expected in leases.items() if present.get(ref) != expected]:
                raise RefMoved(f"Someone else has changed {moved[0]}.")
            if refusals and not any(map(TRANSIENT.search, refusals)):
                raise PushDeclined(_explain_refusal(refusals, report))
            await asyncio.sleep(self._retry_seconds * 2**attempt)
        raise Stopped(f"{self._url} is unavailable: a push broke off {ATTEMPTS} times.")

    async def _read_shallow_boundary(self) -> set[str]:
        """Return the commits whose parents a shallow clone lacks."""
        file = self._repo.shallow_file
        return set((await asyncio.to_thread(file.read_text)).split()) if file.exists() else set()

    async def _git(
        self, *args: str, ok: tuple[int, ...] = (0,), with_stderr: bool = False, cwd: Path | None = None
    ) -> str:
        """Run a git command that uses the network, retrying transient failures."""
        for attempt in range(ATTEMPTS):
            try:
                output = await self._repo.git(*args, cwd=cwd, env=self._env, ok=ok, with_stderr=with_stderr)
                return output.decode(errors="replace")
            except GitError as error:
                problem = str(error)
                if DENIED.search(problem):
                    raise AccessDenied(
                        f"The token has expired or may not {args[0]} at {self._url}."
                    ) from None
                if REDIRECTED.search(problem):
                    raise Refused(
                        f"{self._url} redirects to another address, and the token does not follow. "
                        "If the repository has moved, give `origin` its new URL."
                    ) from None
                if not TRANSIENT.search(problem):
                    raise
            if attempt + 1 < ATTEMPTS:
                await asyncio.sleep(self._retry_seconds * 2**attempt)
        raise Stopped(f"{self._url} is unavailable after {ATTEMPTS} tries: {problem}")
