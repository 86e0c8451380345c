"""Runs one `agent()` call in its working folder, and records the edits that it makes."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from bot.agent.allowance import USUAL_ALLOWANCE, ZERO_ALLOWANCE, Allowance
from bot.agent.assignment import Assignment
from bot.agent.limits import Limits
from bot.core.data.changes import Change
from bot.core.data.conversation import Conversation
from bot.core.errors import AgentFailed, DiskFull, RunError
from bot.core.ids import digest
from bot.git.content.diffs import diff
from bot.git.errors import GitError
from bot.git.refs import keep_blobs
from bot.journal.checkpoints import Checkpoint
from bot.journal.records import Call, Effect, Result
from bot.models.names import ModelName
from bot.verify.verifier import Verifier
from bot.workflow.budget import CallMeter
from bot.workflow.changes.authoring import describe_change_for_script, run_author
from bot.workflow.changes.reviewing import run_reviewer
from bot.workflow.js.options import AgentCall
from bot.workflow.questions.asking import CallQuestions
from bot.workflow.questions.waits import forget_wait
from bot.workflow.run import Run
from bot.workflow.schedule.call_settings import choose_call_model, load_call_policies, load_call_role
from bot.workflow.schedule.reads import add_earlier_reads
from bot.workflow.schedule.workspaces import CallWorkspace, find_workspace, load_reviewed_changes
from bot.workspace.folder_tree import FolderTree
from bot.workspace.lazy_tree import LazyTree
from bot.workspace.trees import Tree
from bot.workspace.worktrees import FILL_COMMAND, MAX_FILES_IN_ALL, Worktree, is_sparse, save_worktree

_WORKTREE_RESTORED = Checkpoint("restored {}", int)
"""By a worktree's path, the attempt that last had to create it again."""


