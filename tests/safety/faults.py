"""Seeded faults. Each disturbs a rehearsal, asserts that it ends as an undisturbed one, and gives figures."""

import json
import random
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

import pytest

from tests.commands import WfBot
from tests.fakes.model import cut, disconnect, status, stream_error
from tests.projects import Project
from tests.safety.disks import small_disk
from tests.safety.rehearsal import CONCURRENCY, rehearsal

PROVIDER_FAULTS = (
    *(status(429), status(429, retry_after_ms=1), status(500), status(503), status(529)),
    *(disconnect(), cut(), cut(cleanly=True), stream_error()),
)
STAGES = ("starting", "agents", "combining", "publishing")


@dataclass(frozen=True)
class Moment:
    requests: int
    """To either server."""
    delay: float = 0
    spare_bytes: int = 0
    """What a disk that fills up then has left."""
    writes: int = 0
    """To GitHub's API. Unlike `requests`, this finds the publishing however many reads come before it."""

    def wait(self, it, process):
        _reaches(it, process, self.requests)
        while len(it.github.writes) < self.writes and process.poll() is None:
            time.sleep(0.002)
        time.sleep(self.delay)


@dataclass(frozen=True)
class Undisturbed:
    outcome: dict
    paid: int
    """Requests to the model."""
    gaps: list
    """The seconds from the start to the first request, from there to the next, and so on."""
    stages: list
    """Of each gap."""

    def moment(self, seed):
        """Seeds take the stages in turn. Within one, half of the weight goes by requests and half by time."""
        chance = random.Random(seed)
        gaps = {n: gap for n, gap in enumerate(self.gaps) if self.stages[n] == STAGES[seed % len(STAGES)]}
        (requests,) = chance.choices(list(gaps), [gap + mean(gaps.values()) for gap in gaps.values()])
        return Moment(requests, chance.uniform(0, gaps[requests]), chance.choice([0, 0, 1, 4, 16]) * 4096)


def undisturbed(folder):
    with rehearsal(folder) as it:
        times, seen = [time.monotonic()], [(0, 0)]
        with it.wf.spawn(*it.command, "--json") as process:
            while _reaches(it, process, len(times)):
                times.append(time.monotonic())
                seen.append(_progress(it))
            times.append(time.monotonic())
            out, err = process.communicate()
        assert process.returncode == 0, err
        gaps, paid = [later - earlier for earlier, later in pairwise(times)], len(it.model.requests)
        return Undisturbed(it.outcome(json.loads(out)), paid, gaps, [_stage(each, paid) for each in seen])


def kill(folder, expected, *moments):
    """Each moment after the first kills a resume."""
    with rehearsal(folder) as it:
        stages = []
        for moment in moments:
            command = ("runs", "resume", "last") if stages else it.command
            with it.wf.spawn(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                moment.wait(it, process)
                process.kill()
            if process.returncode != -signal.SIGKILL:
                break
            stages.append(_stage(_progress(it), expected.paid))
        else:
            paid, result = len(it.model.requests), it.finish()
            assert stages[-1] != "publishing" or len(it.model.requests) == paid
            in_flight = sum(CONCURRENCY for stage in stages if stage != "publishing")
            return _compared(it, expected, result, in_flight) | {"stage": ", ".join(stages)}
    assert process.returncode == 0
    # A run that ended before its kill has shown nothing.
    earlier = Moment(moment.requests - 1, moment.delay / 2, writes=moment.writes - 1)
    return kill(folder / "earlier", expected, *moments[: len(stages)], earlier)


def flaky(folder, expected, seed):
    """A fifth of the requests to the provider and to GitHub fail, git's too."""
    chance, failed = random.Random(seed), []
    with rehearsal(folder) as it:
        honest = it.model.answer

        def answer(request):
            if chance.random() >= 0.2:
                return honest(request)
            failed.append(request)
            return chance.choice(PROVIDER_FAULTS)

        it.model.answer = answer
        it.github.flaky(0.2, seed)
        hits = []
        for fault in it.github.faults:
            fault.then = lambda: hits.append(1)
        result = it.wf.json(*it.command)
        _compared(it, expected, result, len(failed))
        return {"requests": it.requests, "failed": len(failed) + len(hits)}


def full_disk(folder, expected, moment):
    """The repository and the cache share a disk, which fills up."""
    disk = folder / "disk"
    with rehearsal(folder) as it, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(disk / "cache"))
        shutil.copytree(it.project.root, disk / "project")
        with small_disk(disk) as small, small.spawn(*it.command, "-C", disk / "project") as process:
            moment.wait(it, process)
            small.fill(moment.spare_bytes)
            stage = _stage(_progress(it), expected.paid)
            _, err = process.communicate()
        assert process.returncode == 0 or (process.returncode == 3 and "disk is full" in err), err
        assert "Traceback" not in err, err
        it.project, it.wf = Project(disk / "project"), WfBot(disk / "project")
        result = it.wf.json(*(("runs", "resume", "last") if "To continue" in err else it.command))
        assert not (left := [*disk.rglob("worktrees/*"), *disk.rglob("live/*")]), left
        return _compared(it, expected, result, CONCURRENCY) | {"stage": stage, "exit": process.returncode}


def _reaches(it, process, requests):
    while it.requests < requests and process.poll() is None:
        time.sleep(0.002)
    return it.requests >= requests


def _progress(it):
    return len(it.model.requests), len(it.github.writes)


def _stage(progress, paid):
    asked, written = progress
    if written:
        return "publishing"
    if asked >= paid - 1:  # The last request is for the summary.
        return "combining"
    return "agents" if asked else "starting"


def _compared(it, expected, result, most_repeated):
    outcome, repeated = it.outcome(result), len(it.model.requests) - expected.paid
    for part, wanted in expected.outcome.items():
        assert outcome[part] == wanted, f"{part}: {outcome[part]} in place of {wanted}"
    assert 0 <= repeated <= most_repeated, f"{repeated} requests were repeated"
    assert not (left := it.litter()), left
    return {"repeated": repeated}
