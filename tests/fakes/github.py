"""A strict, stateful GitHub on loopback, over a real bare repository.

For trials, `python -m tests.fakes.github REPOSITORY` serves a copy of that repository's current branch,
prints the variables to export, and on being stopped lists what was published.
"""

import argparse
import json
import os
import random
import re
import secrets
import signal
import subprocess
import tempfile
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.fakes.github_server import API, PRE_RECEIVE, Fault, Handler
from tests.fakes.github_shapes import Issue, Pull, Token
from tests.projects import IDENTITY


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Clients are killed on purpose. The fake's own mistakes go to `errors`."""


class FakeGitHub:
    owner, name, repository = "acme", "widgets", "acme/widgets"

    def __init__(self, folder, port=0, server=None):
        self.default_branch = "main"
        self.private = self.archived = False
        self.has_issues = self.has_drafts = self.actions_may_open_pulls = True
        self.collaborators, self.teams = {"maintainer"}, set()
        self.signed_branches = ""
        """A pattern for the branches on which a ruleset requires signed commits."""
        self.protected_branches, self.jobs = set(), {}
        self.page_size = 100
        self.content_limit = (80, 0)
        """(writes, seconds). GitHub's is (80, 60), which tests that do not pace their writes would meet."""
        self.limited_until = 0
        self.pulls, self.issues, self.tokens = {}, {}, {}
        self.comments = {}
        """By id, of every kind: see `github_reviews`."""
        self.requests, self.faults, self.errors = [], [], []
        self.last_number = 0
        self.lock = threading.RLock()
        self.git_env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self.bare = Path(folder) / "github.git"
        (hook := self.bare / "hooks" / "pre-receive").parent.mkdir(parents=True)
        hook.write_text(PRE_RECEIVE)
        hook.chmod(0o755)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        self.topics, self.fork, self.statuses = [], False, {}
        self.repositories = {self.repository: self}
        """All that the server has, by name."""
        self._server = server or Server(("127.0.0.1", port), Handler)
        self._server.hub = getattr(server, "hub", self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url, self.clone_url = self.url + API, f"{self.url}/{self.repository}.git"
        where = {"GITHUB_API_URL": self.api_url, "GITHUB_REPOSITORY": self.repository}
        self.environment = where | {"GITHUB_TOKEN": self.token()}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_repository(self, repository, **about):
        """Another, empty repository on this server, with the same tokens, faults and log of requests."""
        other = FakeGitHub(self.bare.parent / repository, server=self._server)
        for name in "repositories", "tokens", "requests", "faults", "errors", "lock":
            setattr(other, name, getattr(self, name))
        other.repository, (other.owner, other.name) = repository, repository.split("/")
        other.clone_url = f"{self.url}/{repository}.git"
        vars(other).update(about)
        self.repositories[repository] = other
        return other

    def find_repository(self, request):
        """The repository that a request is about, or else this one."""
        name = "/".join(request.path.removeprefix(f"{API}/repos").split("/")[1:3]).removesuffix(".git")
        if request.line == "POST /api/graphql":
            name = "{0[owner]}/{0[name]}".format(defaultdict(str, json.loads(request.body)["variables"]))
        elif searched := re.search(r"repo:(\S+)", request.query.get("q", "")):
            name = searched[1]
        return self.repositories.get(name.lower(), self)

    def token(self, **about):
        """A new token: see `Token`. By default it is like the Actions token with write permissions."""
        secret = f"fake-{secrets.token_hex(12)}"
        self.tokens[secret] = Token(**about)
        return secret

    def fail(self, pattern="", status=502, **how):
        """Fails the next request whose "METHOD /path" matches: see `Fault`. `after=True` lets it take effect
        first, `status=None` drops the connection, and `then` is called before the client hears anything."""
        self.faults.append(Fault(lambda request: re.search(pattern, request.line), status, **how))

    def flaky(self, rate, seed=0):
        """Fails about that share of all requests, git's too, before or after they take effect."""
        chance = random.Random(seed)
        kinds = [(502, False), (502, True), (None, False), (None, True)]
        each = 1 - (1 - rate) ** (1 / len(kinds))
        self.faults += [Fault(lambda _: chance.random() < each, *kind, float("inf")) for kind in kinds]

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET" and API in request.path]

    def git(self, *args, input=None):
        command = ["git", *IDENTITY, *map(str, args)]
        done = subprocess.run(command, cwd=self.bare, env=self.git_env, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr or done.stdout
        return done.stdout.decode(errors="replace").removesuffix("\n")

    @property
    def branches(self):
        listed = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def follow_branches(self):
        """An open pull request follows its head branch, and is closed when that is deleted."""
        branches = self.branches if self.pulls else {}
        for pull in self.pulls.values():
            if pull.state != "open" or pull.fork:
                continue
            if pull.head not in branches:
                pull.state = "closed"
            elif branches[pull.head] != pull.head_sha:
                pull.head_sha = branches[pull.head]
                self.git("update-ref", f"refs/pull/{pull.number}/head", pull.head_sha)

    # What people do.

    def host(self, project):
        """Takes the project's HEAD as the default branch, and becomes its `origin`."""
        self.git("fetch", "--quiet", "--update-shallow", project.root, f"+HEAD:{self.default_branch}")
        project.git("config", "remote.origin.url", self.clone_url)
        project.git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")

    def update(self, project):
        """Brings the project's current branch up to the default branch, and returns that commit."""
        project.git("pull", "--quiet", "--ff-only", self.bare, self.default_branch)
        return project.git("rev-parse", "HEAD")

    def commit(self, branch, files, message="A person's commit"):
        """On top of the branch, or of the default branch for a new one. None deletes a file."""

        def data(text):
            raw = text.encode() if isinstance(text, str) else text
            return b"data %d\n%s\n" % (len(raw), raw)

        with self.lock:
            parent = self.branches.get(branch) or self.branches[self.default_branch]
            script = f"commit refs/heads/{branch}\ncommitter Test <test@example.com> now\n".encode()
            script += data(message) + f"from {parent}\n".encode()
            for path, text in files.items():
                script += (
                    f"D {path}\n".encode() if text is None else f"M 644 inline {path}\n".encode() + data(text)
                )
            self.git("fast-import", "--quiet", "--date-format=now", input=script)
            self.follow_branches()
            return self.branches[branch]

    def open_issue(self, title="An issue", **about):
        self.last_number += 1
        issue = self.issues[self.last_number] = Issue(number=self.last_number, title=title, **about)
        return issue

    def open_pull(self, head, base=None, title="A pull request", **about):
        """With `fork=OWNER` the branch moves to that fork, and only refs/pull/N/head has its commits."""
        self.last_number += 1
        number, base, branches = self.last_number, base or self.default_branch, self.branches
        ends = {"head": head, "base": base, "head_sha": branches[head], "base_sha": branches[base]}
        pull = self.pulls[number] = Pull(number=number, title=title, **ends, **about)
        self.git("update-ref", f"refs/pull/{number}/head", pull.head_sha)
        if pull.fork:
            self.git("update-ref", "-d", f"refs/heads/{head}")
        return pull

    def merge(self, number, *, squash=True, delete_branch=True):
        with self.lock:
            pull = self.pulls[number]
            assert pull.state == "open"
            tip = self.branches[pull.base]
            tree = self.git("merge-tree", "--write-tree", tip, pull.head_sha)
            parents = ["-p", tip] if squash else ["-p", tip, "-p", pull.head_sha]
            commit = self.git("commit-tree", tree, *parents, "-m", f"{pull.title} (#{number})")
            self.git("update-ref", f"refs/heads/{pull.base}", commit)
            pull.merged = True
            self.close(number, delete_branch=delete_branch)
            return commit

    def close(self, number, *, delete_branch=False):
        post = (self.pulls | self.issues)[number]
        post.state = "closed"
        if delete_branch and not post.fork:
            self.git("update-ref", "-d", f"refs/heads/{post.head}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--flaky", type=float, default=0, help="the share of requests that fail")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, FakeGitHub(folder, options.port) as hub:
        hub.git("fetch", "--quiet", "--update-shallow", options.repository.resolve(), "HEAD:main")
        hub.flaky(options.flaky)
        exports = [f"export {name}={value}" for name, value in hub.environment.items()]
        print(*exports, f"# The bare repository is {hub.bare}", sep="\n", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
        for number, post in sorted((hub.pulls | hub.issues).items()):
            print(f"\n#{number} ({post.state}) {post.title}\n\n{post.body}")
        for post in hub.comments.values():
            print(f"\n{type(post).__name__} on #{post.number}\n\n{post.body}")
        print(*hub.errors, sep="\n")


if __name__ == "__main__":
    main()
