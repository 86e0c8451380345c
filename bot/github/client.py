"""A client for GitHub's API, with rate limits, retries and paging, that does not block the event loop."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from bot.core.errors import RunError, Stopped
from bot.core.secrets.redaction import redact
from bot.core.settings.config import Config
from bot.github.access import Access
from bot.github.pacing import WriteLimiter, read_rate_limit_wait

if TYPE_CHECKING:  # These libraries take long to import, and most commands never call GitHub.
    import requests

T = TypeVar("T")
MAX_ATTEMPTS = 8
MAX_WAIT_SECONDS = 900
PAGE_SIZE = 100

log = logging.getLogger(__name__)


class RequestRejected(RunError):
    """GitHub refused the request with a client error, so a retry would not help."""

    def __init__(self, code: int, reason: str, request: str) -> None:
        super().__init__(f"GitHub answered {request} with {code}: {reason}")
        self.code = code
        self.reason = reason


class TokenRejected(Stopped):
    """The token is wrong, revoked or expired."""


class _TemporaryFailure(Exception):
    """A request failed in a way that a retry after `pause` seconds may fix."""

    def __init__(self, reason: str, pause: float) -> None:
        super().__init__(reason)
        self.pause = pause


class GitHub:
    """Sends API requests for one repository, and decodes each response as the type `shape`.

    A path that starts with a slash is under the API's root. Any other is under the repository.
    """

    def __init__(self, access: Access, config: Config, limiter: WriteLimiter | None = None) -> None:
        from github3.session import GitHubSession

        self.api_url = access.api_url
        self.repository = access.repository
        self.renewal_advice = access.renewal_advice
        self._retry_seconds = config.retry_seconds
        self._limiter = limiter or WriteLimiter(config.write_seconds)
        self._sending = asyncio.Lock()
        self._session = GitHubSession(default_connect_timeout=10, default_read_timeout=30)
        self._session.token_auth(access.token)
        self._session.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "wf-bot"})

    def close(self) -> None:
        self._session.close()

    async def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return _parse(await self._read(self._url(path), query), shape)

    async def get_text(self, path: str) -> str:
        """Download a text file. If GitHub redirects to another host, the token does not follow."""
        return (await self._read(self._url(path), {})).content.decode(errors="replace")

    async def pages(self, path: str, shape: type[T], **query: str | int) -> AsyncIterator[tuple[T, bool]]:
        """Yield each page of a listing, and whether another follows."""
        response = await self._read(self._url(path), {"per_page": PAGE_SIZE, **query})
        while following := response.links.get("next"):
            yield _parse(response, shape), True
            # The token goes to the API that we were given, whatever host the link names.
            link = urlsplit(following["url"])
            url = urlsplit(self.api_url)._replace(path=link.path, query=link.query).geturl()
            response = await self._read(url, {})
        yield _parse(response, shape), False

    async def all(self, path: str, shape: type[list[T]], **query: str | int) -> list[T]:
        """Fetch the items of every page of a listing."""
        return [item async for page, _ in self.pages(path, shape, **query) for item in page]

    async def query(self, query: str, shape: type[T], **variables: object) -> T:
        """Send a GraphQL query.

        On Enterprise Server, GraphQL is at /api/graphql, beside the REST API's /api/v3.
        """
        url, body = self.api_url.removesuffix("/v3") + "/graphql", {"query": query, "variables": variables}
        return _parse(await self._retry(lambda backoff: self._send("POST", url, backoff, json=body)), shape)

    async def write(
        self,
        method: str,
        path: str,
        body: Mapping[str, object],
        shape: type[T],
        find_existing: Callable[[], Awaitable[T | None]] | None = None,
    ) -> T:
        """Send a request that changes something, one at a time and within GitHub's limits on writes.

        A write that fails may still have taken effect. If a retry would create a duplicate, pass
        `find_existing`, which looks for what the earlier attempt created.
        """
        tried = False

        async def attempt(backoff: float) -> T:
            nonlocal tried
            if tried and find_existing and (made := await find_existing()) is not None:
                return made
            tried = True
            await self._wait(
                self._limiter.seconds_to_wait(time.monotonic()), "its limit on creating content is reached"
            )
            try:
                return _parse(await self._send(method, self._url(path), backoff, json=body), shape)
            finally:
                self._limiter.record_write(time.monotonic())

        async with self._limiter.lock:
            return await self._retry(attempt)

    def _url(self, path: str) -> str:
        whole = path if path.startswith("/") else f"/repos/{self.repository}/{path}"
        return self.api_url + whole.rstrip("/")

    async def _read(self, url: str, query: Mapping[str, str | int]) -> requests.Response:
        return await self._retry(lambda backoff: self._send("GET", url, backoff, params=query))

    async def _retry(self, attempt: Callable[[float], Awaitable[T]]) -> T:
        """Call `attempt` until it succeeds, passing it a backoff in seconds that doubles each time."""
        for number in count(1):
            try:
                return await attempt(self._retry_seconds * 2 ** (number - 1))
            except _TemporaryFailure as busy:
                if number == MAX_ATTEMPTS:
                    raise Stopped(f"GitHub is unavailable after {MAX_ATTEMPTS} tries: {busy}.") from None
                await self._wait(busy.pause, str(busy))
        raise AssertionError

    async def _wait(self, seconds: float, reason: str) -> None:
        if seconds > MAX_WAIT_SECONDS:
            raise Stopped(f"GitHub takes no more requests for {seconds / 60:.0f} minutes: {reason}.")
        if seconds > 5:
            log.warning("Waiting %.0f s for GitHub: %s", seconds, reason)
        await asyncio.sleep(seconds)

    async def _send(self, method: str, url: str, backoff: float, **parts: Any) -> requests.Response:
        import requests

        request = f"{method} {urlsplit(url).path}"
        try:
            async with self._sending:
                response: requests.Response = await asyncio.to_thread(
                    self._session.request, method, url, **parts
                )
        except requests.exceptions.SSLError as error:
            advice = "For a private certificate authority, set REQUESTS_CA_BUNDLE"
            raise Stopped(f"No secure connection to {self.api_url}: {error}. {advice}.") from None
        except requests.RequestException as error:
            raise _TemporaryFailure(f"{request} got no answer ({type(error).__name__})", backoff) from None
        if response.ok:
            return response
        status, reason = response.status_code, _read_error_message(response)
        if (
            pause := read_rate_limit_wait(status, response.headers, reason, time.time(), backoff)
        ) is not None:
            raise _TemporaryFailure(reason, pause)
        if status >= 500:
            raise _TemporaryFailure(f"{request} was answered with {status}", backoff)
        if status == 401:
            raise TokenRejected(
                f"GitHub does not accept the token ({reason}): it is wrong or has expired. "
                f"{self.renewal_advice}"
            )
        raise RequestRejected(status, reason, request)


def _read_error_message(response: requests.Response) -> str:
    from github3.exceptions import error_for

    try:
        error = error_for(response)
    except AttributeError:  # github3 takes any JSON for an object.
        return response.reason
    details = (each.get("message", each) if isinstance(each, dict) else each for each in error.errors)
    message = error.msg if isinstance(error.msg, str) else response.reason
    return " ".join(redact("; ".join(map(str, [message, *details]))).split())[:500].rstrip(".")


def _parse(response: requests.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content or b"null", type=shape)
    except msgspec.DecodeError as error:
        where = response.url.partition("?")[0]
        raise Stopped(f"{where} does not answer as GitHub does ({error}). Check GITHUB_API_URL.") from None
