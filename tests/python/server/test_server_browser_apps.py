"""Pages on other origins, and the secrets that stand in for the key."""

import json
import subprocess
import sys
import time

import pytest
from serving import eventually, serving
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

APP = "https://app.example"
CHAT = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, x-stainless-os"}


@pytest.fixture(scope="module")
def site(babbler_folder):
    with serving("--llm", babbler_folder, "--allow-origin", "HTTPS://App.Example:443/", key="secret") as running:
        yield running
        assert "ek_" not in running.log()


def open_with(server, secret, origin=APP, path="realtime"):
    url = server.realtime_url.replace("realtime", path)
    return connect(url, origin=origin, subprotocols=["realtime", f"openai-insecure-api-key.{secret}"])


def test_without_the_flag_no_origin_is_let_in(server):
    for method, headers in ("OPTIONS", PREFLIGHT), ("POST", {}), ("GET", {}):
        response = server.fetch(method, "/v1/chat/completions", CHAT, headers | {"Origin": APP})
        assert response.status >= 400 and response.getheader("Access-Control-Allow-Origin") is None


def test_a_named_origin_is_let_in_and_still_needs_the_key(site):
    def post(origin, headers, method="POST"):
        response = site.fetch(method, "/v1/chat/completions", CHAT, headers | {"Origin": origin})
        return response.status, response.getheader("Access-Control-Allow-Origin")

    assert post(APP, PREFLIGHT, "OPTIONS") == post(APP, site.key_header) == (200, APP)
    assert post(APP, {}) == (401, APP)
    for other in "https://app.example.evil.example", "http://app.example", "null":
        assert post(other, site.key_header) == (403, None) and post(other, PREFLIGHT, "OPTIONS") == (400, None)


@pytest.mark.parametrize("origin", ["app.example", "https://app.example/page", "https://*.example", "null"])
def test_what_is_no_origin_is_refused_at_the_start(origin):
    command = [sys.executable, "-m", "vinostream", "serve", "--allow-origin", origin]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "origin" in done.stderr


def test_a_secret_opens_its_session_and_nothing_else(site):
    secret = site.client.realtime.client_secrets.create(session={"type": "realtime", "instructions": "Be brief."})
    assert secret.session.instructions == "Be brief." and 590 < secret.expires_at - time.time() <= 600
    with open_with(site, secret.value) as socket:
        assert json.loads(socket.recv())["session"]["instructions"] == "Be brief."
    for path in "/v1/chat/completions", "/v1/realtime/client_secrets":
        assert site.fetch("POST", path, CHAT, {"Authorization": f"Bearer {secret.value}"}).status == 401
    for refused in {"path": "responses"}, {"path": "audio/live"}, {"origin": "https://other.example"}:
        with pytest.raises(InvalidStatus, match=r"40[13]"), open_with(site, secret.value, **refused):
            pass
    assert site.fetch("POST", "/v1/realtime/client_secrets", {}, {}).status == 401


def test_a_secret_expires_and_its_session_goes_on(site):
    secret = site.client.realtime.client_secrets.create(expires_after={"anchor": "created_at", "seconds": 10})

    def is_refused():
        try:
            with open_with(site, secret.value):
                time.sleep(0.5)
        except InvalidStatus as error:
            return error.response.status_code == 401

    with open_with(site, secret.value) as socket:
        eventually(is_refused, 20)
        assert time.time() >= secret.expires_at
        socket.send(json.dumps({"type": "session.update", "session": {}}))
        assert [json.loads(socket.recv())["type"] for _ in "12"] == ["session.created", "session.updated"]
