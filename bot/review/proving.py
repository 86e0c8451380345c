"""Proves findings: a model writes a reproduction, the engine runs it, and another model judges the run."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from bot.agent.tools.edits import EditError, replace_text
from bot.core.data.changes import Change, Entry
from bot.core.data.findings import Finding, ProofOutcome, Reproduction
from bot.core.errors import Refused, RunError
from bot.core.ids import digest
from bot.core.secrets.redaction import redact
from bot.git.content.diffs import diff
from bot.git.errors import GitError, TreeError
from bot.github.events import is_started_by_fork
from bot.journal.checkpoints import Checkpoint
from bot.review.diff.passages import render_excerpt
from bot.review.findings.finding_set import FindingSet
from bot.sandbox.backends import bubblewrap
from bot.syntax.source import Source, TextEdit
from bot.verify.checks.excerpts import excerpt_output
from bot.verify.checks.runner import SetupFailed
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workspace.lazy_tree import LazyTree

MAX_ATTEMPTS = 3
MAX_CHARACTERS = 6000
FINDINGS_AT_ONCE = 32
T = TypeVar("T")


@dataclass(frozen=True)
class FixEdit:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class ProverAnswer:
    """A reproduction as a model wrote it. With no command, the model saw no way to write one."""

    path: str = ""
    content: str = ""
    command: str = ""
    fix: tuple[FixEdit, ...] = ()


@dataclass(frozen=True)
class ProofVerdict:
    confirmed: bool
    reason: str


@dataclass(frozen=True)
class ProofRun:
    """What happened when the engine ran a reproduction."""

    reproduction: Reproduction
    details: str = ""
    """For models: the run on the base or with the fix, or why the reproduction could not be used."""


_PROOF_RUN = Checkpoint("proof {}", ProofRun)
"""Kept so that a resume asks the same questions, since output differs from one run to the next."""


@dataclass
class _Case:
    """A finding on its way to a proof."""

    finding: Finding
    claim: str
    feedback: str = ""


def require_isolation(run: Run) -> None:
    """Refuse `--prove` where code cannot be kept from the network, or where no code may run."""
    if is_pull_request_target():
        raise Refused("--prove runs code, which is never done under pull_request_target.")
    if is_started_by_fork():
        raise Refused("--prove runs code, which is never done in a job that a fork started.")
    if not run.commands.private_loopback:
        raise Refused(
            f"--prove runs a model's code with no network, which needs bubblewrap: {bubblewrap.problem()}"
        )


def is_pull_request_target() -> bool:
    """Tell whether this is a workflow that has the base's secrets, whoever wrote the pull request."""
    return os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"


