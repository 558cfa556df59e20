"""The page at `/`, in Chromium, whose fake microphone plays a recording."""

import base64
import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import WEATHER, eventually, serving

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    arguments = [*microphone, f"--use-file-for-fake-audio-capture={WEATHER}", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def page(browser, server):
    """Fails the test if the page throws, or asks for anything from another machine."""
    page, problems = browser.new_page(), []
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


def test_a_dropped_file_gives_lines_to_hear_and_subtitles(page, server):
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(bytes), c => c.charCodeAt(0))], "weather.wav"));
        document.getElementById("drop-zone").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, base64.b64encode(WEATHER.read_bytes()).decode())
    with page.expect_download() as download:
        page.get_by_role("link", name="SRT").click()
    expected = server.client.audio.transcriptions.create(model="whisper-1", file=WEATHER, response_format="srt")
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("weather.srt", expected)

    line = page.get_by_role("button", name="first boat")
    line.press("Enter")
    start = float(line.get_attribute("data-start"))
    assert start > 5
    player = page.locator("#player")
    eventually(lambda: player.evaluate("player => player.played.length"))
    assert player.evaluate("player => player.played.start(0)") == pytest.approx(start, abs=0.1)


def test_a_bad_file_shows_the_cause(page):
    page.locator("#file").set_input_files({"name": "a.mp3", "mimeType": "audio/mpeg", "buffer": b"no sound"})
    expect(page.locator("#file-status")).to_contain_text("not audio")


def test_live_captions_need_the_key_and_then_follow_the_microphone(page, whisper_folder):
    with serving("--whisper", whisper_folder, key="a/test+key?") as locked:
        page.goto(locked.url)
        page.get_by_label("API key").fill("a/test+key?")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Start listening").click()
        expect(page.get_by_label("Message")).to_be_hidden()
        expect(page.locator("#stable")).to_contain_text(re.compile("morning|welcome|weather|boat", re.IGNORECASE))
        page.get_by_role("button", name="Stop listening").click()
        expect(page.locator("#live-status")).to_have_text("")
        expect(page.get_by_role("button", name="Start listening")).to_be_visible()


def test_stop_keeps_the_turn_and_cancel_drops_it(page, server):
    sent = []

    def make_endless(route):
        sent.append(route.request.post_data_json["messages"])
        route.continue_(post_data=json.dumps(route.request.post_data_json | {"ignore_eos": True}))

    page.route("**/chat/completions", make_endless)
    replies = page.locator(".assistant")
    say(page, "Tell a story.")
    expect(page.locator("#chat-status")).to_have_text(re.compile(r"\d+ tokens/s"))
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    kept = [{"role": "user", "content": "Tell a story."}, {"role": "assistant", "content": replies.text_content()}]

    for question, cancel in [
        ("Forget this.", lambda: page.locator("#cancel").click()),
        ("And this.", lambda: page.keyboard.press("Escape")),
    ]:
        say(page, question)
        expect(replies.nth(1)).not_to_be_empty()
        cancel()
        expect(replies).to_have_count(1)
        assert sent[-1] == [*kept, {"role": "user", "content": question}]
    eventually(server.is_idle)


def test_text_stays_text_and_fits_a_phone(page):
    def answer(event):
        return lambda route: route.fulfill(body=f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")

    text = MARKUP + "w" * 200
    page.set_viewport_size({"width": 340, "height": 640})
    page.route("**/completions", answer({"choices": [{"delta": {"content": text}, "logprobs": {"content": []}}]}))
    page.route("**/transcriptions", answer({"type": "transcript.text.delta", "delta": text, "start": 0, "end": 1}))
    say(page, text)
    page.locator("#file").set_input_files({"name": MARKUP, "mimeType": "audio/wav", "buffer": b"unread"})
    for place in ".user", ".assistant", "#lines", "#file-status":
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
