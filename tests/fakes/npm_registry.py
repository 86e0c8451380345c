"""An npm registry on loopback, with a few packages made in memory."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def pack(name, version, **manifest):
    """Return a package's tarball. It exports its own version."""
    files = {
        "package.json": json.dumps({"name": name, "version": version, **manifest}),
        "index.js": f'module.exports = "{version}";\n',
    }
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            info = tarfile.TarInfo(f"package/{path}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return data.getvalue()


class NpmRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.pages = {}
        self._packages = {}

    def publish(self, name, version, day="2015-03-01", **manifest):
        tarball, path = pack(name, version, **manifest), f"/{name}/-/{name}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
        package = self._packages.setdefault(name, {"name": name, "versions": {}, "time": {}})
        package["versions"][version] = {
            "name": name,
            "version": version,
            "repository": {"type": "git", "url": f"git+https://example.com/{name}.git"},
            "dist": {"tarball": self.url + path, "integrity": integrity},
            **manifest,
        }
        package["time"][version] = f"{day}T00:00:00.000Z"
        package["dist-tags"] = {"latest": version}
        self.pages |= {path: tarball, f"/{name}": json.dumps(package).encode()}

    def downloads(self):
        return [path.rpartition("/")[2] for path in self.requests if path.endswith(".tgz")]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response(404 if page is None else 200)
        self.send_header("Content-Length", str(len(page or b"")))
        self.end_headers()
        self.wfile.write(page or b"")

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    with NpmRegistry() as registry:
        threading.Thread(target=registry.serve_forever, args=(0.01,), daemon=True).start()
        yield registry
        registry.shutdown()
