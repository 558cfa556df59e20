"""Peers that go quiet, requests that outlast a drain, and a short soak."""

import contextlib
import http.client
import json
import select
import signal
import socket
import subprocess
import sys
import time

import pytest
from serving import WEATHER, eventually, serving
from websockets.sync.client import connect

HEAD = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n"
HANDSHAKE = (
    b"GET /v1/audio/live HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
ENDLESS = {"prompt": "One", "ignore_eos": True, "n": 32, "temperature": 1}
FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@pytest.fixture(scope="module")
def impatient(babbler_folder, whisper_folder):
    limits = "--read-timeout", 0.6, "--max-live-sessions", 1, "--max-requests", 1
    with serving("--llm", babbler_folder, "--asr", whisper_folder, *limits) as running:
        yield running
        assert "Traceback" not in running.log()


def until_closed(server, first, drip=b""):
    """All that the server says to a client that sends `first`, and then `drip` ten times a second."""
    answer, deadline = b"", time.monotonic() + 60
    with socket.create_connection(("127.0.0.1", server.port)) as client, contextlib.suppress(ConnectionError):
        client.sendall(first)
        while True:
            assert time.monotonic() < deadline, "the connection was kept"
            if not select.select([client], [], [], 0.1)[0]:
                client.sendall(drip)
            elif more := client.recv(1 << 16):
                answer += more
            else:
                break
    return answer


@pytest.mark.parametrize(
    ("first", "drip", "said"),
    [
        (b"", b"", b""),
        (HEAD, b"", b"header did not arrive within 0.6 s"),
        (HEAD, b"a", b"header did not arrive"),
        (b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", b"G", b'"ok"'),
        (HEAD + b"Content-Length: 9999\r\n\r\n", b" ", b"under 500 bytes a second"),
        (HEAD + b"Content-Length: 99999999\r\n\r\n", b" ", b"request_too_large"),
        (b"not HTTP\r\n\r\n", b"", b'{"error":{"message":"the request is not valid HTTP'),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", b"", b"not valid HTTP"),
    ],
    ids=["nothing", "half a header", "slow header", "second request", "slow body", "refused body", "junk", "bad chunk"],
)
def test_a_client_that_stalls_is_dropped(impatient, first, drip, said):
    assert said in until_closed(impatient, first, drip)


def test_a_websocket_keeps_its_place_only_while_it_answers_pings(impatient):
    assert b"ping timeout" in until_closed(impatient, HANDSHAKE)
    with connect(impatient.live_url) as live:
        time.sleep(1.2)
        live.send('{"type": "finish"}')
        assert not any("error" in json.loads(message) for message in live)
    assert live.close_code == 1000


def test_a_client_that_reads_nothing_loses_its_place(impatient):
    body = json.dumps({"prompt": "One", "ignore_eos": True, "stream": True, "logprobs": 20}).encode()
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", impatient.port))
        left = impatient.metric("http_requests_total", status="499")
        client.sendall(HEAD + b"Content-Length: %d\r\n\r\n" % len(body) + body)
        eventually(lambda: impatient.metric("http_requests_total", status="499") > left)
    assert impatient.fetch("POST", "/v1/completions", {"prompt": "One", "max_tokens": 1}).status == 200


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT] * 2], ids=["timeout", "second Ctrl-C"])
def test_what_outlasts_the_drain_gets_the_envelope(babbler_folder, whisper_folder, signals):
    options = "--llm", babbler_folder, "--asr", whisper_folder, "--drain-timeout", 0 if len(signals) == 1 else 999
    with serving(*options) as server, connect(server.live_url, max_queue=None) as live:
        whole, stream = (server.send("POST", "/v1/completions", ENDLESS | {"stream": on}) for on in (False, True))
        unsent = server.send("POST", "/v1/audio/transcriptions", headers={"Content-Length": "9", **FORM})
        events = stream.getresponse()
        eventually(lambda: server.metric("unfinished_requests") >= 2)
        live.send(WEATHER.read_bytes()[44:] * 8)
        assert json.loads(live.recv(60))["speech_started"]  # or the drain may begin before the audio has arrived
        for each in signals:
            server.process.send_signal(each)
            eventually(lambda: "draining" in server.log())

        *_, last, done, _ = events.read().decode().split("\n\n")
        assert (json.loads(last.removeprefix("data: "))["error"]["code"], done) == ("shutting_down", "data: [DONE]")
        for response in map(http.client.HTTPConnection.getresponse, (whole, unsent)):
            assert (response.status, json.load(response)["error"]["type"]) == (503, "server_error")
        assert json.loads(list(live)[-1])["error"]["code"] == "shutting_down"
        assert live.close_code == 1001
        assert server.process.wait(60) == (0 if len(signals) == 1 else 130)
        assert "Traceback" not in server.log()


def test_a_short_soak(babbler_folder, whisper_folder):
    script = WEATHER.parents[2] / "benchmarks" / "server_soak.py"
    options = ["--seconds", "3", "--warm-up", "3", "--llm", babbler_folder, "--asr", whisper_folder]
    options += ["--memory-slack", "0.5"]  # so short a warm-up does not fill the engines' caches
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
