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
    page.get_by_role("button", name="Start talking").click()  # the real server takes the history back
    eventually(lambda: page.wait_for_timeout(10) or any(e.get("item", {}).get("id") == "earlier_1" for e in received))
    page.get_by_role("button", name="Stop talking").click()
    assert not [event for event in received if event["type"] == "error"]
    eventually(assistant.is_idle)


class Scripted:
    """Stands in for the server's end of the page's socket."""

    def __init__(self, page, url):
        self.page, self.sent = page, []
        page.route_web_socket("**/realtime", self._open)
        page.goto(url)

    def _open(self, socket):
        self.socket, self.sent = socket, []
        socket.on_message(lambda text: "input_audio_buffer" in text or self.sent.append(json.loads(text)))
        self.send("session.created")

    def start(self):
        self.page.get_by_role("button", name="Start talking").click()
        expect(self.page.locator("#talk-status")).to_have_text("Listening…")

    def send(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def turn(self, id, text):
        self.send("input_audio_buffer.speech_started", item_id=id)
        self.send("conversation.item.input_audio_transcription.delta", item_id=id, delta=text)

    def reply(self, id, text, seconds, is_whole=True):
        self.send("response.created")
        self.send("response.output_item.added", item={"id": id})
        self.send("response.output_audio.delta", item_id=id, delta="A" * int(64000 * seconds))
        self.send("response.output_audio_transcript.delta", item_id=id, delta=text)
        if is_whole:
            self.send("response.done", response={"status": "completed"})

    def received(self, type):
        return eventually(
            lambda: self.page.wait_for_timeout(10) or [each for each in self.sent if each["type"] == type]
        )


def test_a_reply_that_built_on_unheard_words_is_made_again(page, assistant):
    (server := Scripted(page, assistant.url)).start()
    server.reply("a", "A long story that arrives late.", 10)
    server.turn("b", "Stop.")
    server.reply("c", "As I said in that story.", 1)
    assert server.received("conversation.item.truncate")[0]["audio_end_ms"] < 5000
    assert server.received("conversation.item.delete")[0]["item_id"] == "c"
    assert "response.create" not in [each["type"] for each in server.sent]
    server.send("conversation.item.truncated", item_id="a")
    server.received("response.create")
    expect(page.locator("#talk-turns del")).to_contain_text("arrives late.")
    expect(page.locator("#talk-turns")).not_to_contain_text("As I said")


def test_a_talk_outlasts_its_server_a_full_context_and_a_reload(page, assistant):
    (server := Scripted(page, assistant.url)).start()
    server.turn("a", "Hello.")
    server.send("conversation.item.deleted", item_id="a")
    server.turn("b", "Go on.")
    server.reply("c", "First,", 0.1, is_whole=False)
    page.wait_for_timeout(400)
    expect(page.locator("#talk-status")).to_contain_text("Speaking")  # between two chunks
    server.send("response.output_audio.delta", item_id="c", delta="A" * 64000)
    server.socket.close(code=1011)
    expect(page.locator("#talk-turns")).to_contain_text("The reply was cut off here.")
    expect(page.get_by_role("button", name="Interrupt")).to_be_enabled()  # what was received plays out
    expect(page.get_by_role("button", name="Interrupt")).to_be_disabled()

    page.reload()
    server.start()
    expect(page.locator("#talk-turns .forgotten")).to_have_text("Hello.")
    eventually(lambda: len(server.received("conversation.item.create")) == 2)
    assert [each["item"]["content"][0]["text"] for each in server.sent[1:]] == ["Go on.", "First,"]
