"""Selects the code that models will read: a diff for a review, or a whole tree for an audit."""

import asyncio
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.core.data.changes import File
from bot.core.data.findings import Finding, ReviewedCommits
from bot.core.data.sites import Skipped
from bot.core.ids import digest
from bot.core.testfiles import is_test
from bot.git.content.diffs import find_renames
from bot.git.content.log import count_recent_changes
from bot.git.content.objects import SUBMODULE, ObjectStore
from bot.git.repo import Repo
from bot.review.diff import passages
from bot.review.diff.files import FileDiff, Patch, diff_since_review, read_patch
from bot.review.diff.passages import Passage
from bot.review.ratchet import Ratchet
from bot.review.subject import ReviewSubject
from bot.syntax.file_kinds import describe_non_code, is_prose
from bot.syntax.skips import list_skipped, scan_source_files

FILE_KEY = 9
SENSITIVE_NAME = re.compile(
    r"auth|login|session|token|passw|secret|crypt|sign|permission|admin|pay|billing|upload|pars|serial"
    r"|sql|query|handler|route|server|api|workflows/"
)
SENSITIVE_CODE = (
    b"subprocess child_process os/exec system( eval( exec( execute( pickle yaml.load innerHTML unsafe memcpy "
    b"strcpy password secret hmac jwt cookie redirect request. socket Lock( mutex Mutex thread Thread"
).split()

Scored = list[tuple[float, Passage]]


@dataclass(frozen=True)
class ScoutedDiff:
    """The parts of a diff that a review will read."""

    patch: Patch
    passages: list[Passage]
    """What no earlier review has read, riskiest first."""
    matches: list[Finding]
    moved: dict[str, str]
    """The new path of each file that moved since the earlier review."""


@dataclass(frozen=True)
class ScoutedTree:
    """The code that an audit will read, and the files that it skips."""

    passages: dict[str, Passage]
    """By a key that holds while the file and the focus stay the same, riskiest first."""
    skipped: tuple[Skipped, ...]


async def scout_diff(
    repo: Repo, subject: ReviewSubject, earlier: ReviewedCommits | None, ratchets: Sequence[Ratchet]
) -> ScoutedDiff:
    """Collect the changed code that no earlier review has read, and the recipes' findings in it."""
    patch = await read_patch(repo, subject.base, subject.head, subject.secret_files)
    objects = repo.objects
    matches: list[Finding] = []
    for file in patch.files if ratchets else ():
        old, new = await objects.pipe.call(_read_old_and_new, objects, file)
        for ratchet in ratchets:
            matches += await asyncio.to_thread(list, ratchet.findings(file, old, new))
    shown: Scored = []
    for file in await diff_since_review(repo, patch, subject.head, earlier) if earlier else patch.files:
        shown += await objects.pipe.call(_render_and_score, objects, file)
    sources = await find_renames(repo, earlier.head, subject.head) if earlier else {}
    return ScoutedDiff(patch, _sort_by_risk(shown), matches, {old: new for new, old in sources.items()})


async def scout_tree(repo: Repo, commit: str, covers: Callable[[str], bool], focus: str) -> ScoutedTree:
    """Collect the code of every file that `covers` accepts, riskiest first, for an audit."""
    files, commits = await repo.files(commit), await count_recent_changes(repo, commit)
    shown: Scored = []
    reasons = {}

    def scored(path: str, data: bytes) -> Scored | Skipped:
        if reason := describe_non_code(path, data):
            return Skipped(path, reason)
        score = score_risk(path, data, commits[path])
        return [(score, each) for each in passages.render_file(path, data)]

    async for path, found in scan_source_files(repo, commit, filter(covers, files), scored):
        if isinstance(found, Skipped):
            reasons[path] = found.reason
        else:
            shown += found
    keyed = {
        file_key(each.path, files[each.path]) + digest(focus, each.line, length=6): each
        for each in _sort_by_risk(shown)
    }
    return ScoutedTree(keyed, list_skipped(reasons))


def score_risk(path: str, data: bytes, commits: int = 0) -> float:
    """Score how likely a file is to hold a serious defect, from its name, content and commit count.

    Tests and prose score lowest.
    """
    score = 2 * bool(SENSITIVE_NAME.search(path.lower())) + sum(word in data for word in SENSITIVE_CODE)
    return score + math.log2(1 + commits) - 100 * (is_test(path) or is_prose(path))


def file_key(path: str, file: File) -> str:
    """Hash a file's path and content. The key of each of its passages starts with this."""
    return digest(path, file.blob, length=FILE_KEY)


def _sort_by_risk(scored: Scored) -> list[Passage]:
    """Sort passages riskiest first. Scores are rounded, so that similar neighbours stay together."""
    return [passage for _, passage in sorted(scored, key=lambda pair: -(pair[0] // 2))]


def _render_and_score(objects: ObjectStore, file: FileDiff) -> Scored:
    old, new = _read_old_and_new(objects, file)
    score = score_risk(file.path, new)
    return [(score, each) for each in passages.render_diff(file, old, new)]


def _read_old_and_new(objects: ObjectStore, file: FileDiff) -> tuple[bytes, bytes]:
    old, new = (objects.read(it.blob) if it and it.mode != SUBMODULE else b"" for it in (file.old, file.new))
    return old, new
