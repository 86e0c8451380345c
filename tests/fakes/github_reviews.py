"""The fake's comments, reviews, reactions and review threads. It refuses what GitHub refuses."""

import re
from dataclasses import dataclass, field

from tests.fakes import github_shapes as shapes
from tests.fakes.github_api import REPO, Page, Refusal, check_text, found, route
from tests.fakes.github_shapes import ACTIONS, WHEN

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "eyes", "rocket")


@dataclass(kw_only=True)
class Comment:
    id: int
    number: int
    body: str
    author: str = ACTIONS
    reactions: list[tuple[str, str]] = field(default_factory=list)
    """(login, content)"""


@dataclass(kw_only=True)
class Review(Comment):
    commit: str
    state: str = "COMMENTED"


@dataclass(kw_only=True)
class Inline(Review):
    path: str
    line: int
    start_line: int | None = None
    resolver: str | None = None
    reply_to: int | None = None


def add(hub, kind, number, body, **about):
    """Also what people do: `add(github, Comment, 1, "Thanks", author="maintainer")`."""
    post = hub.comments[len(hub.comments) + 1] = kind(
        id=len(hub.comments) + 1, number=number, body=body, **about
    )
    return post


def on(hub, kind, number=None):
    return [each for each in hub.comments.values() if type(each) is kind and number in (None, each.number)]


def _shown(hub, post):
    url = f"{hub.url}/{hub.repository}/pull/{post.number}#comment-{post.id}"
    counts = {name: sum(content == name for _, content in post.reactions) for name in REACTIONS}
    shown = {
        **{"id": post.id, "node_id": f"C{post.id}", "url": url, "html_url": url, "body": post.body},
        "user": shapes.user(hub, post.author),
        "author_association": "COLLABORATOR" if post.author in hub.collaborators else "NONE",
        "reactions": counts | {"url": url, "total_count": len(post.reactions)},
        **{"created_at": WHEN, "updated_at": WHEN},
    }
    if not isinstance(post, Review):
        return shown | {"issue_url": url}
    links = {name: {"href": url} for name in ("self", "html", "pull_request")}
    shown |= {"commit_id": post.commit, "pull_request_url": url, "_links": links}
    if not isinstance(post, Inline):
        return shown | {"state": post.state}
    place = {"path": post.path, "line": post.line, "start_line": post.start_line, "diff_hunk": ""}
    place |= {"in_reply_to_id": post.reply_to} if post.reply_to else {}
    place |= {"original_line": post.line}
    return shown | place | {"original_commit_id": post.commit, "pull_request_review_id": None}


def _listing(path, kind):
    @route("GET", REPO + path)
    def listing(hub, request, number):
        found(hub.issues | hub.pulls, number)
        return Page(on(hub, kind, number), _shown)


_listing("/issues/{issue_number}/comments", Comment)
_listing("/pulls/{pull_number}/comments", Inline)
_listing("/pulls/{pull_number}/reviews", Review)


@route("POST", REPO + "/issues/{issue_number}/comments", 201)
def create_comment(hub, request, number):
    found(hub.issues | hub.pulls, number)
    check_text(request.body)
    return _shown(hub, add(hub, Comment, number, request.body["body"], author=request.token.login))


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def update_comment(hub, request, comment_id):
    comment = found({each.id: each for each in on(hub, Comment)}, comment_id)
    check_text(request.body)
    comment.body = request.body["body"]
    return _shown(hub, comment)


def _unprocessable(reason):
    refusal = Refusal(422, "Unprocessable Entity")
    refusal.answer["errors"] = [reason]
    return refusal


def _hunks(hub, pull, commit):
    """The new side's lines of each hunk, by path."""
    hunks, path = {}, None
    patch = hub.git("-c", "core.quotePath=false", "diff", "-M", f"refs/heads/{pull.base}...{commit}")
    for row in patch.split("\n"):
        if row.startswith("+++ b/"):
            path = row[6:].removesuffix("\t")
        elif header := re.match(r"@@ \S+ \+(\d+),?(\d*)", row):
            hunks.setdefault(path, []).append(range(int(header[1]), int(header[1]) + int(header[2] or 1)))
    return hunks


