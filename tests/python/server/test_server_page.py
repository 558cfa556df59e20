"""The page at `/`, in Chromium, whose fake microphone plays a recording."""

import base64
import io
import json
import re
import signal
import wave

import av
import pytest
from playwright.sync_api import expect
from proxy import reverse_proxy
from serving import WEATHER, chromium, eventually, serving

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


def test_a_long_transcript_is_one_tab_stop_and_follows_the_player(page):
    with wave.open(sound := io.BytesIO(), "w") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(b"\x80" * 8000 * 300)
    lines = [
        {"type": "transcript.text.delta", "delta": f"Line {n}.", "start": n * 5, "end": n * 5 + 5} for n in range(60)
    ]
    done = {"type": "transcript.text.done", "text": "Text.", "srt": "", "vtt": "", "duration": 300}
    page.route("**/transcriptions", answer(*lines, done | {"warnings": ["2.0 s of sound are missing at 62.0 s"]}))
    choose(page, "long.wav", sound.getvalue())
    expect(page.get_by_role("listitem").nth(13)).to_have_text("1:02Warning: 2.0 s of sound are missing at 62.0 s")

    page.get_by_role("button", name="Line 0.").focus()
    for key in "ArrowDown", "ArrowDown", "Tab":
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="SRT")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-current]")).to_contain_text("Line 2.")
    page.get_by_label("Player").evaluate("player => player.currentTime = 200")
    expect(page.locator("[aria-current]")).to_contain_text("Line 40.")
    expect(page.locator("[aria-current]")).to_be_in_viewport(ratio=1)
    for role in "button", "link", "textbox", "list", "log", "region", "article":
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
    for place in "#models", "#chat-status":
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

        button(page, "Try again").click()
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
    page.add_init_script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wishes) => (window.input = await open(wishes));""")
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


def test_captions_end_and_keep_their_text_when_the_server_freezes(page, server):
    page.clock.install()
    button(page, "Start listening").click()
    expect(page.locator("#captions")).to_contain_text(HEARD)
    server.process.send_signal(signal.SIGSTOP)
    try:
        button(page, "Stop listening").click()
        expect(page.locator("#live-status")).to_have_text("Finishing…")
        shown = page.locator("#captions").inner_text().split()
        page.clock.fast_forward(15_000)
        expect(page.locator("#live-status")).to_contain_text("the server stopped answering")
        assert page.locator("#stable").inner_text().split() == shown
    finally:
        server.process.send_signal(signal.SIGCONT)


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
    page.route("**/transcriptions", answer({"type": "transcript.text.delta", "delta": text, "start": 0, "end": 1}))
    say(page, text)
    choose(page, MARKUP, b"unread")
    for place in ".user", ".assistant", ".lines", "h3":
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.get_by_role("log")).to_contain_text("The reply reached the length limit.")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert len({each.bounding_box()["y"] for each in page.locator("#chat-form button").all()}) == 1
