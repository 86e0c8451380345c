"""The gate against adding a credential."""

from bot.core.secrets.patterns import ASSIGNED, KEY_HEADER, MADE_UP, TOKENS, looks_random
from bot.core.secrets.redaction import count_known_secrets, redact_code
from bot.verify.gates.edits import Violations
from bot.verify.gates.inputs import GateInput


def check_secrets(given: GateInput) -> Violations:
    """Refuse a new credential. One that the change only rewrites or moves is not new."""
    known = {secret for edit in given.edits for secret in _find_secrets(_decode(b"".join(edit.removed)))}
    for edit in given.edits:
        text, removed = _decode(b"".join(edit.added)), _decode(b"".join(edit.removed))
        new = [secret for secret in _find_secrets(text) - known if secret.encode() not in edit.old]
        if new:
            line = min(edit.find_line(secret.encode()) for secret in new[:10])
            yield edit.path, f"line {line} adds what looks like a credential. Read it from the environment."
        elif (count := count_known_secrets(text)) and count > count_known_secrets(removed):
            yield edit.path, "the change adds a credential of this run. Read it from the environment."


def mask_secrets(message: str) -> str:
    """Replace whatever looks like a credential in a message."""
    message = redact_code(message)
    for secret in _find_secrets(message):
        message = message.replace(secret, "[secret]")
    return message


def _find_secrets(text: str) -> set[str]:
    assigned = (match[1] or match[2] for match in ASSIGNED.finditer(text))
    known_forms = (secret for pattern in (*TOKENS, KEY_HEADER) for secret in pattern.findall(text))
    found = {*known_forms, *filter(looks_random, assigned)}
    return {secret for secret in found if not MADE_UP.search(secret)}


def _decode(data: bytes) -> str:
    return data.decode(errors="replace")
