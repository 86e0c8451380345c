"""A GitHub token goes only to the host that it is for."""

import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.core.errors import Refused, RunError
from bot.core.settings.config import Config
from bot.git.locate import locate
from bot.git.refs.remote import Remote
from bot.git.repo import Repo
from bot.github.access import Access
from bot.github.client import GitHub
from tests.crew import MIGRATE, modules

TOKEN = "dummy-token-4711"
RULE = (*MIGRATE, "--rewrite", "new($A)")
# What git's protocol 2 answers first. It makes git send a second request.
ADVERTISEMENT = b"000eversion 2\n000cls-refs\n0000"


@contextmanager
def serving(redirect_to=None):
    """Yields a server on loopback, which notes the Authorization header of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            is_git = "info/refs" in self.path
            self.send_response(302 if redirect_to else 200 if is_git else 404)
            if redirect_to:
                self.send_header("Location", redirect_to + self.path)
            self.send_header("Content-Type", "application/x-git-upload-pack-advertisement")
            self.end_headers()
            self.wfile.write(ADVERTISEMENT if is_git else b"")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def other():
    with serving() as server:
        yield server


@pytest.fixture
def repo(project):
    project.commit(modules("a"))
    with closing(Repo(locate(project.root))) as repo:
        yield repo


@pytest.mark.parametrize("variable", ["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN"])
def test_a_host_that_only_origin_names_is_not_called(project, wf, other, monkeypatch, variable):
    project.commit(modules("a"))
    project.git("remote", "add", "origin", f"{other.url}/acme/widgets.git")
    monkeypatch.setenv(variable, TOKEN)

    error = wf.json(*RULE, "--pr", code=2)["error"]

    assert other.seen == []
    assert "GH_HOST" in error and "GitLab is not supported yet" in error


def test_a_shallow_clone_is_deepened_without_the_token(project, wf, other, monkeypatch):
    project.commit(modules("a"))
    project.git("switch", "--quiet", "--create", "topic")
    project.commit(modules("b"))
    project.git("remote", "add", "origin", f"{other.url}/acme/widgets.git")
    project.write({".git/shallow": project.git("rev-parse", "HEAD") + "\n"})
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)

    wf("review", "--dry-run")

    assert set(other.seen) == {None}


async def test_git_does_not_take_the_token_along_a_redirect(repo, other):
    with serving(redirect_to=other.url) as first, pytest.raises(RunError) as raised:
        await Remote(repo, f"{first.url}/acme/widgets.git", TOKEN, 0.001).refs()

    assert not any(other.seen)
    assert "redirects to another address" in str(raised.value)


async def test_the_api_client_does_not_take_the_token_along_a_redirect(other):
    with serving(redirect_to=other.url) as first:
        access = Access(first.url, "acme/widgets", TOKEN)
        with closing(GitHub(access, Config())) as github, pytest.raises(RunError):
            await github.get("", object)

    assert (first.seen, other.seen) == ([f"token {TOKEN}"], [None])


@pytest.mark.parametrize("setting", ["insteadOf", "pushInsteadOf"])
async def test_a_url_that_git_rewrites_gets_no_token(repo, project, other, setting):
    with serving() as first, pytest.raises(RunError):
        project.git("config", f"url.{other.url}/.{setting}", f"{first.url}/")
        await Remote(repo, f"{first.url}/acme/widgets.git", TOKEN, 0.001).try_push("HEAD", "refs/heads/x")

    assert set(other.seen) == {None}


def test_origins_push_url_plays_no_part(project, wf, github, other):
    project.commit(modules("a"))
    github.host(project)
    project.git("config", "remote.origin.pushurl", f"{other.url}/acme/widgets.git")

    wf.json(*RULE, "--pr")

    assert (len(github.pulls), other.seen) == (1, [])


def test_a_clone_url_with_plain_http_is_refused(repo):
    with pytest.raises(Refused, match="must use https"):
        Remote(repo, "http://git.example.com/acme/widgets.git", TOKEN, 0.001)
