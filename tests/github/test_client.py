import asyncio
import time
from contextlib import closing
from itertools import pairwise

import pytest

from bot.core.errors import Stopped
from bot.core.settings.config import Config
from bot.github.access import find_access
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import Issue, open_issue
from bot.github.pacing import WriteLimiter, read_rate_limit_wait
from bot.github.pulls import open_pull


@pytest.fixture
async def client(github):
    with closing(GitHub(await find_access(None), Config(write_seconds=0.01, retry_seconds=0.001))) as client:
        yield client


async def test_every_page_is_read(client, github):
    github.page_size = 2
    for _ in range(5):
        github.open_issue()
    assert [issue.number for issue in await client.all("issues", list[Issue])] == [5, 4, 3, 2, 1]


async def test_writes_are_serial_and_apart(client, github):
    await asyncio.gather(*(open_issue(client, "Title", str(n)) for n in range(3)))
    assert [later.time - earlier.time >= 0.01 for earlier, later in pairwise(github.writes)] == [True, True]


@pytest.mark.parametrize("fault", [{"after": True}, {"after": True, "status": None}, {"status": 429}])
async def test_a_failed_write_takes_effect_once(client, github, fault):
    github.fail("POST", **fault)
    assert (await open_issue(client, "Title", "Body")).number == 1
    assert len(github.issues) == 1


async def test_the_content_limit_is_waited_out(client, github):
    github.content_limit = (1, 1)
    for body in "ab":
        await open_issue(client, "Title", body)
    assert (len(github.issues), len(github.writes)) == (2, 3)


async def test_a_limit_that_ends_much_later_stops_at_once(client, github):
    github.limited_until = int(time.time()) + 3000
    with pytest.raises(Stopped, match="for 50 minutes"):
        await client.get("", object)
    assert len(github.requests) == 1


async def test_a_refusal_gives_its_reason_and_is_not_tried_again(client, github):
    with pytest.raises(RequestRejected, match=r"422.*body is too long"):
        await open_issue(client, "Title", "x" * 65_537)
    assert len(github.requests) == 1


async def test_opening_a_pull_request_twice_gives_the_first(client, github, project):
    project.commit({"a": "1"})
    github.host(project)
    github.commit("feature", {"a": "2"})
    for _ in range(2):
        assert (await open_pull(client, "feature", "main", "Title", "", draft=False)).number == 1


@pytest.mark.parametrize(
    ("status", "headers", "message", "pause"),
    [
        (403, {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "130"}, "", 7),
        (429, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "130"}, "", 32),
        (403, {"x-ratelimit-remaining": "9", "x-ratelimit-reset": "130"}, "secondary rate limit", 120),
        (403, {"x-ratelimit-remaining": "9", "x-ratelimit-reset": "130"}, "Not accessible", None),
    ],
)
def test_pauses_follow_the_documented_order(status, headers, message, pause):
    assert read_rate_limit_wait(status, headers, message, now=100, backoff=2) == pause


def test_no_hour_holds_more_than_500_writes():
    pace, times = WriteLimiter(1), [0]
    for _ in range(1100):
        times.append(times[-1] + pace.seconds_to_wait(times[-1]))
        pace.record_write(times[-1])
    assert times[500] == 499
    assert all(late - early >= 3600 for early, late in zip(times[1:], times[501:], strict=False))
