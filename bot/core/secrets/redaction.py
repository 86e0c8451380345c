"""Keeps keys and tokens out of the commands that we start and the text that we send, keep or publish.

A variable that looks secret may hold a plain name, as in `SONAR_PROJECT_KEY=billing_api`. Hiding that
everywhere would break paths and code, so each kind of text has its own function.
"""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec

from bot.core.secrets.patterns import (
    HANDLE_NAME,
    KEY_LINE,
    LABEL_NAME,
    OUR_KEYS,
    PASSWORD_PLACE,
    PRIVATE_KEY,
    SECRET_NAME,
    TOKENS,
    URL_PASSWORD,
    looks_like_name,
    looks_random,
)

REDACTED = "[redacted]"
MIN_SECRET_LENGTH = 8
"""Anything shorter is a placeholder, as local model servers take, and would match ordinary text."""
MAX_NAME_LENGTH = 20
"""Words that are longer than this together are a passphrase, unless their variable is only some key."""

IDENTIFIER_FIELDS = frozenset(
    {"id", "key", "run", "site", "change", "call", "step_id", "node", "name", "model", "owners", "audited"}
    | {"path", "paths", "files", "scope", "uncovered", "place", "worktree", "uri"}
    | {"branch", "target", "base", "head", "trusted", "commit", "blob", "version", "after", "pr"}
)
FREE_TEXT_FIELDS = frozenset({"summary", "reason", "error", "title", "body", "synthesis", "rejection"})
REPLAYED_FIELDS = frozenset({"value", "result", "options", "left"})
"""A resume or the user's program acts on these, and a change's id is made from `left`: no free text."""

_JOINED_BEFORE = re.compile(r"(?:[\w/\\]|\w[.-]|::)\Z")
_JOINED_AFTER = re.compile(r"[\w/]|[.\\-]\w|::|:\d")

_protected: set[str] = set()


@dataclass(frozen=True)
class _KnownSecrets:
    """The secret values of this process. Each list has the longest first, so that none leaves a part."""

    own_keys: list[str]
    credentials: list[str]
    """Our own keys too, and each in its usual encodings."""
    names: list[str]


def register_secret(secret: str) -> None:
    """Add a value that is not in the environment to those that are redacted."""
    if len(secret.strip()) >= MIN_SECRET_LENGTH:
        _protected.add(secret.strip())


def list_registered_secrets() -> list[str]:
    """Return the values that `register_secret` was given, for a worker process to register too."""
    return sorted(_protected)


def redact(text: str) -> str:
    """Hide secrets in free text. A name stays where it is part of a path or of a longer name."""
    return _redact_free_text(text, _find_known_secrets())


def redact_code(text: str) -> str:
    """Hide secrets in code and keep its lines. A name stays unless it is used as a password."""
    return _redact_code(text, _find_known_secrets())


def redact_for_model(text: str) -> str:
    """Hide secrets in a prompt or a tool's result, which may show a part of a private key."""

    def hide(line: re.Match[str]) -> str:
        random = looks_random(line[0], switches=5) and sum(map(str.isupper, line[0])) >= MIN_SECRET_LENGTH
        return REDACTED if random else line[0]

    return KEY_LINE.sub(hide, redact_code(text))


def redact_data(value: object) -> Any:
    """Turn a record into JSON's types, and hide secrets in each string as its field requires."""
    known = _find_known_secrets()

    def walk(item: object, hide: Callable[[str, _KnownSecrets], str], replayed: bool) -> object:
        if isinstance(item, str):
            return hide(item, known)
        if isinstance(item, list | tuple):
            return [walk(each, hide, replayed) for each in item]
        if isinstance(item, dict):
            return {
                walk(field, _redact_code, replayed): walk(
                    each, _choose_redaction(field, replayed), replayed or field in REPLAYED_FIELDS
                )
                for field, each in item.items()
            }
        return item

    return walk(msgspec.to_builtins(value), _redact_code, replayed=False)


def may_hold_secret(text: str) -> bool:
    """Tell quickly whether redaction could change a text, or the data that it is the JSON of."""
    known = _find_known_secrets()
    return any(value in text for value in (*known.credentials, *known.names)) or any(
        pattern.search(text) for pattern in (*TOKENS, PRIVATE_KEY)
    )


def count_known_secrets(code: str) -> int:
    """Count the places where code holds a secret value of this process."""
    known = _find_known_secrets()
    hidden = _hide_names(_hide_values(code, known.credentials), known.names, _is_password)
    return hidden.count(REDACTED) - code.count(REDACTED)


def clean_environment(passed: Iterable[str] = ()) -> dict[str, str]:
    """Copy our environment without its secrets, apart from those that the user hands over by name."""
    handed = set(passed)
    ours = {os.environ.get(name, "") for name in OUR_KEYS} | set(_find_known_secrets().own_keys)
    return {
        name: value
        for name, value in os.environ.items()
        if name in handed or not _is_withheld(name, value, ours)
    }


def is_safe_for_token(url: str) -> bool:
    """Tell whether a token that is sent to a URL cannot be read on its way there."""
    parts = urlsplit(url)
    if parts.scheme != "http" or parts.hostname == "localhost":
        return True
    try:
        return ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


