"""Collects what people with write access have asked for on a pull request."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bot.github.client import RequestRejected
from bot.github.connection import GitHubConnection
from bot.github.issues import User
from bot.github.pulls import Pull
from bot.github.reviews import (
    Comment,
    Review,
    fetch_comments,
    fetch_inline_comments,
    fetch_reviews,
    fetch_thread_resolvers,
    has_write_access,
)
from bot.publish.feedback.records import FixRecord, read_records

MAX_UNPROMPTED_ATTEMPTS = 3
MAX_REQUEST_CHARS = 4000
OWN_MARK = "<!-- wf-bot:"
CHANGES_REQUESTED = "CHANGES_REQUESTED"


@dataclass(frozen=True)
class ChangeRequest:
    """A review thread, or the text of a review that requests changes."""

    id: int
    """That of its latest comment, so that a further comment makes a new request."""
    text: str
    """Only what people with write access wrote."""
    url: str
    thread: Comment | None = None
    """The thread's first comment."""


@dataclass(frozen=True)
class PullFeedback:
    """What people have asked for on a pull request, and wf-bot's earlier attempts there."""

    pull: Pull
    requests: tuple[ChangeRequest, ...]
    """Those that are neither resolved nor answered."""
    general: tuple[tuple[ChangeRequest, int], ...]
    """Those that hold for the whole migration, each with the newest pull request that was made without it."""
    records: tuple[FixRecord, ...]

    @property
    def has_attempts_left(self) -> bool:
        return sum(record.unprompted for record in self.records) < MAX_UNPROMPTED_ATTEMPTS

    @property
    def head_was_tried(self) -> bool:
        return any(record.head == self.pull.head.sha for record in self.records)

    def has_followed(self, request: ChangeRequest) -> bool:
        return any(request.id in record.followed for record in self.records)


class FeedbackReader:
    """Reads pull requests' feedback, and asks GitHub about each person's access once."""

    def __init__(self, connection: GitHubConnection) -> None:
        self._github, self._login = connection.github, connection.login
        self._may_write: dict[str, bool] = {}

    async def read(self, pull: Pull) -> PullFeedback:
        github = self._github
        records = read_records(await fetch_comments(github, pull.number), self._login)
        if not (pull.open or records):
            return PullFeedback(pull, (), (), ())
        reviews = await fetch_reviews(github, pull.number)
        try:
            inline = await fetch_inline_comments(github, pull.number)
        except RequestRejected as error:
            if error.code != 404:
                raise
            inline = []  # Gitea has no threads to read or answer.
        threads = await self._list_threads(inline)
        reviews = [each for each in reviews if await self._is_writer(each.user)]
        resolved = await fetch_thread_resolvers(github, pull.number) if threads and pull.open else {}
        answered = {
            each for record in (*records, *read_records(inline, self._login)) for each in record.answered
        }
        latest = {
            each.thread.id: each for each in threads if each.thread and each.thread.node_id not in resolved
        }
        standing = [*latest.values(), *_list_requests(_select_standing(reviews))]
        general = {each: newest for record in records for each, newest in record.general.items()}
        return PullFeedback(
            pull,
            tuple(each for each in standing if pull.open and each.id not in answered),
            tuple((it, general[it.id]) for it in (*threads, *_list_requests(reviews)) if it.id in general),
            tuple(records),
        )

    async def _list_threads(self, comments: Sequence[Comment]) -> list[ChangeRequest]:
        """Return a request for each comment by a person with write access, with its thread so far."""
        by_id = {each.id: each for each in comments}
        said: defaultdict[int, list[str]] = defaultdict(list)
        requests = []
        for each in sorted(comments, key=lambda each: each.id):
            first = by_id.get(each.in_reply_to_id or each.id)
            # With a person's token, wf-bot's own comments are by someone with write access.
            if first and not each.body.startswith(OWN_MARK) and await self._is_writer(each.user):
                said[first.id].append(each.body.strip())
                text = "\n\n".join(said[first.id])[-MAX_REQUEST_CHARS:]
                requests.append(ChangeRequest(each.id, text, each.html_url, first))
        return requests

    async def _is_writer(self, user: User | None) -> bool:
        if user is None or user.type == "Bot":
            return False
        if user.login not in self._may_write:
            self._may_write[user.login] = await has_write_access(self._github, user.login)
        return self._may_write[user.login]


def _select_standing(reviews: Sequence[Review]) -> list[Review]:
    """Select the requests for changes that their reviewers have not followed with an approval."""
    approved = {each.user: each.id for each in reviews if each.state == "APPROVED"}
    return [it for it in reviews if it.state == CHANGES_REQUESTED and it.id > approved.get(it.user, 0)]


def _list_requests(reviews: Sequence[Review]) -> list[ChangeRequest]:
    return [
        ChangeRequest(each.id, text[:MAX_REQUEST_CHARS], each.html_url)
        for each in reviews
        if (text := (each.body or "").strip())
    ]
