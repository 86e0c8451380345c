"""Plans which files go out together. A plan depends on the paths alone, so that all shards agree."""

import heapq
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from math import ceil

from bot.core.data.sweeps import SINGLE_BATCH_NAME
from bot.core.errors import Refused
from bot.core.ids import digest
from bot.migrate.combine.owners import Owners

MAX_NAME = 60


@dataclass(frozen=True, slots=True)
class BatchPlan:
    """The files that are to share a branch, and their code owners."""

    name: str
    """One part of a ref, so that no batch's branch is a folder of another's."""
    paths: tuple[str, ...]
    owners: tuple[str, ...]


@dataclass
class _FileGroup:
    folder: str
    paths: list[str]
    mixed: bool = False
    """It holds other folders besides the one that names it."""


def plan_batches(paths: Iterable[str], owners: Owners, max_files: int) -> list[BatchPlan]:
    """Group files by their owners and then by folder, and name each group."""
    if max_files < 1:
        raise Refused(f"--max-files is {max_files}; a batch needs room for at least 1 file.")
    teams: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for path in sorted(set(paths)):
        teams[tuple(sorted({owner.lower() for owner in owners.of(path)}))].append(path)
    groups = [(team, group) for team in sorted(teams) for group in _split_by_folder(teams[team], max_files)]
    used: set[str] = set()
    numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(2))
    plans = []
    for team, group in groups:
        stem = (
            SINGLE_BATCH_NAME
            if len(groups) == 1
            else _name_batch(team, group, whole=len(group.paths) == len(teams[team]))
        )
        name = next(n for n in chain([stem], (f"{stem}-{i}" for i in numbers[stem])) if n not in used)
        used.add(name)
        plans.append(BatchPlan(name, tuple(sorted(group.paths)), owners.of(group.paths[0])))
    return plans


def select_shard(plans: Sequence[BatchPlan], index: int, total: int) -> list[BatchPlan]:
    """Return the batches of shard `index` (from 1) of `total`. Each shard gets about as many files."""
    if not 1 <= index <= total:
        raise Refused(f"--shard {index}/{total} is not a share. Give I/N with I from 1 to N.")
    loads = [(0, number) for number in range(1, min(total, len(plans)) + 1)]
    ours = set()
    for plan in sorted(plans, key=lambda plan: (-len(plan.paths), plan.name)):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + len(plan.paths), number))
        if number == index:
            ours.add(plan.name)
    return [plan for plan in plans if plan.name in ours]


def _split_by_folder(paths: list[str], limit: int) -> list[_FileGroup]:
    """Split paths into groups of at most `limit`. A folder that fits stays whole."""
    folder = posixpath.commonpath([posixpath.dirname(path) for path in (paths[0], paths[-1])])  # Sorted.
    if len(paths) <= limit:
        return [_FileGroup(folder, paths)]
    own: list[str] = []
    children: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        child, nested, _ = path[len(folder) :].lstrip("/").partition("/")
        (children[child] if nested else own).append(path)
    shares = ceil(len(own) / limit)
    parts = [
        _FileGroup(folder, own[len(own) * n // shares : len(own) * (n + 1) // shares]) for n in range(shares)
    ]
    parts += (group for child in children.values() for group in _split_by_folder(child, limit))
    packed: list[_FileGroup] = []
    for part in parts:
        # Looking back a little fills the gaps that a large folder leaves between small ones.
        room = next((group for group in packed[-8:] if len(group.paths) + len(part.paths) <= limit), None)
        if room:
            room.paths += part.paths
            room.mixed = True
        else:
            packed.append(part)
    return packed


def _name_batch(team: tuple[str, ...], group: _FileGroup, whole: bool) -> str:
    owner = "-".join(name.lstrip("@").partition("@")[0].rpartition("/")[2] for name in team)
    folder = (group.folder or "root") + ("-etc" if group.mixed else "")
    words = (owner or "unowned") if whole else f"{owner}-{folder}"
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")
    if 0 < len(stem) <= MAX_NAME:
        return stem
    return f"{stem[: MAX_NAME - 7]}-{digest(words, length=6)}".lstrip("-")
