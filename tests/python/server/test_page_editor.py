"""The page as the place where a transcript is corrected."""

import io
import json
import re

import pytest
import vinostream as vs
from browsing import MARKUP, browser, button, choose, download, drop, page, quiet, transcription  # noqa: F401
from playwright.sync_api import expect
from recordings import encode
from serving import WEATHER, serving

# ruff: noqa: F811


def finished(page, count=1):
    expect(button(page, "Remove")).to_have_count(count)


def test_a_meeting_is_named_corrected_reloaded_and_downloaded(page, whisper_folder, speaker_model, dialogue):
    with serving("--asr", whisper_folder, "--speaker-model", speaker_model) as server:
        page.goto(server.url)
        page.get_by_role("combobox", name="Language").select_option("English")
        page.get_by_role("combobox", name="Speakers").select_option("Tell apart")
        drop(page, "meeting.wav", encode(dialogue.samples, "wav", "pcm_s16le"))
        finished(page)
        draft = vs.Transcript.load(io.BytesIO(download(page, "JSON").encode()))
        times = re.findall(".*-->.*", download(page, "SRT"))

        page.get_by_label("Name of Speaker 2").fill("Maria")
        page.get_by_text("Friday").dblclick()
        page.keyboard.type("Monday")
        page.reload()  # with the line still open

        expect(page.locator(".speaker", has_text="Maria").first).to_be_visible()
        expect(page.get_by_label("Player")).to_be_visible()
        for segment in draft.rename_speakers({"2": "Maria"}).segments:
            segment.text = segment.text.replace("Friday", "Monday")
        subtitles = download(page, "SRT")
        assert re.search(r"\[Maria\][^[]*Monday", subtitles) and re.findall(".*-->.*", subtitles) == times
        for format in "srt", "vtt", "ass", "txt", "md", "tsv", "json", "rttm":
            assert download(page, format.upper()) == draft.render(format, file_id="meeting")
            page.wait_for_timeout(110)  # Chromium refuses more than ten downloads a second


def test_the_keyboard_corrects_and_undoes_on_a_phone_and_markup_stays_text(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.route("**/transcriptions", transcription(3))
    choose(page, "a.wav", quiet(15))
    finished(page)
    line = page.get_by_role("textbox", name="Text at 0:05")
    original = line.text_content()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    button(page, "Play from 0:00").focus()
    press("ArrowDown", "Tab", "Control+a")
    page.keyboard.insert_text(MARKUP)
    press("Enter")
    expect(line.locator("span").first).to_be_attached()  # its words have their times
    expect(line).to_have_text(MARKUP)
    press("Tab", "x", "Escape")
    expect(line).to_have_text(MARKUP)
    press("Control+z")
    expect(line).to_have_text(original)
    press("Control+Shift+z")
    page.reload()
    expect(line).to_have_text(MARKUP)
    assert page.locator("main img, main b").count() == 0 and MARKUP in download(page, "TXT")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_double_click_removes_one_card_and_that_can_be_undone(page):
    page.route("**/transcriptions", transcription(1))
    for name in "a.wav", "b.wav", "c.wav":
        choose(page, name, quiet(5))
    finished(page, 3)
    expect(page.get_by_role("heading", name="c.wav")).to_be_in_viewport()
    button(page, "Remove").first.dblclick()
    expect(page.locator("h3")).to_have_text(["b.wav", "c.wav"])
    button(page, "Undo").click()
    button(page, "Remove").last.click()
    page.reload()
    expect(page.locator("h3")).to_have_text(["a.wav", "b.wav"])
    expect(page.locator(".text")).to_have_count(2)

    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_navigation():
        button(page, "Clear all").click()
    expect(page.locator("#models")).not_to_be_empty()
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_queued_file_that_is_deleted_says_so_and_a_cancelled_one_stays(page, tmp_path):
    (tmp_path / "gone.wav").write_bytes(WEATHER.read_bytes())
    page.route("**/transcriptions", lambda route: None, times=1)
    choose(page, "first.wav", quiet(1))
    page.locator("#file").set_input_files(tmp_path / "gone.wav")
    expect(page.get_by_role("article", name="gone.wav")).to_contain_text("Waiting…")
    (tmp_path / "gone.wav").unlink()
    button(page, "Cancel").first.dblclick()
    expect(page.get_by_role("article", name="gone.wav")).to_contain_text("gone.wav can't be read")
    expect(page.get_by_role("article", name="first.wav")).to_contain_text("Cancelled.")


def test_a_stereo_call_has_a_button_in_place_of_a_flag(page):
    warning = 'a.wav: its channels seem to hold different speech: channels="split" (--channels split) transcribes each'
    page.route("**/transcriptions", transcription(1, warnings=[warning]))
    choose(page, "a.wav", quiet(1))
    with page.expect_request("**/transcriptions"):
        button(page, "Transcribe each channel").click()
    finished(page, 2)
    expect(page.get_by_text("--channels")).to_have_count(0)


def test_subtitles_open_for_correction_and_keep_their_cues(page):
    subtitles = "1\n01:01:40,000 --> 01:01:40,200\nTwo\nlines\n\n"
    drop(page, "old.srt", subtitles.encode())
    expect(button(page, "Play from 1:01:40")).to_have_text("1:01:40")
    assert download(page, "SRT") == subtitles


def test_in_three_hours_a_correction_lays_out_and_stores_only_its_own_line(page):
    page.route("**/transcriptions", transcription(3 * 720))
    choose(page, "long.wav", quiet(1))
    finished(page)
    button(page, "Play from 2:59:55").press("Tab")
    page.evaluate("""() => {
        const put = IDBObjectStore.prototype.put;
        window.written = [];
        IDBObjectStore.prototype.put = function (value, key) { written.push(key); return put.call(this, value, key); };
    }""")
    page.keyboard.type("So: ")
    page.keyboard.press("Enter")
    assert len(set(page.evaluate("written"))) == 1
    drawn = (
        "[...document.querySelectorAll('.text')].filter(e => e.checkVisibility({contentVisibilityAuto: true})).length"
    )
    assert page.evaluate(drawn) < 100
    last = json.loads(download(page, "JSON"))["segments"][-1]
    assert last["text"].startswith(" So: Line 2159.") and last["words"][1]["start"] == pytest.approx(5 * 2159)
