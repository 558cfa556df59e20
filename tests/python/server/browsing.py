"""What the tests of the page share: Chromium, whose fake microphone plays a recording, and a user's actions."""

import base64
import io
import json
import re
import wave

import pytest
from playwright.sync_api import expect
from serving import WEATHER, chromium

HEARD = re.compile("morning|welcome|weather|boat", re.IGNORECASE)
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium(WEATHER) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    """Fails the test if the page throws, or asks for anything from another machine."""
    page, problems = browser.new_page(ignore_https_errors=True), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
    page.goto(server.url)
    expect(page.get_by_label("Message")).to_be_visible()
    yield page
    page.close()
    assert problems == []


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "audio/wav", "buffer": content})


def answer(*events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return lambda route: route.fulfill(body=body, content_type="text/event-stream")


def chunk(text, finish_reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]}


def drop(page, name, content):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(bytes), c => c.charCodeAt(0))], name));
        document.getElementById("drop-zone").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def download(page, format, within=None):
    with page.expect_download() as started:
        button(within or page, format).click()
    return started.value.path().read_text()


def quiet(seconds):
    with wave.open(sound := io.BytesIO(), "w") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(b"\x80" * 8000 * seconds)
    return sound.getvalue()


def transcription(count, **done):
    """A line every five seconds, whose third word is doubtful."""

    def line(n):
        texts = f"Line {n}. It has a dozen words, as a sentence often does.".split()
        words = [
            {
                "text": f" {text}",
                "start": 5 * n + 0.4 * at,
                "end": 5 * n + 0.4 * at + 0.4,
                "probability": 0.3 if at == 2 else 1,
            }
            for at, text in enumerate(texts)
        ]
        times = {"start": 5 * n, "end": words[-1]["end"]}
        return {"type": "transcript.text.delta", "delta": "", **times, "words": words, "speaker": str(n % 2 + 1)}

    return answer(*map(line, range(count)), {"type": "transcript.text.done", "duration": 5 * count, **done})
