"""Turns Ctrl-C, SIGTERM and SIGHUP into one orderly stop.

The first signal stops the command. Later ones are ignored, so that it can save its work and print its result.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STILL_STOPPING = b"\nwf-bot: Still stopping, so that no finished work is lost. Ctrl-\\ quits at once.\n"

_count = 0
_callbacks: list[Callable[[], object]] = []


def install_handlers() -> None:
    """Handle the signals for the rest of the process's life."""
    for number in SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _handle)


def block() -> None:
    """Hold back further signals. Python removes its handlers as it exits, so one could still kill it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)


def received() -> bool:
    """Whether this process has been asked to stop."""
    return _count > 0


@contextmanager
def handled_by(callback: Callable[[], object]) -> Iterator[None]:
    """Inside the block, the first signal calls `callback` instead of raising KeyboardInterrupt."""
    _callbacks.append(callback)
    try:
        yield
    finally:
        _callbacks.pop()


def ignored() -> AbstractContextManager[None]:
    """Inside the block, a signal is counted and interrupts nothing."""
    return handled_by(lambda: None)


def _handle(_number: int, _frame: FrameType | None) -> None:
    """Begin an orderly stop at the first signal, and say at the second that it is under way."""
    global _count
    _count += 1
    if _count == 1:
        (_callbacks[-1] if _callbacks else _interrupt)()
    elif _count == 2:
        with suppress(OSError):
            os.write(2, STILL_STOPPING)  # sys.stderr may be in the middle of a write.


def _interrupt() -> None:
    """Raise KeyboardInterrupt. In an event loop that is done between tasks, so that each can clean up."""

    def raise_interrupt() -> None:
        raise KeyboardInterrupt

    try:
        # Importing asyncio would slow every command. No loop runs until it is fully imported.
        sys.modules["asyncio"].get_running_loop().call_soon_threadsafe(raise_interrupt)
    except (KeyError, AttributeError, RuntimeError):
        raise KeyboardInterrupt from None
