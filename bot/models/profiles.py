"""The reasoning efforts and output limits that each model supports."""

import re
from dataclasses import dataclass
from functools import cache

from bot.core.data.conversation import Effort

ALL_EFFORTS = tuple(Effort)
COMMON_EFFORTS = (Effort.LOW, Effort.MEDIUM, Effort.HIGH)


@dataclass(frozen=True)
class Profile:
    """What a model supports."""

    efforts: tuple[Effort, ...] = COMMON_EFFORTS
    max_output: int = 8192
    """Used for the Messages format, which requires a limit. The others default to the model's maximum."""
    adaptive_thinking: bool = False


# The first match wins. A family's last entry fits its newest models, so a new release needs no entry.
_PROFILES = (
    (r"claude-3", Profile((), 4096)),
    (r"claude-opus-4(-[01]\b|-\d{8}|$)", Profile((), 32_000)),
    (r"claude-(sonnet|haiku)-4(-[05]\b|-\d{8}|$)", Profile((), 64_000)),
    (r"claude-opus-4-5", Profile(COMMON_EFFORTS, 64_000)),
    (r"claude-\w+-4-6", Profile((*COMMON_EFFORTS, Effort.MAX), 64_000, adaptive_thinking=True)),
    (r"claude-", Profile(ALL_EFFORTS, 64_000, adaptive_thinking=True)),
    (r"gpt-[34]|chatgpt-|gpt-.*-chat", Profile(())),
    (r"gpt-5-pro", Profile((Effort.HIGH,))),
    (r"gpt-5-([2-5]\b|1-codex-max)", Profile((*COMMON_EFFORTS, Effort.XHIGH))),
    (r"gpt-5(-1)?(-\D|-\d{4}|$)", Profile(COMMON_EFFORTS)),
    (r"gpt-\d", Profile(ALL_EFFORTS)),
)


@cache
def find_profile(model: str) -> Profile:
    """Look up a model's profile. Gateways spell names differently, as in `anthropic/claude-opus-4.5`."""
    name = model.lower().replace(".", "-")
    return next((profile for pattern, profile in _PROFILES if re.search(pattern, name)), Profile())


def choose_effort(effort: Effort | None, efforts: tuple[Effort, ...]) -> Effort | None:
    """Return the requested effort if it is supported, else the next stronger one, else the strongest."""
    if effort is None or not efforts:
        return None
    return next(
        (level for level in ALL_EFFORTS[ALL_EFFORTS.index(effort) :] if level in efforts), efforts[-1]
    )
