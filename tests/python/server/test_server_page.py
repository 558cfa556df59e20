"""The page at `/`, in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import json
import re
import signal
import time

import av
import pytest
from browsing import (
    HEARD,
    MARKUP,
    answer,
    browser,
    button,
    choose,
    chunk,
    download,
    drop,
    page,
    quiet,
    say,
    transcription,
)
from playwright.sync_api import expect
from proxy import reverse_proxy
from serving import WEATHER, eventually, serving

KEEP_MICROPHONE = """
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wishes) => (window.input = await open(wishes));"""


def test_a_dropped_file_gives_lines_to_hear_and_subtitles(page, server):
    drop(page, "weather.wav", WEATHER.read_bytes())
    expect(button(page, "Remove")).to_be_visible()
    expected = server.client.audio.transcriptions.create(model="whisper-1", file=WEATHER, response_format="srt")
    assert download(page, "SRT") == expected

    page.get_by_role("listitem").filter(has_text="first boat").get_by_role("button").press("Enter")
    start = json.loads(download(page, "JSON"))["segments"][-1]["start"]
    assert start > 5
    player = page.get_by_label("Player")
    eventually(lambda: player.evaluate("player => player.played.length"))
    assert player.evaluate("player => player.played.start(0)") == pytest.approx(start, abs=0.1)


def test_each_dropped_thing_gets_its_transcript_or_its_cause_and_every_warning_its_place(page, tmp_path):
    with av.open(WEATHER) as source, av.open(tmp_path / "cut.flac", "w") as flac:
        stream = flac.add_stream("flac", rate=16000, layout="mono")
        for frame in [*source.decode(audio=0), None]:
            flac.mux(stream.encode(frame))
    whole = (tmp_path / "cut.flac").read_bytes()
    (tmp_path / "cut.flac").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "bad.mp3").write_text("no sound")
    (tmp_path / "album").mkdir()
    data = {"items": [], "files": [str(tmp_path / name) for name in ("bad.mp3", "album", "cut.flac")]}
    devtools = page.context.new_cdp_session(page)
    for step in "dragEnter", "dragOver", "drop":
        devtools.send(
            "Input.dispatchDragEvent", {"type": step, "x": 5, "y": 5, "data": data | {"dragOperationsMask": 1}}
        )

    bad, album, cut = (page.get_by_role("article", name=name) for name in ("bad.mp3", "album", "cut.flac"))
    expect(bad.get_by_role("status")).to_contain_text("bad.mp3: not audio")
    expect(bad.get_by_label("Player")).to_be_hidden()
    expect(album.get_by_role("status")).to_contain_text("album is a folder")
    expect(cut.get_by_role("status")).to_contain_text("warning")
    expect(cut.get_by_role("listitem").last).to_have_text(re.compile(r"0:0\dWarning: the file is cut short"))
    expect(cut).to_contain_text(HEARD)


def test_a_long_transcript_has_the_tab_stops_of_one_line_and_follows_the_player(page):
    page.route("**/transcriptions", transcription(60, warnings=["the speech from 62.0 s to 64.5 s has no text"]))
    choose(page, "long.wav", quiet(300))
    expect(page.get_by_role("listitem").nth(13)).to_have_text("1:02Warning: the speech from 1:02 to 1:04 has no text")

    button(page, "Play from 0:00").focus()
    for key in "ArrowDown", "ArrowDown", "Tab", "Tab":
        page.keyboard.press(key)
    expect(button(page, "SRT")).to_be_focused()
    for key in "Shift+Tab", "Shift+Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("[aria-current]")).to_contain_text("Line 2.")
    page.keyboard.press("Space")
    page.get_by_label("Player").evaluate("player => player.currentTime = 201.7")
    expect(page.locator("[aria-current]")).to_contain_text("Line 40.")
    expect(page.locator(".playing")).to_have_text("a")
    expect(page.locator(".playing")).to_be_in_viewport(ratio=1)
    expect(page.locator("[aria-current] mark")).to_have_text("It")
    for role in "button", "combobox", "textbox", "list", "log", "region", "article":
        assert 0 < page.get_by_role(role).count() == page.get_by_role(role, name=re.compile(r"\w")).count(), role


def test_a_reply_faster_than_the_screen_is_laid_out_once_a_frame_and_its_end_stays_in_view(page):
    chunks = [chunk(f" word{number}") for number in range(2000)]
    page.route("**/chat/completions", answer(*chunks, chunk("", "length")))
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")
    say(page, "Go on.")
    expect(page.get_by_text("The reply reached the length limit.")).to_be_attached()
    metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
    assert metrics["LayoutCount"] < 200
    is_at_end = "box => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 2"
    eventually(lambda: page.get_by_role("log").evaluate(is_at_end))


def test_the_page_outlives_its_server_and_adapts_to_the_next(page, babbler_folder, whisper_folder):
    with serving("--llm", babbler_folder) as first:
        page.goto(first.url)
        expect(page.get_by_role("region", name="Live captions")).to_contain_text("Restart it with --asr")
        choose(page, "early.wav", WEATHER.read_bytes()[:96_044])
        expect(page.get_by_role("article")).to_contain_text("no speech model")
        say(page, "Go on.")
        expect(page.locator(".assistant")).not_to_be_empty()
    expect(page.get_by_role("log")).to_contain_text("The reply was cut off here.")
    shown = page.locator(".assistant").text_content()
    say(page, "A draft.")
    for place in "#models", "#chat-status", "article":
        expect(page.locator(place)).to_contain_text("The server doesn't answer. Start it again")

    with serving("--asr", whisper_folder, "--port", first.port, key="a/clé+à"):
        expect(page.get_by_label("API key")).to_be_visible()
        expect(page.locator("#key-status")).to_be_empty()
        page.get_by_label("API key").fill("“wrong”")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
        page.get_by_label("API key").fill("“a/clé+à” ")
        page.keyboard.press("Enter")
        expect(page.locator("#chat-panel .missing")).to_contain_text("Restart it with --llm")
        expect(page.get_by_role("article")).not_to_contain_text("The server")
        expect(page.get_by_text("doesn't answer")).to_have_count(0)
        expect(page.get_by_label("Message")).to_be_visible()
        assert (page.locator(".assistant").text_content(), page.locator("#message").input_value()) == (
            shown,
            "A draft.",
        )

        expect(page.get_by_role("article")).to_contain_text(HEARD)
        button(page, "Start listening").click()
        expect(page.locator("#stable")).to_contain_text(HEARD)
        button(page, "Stop listening").click()
        expect(page.locator("#live-status")).to_have_text("")


def test_a_first_visit_asks_for_the_key_without_an_error(page):
    page.route("**/v1/models", lambda route: route.fulfill(status=401))
    page.reload()
    expect(page.get_by_label("API key")).to_be_focused()
    expect(page.locator(".error")).to_have_count(0)


def test_captions_through_a_proxy_end_with_the_microphone(page, server, tmp_path):
    page.add_init_script(KEEP_MICROPHONE)
    with reverse_proxy(server.port, tmp_path) as proxy:
        page.goto(proxy.url)
        say(page, "Hi")
        expect(page.locator(".assistant")).not_to_be_empty()
        button(page, "Start listening").click()
        expect(page.locator("#stable")).to_contain_text(HEARD)
        page.evaluate("input.getTracks()[0].dispatchEvent(new Event('ended'))")
        expect(page.locator("#live-status")).to_contain_text("the microphone was taken away")
        expect(page.locator("#stable")).to_contain_text(HEARD)
        expect(button(page, "Start listening")).to_be_visible()
        assert proxy.strays == []


def test_every_panel_tells_of_a_frozen_server_and_the_microphone_is_released(page, server):
    page.add_init_script(KEEP_MICROPHONE)
    page.reload()
    button(page, "Start listening").click()
    expect(page.locator("#captions")).to_contain_text(HEARD)
    server.process.send_signal(signal.SIGSTOP)
    try:
        frozen = time.monotonic()
        choose(page, "weather.wav", WEATHER.read_bytes())
        say(page, "Are you there?")
        shown = page.locator("#captions").inner_text().split()
        for place in "#live-status", "#chat-status", "article":
            expect(page.locator(place)).to_contain_text("The server doesn't answer")
        assert time.monotonic() - frozen < 15
        assert page.evaluate("input.getTracks()[0].readyState") == "ended"
        assert page.locator("#stable").inner_text().split()[:2] == shown[:2]
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.get_by_role("article")).to_contain_text("first boat")
    expect(page.get_by_text("doesn't answer")).to_have_count(0)

    captions = page.locator("#stable").inner_text().split()
    page.reload()
    expect(page.get_by_label("Message")).to_have_value("Are you there?")
    assert download(page, "TXT", page.locator("#live-panel")).split() == captions


def test_a_server_that_is_gone_is_not_blamed_on_the_microphone(page):
    page.route("**/*", lambda route: route.abort())
    button(page, "Start listening").click()
    expect(page.locator("#live-status")).to_contain_text("The server doesn't answer")
    page.unroute("**/*")
    expect(page.locator("#live-status")).to_be_empty()


def test_a_chat_that_outgrows_the_context_marks_what_is_forgotten_and_survives_a_reload(page):
    sent = []

    def reply(route):
        sent.append([message["content"] for message in route.request.post_data_json["messages"]])
        if len(sent[-1]) > 3:
            return route.fulfill(status=400, json={"error": {"message": "Full.", "code": "context_length_exceeded"}})
        answer(chunk("Yes.", "stop"))(route)

    page.route("**/completions", reply)
    for number, question in enumerate(["One?", "Two?", "Three?"]):
        say(page, question)
        expect(page.locator(".assistant").nth(number)).to_have_text("Yes.")
        expect(button(page, "Send")).to_be_enabled()
    button(page, "New chat").click()
    button(page, "Undo").click()
    page.reload()
    expect(page.locator(".forgotten")).to_have_text(["One?", "Yes."])
    expect(page.locator("#turns p")).to_have_count(6)
    assert sent[-1] == ["Two?", "Yes.", "Three?"]


@pytest.mark.parametrize("way_out", ["Stop", "Cancel"])
def test_a_question_without_a_reply_returns_to_the_box(page, way_out):
    page.route("**/completions", lambda route: None)
    say(page, "The question.")
    expect(page.locator("#chat-status")).to_have_text("Waiting for the model…")
    page.get_by_label("Message").fill("A draft.")
    button(page, way_out).click()
    expect(page.get_by_label("Message")).to_have_value("The question.\n\nA draft.")
    expect(page.get_by_role("log")).to_be_empty()


def test_stop_keeps_the_turn_and_cancel_drops_it(page, server):
    sent = []

    def make_endless(route):
        sent.append(route.request.post_data_json["messages"])
        route.continue_(post_data=json.dumps(route.request.post_data_json | {"ignore_eos": True}))

    page.route("**/chat/completions", make_endless)
    replies = page.locator(".assistant")
    say(page, "Tell a story.")
    expect(page.locator("#speed")).to_have_text(re.compile(r"\d+ tokens/s"))
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    kept = [{"role": "user", "content": "Tell a story."}, {"role": "assistant", "content": replies.text_content()}]

    for question, cancel in [
        ("Forget this.", lambda: page.locator("#cancel").click()),
        ("And this.", lambda: page.keyboard.press("Escape")),
    ]:
        page.get_by_label("Message").fill(question)
        button(page, "Send").click()  # which takes the focus out of the form
        expect(replies.nth(1)).not_to_be_empty()
        cancel()
        expect(replies).to_have_count(1)
        assert sent[-1] == [*kept, {"role": "user", "content": question}]
    eventually(server.is_idle)


def test_text_stays_text_and_fits_a_phone(page):
    text = MARKUP + "w" * 200
    page.set_viewport_size({"width": 320, "height": 640})
    page.route("**/completions", answer(chunk(text), chunk("", "length")))
    page.route(
        "**/transcriptions",
        answer({"type": "transcript.text.delta", "delta": text, "start": 0, "end": 1, "speaker": text}),
    )
    say(page, text)
    choose(page, MARKUP, b"unread")
    for place in ".user", ".assistant", ".text", ".speaker", "h3":
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.get_by_role("log")).to_contain_text("The reply reached the length limit.")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert len({each.bounding_box()["y"] for each in page.locator("#chat-form button").all()}) == 1
