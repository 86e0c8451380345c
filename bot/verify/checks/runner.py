"""Runs one of the user's commands on a tree, in a pooled checkout that is set up for it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath

from bot.core.data.changes import Entry, combine_entries
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.core.ids import digest
from bot.core.process import ProcessResult
from bot.git.repo import Repo
from bot.journal.journal import Journal
from bot.sandbox.commands import CommandRunner
from bot.sandbox.ignored import copies
from bot.verify.checks import templates
from bot.verify.checks.excerpts import quote_last_lines
from bot.verify.checks.observed import MAX_OUTPUT_BYTES, ObservedRun
from bot.verify.checks.outcomes import CheckRun, describe_exit
from bot.verify.packages.locking import LockFailed, Packages
from bot.verify.packages.manifests import is_manifest
from bot.verify.results import runners
from bot.workspace.checkouts import Checkout, CheckoutPool
from bot.workspace.git_folder import GitFolder

LOG_BYTES = 1 << 20
LOGS_KEPT = 10
_USERS_ENVIRONMENT = "no setup"
_NO_HOOKS_OR_PROMPTS = {"HUSKY": "0", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}


class SetupFailed(Exception):
    """A checkout could not be set up: `--setup` failed, or locking or installing the dependencies did."""

    def __init__(self, message: str, done: ProcessResult) -> None:
        super().__init__(message)
        self.done = done


class CheckRunner:
    """Runs commands in pooled checkouts, and installs the dependencies in each checkout that needs it."""

    def __init__(
        self, repo: Repo, checkouts: CheckoutPool, commands: CommandRunner, recipe: Recipe, journal: Journal
    ) -> None:
        self._repo = repo
        self._checkouts = checkouts
        self.commands = commands
        self._setup = recipe.setup
        self.packages = Packages(repo, journal, recipe, self._run_package_manager)
        # Taken before a lease, so that there are no more checkouts to set up than can be used at once.
        self._turns = asyncio.Semaphore(commands.cores)
        self._environments: set[str] = set()
        """The keys of the environments that have been set up, all of them for approved manifests."""
        self._installations: dict[str, asyncio.Future[Path]] = {}
        self._build_files: dict[str, list[PurePosixPath]] = {}
        self._unconfigured: set[str] = set()
        """Checks whose runner rejected, on the base, the settings that ask it for a report."""

    @asynccontextmanager
    async def checkout(
        self,
        base: str,
        entries: Sequence[Entry],
        *,
        installs: bool = False,
        offline: bool = False,
        unfinished: bool = False,
    ) -> AsyncIterator[Checkout]:
        """Lease a checkout of the base with the entries applied, and set it up. Raises SetupFailed.

        If the command `installs` packages, its environment is not used again. An `offline` checkout is set up
        for the base alone, and loses the network for good before the entries are applied. Lock files are
        brought up to date first, as `Packages.lock` does for a tree that is `unfinished` or not.
        """
        approved = await self._add_locks(base, () if offline else entries, unfinished=unfinished or offline)
        wanted = await self._compute_environment_key(base, approved)
        quarantine = wanted if offline else None
        async with (
            self._turns,
            self._checkouts.lease(base, approved, quarantine=quarantine, prefer=wanted) as checkout,
        ):
            if installs or checkout.environment != wanted:
                checkout.environment = None
                await self._set_up(checkout, base, approved, installs)
                self._environments.add(wanted)
            if not installs:
                checkout.environment = wanted
            if offline:
                checkout.quarantine = wanted
                await checkout.switch_to(combine_entries(approved, entries))
            yield checkout

    async def find_installation(self, base: str, entries: Sequence[Entry]) -> Path | None:
        """Return a checkout with the packages that an agent on this tree should see, or None for the user's.

        Nothing is installed for entries whose manifests have not been approved: the base's packages serve.
        """
        if self.packages.base is None:  # Only a run that changes code trusts its base enough to install it.
            return None
        locked = combine_entries(entries, await self.packages.recall_locks(base, entries))
        if not (
            await self.packages.changes_dependencies(base, entries)
            and await self._compute_environment_key(base, locked) in self._environments
        ):
            try:
                locked = await self._add_locks(base, (), unfinished=True)
            except SetupFailed:
                return None
        key = await self._compute_environment_key(base, locked)
        if key == _USERS_ENVIRONMENT:
            return None

        async def install() -> Path:
            checkout = await self._checkouts.acquire(base, locked)
            # A project's own build step may fail on half-migrated code, after the packages are in place.
            with suppress(SetupFailed):
                await self._set_up(checkout, base, locked, installs=True, shared=True)
            return checkout.path

        if key not in self._installations:
            self._installations[key] = asyncio.ensure_future(install())
        return await asyncio.shield(self._installations[key])

    async def check(
        self,
        command: str,
        base: str,
        entries: Sequence[Entry],
        files: Iterable[str] = (),
        *,
        shown: Sequence[Entry] | None = None,
        offline: bool = False,
        outbox: Path | None = None,
    ) -> CheckRun:
        """Run a check on the base with the entries applied, and read the results of its commands and tests.

        If `shown` is given, the check sees those entries, in the environment that was set up for `entries`.
        `outbox` is an empty folder for what the run records, if the caller wants to read it.
        """
        try:
            async with self.checkout(base, entries, offline=offline) as checkout:
                if shown is not None:
                    await checkout.switch_to(combine_entries(shown, await self.packages.lock(base, entries)))
                return await self._observe(command, checkout, base, entries, files, outbox)
        except SetupFailed as error:
            return CheckRun(error.done, error=str(error), setup_failed=True)

    async def run_with_retry(
        self, command: str, checkout: Checkout, files: Sequence[str] = ()
    ) -> ProcessResult:
        """Run a command, and run it once more if it fails. A timeout is not retried."""
        done = (await self.run(command, checkout, files)).done
        return done if done.code in (0, None) else (await self.run(command, checkout, files)).done

    async def run(
        self,
        command: str,
        checkout: Checkout,
        files: Iterable[str] = (),
        *,
        limit: int = LOG_BYTES,
        outbox: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CheckRun:
        """Run a command once, with `{files}` and `{junit}` filled in. Its tests' results are not read."""
        if outbox is None:
            async with self.commands.scratch() as outbox:
                return await self.run(command, checkout, files, limit=limit, outbox=outbox, env=env)
        script = templates.fill_placeholders(command, files, outbox / "junit.xml")
        return CheckRun(await self._run_script(script, command, checkout, outbox, limit, env))

    async def _observe(
        self,
        command: str,
        checkout: Checkout,
        base: str,
        entries: Sequence[Entry],
        files: Iterable[str],
        outbox: Path | None = None,
    ) -> CheckRun:
        """Run a check, and read what its commands and tests did."""
        if base not in self._build_files:
            self._build_files[base] = runners.find_manifests(await self._repo.files(base))
        manifests = self._build_files[base] + runners.find_manifests(e.path for e in entries if not e.old)
        async with nullcontext(outbox) if outbox else self.commands.scratch() as outbox:
            run = ObservedRun(command, outbox, checkout.path)
            script = run.build_script(files, manifests, configure_runners=command not in self._unconfigured)
            done = await self._run_script(script, command, checkout, outbox, MAX_OUTPUT_BYTES)
            if (
                not entries
                and command not in self._unconfigured
                and done.code
                and runners.rejected_setup(done.output)
            ):
                self._unconfigured.add(command)
                return await self._observe(command, checkout, base, entries, files)
            return await asyncio.to_thread(
                run.read_outcome, done, self.commands.path_in_sandbox(checkout.path)
            )

    async def _run_script(
        self,
        script: str,
        command: str,
        checkout: Checkout,
        outbox: Path,
        limit: int,
        env: Mapping[str, str] | None = None,
    ) -> ProcessResult:
        return await self.commands.run(
            script,
            checkout.path,
            agent=False,
            network=checkout.quarantine is None,
            timeout=self.commands.config.check_seconds,
            limit=limit,
            outbox=outbox,
            env=env,
            template=command,
        )

    def build_refusal(self, problem: str, command: str, done: ProcessResult, advice: str) -> Refused:
        """Return the error for a command that failed, with the path of its log and the log's last lines."""
        message = f"{problem} (log: {self.save_log(command, done)}). {advice}"
        ending = quote_last_lines(done.output)
        return Refused(f"{message} It ended with:\n{ending}" if ending else message)

    def save_log(self, command: str, done: ProcessResult) -> Path:
        """Write a command's output to a log file, and return the path.

        Only the newest logs are kept, since a refused run leaves no record to attach them to.
        """
        path = self._repo.location.state_dir / "logs" / f"{digest(ascii(command))}.log"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(done.output, encoding="utf-8")
        with suppress(FileNotFoundError):  # Another run is doing the same.
            for old in sorted(path.parent.iterdir(), key=lambda log: log.stat().st_mtime_ns)[:-LOGS_KEPT]:
                old.unlink()
        return path

    async def _add_locks(self, base: str, entries: Sequence[Entry], *, unfinished: bool) -> tuple[Entry, ...]:
        try:
            return combine_entries(entries, await self.packages.lock(base, entries, unfinished=unfinished))
        except LockFailed as error:
            raise SetupFailed(str(error), error.done) from None

    async def _run_package_manager(
        self, script: str, base: str, entries: Sequence[Entry], installs: bool
    ) -> tuple[ProcessResult, tuple[Entry, ...]]:
        """Run a script that needs no packages, apart from a package manager that `--setup` may install."""
        async with self._turns, self._checkouts.lease(base) as checkout:
            if self._setup and not checkout.environment:
                try:
                    await self._set_up(checkout, base, (), installs=False)
                except SetupFailed as error:
                    return error.done, ()
                checkout.environment = await self._compute_environment_key(base, ())
            if installs:
                checkout.environment = None
            await checkout.switch_to(entries)
            return await self._run_own_script(script, checkout), await checkout.entries()

    async def _run_own_script(self, script: str, checkout: Checkout) -> ProcessResult:
        """Run a script of ours. Unlike in a user's command, no placeholder or path in it has a meaning."""
        async with self.commands.scratch() as outbox:
            return await self._run_script(script, "true", checkout, outbox, LOG_BYTES, _NO_HOOKS_OR_PROMPTS)

    async def _build_install_script(self, base: str, entries: Sequence[Entry]) -> str:
        return await self.packages.build_install_script(base, entries, sandboxed=self.commands.sandboxed)

    async def _compute_environment_key(self, base: str, entries: Sequence[Entry]) -> str:
        """Return a key that is equal for trees that can share what is installed."""
        if script := self._setup or await self._build_install_script(base, entries):
            return digest(ascii(script), await self.packages.compute_key(base, entries))
        return _USERS_ENVIRONMENT

    async def _set_up(
        self, checkout: Checkout, base: str, entries: Sequence[Entry], installs: bool, *, shared: bool = False
    ) -> None:
        """Remove what earlier commands left, add the user's ignored files, and install the dependencies."""
        if work := GitFolder.at(self._repo, checkout.path):
            earlier = [path for paths in await work.status() for path in paths]
            await asyncio.to_thread(copies.remove, checkout.path, earlier)
        await checkout.keep_untracked()
        # The environment will serve other changes too, so it is built from the base where possible.
        if not any(is_manifest(entry.path) for entry in entries):
            await checkout.switch_to(())
        script = "" if self._setup else await self._build_install_script(base, entries)
        installs = installs or bool(self._setup or script)
        await self.commands.ignored_files.install(checkout.path, setup=installs, shared=shared)
        if self._setup and (done := await self.run_with_retry(self._setup, checkout)).code != 0:
            raise SetupFailed(f'setup "{self._setup}" {describe_exit(done)}', done)
        if script and (done := await self._run_own_script(script, checkout)).code != 0:
            raise SetupFailed(f"installing the changed dependencies {describe_exit(done)}", done)
        await checkout.keep_untracked()
        await checkout.switch_to(entries)
