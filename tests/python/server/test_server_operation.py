"""Access, limits, disconnects, failures and shutting down."""

import base64
import contextlib
import json
import random
import signal
import socket
import subprocess
import sys
import wave
from types import SimpleNamespace

import openai
import pytest
from serving import WEATHER, eventually, serving
from vinostream.server._errors import ApiError
from vinostream.server._service import LiveSessions
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client, on plain completions

KEY = "a/test+key"
SHORT = {"prompt": "One, two,", "max_tokens": 2}
ENDLESS = {"prompt": "One, two,", "ignore_eos": True}


@pytest.fixture(scope="module")
def strict(smollm_folder, whisper_folder):
    limits = "--max-requests 2 --max-live-sessions 1 --max-upload-mb 0.5 --max-json-mb 0.01 --max-prompt-chars 100"
    models = "--llm", smollm_folder, "--asr", whisper_folder
    with serving(*models, *limits.split(), "--read-timeout", 2, key=KEY) as running:
        yield running


def error_of(response):
    return response.status, json.loads(response.text)["error"]["code"]


def refusal(url, **options):
    with pytest.raises(InvalidStatus) as caught, connect(url, **options):
        pass
    return caught.value.response.status_code


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", f"Basic {KEY}", f"Bearer {KEY}x", "Bearer é"])
def test_the_key_guards_all_but_the_page_and_health(strict, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    for method, path in ("GET", "/v1/models"), ("GET", "/metrics"), ("POST", "/v1/audio/transcriptions"):
        assert error_of(strict.fetch(method, path, headers=headers)) == (401, "invalid_api_key")
    for path in "/", "/page/main.js", "/health":
        assert strict.fetch("GET", path, headers=headers).status == 200


def test_the_key_guards_the_websocket(strict):
    assert refusal(strict.live_url) == 401
    assert refusal(strict.live_url, subprotocols=["vinostream", "bearer.d3Jvbmc"]) == 401
    as_protocol = ["vinostream", "bearer." + base64.urlsafe_b64encode(KEY.encode()).decode().rstrip("=")]
    for options in {"additional_headers": strict.key_header}, {"subprotocols": as_protocol}:
        with connect(strict.live_url, **options) as live:
            live.send('{"type": "finish"}')
            list(live)
        assert live.close_code == 1000


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_other_origins_are_refused(server, origin):
    assert refusal(server.live_url, origin=origin) == 403
    assert server.fetch("POST", "/v1/completions", SHORT, {"Origin": origin}).status == 403
    for method in "GET", "OPTIONS":
        response = server.fetch(method, "/v1/models", headers={"Origin": origin})
        assert response.getheader("Access-Control-Allow-Origin") is None


def test_a_foreign_host_name_needs_a_key(server, strict):
    assert server.fetch("GET", "/v1/models", headers={"Host": "other.example"}).status == 403
    assert server.fetch("GET", "/v1/models", headers={"Host": "localhost:80"}).status == 200
    assert strict.fetch("GET", "/v1/models", headers={"Host": "other.example", **strict.key_header}).status == 200


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/audio/transcriptions"])
def test_a_body_declared_too_large_is_refused_unread(strict, path):
    response = strict.fetch("POST", path, headers={"Content-Length": str(10**12), **strict.key_header})
    assert error_of(response) == (413, "request_too_large")


def test_a_body_of_undeclared_size_is_cut_off(strict):
    assert error_of(strict.fetch("POST", "/v1/completions", iter([b" " * 1000] * 11))) == (413, "request_too_large")
    opening = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x", **strict.key_header}
    response = strict.fetch("POST", "/v1/audio/transcriptions", iter([opening, bytes(600_000)]), headers)
    assert error_of(response) == (413, "request_too_large")


def test_a_body_that_stalls_gives_up_its_place(strict):
    assert strict.fetch("POST", "/v1/completions", headers={"Content-Length": "9", **strict.key_header}).status == 408


def test_the_prompt_limit(strict):
    response = strict.fetch("POST", "/v1/completions", {"prompt": "a" * 101})
    assert error_of(response) == (400, "context_length_exceeded")


def test_a_full_queue_answers_429_until_there_is_room(strict):
    connections = [strict.send("POST", "/v1/completions", ENDLESS) for _ in range(2)]
    eventually(lambda: strict.metric("scheduled_requests") == 2)  # one batch
    response = strict.fetch("POST", "/v1/completions", SHORT)
    assert (*error_of(response), response.getheader("Retry-After")) == (429, "queue_full", "1")
    assert strict.fetch("GET", "/health").status == 200
    for connection in connections:
        connection.close()
    eventually(lambda: strict.fetch("POST", "/v1/completions", SHORT).status == 200)


def test_the_limit_of_live_sessions(strict):
    options = {"additional_headers": strict.key_header}
    with connect(strict.live_url, **options), connect(strict.live_url, **options) as second:
        assert json.loads(second.recv())["error"]["code"] == "queue_full"
        with pytest.raises(ConnectionClosedError):
            second.recv()
    assert second.close_code == 1013


def test_the_log_holds_no_prompt_and_no_key(strict):
    for body in SHORT | {"prompt": "confidential"}, SHORT | {"a confidential prompt": 1, "note": "confidential"}:
        strict.fetch("POST", "/v1/completions?note=confidential", body)
    strict.fetch("GET", "/confidential")
    assert refusal(f"{strict.live_url}?prompt=confidential") == 401
    eventually(lambda: "other 404" in strict.log())
    assert "confidential" not in strict.log()
    assert KEY not in strict.log()


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_cancels_the_work(server, stream):
    made = server.metric("generated_tokens_total")
    with contextlib.closing(server.send("POST", "/v1/completions", ENDLESS | {"stream": stream, "n": 2})):
        eventually(lambda: server.metric("cache_usage_percent") > 0)
    eventually(server.is_idle)
    assert server.metric("generated_tokens_total") == made  # it counts only requests that finish


@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_disconnect_cancels_a_transcription(server, stream):
    sound = WEATHER.read_bytes()
    long_wave = sound[:4] + bytes(4) + sound[8:40] + bytes(4) + sound[44:] * 60  # with no length, as a recorder's
    part = '--x\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'.format
    body = f"{part('stream', '')}{stream}\r\n{part('file', '; filename=a')}".encode() + long_wave + b"\r\n--x--\r\n"
    heard = server.metric("audio_seconds_total")
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    with contextlib.closing(server.send("POST", "/v1/audio/transcriptions", body, headers)):
        eventually(lambda: server.metric("unfinished_requests") > 0)
    eventually(server.is_idle)
    assert server.metric("audio_seconds_total") == heard


def test_a_client_that_does_not_read_holds_up_nobody(server):
    body = ENDLESS | {"stream": True, "logprobs": 20, "max_tokens": 100}
    with contextlib.closing(server.send("POST", "/v1/completions", body)) as slow:
        slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        response = slow.getresponse()
        assert server.fetch("POST", "/v1/completions", SHORT).status == 200
        eventually(server.is_idle)  # its reply is complete, though unread
        slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        choices = [json.loads(line[6:])["choices"][0] for line in response if line.startswith(b"data: {")]
    assert sum(len(choice["logprobs"]["tokens"]) for choice in choices[:-1]) == 100


def test_many_clients_of_which_some_leave_at_any_moment(server):
    chance = random.Random(1)
    staying = []
    for number in range(45):
        body = (ENDLESS if number % 3 == 0 else SHORT) | {"stream": chance.random() < 0.5}
        connection = server.send("POST", "/v1/completions", body)
        if number % 3:
            staying.append(connection)
            continue
        if body["stream"] and chance.random() < 0.5:
            connection.getresponse().close()
        connection.close()
    for connection in staying:
        with contextlib.closing(connection), connection.getresponse() as response:
            assert (response.status, b'"length"' in response.read()) == (200, True)
    eventually(server.is_idle)


FAILING_SERVER = """
from vinostream import GenerationHandle, cli

def fail(self, timeout=None):
    raise RuntimeError("confidential")

GenerationHandle.result = fail
cli.main()
"""


def test_w4_a_failure_has_the_envelope_in_the_middle_of_a_stream_too(smollm_folder):
    with serving("--llm", smollm_folder, program=("-c", FAILING_SERVER)) as failing:
        with pytest.raises(openai.InternalServerError, match="RuntimeError"):
            failing.client.completions.create(model="", **SHORT)
        chunks = failing.client.completions.create(model="", stream=True, **SHORT)
        assert next(chunks).choices[0].text
        with pytest.raises(openai.APIError, match="RuntimeError"):
            list(chunks)
        assert "RuntimeError" in failing.log()
        assert "confidential" not in failing.log()
        with pytest.raises(openai.NotFoundError, match="--asr"):
            failing.client.audio.transcriptions.create(model="whisper-1", file=WEATHER)
        failing.process.send_signal(signal.SIGINT)
        assert failing.process.wait(60) == 130


def test_sigterm_lets_requests_and_live_sessions_end(smollm_folder, whisper_folder):
    with wave.open(str(WEATHER)) as file:
        samples = file.readframes(3 * 16000)
    with serving("--llm", smollm_folder, "--asr", whisper_folder) as server, connect(server.live_url) as live:
        live.send(samples)
        events = [json.loads(live.recv())]
        chunks = server.client.completions.create(
            model="", prompt="One", max_tokens=100, stream=True, extra_body={"ignore_eos": True}
        )
        server.process.send_signal(signal.SIGTERM)
        assert list(chunks)[-1].choices[0].finish_reason == "length"
        events += map(json.loads, live)
        assert "welcome to the coast" in "".join(event["stable"] for event in events)
        assert live.close_code == 1001
        assert server.process.wait(60) == 0


def run_serve(*arguments, before="pass"):
    program = f"import sys; {before}; from vinostream.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", program, "serve", *map(str, arguments)], capture_output=True, text=True
    )


def test_a_public_address_without_a_key_gives_a_warning(tmp_path):
    # The folder holds no model, so the program ends before it listens.
    arguments = "--host", "0.0.0.0", "--port", 0, "--llm", tmp_path
    assert "without --api-key" in run_serve(*arguments).stderr
    assert "without --api-key" not in run_serve(*arguments, "--api-key", KEY).stderr


def test_a_port_in_use_and_a_missing_extra_are_one_line_each(server):
    for done, cause in [
        (run_serve("--port", server.port), "already in use"),
        (run_serve(before="sys.modules['uvicorn'] = None"), 'pip install ".[server]"'),
    ]:
        assert (done.returncode, cause in done.stderr, done.stderr.count("\n")) == (1, True, 1)


def test_a_live_session_is_refused_while_the_others_are_behind():
    metrics = SimpleNamespace(live_lag=0.2)
    sessions = LiveSessions(8, [SimpleNamespace(loaded=SimpleNamespace(get_metrics=lambda: metrics))])
    with sessions.place():
        metrics.live_lag = 1.5
        with pytest.raises(ApiError, match=r"1\.5 s behind") as refusal, sessions.place():
            pass
        assert (refusal.value.status, sessions.taken) == (429, 1)
