"""How far a pull request has come: the state of its CI and of its reviews."""

from contextlib import suppress

from msgspec import Struct

from bot.core.data.repos import CiState, ReviewState
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import User

_CI_STATES = dict.fromkeys(("success", "neutral", "skipped"), CiState.PASSING) | {"pending": CiState.RUNNING}
_REVIEW_STATES = {
    "APPROVED": ReviewState.APPROVED,
    "CHANGES_REQUESTED": ReviewState.CHANGES_REQUESTED,
    "REQUEST_CHANGES": ReviewState.CHANGES_REQUESTED,  # Gitea's word.
    "DISMISSED": ReviewState.WAITING,
}


class _Conclusion(Struct):
    conclusion: str | None = None


class _Conclusions(Struct):
    check_runs: list[_Conclusion]


class _CombinedStatus(Struct):
    state: str
    total_count: int


class _Decision(Struct):
    state: str
    user: User | None = None
    dismissed: bool = False


async def fetch_ci_state(github: GitHub, commit: str) -> CiState | None:
    """Combine a commit's check runs and statuses. Return None if what the token may read does not tell."""
    results: list[str] = []
    is_whole = True
    try:
        async for page, _ in github.pages(f"commits/{commit}/check-runs", _Conclusions):
            results += (each.conclusion or "pending" for each in page.check_runs)
    except RequestRejected as error:
        is_whole = error.code == 404  # Gitea has no check runs.
    try:
        combined = await github.get(f"commits/{commit}/status", _CombinedStatus)
        results += [combined.state] if combined.total_count else []  # With none, GitHub says "pending".
    except RequestRejected as error:
        is_whole = is_whole and error.code == 404
    states = {_CI_STATES.get(result, CiState.FAILING) for result in results}
    if CiState.FAILING in states:
        return CiState.FAILING
    if CiState.RUNNING in states:
        return CiState.RUNNING
    return None if not is_whole else CiState.PASSING if states else CiState.NONE


async def fetch_review_state(github: GitHub, number: int) -> ReviewState | None:
    """Combine each reviewer's latest decision. Return None if the token may not read them."""
    with suppress(RequestRejected):
        latest = {
            each.user: _REVIEW_STATES[each.state]
            for each in await github.all(f"pulls/{number}/reviews", list[_Decision])
            if each.state in _REVIEW_STATES and not each.dismissed
        }
        decisive = (ReviewState.CHANGES_REQUESTED, ReviewState.APPROVED)
        return next((state for state in decisive if state in latest.values()), ReviewState.WAITING)
    return None
