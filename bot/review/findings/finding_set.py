"""The findings on one commit: earlier ones carried over, and new ones checked against the code and merged."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from bot.core.data.findings import (
    RECIPE_CATEGORY_PREFIX,
    Finding,
    FindingStatus,
    Place,
    Reproduction,
    SuggestionProblem,
    rank_findings,
)
from bot.core.data.sites import Skipped
from bot.core.ids import digest
from bot.core.text.plain_text import line
from bot.git.content.objects import SUBMODULE
from bot.review.diff.passages import render_excerpt
from bot.review.findings.quotes import QuotedFile, UnusableSuggestion, remove_whitespace
from bot.review.runner import ClaimedFinding, ClaimedPlace, FinishedTask
from bot.review.tasks import FindTask, RecheckTask
from bot.syntax.skips import list_skipped
from bot.workflow.run import Run

TITLE_LENGTH, BODY_LENGTH = 200, 3000
MAX_OTHER_PLACES = 20
MIN_SHARED_TITLE_WORDS = 0.4
"""The share of their words that two titles have in common when they mean the same."""
# In place of a finding's blob: a verifier has yet to answer; none need be asked again; there is no such file.
UNJUDGED, SETTLED, GONE = "unjudged", "settled", "gone"


class FindingSet:
    """Collects the findings on one commit, and the files that could not be reviewed."""

    def __init__(self, run: Run, commit: str) -> None:
        self.dropped = 0
        self._run, self._commit = run, commit
        self._by_path: defaultdict[str, dict[str, Finding]] = defaultdict(dict)
        self._problems: dict[str, str] = {}
        self._code: dict[str, QuotedFile] = {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return rank_findings(finding for held in self._by_path.values() for finding in held.values())

    @property
    def unreviewed(self) -> tuple[Skipped, ...]:
        return list_skipped(self._problems)

    async def relocate_previous(
        self,
        earlier: Iterable[Finding],
        moved: Mapping[str, str],
        wanted: Callable[[str], bool] = lambda _: True,
        changed_names: Collection[str] = (),
    ) -> list[RecheckTask]:
        """Add earlier findings at their current lines. Return tasks for those that may have been fixed."""
        rechecks = []
        for finding in earlier:
            code = await self._read_file(path := moved.get(finding.path, finding.path))
            finding = _relocate(replace(finding, path=path), code)
            others = (ClaimedPlace(moved.get(it.path, it.path), it.quote, it.line) for it in finding.also)
            also = await self._locate_places(others)
            edited_elsewhere = finding.is_open and len(also) < len(finding.also)
            finding = replace(finding, also=also)
            if wanted(path) and (edited_elsewhere or _may_be_fixed(finding, code, changed_names)):
                finding = replace(finding, blob=UNJUDGED, reproduction=None)
                rechecks.append(RecheckTask(finding, self._recheck_prompt(finding, code)))
            self._put(finding)
        return rechecks

    def add_known(self, task: FindTask) -> FindTask:
        """Return the task with the findings that are already known in its files."""
        held = (finding for path in task.paths for finding in self._by_path[path].values())
        return replace(task, known=rank_findings(it for it in held if it.status is not FindingStatus.FIXED))

    def record_reproduction(self, finding: Finding, reproduction: Reproduction | None) -> None:
        """Record what came of a finding's proof. None drops the finding, which running it has refuted."""
        if reproduction:
            self._put(replace(finding, reproduction=reproduction))
        else:
            del self._by_path[finding.path][finding.id]
            self.dropped += 1

    def update_recipe_findings(self, present: Iterable[Finding]) -> None:
        """Record all that the recipes match now, and mark earlier matches that are gone as fixed."""
        absent = {each.id: each for each in self.findings if each.is_from_recipe and each.is_open}
        for finding in present:
            absent.pop(self._add(finding).id, None)
        for finding in absent.values():
            self._put(replace(finding, status=FindingStatus.FIXED))

    def mark_unreviewed(self, paths: Iterable[str], reason: str) -> None:
        """Record why these files were not reviewed."""
        for path in paths:
            self._problems.setdefault(path, reason)

    async def record_results(self, examined: Iterable[FinishedTask]) -> None:
        """Record what the tasks found, dropping claims whose quote or proof is not in the code."""
        for each in examined:
            task, result = each.task, each.result
            if each.problem:
                self.mark_unreviewed(task.paths, each.problem)
            elif isinstance(task, RecheckTask):
                old = task.finding
                blob = (await self._read_file(old.path)).blob if old.is_open else SETTLED
                self._put(replace(old, status=FindingStatus.FIXED if result.fixed else old.status, blob=blob))
            confirmed = [await self._confirm_claim(claim) for claim in result.findings]
            self.dropped += result.dropped + confirmed.count(None)
            # Of two that say the same, the one on security stays, since it decides what may be shown.
            for finding in sorted(
                rank_findings(filter(None, confirmed)), key=lambda it: not it.is_about_security
            ):
                self._add(finding)

    def _put(self, finding: Finding) -> None:
        self._by_path[finding.path][finding.id] = finding

    def _add(self, finding: Finding) -> Finding:
        """Add a finding unless it duplicates another. Return whichever is kept."""
        held = self._by_path[finding.path]
        for other in held.values():
            if other.status is not FindingStatus.FIXED and _is_duplicate(finding, other):
                if other.is_open and finding.severity.rank < other.severity.rank:
                    self._put(other := replace(other, severity=finding.severity))
                if other.status is FindingStatus.NEW:
                    self._put(other := _merge_details(other, finding))
                return other
        # Identical code that was added above an earlier finding has taken that one's place in the order.
        while finding.id in held and held[finding.id].status is not FindingStatus.FIXED:
            finding = replace(finding, id=digest(finding.id))
        self._put(finding)
        return finding

    async def _confirm_claim(self, claim: ClaimedFinding) -> Finding | None:
        """Turn a claim into a finding, or return None if its quote or proof is not in the code."""
        code = await self._read_file(claim.path)
        lines = code.find(claim.quote, claim.line)
        if lines is None or not await self._has_valid_proof(claim):
            return None
        category = (
            re.sub("[^a-z]+", "-", claim.category.lower().removeprefix(RECIPE_CATEGORY_PREFIX))[:30].strip(
                "-"
            )
            or "other"
        )
        suggestion, problem = None, SuggestionProblem.REJECTED if claim.bad_suggestion else None
        if claim.suggestion.strip() and not problem:
            try:
                suggestion = await asyncio.to_thread(code.replacement, lines, claim.quote, claim.suggestion)
            except UnusableSuggestion as unusable:
                problem = unusable.problem
        own = Place(claim.path, lines[0], lines[-1], claim.quote)
        return Finding(
            code.identity(category, lines),
            claim.path,
            lines[0],
            lines[-1],
            claim.severity,
            category,
            line(claim.title, TITLE_LENGTH),
            claim.body.strip()[:BODY_LENGTH].encode(errors="replace").decode(),
            code.text(lines),
            code.blob,
            suggestion,
            also=tuple(each for each in await self._locate_places(claim.also) if not each.overlaps(own)),
            suggestion_problem=problem,
        )

    async def _locate_places(self, claimed: Iterable[ClaimedPlace]) -> tuple[Place, ...]:
        """Find the lines of each quote, and leave out those that are not in the code."""
        places = []
        for each in claimed:
            code = await self._read_file(each.path)
            if lines := code.find(each.quote, each.line):
                places.append(Place(each.path, lines[0], lines[-1], code.text(lines)))
        return tuple(dict.fromkeys(places))[:MAX_OTHER_PLACES]

    async def _has_valid_proof(self, claim: ClaimedFinding) -> bool:
        """Tell whether a claim's proof, if it has one, is real code other than the faulty line itself."""
        if not (proof := claim.proof):
            return True
        itself = proof.path == claim.path and remove_whitespace(proof.quote) in remove_whitespace(claim.quote)
        return not itself and (await self._read_file(proof.path)).find(proof.quote, 1) is not None

    async def _read_file(self, path: str) -> QuotedFile:
        if path not in self._code:
            file = (await self._run.repo.files(self._commit)).get(path)
            data = await self._run.repo.read(file.blob) if file and file.mode != SUBMODULE else b""
            self._code[path] = QuotedFile(path, file.blob if file else GONE, data)
        return self._code[path]

    def _recheck_prompt(self, finding: Finding, code: QuotedFile) -> str:
        shown = render_excerpt(finding.path, code.source.data, finding.line, finding.end_line)
        told = {name: getattr(finding, name) for name in ("path", "line", "title", "body", "quote")}
        return self._run.library.prompt(
            "recheck", **told, code="The file is gone." if code.blob == GONE else shown
        )


