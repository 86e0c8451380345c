"""Applies a function to many items: in a thread at first, and on every core once that would save time.

`multiprocessing` would not do. Its children import from the working folder, which holds a repository's code,
and they outlive a parent that is killed.
"""

import asyncio
import math
import os
import pickle
import sys
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from bot.core.errors import RunError
from bot.core.memory import collect_garbage_less_often
from bot.core.secrets.redaction import list_registered_secrets, register_secret

Item = TypeVar("Item")
Input = TypeVar("Input")
Output = TypeVar("Output")

SAMPLE_SECONDS = 0.05
"""The work that is done before the rest is estimated."""
WORKER_START_SECONDS = 0.2
BATCH_SECONDS = 0.05
MAX_BATCH = 64
BATCHES_PER_WORKER = 8
"""Workers need work in hand while one has a slow batch, or the caller stores the results."""
_LENGTH_BYTES = 8


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


async def map_on_cores(
    work: Callable[[Input], Output],
    items: Sequence[Item],
    load: Callable[[Sequence[Item]], Awaitable[list[Input]]],
    *,
    cores: int | None = None,
) -> AsyncGenerator[tuple[Item, Output], None]:
    """Yield each item, in order, with the result of `work` on what `load` returns for it.

    Unless `cores` is 1, `work` and its inputs and results must be picklable.
    """
    done, size, spent, count = 0, 1, 0.0, 0
    while done < len(items) and count < 2:
        batch = items[done : done + size]
        results, seconds = await asyncio.to_thread(_time_batch, work, await load(batch))
        for pair in zip(batch, results, strict=True):
            yield pair
        done, spent = done + len(batch), spent + seconds
        average = max(spent / done, 1e-6)
        size = min(MAX_BATCH, 2 * size, 1 + int(BATCH_SECONDS / average))
        if spent > SAMPLE_SECONDS:
            # With more than this, one more worker would save less time than it takes to start.
            worthwhile = math.isqrt(int((len(items) - done) * average / WORKER_START_SECONDS))
            count = min(cores or count_cores(), worthwhile)
    if done < len(items):
        batches = [items[first : first + size] for first in range(done, len(items), size)]
        async with aclosing(_map_in_workers(work, batches, load, count)) as pairs:
            async for pair in pairs:
                yield pair


def _time_batch(work: Callable[[Input], Output], inputs: list[Input]) -> tuple[list[Output], float]:
    start = time.thread_time()
    return [work(each) for each in inputs], time.thread_time() - start


async def _map_in_workers(
    work: Callable[[Input], Output],
    batches: Sequence[Sequence[Item]],
    load: Callable[[Sequence[Item]], Awaitable[list[Input]]],
    count: int,
) -> AsyncGenerator[tuple[Item, Output], None]:
    workers: list[asyncio.subprocess.Process] = []
    idle: asyncio.Queue[asyncio.subprocess.Process] = asyncio.Queue()
    running: deque[asyncio.Task[list[tuple[Item, Output]]]] = deque()

    async def run_batch(batch: Sequence[Item]) -> list[tuple[Item, Output]]:
        inputs = await load(batch)
        worker = await idle.get()
        try:
            return list(zip(batch, await _ask(worker, inputs), strict=True))
        finally:
            idle.put_nowait(worker)

    try:
        for _ in range(count):
            workers.append(await _start_worker(work))
            idle.put_nowait(workers[-1])
        waiting = deque(batches)
        while waiting or running:
            while waiting and len(running) < BATCHES_PER_WORKER * count:
                running.append(asyncio.ensure_future(run_batch(waiting.popleft())))
            for pair in await running.popleft():
                yield pair
    finally:
        for task in running:
            task.cancel()
        for worker in workers:
            with suppress(ProcessLookupError):
                worker.kill()
        await asyncio.gather(*running, return_exceptions=True)
        await asyncio.gather(*(worker.communicate() for worker in workers))


async def _start_worker(work: Callable[[Input], Output]) -> asyncio.subprocess.Process:
    # -P keeps the working folder off the import path. In its own process group, Ctrl-C misses it.
    command = sys.executable, "-P", "-m", __name__
    pipe = asyncio.subprocess.PIPE
    worker = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, process_group=0)
    assert worker.stdin
    worker.stdin.write(pickle.dumps((work, list_registered_secrets())))
    return worker


async def _ask(worker: asyncio.subprocess.Process, inputs: object) -> Any:
    assert worker.stdin
    assert worker.stdout
    try:
        worker.stdin.write(pickle.dumps(inputs))
        await worker.stdin.drain()
        length = int.from_bytes(await worker.stdout.readexactly(_LENGTH_BYTES))
        answer = pickle.loads(await worker.stdout.readexactly(length))
    except (ConnectionError, asyncio.IncompleteReadError):
        raise RunError(f"A worker process ended early, with exit code {await worker.wait()}.") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _serve() -> None:
    """Answer batches until the parent closes its end, or ends."""
    collect_garbage_less_often()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        work, secrets = pickle.load(sys.stdin.buffer)
        for secret in secrets:
            register_secret(secret)
        while True:
            inputs = pickle.load(sys.stdin.buffer)
            try:
                answer = pickle.dumps([work(each) for each in inputs])
            except Exception as error:
                answer = pickle.dumps(error)
            sys.stdout.buffer.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
