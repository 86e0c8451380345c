"""The REST operations that the fake serves. It refuses what GitHub refuses.

To add one, write a function under `@route`, with the path as GitHub's description spells it. It gets the
fake, the request and the path's numbers, and returns the answer, or `Page(items, show)` for a list.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from tests.fakes import github_shapes as shapes
from tests.fakes.github_shapes import ACTIONS, Issue, Pull

REPO = "/repos/{owner}/{repo}"
ROUTES = {}


class Refusal(Exception):
    def __init__(self, status, message, detail=None, headers=None):
        self.status, self.headers = status, headers or {}
        self.answer = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        if detail:
            self.answer["errors"] = [{"resource": "Issue", "code": "custom", "message": detail}]


@dataclass
class Page:
    items: list
    show: Callable
    wrap: Callable = list


def route(method, path, status=200):
    def register(function):
        ROUTES[f"{method} {path}"] = function, status
        return function

    return register


def invalid(detail):
    return Refusal(422, "Validation Failed", detail)


def forbidden():
    return Refusal(403, "Resource not accessible by integration")


def found(posts, number):
    if number not in posts:
        raise Refusal(404, "Not Found")
    return posts[number]


def check_text(fields):
    if len(fields.get("body") or "") > 65_536:
        raise invalid("body is too long (maximum is 65536 characters)")
    if "title" in fields and not 0 < len(fields["title"].strip()) <= 256:
        raise invalid("title is blank or too long (maximum is 256 characters)")


def _listed(posts, request):
    state = request.query.get("state", "open")
    return sorted((post for post in posts if state in ("all", post.state)), key=lambda post: -post.number)


def _edit(post, fields):
    check_text(fields)
    for name in fields.keys() & {"title", "body", "state"}:
        setattr(post, name, fields[name])


@route("GET", "/user")
def get_user(hub, request):
    if request.token.login.endswith("[bot]"):
        raise forbidden()
    return shapes.profile(hub, request.token.login)


@route("GET", REPO)
def get_repository(hub, request):
    return shapes.repository(hub)


@route("GET", REPO + "/collaborators/{username}/permission")
def get_permission(hub, request, login):
    role = "write" if login in hub.collaborators else "none" if hub.private else "read"
    return {"permission": role, "role_name": role, "user": shapes.user(hub, login) | {"role_name": role}}


@route("GET", REPO + "/rules/branches/{branch}")
def list_branch_rules(hub, request, branch):
    signed = fnmatchcase(unquote(str(branch)), hub.signed_branches)
    return Page([{"type": "required_signatures", "ruleset_id": 1}] * signed, lambda _, rule: rule)


@route("POST", REPO + "/git/commits", 201)
def create_commit(hub, request):
    """It is signed only for a bot that gives no author, committer or signature of its own."""
    fields, login = request.body, request.token.login
    if "missing" in hub.git("cat-file", "--batch-check", input=fields["tree"].encode()):
        raise Refusal(422, "Tree SHA does not exist")
    signed = login.endswith("[bot]") and not fields.keys() & {"author", "committer", "signature"}
    lines = [f"tree {fields['tree']}", *(f"parent {parent}" for parent in fields["parents"])]
    lines += [f"{role} {login} <bot@example.com> 1767225600 +0000" for role in ("author", "committer")]
    lines += ["gpgsig a stand-in for GitHub's signature"] * signed + ["", fields["message"]]
    sha = hub.git("hash-object", "-w", "-t", "commit", "--stdin", input="\n".join(lines).encode())
    return shapes.commit(hub, sha, fields, login, signed)


@route("GET", REPO + "/pulls")
def list_pulls(hub, request):
    pulls = _listed(hub.pulls.values(), request)
    if ":" in (head := request.query.get("head", "")):  # Without an owner, GitHub ignores the filter.
        pulls = [pull for pull in pulls if f"{pull.fork or hub.owner}:{pull.head}" == head]
    return Page(
        [pull for pull in pulls if request.query.get("base") in (None, pull.base)], shapes.listed_pull
    )


@route("POST", REPO + "/pulls", 201)
def create_pull(hub, request):
    fields = request.body
    head, base = fields["head"].removeprefix(f"{hub.owner}:"), fields["base"]
    if request.token.login == ACTIONS and not hub.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    check_text(fields)
    if not {head, base} <= hub.branches.keys():
        raise invalid("head or base is invalid")
    if any((p.state, p.fork, p.head, p.base) == ("open", None, head, base) for p in hub.pulls.values()):
        raise invalid(f"A pull request already exists for {hub.owner}:{head}.")
    if not hub.git("rev-list", "-1", f"refs/heads/{base}..refs/heads/{head}"):
        raise invalid(f"No commits between {base} and {head}")
    if fields.get("draft") and not hub.has_drafts:
        raise invalid("Draft pull requests are not supported in this repository.")
    about = {name: fields[name] for name in fields.keys() & {"title", "body", "draft"}}
    return shapes.pull(hub, hub.open_pull(head, base, author=request.token.login, **about))


@route("GET", REPO + "/pulls/{pull_number}")
def get_pull(hub, request, number):
    return shapes.pull(hub, found(hub.pulls, number))


@route("PATCH", REPO + "/pulls/{pull_number}")
def update_pull(hub, request, number):
    pull = found(hub.pulls, number)
    reopening = pull.state == "closed" and request.body.get("state") == "open"
    if reopening and (pull.merged or hub.branches.get(pull.head) != pull.head_sha):
        raise invalid(f"state cannot be changed. The {pull.head} branch was force-pushed or recreated.")
    _edit(pull, request.body)
    return shapes.pull(hub, pull)


@route("POST", REPO + "/pulls/{pull_number}/requested_reviewers", 201)
def request_reviewers(hub, request, number):
    pull = found(hub.pulls, number)
    users, teams = request.body.get("reviewers", []), request.body.get("team_reviewers", [])
    if pull.author in users:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if not (set(users) <= hub.collaborators and set(teams) <= hub.teams):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers = sorted({*pull.reviewers, *users})
    pull.teams = sorted({*pull.teams, *teams})
    return shapes.listed_pull(hub, pull)


@route("GET", REPO + "/issues")
def list_issues(hub, request):
    return Page(_listed((hub.issues | hub.pulls).values(), request), shapes.issue)


@route("POST", REPO + "/issues", 201)
def create_issue(hub, request):
    if not hub.has_issues:
        raise Refusal(410, "Issues has been disabled in this repository.")
    if not request.token.issues:
        raise forbidden()
    check_text(request.body)
    return shapes.issue(hub, hub.open_issue(author=request.token.login, **request.body))


@route("GET", REPO + "/issues/{issue_number}")
def get_issue(hub, request, number):
    return shapes.issue(hub, found(hub.issues | hub.pulls, number))


@route("PATCH", REPO + "/issues/{issue_number}")
def update_issue(hub, request, number):
    if not request.token.issues:
        raise forbidden()
    _edit(issue := found(hub.issues, number), request.body)
    return shapes.issue(hub, issue)


@route("POST", REPO + "/issues/{issue_number}/labels")
def add_labels(hub, request, number):
    post = found(hub.issues | hub.pulls, number)
    if any(len(name) > 50 for name in request.body["labels"]):
        raise invalid("name is too long (maximum is 50 characters)")
    post.labels = sorted({*post.labels, *request.body["labels"]})
    return [shapes.label(hub, name) for name in post.labels]


@route("GET", "/search/issues")
def search(hub, request):
    words = request.query["q"].split()
    terms = dict(word.split(":", 1) for word in words if ":" in word)
    if terms.get("repo") != hub.repository or terms.get("is") not in ("pr", "issue"):
        raise invalid("Query must name a repository that you can see, and include 'is:issue' or 'is:pr'")

    def matches(post: Issue):
        head = post.head if isinstance(post, Pull) else ""
        text = f"{post.title} {post.body}"
        return head.startswith(terms.get("head", "")) and all(
            word in text for word in words if ":" not in word
        )

    posts = hub.pulls if terms["is"] == "pr" else hub.issues
    # The index lags, so the newest post is not in it yet.
    items = [post for post in posts.values() if matches(post) and post.number < hub.last_number]
    about = {"total_count": len(items), "incomplete_results": False, "search_type": "lexical"}
    return Page(items, lambda *of: shapes.issue(*of) | {"score": 1}, lambda shown: about | {"items": shown})