class CallExecution:
    """One `agent()` call in progress, with its conversation and its edits so far."""

    def __init__(
        self, run: Run, verifier: Verifier, call: AgentCall, record: Call, paused: Result | None = None
    ) -> None:
        """Prepare a call. One that was `paused` when the run stopped keeps its conversation and edits."""
        self.record = record
        self.effect = paused.effect if paused else None
        self.conversation = (paused and paused.conversation) or Conversation()
        self.call = call
        self._run = run
        self._verifier = verifier
        self._after: str | None = None
        step = run.scheduler.step_calls[call.step_id] if call.step_id else []
        self._earlier_calls = [key for key, gets_reads in step if not gets_reads] if call.with_reads else []
        step.append((record.key, call.with_reads))
        self._questions = CallQuestions(run, record, self.conversation)

    async def ask_in_terminal(self) -> bool:
        """Ask the call's open question, if there is a terminal. Return whether it has an answer."""
        return await self._questions.ask_in_terminal()

    async def perform(self) -> object:
        """Run the call's agent, which pays for model requests, and return the value for the script."""
        run, call = self._run, self.call
        model = choose_call_model(run, call)
        self.record.model = str(model)
        async with AsyncExitStack() as stack:
            finding = find_workspace(
                run, call, self.record.key, self._verifier.recipe.name, begun=bool(self.conversation.messages)
            )
            if call.isolation:  # Git looks at the checkout while the SDK loads.
                workspace, _ = await asyncio.gather(finding, run.session.models.prepare(model))
            else:
                workspace = await finding
            assignment = self._build_assignment(model, workspace)
            if call.working_dir and workspace.start and run.agents.can_write(assignment):
                # Each agent has its own view of a change, so writers must take turns.
                await stack.enter_async_context(run.scheduler.folders.write_locks[workspace.place])
                held = run.scheduler.folders.changes[workspace.place]
                workspace, self._after = replace(workspace, start=held), held.id
            if self.effect and self.effect.after != self._after:  # Another writer came during the pause.
                self.effect, self.conversation.messages, self.conversation.seconds = None, [], 0
            if not self.conversation.messages:
                forget_wait(run.journal, self.record.key)  # An answer belongs to the conversation that asked.
            if self.effect and self.effect.change:
                workspace = replace(workspace, start=self.effect.change)
            tree = workspace.open_tree(run, self._verifier.checks.find_installation)
            stack.push_async_callback(tree.close)
            try:
                value = await self._run_by_kind(replace(assignment, tree=tree), workspace, tree)
            except (RunError, OSError) as error:
                await self._record_edits(workspace, tree)
                DiskFull.raise_for(error)
                raise
            except AgentFailed:
                if isinstance(tree, FolderTree):  # A failed agent's edits to a real folder stay there.
                    await self._record_edits(workspace, tree)
                else:
                    self.effect = None
                raise
            if self.effect:
                run.scheduler.folders.store_change(self.effect)
            return value

    async def replay(self, effect: Effect | None) -> bool:
        """Restore the edits of a finished call. Return False if that fails and the call must run again."""
        folders, checkpoints = self._run.scheduler.folders, self._run.journal.checkpoints
        if effect is None:
            return True
        if not folders.can_replay(effect):
            return False
        if self.record.worktree and effect.change:
            path = Worktree.parse(self.record.worktree).path
            if not path.is_dir():
                # It comes back without what later agents did there, so they must get new keys.
                checkpoints.put(_WORKTREE_RESTORED.of(path), self._run.journal.record.attempt)
                with suppress(GitError):
                    await self._preserve_worktree(None, effect.change)
            if restored := checkpoints.get(_WORKTREE_RESTORED.of(path)):
                folders.advance_version(Effect(str(path), str(restored)))
            if not path.is_dir():
                return False
        folders.store_change(effect)
        return True

    def _build_assignment(self, model: ModelName, workspace: CallWorkspace) -> Assignment:
        run, call = self._run, self.call
        role = load_call_role(run, call)
        if call.ask_user:
            role = replace(role, prompt=f"{role.prompt}\n\n{run.library.prompt('ask-user')}")
        return Assignment(
            add_earlier_reads(run, call.prompt, call.shared, self._earlier_calls)
            if call.with_reads
            else call.prompt,
            role,
            model,
            workspace.open_tree(run),
            shared=call.shared,
            effort=call.effort,
            schema=call.schema,
            restrictions=(call.restriction, *load_call_policies(run, call)),
            limits=Limits(**call.limits),
            allowance=self._choose_allowance(),
            stall_seconds=None if call.stall_ms is None else call.stall_ms / 1000,
            permit=self._questions.permit,
            extra_tools=(self._questions.create_ask_user_tool(),) if call.ask_user else (),
        )

    def _choose_allowance(self) -> Allowance | None:
        """Return how much an agent may read before it is asked, or None if the job has no forecast.

        Once an agent has gone in circles and the run is past its forecast, every agent is asked at once.
        """
        budget = self._run.session.budget
        if not budget.forecast_tokens:
            return None
        return ZERO_ALLOWANCE if self._run.agents.has_circled and budget.is_past_forecast else USUAL_ALLOWANCE

    async def _run_by_kind(
        self, assignment: Assignment, workspace: CallWorkspace, tree: LazyTree | FolderTree
    ) -> object:
        """Run the call as a reviewer, as an author or as a plain agent."""
        run, call = self._run, self.call
        if call.reviews:
            return await run_reviewer(
                run,
                self._verifier.checks.packages,
                assignment,
                load_reviewed_changes(run, call.reviews),
                self.record.key,
                self._run_with_acceptance,
            )
        if call.verify:
            changes = await run_author(
                run, self._verifier, assignment, call.verify, workspace.start, tree, self._run_with_acceptance
            )
            if call.verify.split:
                return await self._hand_over_parts(workspace, changes)
            self._set_effect(workspace, changes[0] if workspace.start else None)
            return await describe_change_for_script(run, changes[0], workspace.place)
        value = await self._run_with_acceptance(assignment)
        await self._record_edits(workspace, tree)
        if call.isolation and self.effect and self.effect.change and self.effect.change.entries:
            return await self._preserve_worktree(value, self.effect.change)
        return value

    async def _hand_over_parts(self, workspace: CallWorkspace, parts: list[Change]) -> object:
        """Give each part of an author's work a working folder of its own, in which it can be repaired."""
        self.effect = Effect(workspace.place, digest([part.id for part in parts]), parts=tuple(parts))
        register = self._run.scheduler.folders.register_change
        return [await describe_change_for_script(self._run, part, register(part)) for part in parts]

    async def _run_with_acceptance(self, assignment: Assignment) -> object:
        """Run the agent and, if the call asks for it, have a person accept the result."""
        if self.call.acceptance:
            return await self._questions.run_until_accepted(
                assignment, self._run_agent, lambda: self._describe_edits(assignment.tree)
            )
        return await self._run_agent(assignment)

    async def _run_agent(self, assignment: Assignment) -> object:
        meter = CallMeter(self._run.session.budget, self._run.journal, self.record)
        return await self._run.agents.run(assignment, self.conversation, meter)

    async def _describe_edits(self, tree: Tree) -> str:
        """Describe the edits that a person accepts along with the result."""
        if isinstance(tree, LazyTree):
            return await diff(self._run.repo, await tree.entries())
        return (
            f"Its edits are already in {tree.root}, and a rejection leaves them."
            if tree.wrote or self.effect
            else ""
        )

    async def _record_edits(self, workspace: CallWorkspace, tree: LazyTree | FolderTree) -> None:
        """Set the call's effect to what it has written so far, and keep that content in git."""
        if isinstance(tree, FolderTree):
            if tree.wrote:
                self._set_effect(workspace, None)
        elif tree.wrote and workspace.start:
            change = replace(workspace.start, entries=await tree.entries())
            # This comes first, or a resume could have the conversation without its edits.
            self._set_effect(workspace, change)
            await keep_blobs(self._run.repo, self._run.journal.record.id, change.entries)

    def _set_effect(self, workspace: CallWorkspace, change: Change | None) -> None:
        """Record the folder's new version. For a folder on disk, each attempt counts as a new one."""
        version = change.id if change else digest(self.record.key, self._run.journal.record.attempt)
        self.effect = Effect(workspace.place, version, change, self._after)

    async def _preserve_worktree(self, value: object, change: Change) -> object:
        """Save the change as a git worktree, and return the value. Text gets a note of the worktree."""
        name = f"agent-{digest(self._run.journal.record.id, self.record.key)}"
        try:
            worktree = await save_worktree(self._run.repo, name, change.base, change.entries)
        except GitError as error:
            # Not AgentFailed, which would discard the conversation and the edits that a resume needs.
            raise GitError(f"agent({{isolation}}): the worktree cannot be created: {error}") from error
        self.record.worktree = str(worktree)
        if is_sparse(self._run.repo, worktree):
            await self._run.once("sparse worktrees", self._explain_sparse_worktrees)
        if self.call.schema is not None:
            return value
        return f"{value}\n\n[worktree preserved: {self.record.worktree}]"

    async def _explain_sparse_worktrees(self) -> None:
        self._run.note(
            f"Some worktrees hold only their changed files (a run checks out at most {MAX_FILES_IN_ALL:,} "
            f"files in all). To fill one, run `{FILL_COMMAND}` in it."
        )
