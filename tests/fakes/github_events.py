"""Payloads that GitHub really sent, as the Octokit project collected them.

`python -m tests.fakes.github_events` fetches them with npm into a git-ignored cache.
"""

import json
from copy import deepcopy
from functools import cache

from bot.core.ids import digest
from tests.fakes import github_description

PACKAGE = "@octokit/webhooks-examples@7.6.1"
EVENTS = (
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "push",
    "workflow_dispatch",
    "workflow_run",
)
CACHED = github_description.CACHED.with_name(f"events-{digest(PACKAGE, EVENTS)}.json")
MISSING = "GitHub's example events are missing: run `python -m tests.fakes.github_events`"


@cache
def examples():
    return json.loads(CACHED.read_bytes())


def payload(event, action=None):
    """A copy that the caller may change."""
    return deepcopy(next(each for each in examples()[event] if each.get("action") == action))


def open_pull(hub, event, files, **about):
    """The pull request of a `pull_request` event, with these files as its change."""
    pull = event["pull_request"]
    hub.commit(pull["head"]["ref"], files)
    hub.last_number = max(hub.last_number, pull["number"] - 1)
    facts = {
        "title": pull["title"],
        "body": pull["body"],
        "draft": pull["draft"],
        "author": pull["user"]["login"],
    }
    return hub.open_pull(pull["head"]["ref"], **facts | about)


if __name__ == "__main__":
    if not CACHED.exists():
        whole = github_description.from_npm(PACKAGE, "api.github.com/index.json")
        github_description.save(CACHED, {it["name"]: it["examples"] for it in whole if it["name"] in EVENTS})
    print(CACHED)
