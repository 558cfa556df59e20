"""Each panel of the page in Firefox, through WebDriver. Playwright drives only its own build of it."""

import json
import re
import shutil
import subprocess
import urllib.request

import pytest
from serving import WEATHER, eventually

FAKE_MICROPHONE = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}


@pytest.fixture
def firefox(tmp_path):
    """Gives the function that sends a command to a session."""
    if not shutil.which("geckodriver"):
        pytest.skip("needs Firefox and geckodriver on the PATH: conda-forge has both")
    with subprocess.Popen(["geckodriver", "--port", "0"], stdout=subprocess.PIPE, text=True) as driver:
        address = f"http://127.0.0.1:{re.search(r':([0-9]+)$', driver.stdout.readline())[1]}/session"

        def command(path, method="POST", **fields):
            request = urllib.request.Request(address + path, json.dumps(fields).encode(), method=method)
            request.add_header("Content-Type", "application/json")
            with urllib.request.urlopen(request) as response:
                return json.load(response)["value"]

        try:
            prefs = FAKE_MICROPHONE | {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
            wishes = {"moz:firefoxOptions": {"args": ["-headless"], "prefs": prefs}}
            address += "/" + command("", capabilities={"alwaysMatch": wishes})["sessionId"]
            yield command
            command("", "DELETE")
        finally:
            driver.terminate()


def test_a_corrected_file_a_chat_and_captions(firefox, server, tmp_path):
    def act(selector, action, **fields):
        (element,) = firefox("/element", using="css selector", value=selector).values()
        firefox(f"/element/{element}/{action}", **fields)

    def wait_for(selector, pattern):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        eventually(lambda: re.search(pattern, firefox("/execute/sync", script=script, args=[selector])))

    firefox("/url", url=server.url)
    wait_for("#models", "whisper")
    act("#file", "value", text=str(WEATHER))
    wait_for("article", r"(?s)cold and clear.*Remove")
    act(".text span", "click")
    keys = [{"type": kind, "value": key} for key in "\ue010 Hi!\ue007" for kind in ("keyDown", "keyUp")]  # End, Enter
    firefox("/actions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])
    wait_for(".text span:last-child", "^Hi!$")
    firefox("/refresh")
    wait_for(".text", r"coast\. Hi!$")
    wait_for("#models", "whisper")
    act(".downloads .srt", "click")
    eventually(lambda: any("Hi!" in file.read_text() for file in tmp_path.glob("weather.srt")))
    act(".lines li:last-child button", "click")
    wait_for("[aria-current]", "boat")

    act("#message", "value", text="Hi")
    act("#send", "click")
    wait_for(".assistant", r"\w")

    act("#listen", "click")
    wait_for("#live-status", "Listening")
    act("#listen", "click")
    wait_for("#live-status", "^$")
