"""A real `vinostream serve` for the tests, on a free port of the loopback interface."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

WEATHER = Path(__file__).resolve().parents[2] / "samples" / "audio" / "weather.wav"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Server:
    def __init__(self, process, log_file, key):
        self.process, self._log_file = process, log_file

        def announced():
            assert process.poll() is None, self.log()
            return re.search(r" at http://127\.0\.0\.1:(\d+)", self.log())

        self.port = int(eventually(announced, 240)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.live_url = f"ws://127.0.0.1:{self.port}/v1/audio/live"
        self.realtime_url = f"ws://127.0.0.1:{self.port}/v1/realtime"
        self.key_header = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=key or "unused", max_retries=0)

    def log(self):
        return Path(self._log_file.name).read_text()

    def send(self, method, path, body=None, headers=None):
        """Starts a request without the SDK. A dict is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, body, self.key_header if headers is None else headers)
        return connection

    def fetch(self, method, path, body=None, headers=None):
        """Gives the response, with its body as `text`."""
        with contextlib.closing(self.send(method, path, body, headers)) as connection:
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.fetch("GET", "/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == f"vinostream_{name}" and labels.items() <= s.labels.items())

    def is_idle(self):
        return self.metric("unfinished_requests") == 0 and self.metric("cache_usage_percent") == 0


@contextlib.contextmanager
def serving(*arguments, key=None, program=("-m", "vinostream")):
    command = [sys.executable, *program, "serve", "--port", "0", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "VINOSTREAM_API_KEY"}
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command + ["--api-key", key] * bool(key), stdout=log, stderr=log, env=environment)
        try:
            yield Server(process, log, key)
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def chromium(recording):
    """A browser whose microphone plays the recording in a loop."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    arguments = [*microphone, f"--use-file-for-fake-audio-capture={recording}", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments)