def strip_secret_settings(settings: str) -> str:
    """Drop a settings file's lines that name a secret, and the user and password of its URLs."""
    lines = re.sub(r"(?<=://)[^/\s]+@", "", settings).splitlines(keepends=True)
    return redact_code("".join(line for line in lines if not SECRET_NAME.search(line)))


def _is_withheld(name: str, value: str, ours: set[str]) -> bool:
    return bool(
        SECRET_NAME.search(name)
        or HANDLE_NAME.fullmatch(name)
        or URL_PASSWORD.search(value)
        or any(pattern.search(value) for pattern in (*TOKENS, PRIVATE_KEY))
        or any(secret in value for secret in ours if len(secret) >= MIN_SECRET_LENGTH)
    )


def _choose_redaction(field: object, replayed: bool) -> Callable[[str, _KnownSecrets], str]:
    if field in IDENTIFIER_FIELDS:
        return _redact_identifier
    return _redact_free_text if field in FREE_TEXT_FIELDS and not replayed else _redact_code


def _redact_identifier(text: str, known: _KnownSecrets) -> str:
    """Hide only what no real identifier holds, since a script may put anything in a field called `id`."""
    return _hide_token_patterns(_hide_values(text, known.own_keys))


def _redact_code(text: str, known: _KnownSecrets) -> str:
    return _hide_names(_hide_token_patterns(_hide_values(text, known.credentials)), known.names, _is_password)


def _redact_free_text(text: str, known: _KnownSecrets) -> str:
    return _hide_names(_redact_code(text, known), known.names, _stands_alone)


def _hide_values(text: str, values: Iterable[str]) -> str:
    for value in values:
        text = text.replace(value, REDACTED + "\n" * value.count("\n"))
    return text


def _hide_token_patterns(text: str) -> str:
    """Redact whatever has the format of a well-known token or of a private key."""
    for token in TOKENS:
        text = token.sub(REDACTED, text)
    return PRIVATE_KEY.sub(lambda key: re.sub(r"(?<!\\)[A-Za-z0-9+/=]{16,}", REDACTED, key[0]), text)


def _hide_names(text: str, names: Iterable[str], is_secret: Callable[[re.Match[str]], bool]) -> str:
    for name in names:
        text = re.sub(re.escape(name), lambda found: REDACTED if is_secret(found) else found[0], text)
    return text


def _is_password(found: re.Match[str]) -> bool:
    before = PASSWORD_PLACE.search(found.string, max(found.start() - 100, 0), found.start())
    return bool(before) and not _JOINED_AFTER.match(found.string, found.end())


def _stands_alone(found: re.Match[str]) -> bool:
    before = _JOINED_BEFORE.search(found.string, max(found.start() - 2, 0), found.start())
    return not (before or _JOINED_AFTER.match(found.string, found.end()))


def _find_known_secrets() -> _KnownSecrets:
    return _classify_secrets(tuple(os.environ.items()), frozenset(_protected))


@lru_cache(maxsize=1)
def _classify_secrets(environment: tuple[tuple[str, str], ...], protected: frozenset[str]) -> _KnownSecrets:
    ours = {value.strip() for name, value in environment if name in OUR_KEYS}
    found = [("", value) for value in protected]
    for name, value in environment:
        candidates = [value.strip()] if SECRET_NAME.search(name) else []
        found += [(name, each) for each in candidates + URL_PASSWORD.findall(value) if _is_worth_hiding(each)]
    names = {value for name, value in found if _is_name(name, value)} - ours
    credentials = {
        value for value in ours.union(value for _, value in found) if len(value) >= MIN_SECRET_LENGTH
    }
    own_keys = {value for value in (ours | protected) - names if not looks_like_name(value)}
    encoded = {form for value in credentials - names for form in _list_encodings(value)}
    return _KnownSecrets(_longest_first(own_keys), _longest_first(encoded), _longest_first(names))


def _longest_first(values: Iterable[str]) -> list[str]:
    return sorted((value for value in values if len(value) >= MIN_SECRET_LENGTH), key=len, reverse=True)


def _is_name(variable: str, value: str) -> bool:
    if LABEL_NAME.search(variable):
        return True
    only_a_key = variable.upper().endswith("_KEY") and not re.search("API|SECRET|ACCESS", variable.upper())
    return looks_like_name(value) and (only_a_key or len(value) <= MAX_NAME_LENGTH)


def _is_worth_hiding(value: str) -> bool:
    """Rule out plain words, numbers and paths, such as `postgres`: hiding them would garble other text."""
    plain_word = value.isalpha() and len(value) < 2 * MIN_SECRET_LENGTH
    return not (plain_word or value.isdigit() or (value.startswith("/") and os.path.lexists(value)))


def _list_encodings(secret: str) -> set[str]:
    """List a secret as it is, and as JSON, a URL, hexadecimal and Base64 write it."""
    data = os.fsencode(secret)
    forms = {secret}
    for _ in range(2):  # The journal is JSON, and so are the arguments of a tool call within it.
        forms |= {json.dumps(each, ensure_ascii=plain)[1:-1] for each in forms for plain in (True, False)}
    # Base64 takes three bytes at a time, so its text depends on how many come before the secret.
    shifted = (data[start:] for start in range(3))
    forms |= {b64encode(each[: len(each) // 3 * 3]).decode() for each in shifted}
    return forms | {quote(data, safe=""), data.hex()}
