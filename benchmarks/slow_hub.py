"""A stand-in for the Hugging Face Hub on the loopback interface, whose downloads never end."""

import contextlib
import json
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_COMMIT = "0" * 40


class _Trickle(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self._start(10**6)

    def do_GET(self) -> None:
        if self.path.startswith("/api/"):
            files = [{"rfilename": name} for name in ("config.json", "tokenizer.json", "model.safetensors")]
            self._start(len(listing := json.dumps({"id": "a/b", "sha": _COMMIT, "siblings": files}).encode()))
            self.wfile.write(listing)
            return
        self._start(10**6)
        with contextlib.suppress(ConnectionError):
            while self.wfile.write(b" "):
                time.sleep(0.1)

    def _start(self, size: int) -> None:
        self.send_response(200)
        for name, value in {"Content-Length": str(size), "X-Repo-Commit": _COMMIT, "ETag": "1" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def slow_hub(cached: dict[str, Path]) -> Iterator[dict[str, str]]:
    """Gives the environment of a process that uses it, with a cache that has these models and no others."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Trickle) as hub, tempfile.TemporaryDirectory() as cache:
        for name, folder in cached.items():
            snapshots = Path(cache, f"models--{name.replace('/', '--')}", "snapshots")
            snapshots.mkdir(parents=True)
            (snapshots / "main").symlink_to(folder.absolute())
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": cache, "NO_PROXY": "127.0.0.1"}
        finally:
            hub.shutdown()
