"""Reads the exceptions to gates that an author asks for, and shows them to a reviewer."""

from dataclasses import replace
from typing import Any

from bot.core.data.changes import EXCEPTION_GATES, Change, GateException
from bot.core.secrets.redaction import redact
from bot.core.text.plain_text import line
from bot.verify.verifier import Verifier

MAX_REASON_LENGTH = 300
_TEXT = {"type": "string", "minLength": 1}
EXCEPTIONS_SCHEMA = {
    "type": "array",
    "description": "You may do what a gate refuses only where the goal itself requires it, as with the tests "
    f"of a feature that it removes. Then ask here, by file. The gates: {', '.join(EXCEPTION_GATES)}.",
    "items": {
        "type": "object",
        "properties": {"gate": _TEXT, "path": _TEXT, "reason": _TEXT},
        "required": ["gate", "path", "reason"],
    },
}


async def add_exceptions(verifier: Verifier, draft: Change, output: dict[str, Any]) -> Change:
    """Return the draft with the exceptions in an author's output, and earlier ones that it still needs."""
    earlier = (await verifier.run_gates(draft)).needed if draft.exceptions else ()
    # A change's id is made from the reasons, so they must already be as the journal will store them.
    asked = (
        GateException(
            each["gate"], each["path"].removeprefix("./"), line(redact(each["reason"]), MAX_REASON_LENGTH)
        )
        for each in output.get("exceptions", ())
    )
    return replace(draft, exceptions=(*earlier, *asked))


def render_exceptions(change: Change) -> str:
    return "\n".join(f"- {each.path} (gate {each.gate}): {each.reason}" for each in change.exceptions)
