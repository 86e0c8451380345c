"""The fake's listings of an owner's repositories, and the statuses of commits."""

from tests.fakes import github_shapes as shapes
from tests.fakes.github_api import REPO, Page, Refusal, route


def _listed(hub, owner):
    own = [each for each in hub.repositories.values() if each.owner.lower() == str(owner).lower()]
    if not own:
        raise Refusal(404, "Not Found")
    return Page(own, lambda _, each: shapes.repository(each) | {"fork": each.fork, "topics": each.topics})


@route("GET", "/orgs/{org}/repos")
def list_organization_repositories(hub, request, owner):
    if owner in hub.collaborators:  # They are users.
        raise Refusal(404, "Not Found")
    return _listed(hub, owner)


@route("GET", "/users/{username}/repos")
def list_user_repositories(hub, request, owner):
    return _listed(hub, owner)


@route("GET", REPO + "/commits/{ref}/status")
def get_combined_status(hub, request, commit):
    """With no status at all, GitHub says "pending"."""
    state, url = hub.statuses.get(commit), hub.api_url
    about = {"sha": str(commit), "repository": shapes.repository(hub), "commit_url": url, "url": url}
    status = {"id": 1, "node_id": "S1", "context": "ci/other", "description": f"The build ended in {state}"}
    status |= {"state": state, "url": url, "target_url": None, "avatar_url": None}
    statuses = [status | {"created_at": shapes.WHEN, "updated_at": shapes.WHEN}] if state else []
    return about | {"state": state or "pending", "total_count": len(statuses), "statuses": statuses}
