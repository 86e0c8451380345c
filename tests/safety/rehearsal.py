"""One small sweep, from its first check to its pull requests, for faults to disturb."""

import os
import re
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import WfBot
from tests.conftest import clear_environment
from tests.crew import (
    MIGRATE,
    SUITE,
    Crew,
    done,
    edit,
    modules,
    paths_of,
    rejecting,
    site_ids,
)
from tests.fakes.github import FakeGitHub
from tests.fakes.model import ModelServer
from tests.projects import Project

CONCURRENCY = 2
FILES = modules("api/a", "api/rejected", "api/left", "web/b", "web/c") | {
    ".github/CODEOWNERS": "/api/ @maintainer\n/web/ @acme/web\n"
}


def author(request):
    """One site is left, and one change is wrong until a reviewer sends it back."""
    if "A reviewer rejected" in request.prompt:
        return [edit("api/rejected.py", "new(99)", "new(1)"), done()]
    paths = [path for path in paths_of(request) if path != "api/left.py"]
    edits = [edit(path, "old(1)", "new(99)" if path == "api/rejected.py" else "new(1)") for path in paths]
    return [*edits, done([(site, "It is another function.") for site in site_ids(request) if "left" in site])]


def reviewer(request):
    return rejecting(request, "new(99)", "It was 1.")


@dataclass
class Rehearsal:
    folder: Path
    project: Project
    github: FakeGitHub
    model: ModelServer
    wf: WfBot

    @property
    def command(self):
        checks = ("--check", SUITE, "--check", "grep -q value {files}")
        sizes = ("--max-files", 3, "--concurrency", CONCURRENCY)
        return (*MIGRATE, *checks, *sizes, "--pr", *self.model.flags)

    @property
    def requests(self):
        return len(self.model.requests) + len(self.github.requests)

    def finish(self):
        """What a person does after a kill. A run that never reached the journal is started again."""
        wf = self.wf
        return wf.json(*(("runs", "resume", "last") if wf.json("runs", "list")["runs"] else self.command))

    def outcome(self, result):
        """All that people are left with, apart from ids and figures that differ between any two runs."""
        hub = self.github
        assert not (hub.errors or self.model.errors), hub.errors or self.model.errors
        return {
            "sites": [(site["path"], site["status"]) for site in result["sites"]],
            "refs": hub.git(
                "for-each-ref", "--format=%(refname) %(tree)", "refs/heads", "refs/wf-bot-receipts"
            ),
            "commits": sorted(hub.git("log", "--branches", "--format=%T %s").splitlines()),
            "pulls": sorted(
                (pull.head, pull.state, pull.title, pull.labels, pull.reviewers, pull.teams, _words(pull))
                for pull in hub.pulls.values()
            ),
            "issues": [
                (issue.state, issue.title, issue.labels, _words(issue)) for issue in hub.issues.values()
            ],
            "comments": len(hub.comments),
        }

    def litter(self):
        """What a run must not leave: processes, checkouts, locks, or a mark on the checkout."""
        git_dir, deadline = self.project.root / ".git", time.monotonic() + 10
        while (processes := self._processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        locks = [path for path in git_dir.rglob("*.lock") if path != git_dir / "wf-bot/git.lock"]
        folders = [*git_dir.glob("worktrees/*"), *self.folder.glob("home/.cache/wf-bot/*/*/*")]
        return [*processes, *locks, *folders, *self.project.git("status", "--porcelain").splitlines()]

    def _processes(self):
        """Those that inherited this rehearsal's home folder."""
        mark, found = os.fsencode(f"HOME={self.folder}/home"), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    found.append((process / "cmdline").read_bytes())
        return found


@contextmanager
def rehearsal(folder):
    """With a home folder, a repository and servers of its own, so that it also works outside pytest."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        (folder / "home").mkdir(parents=True)
        clear_environment(patch, folder / "home")
        project = Project.create(folder / "project")
        project.commit(FILES)
        github = stack.enter_context(FakeGitHub(folder))
        github.teams = {"web"}
        github.host(project)
        quick = {"WF_BOT_RETRY_SECONDS": "0.001", "WF_BOT_WRITE_SECONDS": "0", "WF_BOT_FILES_PER_AUTHOR": "2"}
        for name, value in (github.environment | quick).items():
            patch.setenv(name, value)
        model = stack.enter_context(ModelServer(Crew(author, reviewer)))
        yield Rehearsal(folder, project, github, model, WfBot(project.root))


def _words(post):
    return re.sub(
        r"<!--.*?-->|127\.0\.0\.1:\d+|\b[0-9a-f]{7,40}\b|\b\d+(\.\d)? s\b", "", post.body, flags=re.DOTALL
    )
