"""Converts dataclasses and other values to JSON text and back."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def dump_json(value: object, *, sort_keys: bool = False) -> str:
    """Serialize a value as compact JSON."""
    # The standard encoder escapes the lone surrogates that models and scripts can produce.
    return json.dumps(msgspec.to_builtins(value), sort_keys=sort_keys, separators=(",", ":"))


def load_json(text: str, type_: type[T]) -> T:
    """Parse JSON text into a value of `type_`."""
    try:
        return msgspec.json.decode(text, type=type_)
    except ValueError:  # It is faster, but refuses a lone surrogate and an infinite number.
        return msgspec.convert(json.loads(text), type_)
