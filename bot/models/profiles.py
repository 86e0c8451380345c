"""What each model offers."""

import re
from dataclasses import dataclass
from functools import cache

from bot.core.conversation import Effort

ALL = tuple(Effort)
COMMON = (Effort.LOW, Effort.MEDIUM, Effort.HIGH)


@dataclass(frozen=True)
class Profile:
    tiers: tuple[Effort, ...] = COMMON
    max_output: int = 8192
    """For Messages, which demands a limit. The other formats default to all that the model can write."""
    adaptive_thinking: bool = False


# The first match holds. Each family ends with its newest shape, so that a new release needs no entry.
_PROFILES = (
    (r"claude-3", Profile((), 4096)),
    (r"claude-opus-4(-[01]\b|-\d{8}|$)", Profile((), 32_000)),
    (r"claude-(sonnet|haiku)-4(-[05]\b|-\d{8}|$)", Profile((), 64_000)),
    (r"claude-opus-4-5", Profile(COMMON, 64_000)),
    (r"claude-\w+-4-6", Profile((*COMMON, Effort.MAX), 64_000, adaptive_thinking=True)),
    (r"claude-", Profile(ALL, 64_000, adaptive_thinking=True)),
    (r"gpt-[34]|chatgpt-|gpt-.*-chat", Profile(())),
    (r"gpt-5-pro", Profile((Effort.HIGH,))),
    (r"gpt-5-([2-5]\b|1-codex-max)", Profile((*COMMON, Effort.XHIGH))),
    (r"gpt-5(-1)?(-\D|-\d{4}|$)", Profile(COMMON)),
    (r"gpt-\d", Profile(ALL)),
)


@cache
def profile_of(model: str) -> Profile:
    """Gateways spell names their own way, as in `anthropic/claude-opus-4.5`."""
    name = model.lower().replace(".", "-")
    return next((profile for pattern, profile in _PROFILES if re.search(pattern, name)), Profile())


def offered_tier(effort: Effort | None, tiers: tuple[Effort, ...]) -> Effort | None:
    """The tier asked for, else the next stronger on offer, else the strongest."""
    if effort is None or not tiers:
        return None
    return next((tier for tier in ALL[ALL.index(effort) :] if tier in tiers), tiers[-1])
