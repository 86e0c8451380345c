import socketserver
import threading

import pytest


@pytest.fixture
def flaky_check():
    """A command that fails the first time, and passes the second."""
    answers = iter([b"fail\n", b"pass\n"])

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(next(answers))

    with socketserver.TCPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"grep -q pass </dev/tcp/127.0.0.1/{server.server_address[1]}"
        server.shutdown()
