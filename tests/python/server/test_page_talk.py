"""The page's Talk panel in Chromium, whose fake microphone says one sentence again and again."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from recordings import RATE, encode, noise, silence, weather
from serving import chromium, eventually

expect.set_options(timeout=60_000)


@pytest.fixture
def page(assistant, tmp_path):
    sound = np.concatenate([silence(0.5), weather()[: 3 * RATE], silence(3)])
    (tmp_path / "user.wav").write_bytes(encode(sound + noise(6.5, 3e-4), "wav", "pcm_s16le"))
    with chromium(tmp_path / "user.wav") as browser:
        page, problems = browser.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        yield page
        assert problems == []


def test_speaking_over_the_answer_cuts_the_history_where_the_sound_stopped(page, assistant, tts):
    received = []

    def record(socket):
        socket.on("framereceived", lambda frame: received.append(json.loads(frame)))

    page.on("websocket", record)
    # The reply must outlast the microphone's pause.
    page.add_init_script("""
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (text) {
            send.call(this, text.replace("Answer in a few short sentences.", "Tell a long story."));
        };""")
    page.goto(assistant.url)
    page.get_by_role("button", name="Start talking").click()
    turns = page.get_by_role("log", name="Spoken turns")
    expect(turns.locator(".user").first).to_contain_text(re.compile("morning|welcome|coast", re.IGNORECASE))
    reply = turns.locator(".assistant", has=page.locator("del:not(:empty)"), has_text=re.compile(r"\w")).first
    expect(reply).to_be_visible()

    heard, whole = reply.evaluate("bubble => [bubble.firstChild.textContent, bubble.textContent]")
    retrieved = [event["item"] for event in received if event["type"] == "conversation.item.retrieved"]
    assert heard in [item["content"][0]["transcript"] for item in retrieved]
    seconds = float(reply.get_attribute("data-cut")) / 1000
    assert 0 < seconds < 7 and abs(len(heard.split()) - len(tts.generate(whole).text_until(seconds).split())) <= 1

    page.get_by_role("button", name="Interrupt").click()
    expect(turns.locator("del")).to_have_count(len(retrieved) + 1)
    page.get_by_role("button", name="Stop talking").click()
    expect(page.locator("#talk-status")).to_be_empty()
    assert not [event for event in received if event["type"] == "error"]
    eventually(assistant.is_idle)
