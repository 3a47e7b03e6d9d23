import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest


@pytest.fixture
def write_file(tmp_path):
    def write_file(content: str | bytes, name: str = "file.txt", encoding: str = "utf-8") -> Path:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write_file


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.server.truncates else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A loopback mirror of GitHub that serves `files`. A connection to any other host fails."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), FileHandler)
    server.files, server.requested_paths, server.truncates = {}, [], False
    monkeypatch.setenv("MORPHDB_GITHUB_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    getaddrinfo = socket.getaddrinfo

    def resolve_address(host, port, *args, **kwargs):
        if (host, port) != server.server_address:
            pytest.fail(f"The test tried to connect to {host}:{port}.")
        return getaddrinfo(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_address)
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
