"""The fake's check runs, their logs, and branch protection."""

from dataclasses import dataclass
from urllib.parse import unquote

from tests.fakes import github_shapes as shapes
from tests.fakes.github_api import REPO, Page, Refusal, found, route
from tests.fakes.github_shapes import WHEN

LOGS = "/job-logs/"
"""Where the API redirects to for a log."""


@dataclass
class Job:
    id: int
    commit: str
    name: str
    conclusion: str
    log: str | None


def finish_job(hub, commit, log, name="test", conclusion="failure"):
    """What CI does. With None for a log, it has expired."""
    job = hub.jobs[len(hub.jobs) + 1] = Job(len(hub.jobs) + 1, commit, name, conclusion, log)
    return job


def read_log(hub, path):
    lines = hub.jobs[int(path.removeprefix(LOGS))].log.splitlines()
    return ("\ufeff" + "".join(f"2026-01-01T00:00:00.1234567Z {line}\n" for line in lines)).encode()


def _shown(hub, job):
    url = f"{hub.url}/{hub.repository}/actions/runs/1/job/{job.id}"
    app = {"id": 15368, "slug": "github-actions", "node_id": "A1", "name": "GitHub Actions"}
    app |= {"owner": shapes.user(hub, "github"), "description": "", "external_url": url, "html_url": url}
    app |= {"created_at": WHEN, "updated_at": WHEN, "permissions": {}, "events": []}
    output = dict.fromkeys(("title", "summary", "text")) | {"annotations_count": 0, "annotations_url": url}
    return {
        **{"id": job.id, "node_id": f"J{job.id}", "name": job.name, "head_sha": job.commit, "app": app},
        **{"status": "completed", "conclusion": job.conclusion, "started_at": WHEN, "completed_at": WHEN},
        **{"url": url, "html_url": url, "details_url": url, "external_id": "", "output": output},
        **{"check_suite": {"id": 1}, "pull_requests": []},
    }


@route("GET", REPO + "/commits/{ref}/check-runs")
def list_check_runs(hub, request, commit):
    jobs = [job for job in hub.jobs.values() if job.commit == commit]
    return Page(jobs, _shown, lambda shown: {"total_count": len(jobs), "check_runs": shown})


@route("GET", REPO + "/actions/jobs/{job_id}/logs")
def download_log(hub, request, number):
    if found(hub.jobs, number).log is None:
        raise Refusal(410, "Gone")
    raise Refusal(302, "Found", headers={"Location": f"{hub.url}{LOGS}{number}"})


@route("GET", REPO + "/branches/{branch}")
def get_branch(hub, request, branch):
    name = unquote(str(branch))
    sha, url = found(hub.branches, name), f"{hub.api_url}/repos/{hub.repository}/branches/{branch}"
    people = {"author": None, "committer": None}
    details = people | {"url": url, "message": "", "comment_count": 0, "tree": {"sha": sha, "url": url}}
    commit = people | {"sha": sha, "node_id": "C1", "commit": details, "parents": []}
    return {
        **{"name": name, "commit": commit | dict.fromkeys(("url", "html_url", "comments_url"), url)},
        **{"protected": name in hub.protected_branches, "protection": {}, "protection_url": url},
        "_links": {"html": url, "self": url},
    }
