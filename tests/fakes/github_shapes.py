"""The fake's state, and how the REST API shows it."""

from dataclasses import dataclass, field

WHEN = "2026-01-01T00:00:00Z"
ACTIONS = "github-actions[bot]"
USER_URLS = (
    "avatar events followers following gists html organizations received_events repos starred subscriptions"
)
REPOSITORY_URLS = """archive assignees blobs branches collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks html
    issue_comment issue_events issues keys labels languages merges milestones mirror notifications pulls
    releases ssh stargazers statuses subscribers subscription svn tags teams trees"""
REPOSITORY_COUNTS = """forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count"""
REPOSITORY_FLAGS = "disabled fork has_discussions has_downloads has_pages has_projects has_wiki"


@dataclass
class Token:
    login: str = ACTIONS
    write: bool = True
    workflows: bool = False
    issues: bool = True
    uses: float = float("inf")
    """Requests until it expires."""


@dataclass(kw_only=True)
class Issue:
    number: int
    title: str
    body: str | None = None
    author: str = ACTIONS
    state: str = "open"
    labels: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Pull(Issue):
    head: str
    base: str
    head_sha: str
    base_sha: str
    fork: str | None = None
    """The owner of the fork that has the head branch."""
    draft: bool = False
    merged: bool = False
    reviewers: list[str] = field(default_factory=list)
    teams: list[str] = field(default_factory=list)


def _thing(url, number=1, urls=""):
    return {"id": number, "node_id": f"N{number}", "url": url} | {f"{name}_url": url for name in urls.split()}


def user(hub, login):
    kind = "Bot" if login.endswith("[bot]") else "User"
    own = {"login": login, "type": kind, "site_admin": False, "gravatar_id": ""}
    return _thing(f"{hub.api_url}/users/{login}", urls=USER_URLS) | own


def profile(hub, login):
    return (
        user(hub, login)
        | dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location", "name"))
        | dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0)
        | {"created_at": WHEN, "updated_at": WHEN}
    )


def repository(hub, owner=None):
    owner = owner or hub.owner
    return (
        _thing(f"{hub.api_url}/repos/{owner}/{hub.name}", urls=REPOSITORY_URLS)
        | dict.fromkeys(REPOSITORY_COUNTS.split(), 0)
        | dict.fromkeys(REPOSITORY_FLAGS.split(), False)
        | dict.fromkeys(("description", "homepage", "language", "license"))
        | dict.fromkeys(("created_at", "updated_at", "pushed_at"), WHEN)
        | {"name": hub.name, "full_name": f"{owner}/{hub.name}", "owner": user(hub, owner)}
        | {"private": hub.private, "archived": hub.archived, "has_issues": hub.has_issues}
        | {"clone_url": f"{hub.url}/{owner}/{hub.name}.git", "default_branch": hub.default_branch}
        # As for the Actions token, this says nothing of what the token may do.
        | {"permissions": {"admin": False, "push": False, "pull": False}}
    )


def commit(hub, sha, fields, login, signed):
    def link(sha):
        url = f"{hub.api_url}/repos/{hub.repository}/git/commits/{sha}"
        return {"sha": sha, "url": url, "html_url": url}

    who = {"name": login, "email": "bot@example.com", "date": WHEN}
    verification = {"verified": signed, "reason": "valid" if signed else "unsigned"}
    return link(sha) | {
        **{"node_id": "C1", "author": who, "committer": who, "message": fields["message"]},
        **{"tree": link(fields["tree"]), "parents": [link(parent) for parent in fields["parents"]]},
        "verification": verification | dict.fromkeys(("signature", "payload", "verified_at")),
    }


def label(hub, name):
    own = {"name": name, "color": "ededed", "description": "", "default": False}
    return _thing(f"{hub.api_url}/labels") | own | dict.fromkeys(("archived_at", "archived_by"))


def _post(hub, post, urls):
    kind = "pull" if isinstance(post, Pull) else "issues"
    return _thing(f"{hub.api_url}/repos/{hub.repository}/issues/{post.number}", post.number, urls) | {
        "html_url": f"{hub.url}/{hub.repository}/{kind}/{post.number}",
        "number": post.number,
        "state": post.state,
        "title": post.title,
        "body": post.body or None,
        "user": user(hub, post.author),
        "author_association": "COLLABORATOR" if post.author in hub.collaborators else "NONE",
        "labels": [label(hub, name) for name in post.labels],
        "closed_at": WHEN if post.state == "closed" else None,
        **{"created_at": WHEN, "updated_at": WHEN, "assignee": None, "milestone": None, "locked": False},
    }


def issue(hub, post):
    shown = _post(hub, post, "comments events labels repository") | {"comments": 0}
    if isinstance(post, Pull):
        shown["pull_request"] = dict.fromkeys(("url", "html_url", "diff_url", "patch_url"), shown["html_url"])
    return shown


def listed_pull(hub, post):
    def end(owner, ref, sha):
        about = {"user": user(hub, owner), "repo": repository(hub, owner)}
        return {"label": f"{owner}:{ref}", "ref": ref, "sha": sha, **about}

    shown = _post(hub, post, "comments commits diff issue patch review_comment review_comments statuses")
    links = ("comments", "commits", "statuses", "html", "issue", "review_comments", "review_comment", "self")
    return shown | {
        "head": end(post.fork or hub.owner, post.head, post.head_sha),
        "base": end(hub.owner, post.base, post.base_sha),
        "draft": post.draft,
        "node_id": f"PR{post.number}",
        "merged_at": WHEN if post.merged else None,
        "requested_reviewers": [user(hub, login) for login in post.reviewers],
        "_links": {name: {"href": shown["url"]} for name in links},
        **{"merge_commit_sha": None, "auto_merge": None},
    }


def pull(hub, post):
    counts = ("additions", "changed_files", "comments", "commits", "deletions", "review_comments")
    merging = {"mergeable": None, "mergeable_state": "unknown", "merged": post.merged, "merged_by": None}
    return listed_pull(hub, post) | dict.fromkeys(counts, 0) | merging | {"maintainer_can_modify": False}
