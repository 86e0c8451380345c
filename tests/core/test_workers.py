"""Work that is spread over processes gives what one thread would, and small jobs start none."""

import os
import time

import pytest

from bot.core import workers
from bot.core.errors import Refused
from bot.core.secrets.redaction import count_known_secrets, register_secret

SECRET = "Zq81hTr5Lw02mXc7"


def slow_at_first(number):
    """The first item makes the rest look like hours of work."""
    end = time.thread_time() + 2 * workers.SAMPLE_SECONDS
    while number == 0 and time.thread_time() < end:
        pass
    if number == 99:
        raise Refused("not 99")
    return number * 2, os.getpid(), count_known_secrets(SECRET)


async def load(numbers):
    return list(numbers)


async def run(numbers):
    return [result async for _, result in workers.map_on_cores(slow_at_first, numbers, load, cores=2)]


async def test_a_small_job_starts_no_process():
    assert {pid for _, pid, _ in await run(range(1, 50))} == {os.getpid()}


async def test_workers_keep_the_order_know_the_secrets_and_ignore_the_working_folder(
    tmp_path, monkeypatch, request
):
    (tmp_path / "pickle.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    register_secret(SECRET)
    values, pids, secrets = zip(*await run(range(40)), strict=True)
    assert (values, len(set(pids)), set(secrets)) == (tuple(range(0, 80, 2)), 3, {1})
    with pytest.raises(Refused, match="not 99"):
        await run(range(100))
