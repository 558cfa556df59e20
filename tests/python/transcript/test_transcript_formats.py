import io
import json
import os
import pickle
import re
import subprocess
import sys
from unittest.mock import ANY

import av
import pytest
import vinostream as vs
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from subtitles import cues_of, spoken, transcript_of


def test_a13_awkward_text_is_escaped_or_normalised():
    transcript = vs.Transcript(segments=[vs.Segment(3601.5, 3603, ' "a < b & <i>\tc -->\n\nd')])
    times = (3601500, 3603000)
    assert cues_of(transcript, "vtt") == cues_of(transcript, "tsv") == [(*times, ['"a < b & <i> c --> d'])]
    assert cues_of(transcript, "srt") == [(*times, ['"a < b & ‹i> c --› d'])]


PARTS = [" word", " a", ",", ".", "日本語", "。", "<", "&", "-->", "\t", "\n\n", "\u2028", '"', " ", "x" * 50, "\0"]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.floats(0, 3), st.floats(0, 30), st.lists(st.sampled_from(PARTS), max_size=40)), max_size=3)
)
def test_a13_cues_obey_the_limits_and_keep_every_character(parts):
    segments, time = [], 0.0
    for pause, length, text in parts:
        segments.append(vs.Segment(time + pause, time := time + pause + length, "".join(text)))
    transcript = vs.Transcript(segments=segments)
    srt, vtt, tsv = (cues_of(transcript, format) for format in ("srt", "vtt", "tsv"))

    assert [cue[:2] for cue in srt] == [cue[:2] for cue in vtt] == [cue[:2] for cue in tsv]
    previous_end = 0
    for start, end, lines in vtt:
        assert previous_end <= start < end <= start + 7000
        assert len(lines) in (1, 2) and all(0 < len(line) <= 42 for line in lines)
        previous_end = end
    for cues in (vtt, tsv):
        shown = "".join(line for _, _, lines in cues for line in lines)
        assert shown.replace(" ", "") == re.sub(r"[\s\0]", "", "".join(segment.text for segment in segments))


def test_cues_and_lines_break_at_punctuation_and_pauses():
    text = (
        "When the storm had passed at last, the boats went out again to the banks and nobody spoke of the night before"
    )
    assert [lines for _, _, lines in cues_of(spoken(text, pauses=["and"]), "srt")] == [
        ["When the storm had passed at last,", "the boats went out again to the banks"],
        ["and nobody spoke of the night before"],
    ]


def test_slow_speech_is_divided_by_time():
    cues = cues_of(spoken("one two three four five six", pace=2), "srt")
    assert cues == [(0, 6000, ["one two three"]), (6000, 12000, ["four five six"])]


def test_an_edited_segment_is_what_gets_saved():
    transcript = spoken("to be or not")
    transcript.segments[0].text = " 2B or not"
    transcript.segments[0].end = 2
    assert cues_of(transcript, "srt") == [(0, 2000, ["2B or not"])]


def test_save_chooses_by_suffix(tmp_path):
    transcript = pickle.loads(pickle.dumps(spoken("Grüß Gott")))
    for name in ["a.txt", "a.SRT", "a.vtt", "a.tsv", "a.json", "a.md"]:
        transcript.save(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8") == transcript.render(name[2:].lower())
    assert transcript.render("txt") == "Grüß Gott\n"
    saved = json.loads(transcript.render("json"))
    assert (saved["version"], saved["segments"][0]["words"][1]["text"]) == (1, " Gott")
    with pytest.raises(ValueError, match=r"a\.doc.*\.srt"):
        transcript.save(tmp_path / "a.doc")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.srt").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*a\.srt"):
        spoken("new").save(tmp_path / "a.srt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    program = "import os, sys, vinostream; os.fsync = os._exit; vinostream.Transcript().save(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.srt"])
    assert [path.suffix for path in tmp_path.iterdir()] == [".tmp"]
    spoken("new").save(tmp_path / "a.srt")
    assert [path.name for path in tmp_path.iterdir()] == ["a.srt"]


CALL = transcript_of((0, 2, " Hello, who is it?", "1"), (1.5, 3, " It's me.", "2"), (3.5, 5, " Come in.", "Dr. <X> --"))


def test_each_format_spells_speakers_in_its_own_way():
    assert CALL.render("txt") == "Speaker 1: Hello, who is it?\nSpeaker 2: It's me.\nDr. <X> --: Come in.\n"
    assert [lines for *_, lines in cues_of(CALL, "srt")] == [
        ["[1] Hello, who is it?"],
        ["[2] It's me."],
        ["[Dr. ‹X> --] Come in."],
    ]
    assert CALL.render("vtt").splitlines()[3::3] == [
        "<v 1>Hello, who is it?",
        "<v 2>It's me.",
        "<v Dr. &lt;X&gt; -- >Come in.",
    ]
    assert CALL.render("tsv").splitlines()[:2] == ["start\tend\ttext\tspeaker", "0\t2000\tHello, who is it?\t1"]
    assert CALL.render("md").split("\n\n")[1] == "**[00:00:01] Speaker 2:** It's me."
    assert [segment["speaker"] for segment in CALL.to_dict()["segments"]] == ["1", "2", "Dr. <X> --"]


def test_markdown_has_a_paragraph_for_each_stretch_of_talk():
    talk = transcript_of((0, 1, " One."), (1.5, 2, " Two and"), (5, 6, " three."), (3661, 3662, " Four."))
    assert talk.render("md") == "**[00:00:00]** One. Two and three.\n\n**[01:01:01]** Four.\n"
    lecture = transcript_of(*((second, second + 1, " This is a sentence of a lecture.") for second in range(100)))
    assert max(map(len, lecture.render("md").splitlines())) < 700


MARKUP = [*"<>{}\\*_`[]()#&~|!-/ bN", "<i>", "< b >", "{\\an8}", "{y:i}", "&amp;", "-->", "1.", "\n", "\x1b", "<!--"]
MARKUP_TEXT = st.lists(st.sampled_from(MARKUP), max_size=12).map(lambda parts: "".join(parts) + "x")
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def blanks_joined(text):
    return " ".join(text.replace("\x1b", " ").split())


@quick
@given(MARKUP_TEXT, MARKUP_TEXT)
def test_markup_stays_text_in_markdown_and_vtt(text, speaker):
    transcript = transcript_of((0, 1, text, speaker))
    _, inline, _ = MarkdownIt().enable(["strikethrough", "table"]).parse(transcript.render("md"))
    assert [(token.type, token.content) for token in inline.children if token.content or token.type != "text"] == [
        ("strong_open", ""),
        ("text", f"[00:00:00] {blanks_joined(speaker)}:"),
        ("strong_close", ""),
        ("text", f" {blanks_joined(text)}"),
    ]
    assert cues_of(transcript, "vtt", max_line_width=200) == [(0, ANY, [blanks_joined(text)])]


@quick
@given(MARKUP_TEXT)
def test_ffmpeg_finds_no_markup_in_srt(text):
    content = transcript_of((0, 1, text)).render("srt", max_line_width=200)
    with av.open(io.BytesIO(content.encode()), format="srt") as file:
        (packet,) = (packet for packet in file.demux() if packet.size)
        (subtitle,) = packet.stream.codec_context.decode2(packet)
    shown = subtitle.ass.decode().split(",", 8)[8]
    assert shown == content.splitlines()[2] and len(shown) == len(blanks_joined(text))
    assert not re.search(r"\{|\\[Nnh]", shown)
