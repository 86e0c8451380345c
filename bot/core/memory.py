"""Tunes Python's garbage collector for wf-bot's processes."""

import gc

OBJECTS_PER_COLLECTION = 20_000


def collect_garbage_less_often() -> None:
    """Raise the collector's threshold, since a large run keeps most of the objects that it makes."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