def _relocate(finding: Finding, code: QuotedFile) -> Finding:
    """Move a finding to the lines where its quoted code is now."""
    if finding.is_open:
        finding = replace(finding, status=FindingStatus.OPEN)
    if finding.blob == code.blob:
        return finding
    lines = code.find(finding.quote, finding.line)
    if finding.suggestion and not (lines and code.text(lines) == finding.quote):
        finding = replace(finding, suggestion=None, suggestion_problem=SuggestionProblem.OUTDATED)
    if lines:
        return replace(finding, line=lines[0], end_line=lines[-1])
    near = min(finding.line, code.source.line_count)
    return replace(finding, line=near, end_line=near)


def _may_be_fixed(finding: Finding, code: QuotedFile, changed_names: Collection[str]) -> bool:
    if finding.is_from_recipe or finding.status is FindingStatus.FIXED:
        return False
    if finding.status is FindingStatus.DISMISSED:
        # People also resolve a thread because they have done what it asks.
        return finding.blob != SETTLED and code.find(finding.quote, finding.line) is None
    spoken = re.findall(r"\w+", f"{finding.title} {finding.body} {finding.quote}")
    return finding.blob != code.blob or any(word in changed_names for word in spoken)


def _merge_details(kept: Finding, duplicate: Finding) -> Finding:
    """Give a finding the other places of its duplicate, and the suggestion if it has none for its lines."""
    if not kept.suggestion and duplicate.suggestion and kept.places[0] == duplicate.places[0]:
        kept = replace(kept, suggestion=duplicate.suggestion, suggestion_problem=None)
    more = (each for each in duplicate.also if not any(map(each.overlaps, kept.places)))
    return replace(kept, also=(*kept.also, *more)[:MAX_OTHER_PLACES])


def _is_duplicate(new: Finding, old: Finding) -> bool:
    if not new.places[0].overlaps(old.places[0]):
        return False
    if new.is_from_recipe or old.is_from_recipe:
        return new.category == old.category
    ours, theirs = (set(re.findall(r"\w+", each.title.lower())) for each in (new, old))
    alike = len(ours & theirs) >= MIN_SHARED_TITLE_WORDS * len(ours | theirs)
    # Where the old finding's code is gone its line is a guess, so the place alone shows nothing.
    shared = {*map(remove_whitespace, new.quote.split("\n"))} & {
        *map(remove_whitespace, old.quote.split("\n"))
    }
    return alike or (new.category == old.category and bool(shared))
