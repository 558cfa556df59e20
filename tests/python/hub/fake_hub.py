"""The three routes of the Hugging Face Hub that a download uses, on the loopback interface."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if hub.is_silent:
            hub.closing.wait()
            return
        listing = re.fullmatch(r"/api/models/owner/model(?:/revision/([^?]+))?(\?.*)?", self.path)
        file = re.fullmatch(r"/(?:owner/model|[\w-]+/(?:speaker|pyannote)[\w.-]+)/resolve/([^/]+)/(.+)", self.path)
        revision = (listing or file or [None, None])[1] or "main"
        commit = hub.refs.get(revision, revision)
        if not (listing or file) or commit not in hub.commits:
            self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        elif file and hub.refusal:
            self.answer(403, b"", hub.refusal)
        elif listing:
            siblings = [{"rfilename": name} for name in hub.commits[commit]]
            self.answer(200, json.dumps({"id": "owner/model", "sha": commit, "siblings": siblings}).encode(), {})
        else:
            content = hub.commits[commit][file[2]]
            self.answer(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def fake_hub(commits, refs):
    """`commits` leads from a hash to the files of `owner/model` and of the speaker models, `refs` to a hash."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.commits, hub.refs, hub.requests, hub.is_silent, hub.closing = commits, refs, [], False, threading.Event()
        hub.refusal = None
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