def _check_place(comment, hunks):
    line = comment["line"]
    hunk = next((lines for lines in hunks.get(comment["path"], ()) if line in lines), None)
    if hunk is None or comment.get("side", "RIGHT") != "RIGHT":
        raise _unprocessable("Line could not be resolved")
    if "start_line" in comment and comment["start_line"] >= line:
        raise _unprocessable("Pull request review thread start line must precede the end line.")
    if comment.get("start_line", line) not in hunk:
        raise _unprocessable(
            "Pull request review thread start line must be part of the same hunk as the line."
        )


@route("POST", REPO + "/pulls/{pull_number}/reviews")
def create_review(hub, request, number):
    pull, fields = found(hub.pulls, number), request.body
    commit = fields.get("commit_id", pull.head_sha)
    if commit not in hub.git("rev-list", pull.head_sha, f"^refs/heads/{pull.base}").split():
        raise _unprocessable("The commitOID is not part of the pull request")
    if fields.get("event") != "COMMENT" or not fields.get("body"):
        raise _unprocessable("A review that comments needs the event COMMENT and a body")
    hunks = _hunks(hub, pull, commit)
    for text in fields, *fields.get("comments", ()):
        check_text(text)
    for comment in fields.get("comments", ()):
        _check_place(comment, hunks)
    about = {"commit": commit, "author": request.token.login}
    for comment in fields.get("comments", ()):
        place = {name: comment.get(name) for name in ("path", "line", "start_line")}
        add(hub, Inline, number, comment["body"], **place, **about)
    return _shown(hub, add(hub, Review, number, fields["body"], **about))


@route("POST", REPO + "/pulls/{pull_number}/comments/{comment_id}/replies", 201)
def create_reply(hub, request, number, comment_id):
    """Only a thread's first comment takes replies."""
    first = found({each.id: each for each in on(hub, Inline, number) if not each.reply_to}, comment_id)
    check_text(request.body)
    about = {"commit": first.commit, "path": first.path, "line": first.line, "reply_to": first.id}
    return _shown(hub, add(hub, Inline, number, request.body["body"], author=request.token.login, **about))


@route("GET", REPO + "/pulls/comments/{comment_id}/reactions")
def list_reactions(hub, request, comment_id):
    def shown(hub, reaction):
        login, content = reaction
        return {
            "id": 1,
            "node_id": "R1",
            "user": shapes.user(hub, login),
            "content": content,
            "created_at": WHEN,
        }

    given = found(hub.comments, comment_id).reactions
    return Page([each for each in given if request.query.get("content") in (None, each[1])], shown)


def graphql(hub, query, variables):
    """Makes a pull request a draft, or serves a page of its review threads."""
    if "convertPullRequestToDraft(input: {pullRequestId: $id})" in query:
        hub.pulls[int(variables["id"].removeprefix("PR"))].draft = True
        return {"data": {"convertPullRequestToDraft": {"clientMutationId": None}}}
    assert all(part in query for part in ("reviewThreads(first: 100, after: $after)", "resolvedBy { login }"))
    if (variables["owner"], variables["name"]) != (hub.owner, hub.name) or variables[
        "number"
    ] not in hub.pulls:
        return {
            "data": {"repository": None},
            "errors": [{"type": "NOT_FOUND", "message": "Could not resolve"}],
        }
    threads = [each for each in on(hub, Inline, variables["number"]) if not each.reply_to]
    start = int(variables.get("after") or 0)
    end = start + hub.page_size
    nodes = [
        {
            "isResolved": bool(it.resolver),
            "resolvedBy": it.resolver and {"login": it.resolver},
            "comments": {"nodes": [{"id": f"C{it.id}"}]},
        }
        for it in threads[start:end]
    ]
    page = {"pageInfo": {"hasNextPage": end < len(threads), "endCursor": str(end)}, "nodes": nodes}
    return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}
