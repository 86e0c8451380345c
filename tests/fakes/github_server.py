"""The fake's HTTP side: tokens, faults, routing, paging, and git's smart protocol."""

import gzip
import json
import re
import subprocess
import time
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.fakes import github_description as description
from tests.fakes.github_api import ROUTES, Page, Refusal, forbidden
from tests.fakes.github_checks import LOGS, read_log
from tests.fakes.github_reviews import graphql
from tests.fakes.github_shapes import Token

API = "/api/v3"
PRE_RECEIVE = """#!/bin/sh
while read old new ref; do
  case $new in *[!0]*) ;; *) continue ;; esac
  case $ref in refs/heads/$SIGNED_BRANCHES)
    for commit in $(git rev-list "$new" --not --branches); do
      git cat-file commit "$commit" | grep -q ^gpgsig || { echo "unsigned $commit"; exit 1; }
    done
  esac
  [ "$WORKFLOWS" ] && continue
  git log --format= --name-only "$new" --not --all -- .github/workflows | grep . && exit 1
done
exit 0
"""
WORKFLOW_REFUSAL = (
    b"refusing to allow a GitHub App to create or update workflow without `workflows` permission"
)
RULE_REFUSAL = b"push declined due to repository rule violations"
UNSIGNED = b"""error: GH013: Repository rule violations found for %s.

- Commits must have verified signatures.
  Found 1 violation:

  %s

"""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: object
    time: float
    token: Token | None = None

    @property
    def line(self):
        return f"{self.method} {self.path}"


@dataclass
class Fault:
    matches: Callable
    status: int | None = 502
    after: bool = False
    times: float = 1
    message: str = "Server Error"
    headers: dict | None = None
    then: Callable = lambda: None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, query, self.headers, self._body(), time.monotonic())
        with hub.lock:
            hub.requests.append(request)
            fault = next((fault for fault in hub.faults if fault.times and fault.matches(request)), None)
            answer = _answer(hub.find_repository(request), request) if fault is None or fault.after else None
            if fault:
                fault.times -= 1
                fault.then()
                answer = fault.status and _json(fault.status, {"message": fault.message}, fault.headers or {})
        if not answer:
            self.close_connection = True
            return
        status, headers, data = answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _body(self):
        data = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
        if len(data) < size:  # The client was killed between its headers and its body.
            raise ConnectionAbortedError
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            data += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        return gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data


def _json(status, answer, headers):
    return status, {"Content-Type": "application/json", **headers}, json.dumps(answer).encode()


def _answer(hub, request):
    if request.path.startswith(LOGS):
        return 200, {"Content-Type": "text/plain"}, read_log(hub, request.path)
    try:
        request.token = _authenticate(hub, request)
        if request.line == "POST /api/graphql":
            return _json(200, graphql(hub, **json.loads(request.body)), {})
        return _rest(hub, request) if request.path.startswith(API) else _git(hub, request)
    except Refusal as refusal:
        return _json(refusal.status, refusal.answer, refusal.headers)
    except Exception as error:
        hub.errors.append(f"{request.line}: {error!r}")
        return _json(400, {"message": repr(error)}, {})


def _authenticate(hub, request):
    given = request.headers.get_all("Authorization", [])
    if len(given) > 1:
        raise Refusal(400, 'Duplicate header: "Authorization"')
    scheme, _, secret = "".join(given).partition(" ")
    if scheme.lower() == "basic":
        secret = b64decode(secret).decode().partition(":")[2]
    token = hub.tokens.get(secret)
    if token is None or token.uses <= 0:
        raise Refusal(401, "Bad credentials", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
    token.uses -= 1
    return token


def _rest(hub, request):
    operation, numbers = _route(hub, request)
    function, status = ROUTES[operation]
    request.body = json.loads(request.body or "null")
    problems = description.request_problems(operation, request.query, request.body)
    try:
        if problems:
            raise Refusal(422, f"Invalid request. {problems}")
        _limit(hub, request)
        answer, headers = function(hub, request, *numbers), {}
        if isinstance(answer, Page):
            answer, headers = _paged(hub, request, answer)
    except Refusal as refusal:
        status, answer, headers = refusal.status, refusal.answer, refusal.headers
    problems += description.answer_problems(operation, status, answer)
    hub.errors += [f"{operation}: {problem}" for problem in problems]
    return _json(status, answer, headers)


def _route(hub, request):
    for operation in ROUTES:
        named = operation.replace("{owner}/{repo}", hub.repository)
        named = re.sub(r"\{(username|org|branch|ref)\}", "([^/]+)", named)
        pattern = re.sub(r"\{\w+\}", r"(\\d+)", named)
        if match := re.fullmatch(pattern, request.line.replace(API, "", 1), re.IGNORECASE):
            return operation, [int(part) if part.isdigit() else part for part in match.groups()]
    raise Refusal(404, "Not Found")


def _limit(hub, request):
    if time.time() < hub.limited_until:
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": hub.limited_until}
        raise Refusal(403, "API rate limit exceeded for installation.", headers=headers)
    if request.method == "GET":
        return
    if not request.token.write:
        raise forbidden()
    most, seconds = hub.content_limit
    if sum(write.time > request.time - seconds for write in hub.writes) > most:
        raise Refusal(403, "You have exceeded a secondary rate limit.", headers={"retry-after": seconds})


def _paged(hub, request, page):
    size = min(int(request.query.get("per_page", 30)), hub.page_size)
    number = int(request.query.get("page", 1))
    shown = [page.show(hub, item) for item in page.items[(number - 1) * size : number * size]]
    following = f"{hub.url}{request.path}?{urlencode(request.query | {'page': number + 1})}"
    return page.wrap(shown), {"Link": f'<{following}>; rel="next"'} if number * size < len(page.items) else {}


def _packet(data):
    return b"%04x%s" % (len(data) + 4, data)


def _git(hub, request):
    action = request.path.removeprefix(f"/{hub.repository}.git/")
    listing = action == "info/refs"
    service = request.query.get("service") if listing else action
    if service not in ("git-upload-pack", "git-receive-pack"):
        raise Refusal(404, "Repository not found.")
    pushing = service == "git-receive-pack"
    if pushing and (hub.archived or not request.token.write):
        raise Refusal(403, "Write access to repository not granted.")
    settings = ["-c", "receive.hideRefs=refs/pull", "-c", "receive.autogc=false"]
    command = ["git", *settings, service[4:], "--stateless-rpc", *["--advertise-refs"] * listing, hub.bare]
    env = hub.git_env | {"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
    env |= {"WORKFLOWS": "yes" * request.token.workflows, "SIGNED_BRANCHES": hub.signed_branches}
    data = subprocess.run(command, input=request.body, env=env, capture_output=True).stdout
    if listing:
        data = _packet(f"# service={service}\n".encode()) + b"0000" + data
    elif pushing:
        hub.follow_branches()
        if declined := re.findall(rb"ng (\S+) pre-receive hook declined", data):
            unsigned = re.search(rb"unsigned (\w+)", data)
            reason = RULE_REFUSAL if unsigned else WORKFLOW_REFUSAL
            lines = [b"unpack ok\n", *(b"ng %s %s\n" % (ref, reason) for ref in declined)]
            data = _packet(b"\2" + UNSIGNED % (declined[0], unsigned[1])) if unsigned else b""
            data += _packet(b"\1" + b"".join(map(_packet, lines)) + b"0000") + b"0000"
    return 200, {"Content-Type": f"application/x-{service}-{'advertisement' if listing else 'result'}"}, data
