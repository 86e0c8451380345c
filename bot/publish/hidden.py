"""Stores data in an HTML comment in a post. People can edit a post, so what is read back is checked."""

import re
import zlib
from base64 import b64decode, b64encode

MAX_UNPACKED_BYTES = 20_000_000


def pack(data: bytes) -> str:
    """Compress data and encode it as base64."""
    return b64encode(zlib.compress(data, 9)).decode()


def format_hidden_line(kind: str, packed: str) -> str:
    """Wrap packed data in an HTML comment, which GitHub does not display."""
    return f"<!-- wf-bot:{kind} v1 {packed} -->"


def read_hidden_line(kind: str, body: str) -> bytes:
    """Unpack the last hidden line of this kind. Raise ValueError if it is missing or damaged."""
    found = re.findall(rf"^{format_hidden_line(kind, '([A-Za-z0-9+/=]+)')}\s*?$", body, re.MULTILINE)
    try:
        return zlib.decompressobj().decompress(b64decode(found[-1]), MAX_UNPACKED_BYTES)
    except (IndexError, zlib.error) as error:
        raise ValueError(f"no readable {kind} line") from error


def are_commit_ids(*texts: str) -> bool:
    """Tell whether all are full commit ids. Git could take any other text for an option or a ref."""
    return all(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text) for text in texts)