class Prover:
    """Pays models to prove the findings on one commit. A review has a `base`, and an audit has none."""

    def __init__(
        self, run: Run, findings: FindingSet, head: str, base: str | None, *, discreet: bool
    ) -> None:
        self._run, self._findings, self._head, self._base = run, findings, head, base
        self._discreet = discreet
        self._runner = run.create_reproduction_runner()
        self._paths = {each.reproduction.path: each.id for each in findings.findings if each.reproduction}

    async def prove_findings(self, wanted: Callable[[str], bool] = lambda _: True) -> list[str]:
        """Try each open finding that has not been tried, worst first. Return notes for the user."""
        run = self._run
        untried = [
            it
            for it in self._findings.findings
            if it.is_open and wanted(it.path) and not (it.is_from_recipe or it.reproduction)
        ]
        width = min(FINDINGS_AT_ONCE, run.config.max_agents)
        try:
            with run.until_stopped():
                for start in range(0, len(untried), width):
                    cases = [
                        _Case(it, await self._describe_claim(it)) for it in untried[start : start + width]
                    ]
                    for _ in range(MAX_ATTEMPTS):
                        cases = await self._attempt(cases)
        except SetupFailed as error:
            return [f"Findings were left unproven: {error}\n{excerpt_output(error.done.output)[-300:]}"]
        return []

    async def _attempt(self, cases: Sequence[_Case]) -> list[_Case]:
        """Have a reproduction written, run and judged for each case. Return those that need another."""
        library, record = self._run.library, self._findings.record_reproduction
        prompts = [library.prompt("prove", claim=it.claim, feedback=it.feedback).strip() for it in cases]
        written = []
        for case, answer in zip(cases, await self._ask("prover", cases, prompts, ProverAnswer), strict=True):
            if answer and answer.command.strip():
                written.append((case, answer))
            elif answer and not case.feedback:
                record(case.finding, Reproduction(ProofOutcome.NOT_WRITTEN))
        runs = await asyncio.gather(*(self._run_once(*each) for each in written), return_exceptions=True)
        again, judged = [], []
        for (case, _), done in zip(written, runs, strict=True):
            if isinstance(done, BaseException):
                raise done
            if done.reproduction.proven or done.reproduction.outcome is ProofOutcome.DID_NOT_FAIL:
                judged.append((case, done))
            else:
                again.append(self._send_back(case, done, done.reproduction.outcome))
        prompts = [self._build_question(*each) for each in judged]
        verdicts = await self._ask("proof-verifier", [case for case, _ in judged], prompts, ProofVerdict)
        for (case, done), verdict in zip(judged, verdicts, strict=True):
            proven = done.reproduction.proven
            if verdict and verdict.confirmed:
                record(case.finding, done.reproduction if proven else None)
            elif verdict:
                outcome = ProofOutcome.WRONG_REASON if proven else ProofOutcome.DID_NOT_FAIL
                again.append(self._send_back(case, done, outcome, verdict.reason))
        return again

    def _send_back(self, case: _Case, done: ProofRun, outcome: ProofOutcome, objection: str = "") -> _Case:
        """Mark a finding as unproven for now, and tell the next prover what went wrong."""
        self._findings.record_reproduction(case.finding, Reproduction(outcome))
        feedback = self._run.library.prompt("prove-again", run=self._describe_run(done), objection=objection)
        return replace(case, feedback=feedback)

    async def _run_once(self, case: _Case, answer: ProverAnswer) -> ProofRun:
        checkpoint = _PROOF_RUN.of(digest(self._head, case.finding.id, ascii(answer)))
        done = await self._run.load_or_compute(checkpoint, lambda: self._run_proof(case.finding, answer))
        self._paths.setdefault(done.reproduction.path, case.finding.id)
        return done

    async def _run_proof(self, finding: Finding, answer: ProverAnswer) -> ProofRun:
        """Run a reproduction on the head and, if it fails there, on the base and with the fix."""
        content = redact(answer.content).rstrip("\n") + "\n"
        proof = Reproduction(ProofOutcome.NOT_WRITTEN, answer.path, content, redact(answer.command))
        try:
            await self._check_file(finding, proof)
            fix = await self._build_fix(finding, answer.fix)
        except (TreeError, EditError) as error:
            return ProofRun(proof, f"It was not run: {error}")
        head = await self._runner.run(proof, self._head)
        proof = replace(proof, output=excerpt_output(head.output))
        if head.code is None:
            return ProofRun(replace(proof, outcome=ProofOutcome.TIMED_OUT), "It timed out.")
        if head.code == 0:
            return ProofRun(replace(proof, outcome=ProofOutcome.DID_NOT_FAIL), "It passed.")
        details = [f"It exited with {head.code}."]
        controls: list[tuple[ProofOutcome, str, str, Sequence[Entry]]] = []
        if self._base:
            controls.append((ProofOutcome.PASSES_ON_BASE, "Before the change", self._base, ()))
        if fix:
            named = f"With this fix:\n{await diff(self._run.repo, fix)}\n"
            controls.append((ProofOutcome.PASSES_WITH_FIX, named, self._head, fix))
        for outcome, where, commit, edits in controls:
            try:
                done = await self._runner.run(proof, commit, edits)
            except (GitError, SetupFailed) as error:
                details.append(f"{where} it could not be run: {error}")
                continue
            if done.code == 0:
                return ProofRun(replace(proof, outcome=outcome), f"{details[0]} {where} it passes.")
            details.append(f"{where} it fails too:\n{excerpt_output(done.output)[-1500:]}")
        details += [] if fix else ["There was no fix to try it with."]
        return ProofRun(replace(proof, outcome=ProofOutcome.NEVER_PASSED), "\n".join(details))

    async def _check_file(self, finding: Finding, proof: Reproduction) -> None:
        """Raise TreeError unless the reproduction is one small new file that could be committed."""
        if len(proof.content) + len(proof.command) > MAX_CHARACTERS or "\0" in proof.command:
            raise TreeError(f"A reproduction is text of at most {MAX_CHARACTERS:,} characters.")
        tree = LazyTree(self._run.repo, self._run.checkouts, self._head)
        await tree.write(proof.path, proof.content.encode())
        added = [entry.path for entry in await tree.entries() if not entry.old]
        if added != [proof.path] or self._paths.setdefault(proof.path, finding.id) != finding.id:
            raise TreeError(f"{proof.path} is taken, or is no plain relative path. Name a new file.")

    async def _build_fix(self, finding: Finding, edits: Sequence[FixEdit]) -> tuple[Entry, ...]:
        """Return the prover's fix, or else the finding's suggestion, as edits of the head."""
        tree = LazyTree(self._run.repo, self._run.checkouts, self._head)
        for edit in edits:
            await tree.write(edit.path, replace_text(await tree.read(edit.path), edit.old, edit.new)[0])
        if finding.suggestion and not edits:
            source = Source(await tree.read(finding.path))
            start, end = source.line_span(finding.line)[0], source.line_span(finding.end_line)[1]
            await tree.write(
                finding.path, source.apply_edits([TextEdit(start, end, finding.suggestion)]).data
            )
        return await tree.entries()

    async def _describe_claim(self, finding: Finding) -> str:
        file = (await self._run.repo.files(self._head)).get(finding.path)
        data = await self._run.repo.read(file.blob) if file else b""
        told = {name: getattr(finding, name) for name in ("path", "line", "title", "body", "quote")}
        return self._run.library.prompt(
            "proof-claim",
            **told,
            suggestion=finding.suggestion or "(none)",
            code=render_excerpt(finding.path, data, finding.line, finding.end_line),
            checks="; ".join(self._run.config.checks) or "(not stated)",
        )

    def _describe_run(self, done: ProofRun) -> str:
        told = {name: getattr(done.reproduction, name) for name in ("path", "content", "command", "output")}
        return self._run.library.prompt("proof-run", **told, details=done.details)

    def _build_question(self, case: _Case, done: ProofRun) -> str:
        name = "proof-failed" if done.reproduction.proven else "proof-passed"
        return "\n\n".join([case.claim, self._describe_run(done), self._run.library.prompt(name)])

    async def _ask(
        self, role: str, cases: Sequence[_Case], prompts: Sequence[str], kind: type[T]
    ) -> list[T | None]:
        """Put one prompt for each case to an agent with this role. A failed agent gives None."""
        run = self._run
        if not cases:
            return []
        if run.stopped:
            raise run.stopped
        places = ("" if self._discreet else f"{it.finding.path}:{it.finding.line}" for it in cases)
        args = {
            "role": role,
            "workingDir": run.scheduler.folders.register_change(Change(self._head, ())),
            "verifierModel": str(run.session.review_model) if run.session.config.review_model else None,
            "questions": [{"place": it, "prompt": text} for it, text in zip(places, prompts, strict=True)],
        }
        returned = await run_named_workflow(run, "prove", args, discreet=self._discreet)
        if not isinstance(returned, list) or len(returned) != len(cases):
            raise RunError("The prove workflow must return one answer for each question.")
        try:
            return [None if each is None else msgspec.convert(each, kind) for each in returned]
        except msgspec.ValidationError as error:
            raise RunError(f"The prove workflow returned an answer of the wrong form: {error}") from error
