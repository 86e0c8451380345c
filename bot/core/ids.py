"""Identities derived from content, so that a replay or a second run arrives at the same ones."""

import hashlib

from bot.core.serial import dump_json


def digest(*parts: object, length: int = 12) -> str:
    """Return a short, stable hash of the values."""
    return hashlib.sha256(dump_json(parts, sort_keys=True).encode()).hexdigest()[:length]
