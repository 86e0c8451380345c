"""A scripted model behind real HTTP, in each provider's wire format.

    with ModelServer() as model:
        model.answer = turns(call("read_file", file_path="a.py"), lambda request: say(request.last))

`answer` runs on the connection's own thread, so it may block without holding up other requests.
"""

import json
import re
import select
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.fakes.model_cache import PromptCache
from tests.fakes.model_replies import error_response, stream_events
from tests.fakes.model_requests import read_request
from tests.fakes.model_script import (
    Failure,
    Invalid,
    Silence,
    as_answer,
    call,
    context_full,
    costing,
    cut,
    delay,
    disconnect,
    drip,
    hang,
    malformed,
    output,
    quota_exhausted,
    refusal,
    say,
    status,
    stream_error,
    think,
    token_limit,
    too_much_in_flight,
    turns,
)

__all__ = [
    "ModelServer",
    "call",
    "context_full",
    "costing",
    "cut",
    "delay",
    "disconnect",
    "drip",
    "hang",
    "malformed",
    "output",
    "quota_exhausted",
    "refusal",
    "say",
    "status",
    "stream_error",
    "think",
    "token_limit",
    "too_much_in_flight",
    "turns",
]

_VERTEX = r"/v1(beta1)?(/projects/[^/]+/locations/[^/]+)?/publishers"
WIRES = {
    r"(/openai)?/v1/chat/completions": "chat",
    r"/openai/deployments/[^/]+/chat/completions": "chat",
    r"(/openai)?/v1/responses|/openai/responses": "responses",
    r"/v1/messages": "messages",
    rf"{_VERTEX}/anthropic/models/(?P<model>[^/]+):streamRawPredict": "messages",
    rf"(/v1beta|{_VERTEX}/google)/models/(?P<model>[^/]+):streamGenerateContent": "gemini",
    r"/model/(?P<model>[^/]+)/converse-stream": "converse",
}
KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer=lambda request: say("ok"), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.key = None
        """When set, requests must carry it."""
        self.rewrite = lambda events: events
        """Alters a reply's encoded events, to play a server with quirks."""
        self.cache = PromptCache()
        self.window = None
        """When set, a longer prompt is cut to this many tokens and answered all the same, as Ollama does."""
        self.requests = []
        self.errors = []
        """Invalid requests, and exceptions that `answer` raised."""
        self.peak = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--model", "openai:scripted", "--base-url", self.url]
        self._active = 0
        self._lock = threading.Lock()
        self._connections = set()

    def flags_with(self, *options):
        """`options`, after those of `flags` that they do not replace."""
        pairs = zip(self.flags[::2], self.flags[1::2], strict=True)
        return [*(word for pair in pairs if pair[0] not in options for word in pair), *options]

    def server_bind(self):
        # HTTPServer's own would look up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for connection in [self.socket, *self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def _accept(self):
        # serve_forever() polls, which would add its interval to every test.
        with suppress(OSError):
            while True:
                connection, address = self.get_request()
                self._connections.add(connection)
                self.process_request(connection, address)

    def close_request(self, request):
        self._connections.discard(request)
        super().close_request(request)

    @contextmanager
    def in_flight(self):
        with self._lock:
            self._active += 1
            self.peak = max(self.peak, self._active)
        try:
            yield
        finally:
            with self._lock:
                self._active -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        size = int(self.headers["content-length"])
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        path = self.path.partition("?")[0]
        routes = ((wire, found) for route, wire in WIRES.items() if (found := re.fullmatch(route, path)))
        wire, found = next(routes, (None, None))
        with self.server.in_flight():
            request, answer = self._decide(wire, data, found and found.groupdict().get("model"))
            use = request and self.server.cache.look_up(request)
            if answer.delay:
                self._wait(answer.delay)
        if isinstance(answer, Failure):
            self._fail(wire, answer)
        elif isinstance(answer, Silence):
            self._wait(None if answer.hangs else 0)
            self.close_connection = True
        else:
            self.server.cache.store(use)
            self._stream(request, self._count_tokens(request, answer, use))

    def _count_tokens(self, request, answer, use):
        if answer.tokens:
            return answer
        if self.server.window:
            return replace(answer, tokens=(min(request.size // 4, self.server.window), 1))
        read = min(use.read, request.size // 4)
        return replace(
            answer, cached_tokens=read, cache_write_tokens=min(use.written, request.size // 4 - read)
        )

    def _decide(self, wire, data, model):
        if wire is None:
            return None, status(404, f"Invalid URL (POST {self.path})")
        try:
            request = read_request(wire, json.loads(data) | ({"model": unquote(model)} if model else {}))
            if not (model or request.body.get("stream")):
                raise Invalid("This server only streams.")
            request.size, request.path = len(data), self.path
            request.headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.requests.append(request)
            key = next(filter(None, map(self.headers.get, KEY_HEADERS)), "").removeprefix("Bearer ")
            if self.server.key not in (None, key):
                return request, status(401, f"Incorrect API key provided: {key}")
            return request, as_answer(self.server.answer(request))
        except BaseException as error:  # pytest.fail() raises no Exception
            self.server.errors.append(error)
            return None, status(400, f"{type(error).__name__}: {error}")

    def _wait(self, seconds):
        if select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionAbortedError

    def _fail(self, wire, failure):
        code, body = error_response(wire, failure)
        data = json.dumps(body).encode()
        headers = {"content-type": "application/json", "content-length": len(data), **failure.headers}
        self.wfile.write(_head(code, headers) + data)

    def _stream(self, request, answer):
        kind = "application/vnd.amazon.eventstream" if request.wire == "converse" else "text/event-stream"
        head = _head(200, {"content-type": kind, "transfer-encoding": "chunked"})
        events = self.server.rewrite(stream_events(request, answer))
        if answer.breaks not in ("cut", "hang"):
            events = [*events, b""]
        pieces = [head, *(b"%x\r\n%b\r\n" % (len(event), event) for event in events)]
        if answer.drip:
            for piece in pieces:
                self._wait(answer.drip)
                self.wfile.write(piece)
        else:
            self.wfile.write(b"".join(pieces))
        if answer.breaks == "hang":
            self._wait(None)
        self.close_connection |= answer.breaks == "cut"


def _head(code, headers):
    lines = [f"HTTP/1.1 {code} Scripted", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()
