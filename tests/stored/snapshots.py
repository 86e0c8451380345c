"""Saves what a run stored, in its repository and on GitHub, and puts it back for a test."""

import fcntl
import gzip
import json
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from tests.fakes.github_reviews import Comment, Inline, Review
from tests.fakes.github_shapes import Issue, Pull
from tests.projects import Project

DATA = Path(__file__).parent / "82b9cf6"
# Resume keys include the paths of the repository and the cache, so recording and tests share one folder.
WORKSPACE = Path("/tmp/wf-bot-stored")
JOURNAL = ".git/wf-bot/journal.db"
STATE_KEY = "a-key-that-is-long-enough-0123456789"
POST_TYPES = {kind.__name__: kind for kind in (Issue, Pull, Comment, Review, Inline)}


@contextmanager
def empty_project(name, monkeypatch):
    """Create a repository and a cache at fixed paths, locked against other test processes."""
    WORKSPACE.mkdir(exist_ok=True)
    folder = WORKSPACE / name
    with (WORKSPACE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        try:
            yield Project.create(folder / "project")
        finally:
            shutil.rmtree(folder)


def save_project(project, folder, *, with_journal):
    """Save the repository. Without the journal it is like a fresh clone, and has none of wf-bot's refs."""
    project.git("bundle", "create", "--quiet", folder / "project.bundle", "--all" if with_journal else "main")
    if with_journal:
        (folder / "journal.db.gz").write_bytes(gzip.compress((project.root / JOURNAL).read_bytes(), mtime=0))


def restore_project(project, folder):
    project.git("fetch", "--quiet", "--update-head-ok", folder / "project.bundle", "+refs/*:refs/*")
    project.git("reset", "--quiet", "--hard")
    if (saved := folder / "journal.db.gz").exists():
        project.write({JOURNAL: gzip.decompress(saved.read_bytes())})


def save_github(github, folder):
    github.git("bundle", "create", "--quiet", folder / "github.bundle", "--all")
    posts = [*github.pulls.values(), *github.issues.values(), *github.comments.values()]
    saved = {"url": github.url, "posts": [[type(post).__name__, asdict(post)] for post in posts]}
    (folder / "github.json").write_text(json.dumps(saved, indent=1) + "\n")


def restore_github(github, folder):
    """Restore the branches and posts. Links in the posts get the fake's new port."""
    github.git("fetch", "--quiet", folder / "github.bundle", "+refs/*:refs/*")
    text = (folder / "github.json").read_text()
    for kind, fields in json.loads(text.replace(json.loads(text)["url"], github.url))["posts"]:
        post = POST_TYPES[kind](**fields)
        if isinstance(post, Comment):
            github.comments[post.id] = post
        else:
            (github.pulls if isinstance(post, Pull) else github.issues)[post.number] = post
            github.last_number = max(github.last_number, post.number)


def start_action_job(project, model, monkeypatch, **inputs):
    """Set the variables of a `workflow_dispatch` job. Returns a function that reads the job's outputs."""
    temp = project.root.parent
    (temp / "event.json").write_text(json.dumps({"inputs": inputs}))
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": "workflow_dispatch",
        "GITHUB_EVENT_PATH": temp / "event.json",
        "GITHUB_OUTPUT": temp / "outputs",
        "GITHUB_STEP_SUMMARY": temp / "summary",
        "RUNNER_TEMP": temp,
        "INPUT_API_KEY": STATE_KEY,
        "INPUT_MODEL": "openai:scripted",
        "INPUT_BASE_URL": model.url,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return lambda: dict(line.split("=", 1) for line in (temp / "outputs").read_text().splitlines())
