import csv
import html
import io
import json
import os
import pickle
import re

import pytest
import vinostream as vs
from hypothesis import given, settings
from hypothesis import strategies as st


def spoken(text, pauses=(), pace=0.3):
    """A transcript of one segment, with a pause of 0.6 s before each word in `pauses`."""
    words, time = [], 0.0
    for word in text.split():
        time += 0.6 * (word in pauses)
        words.append(vs.Word(time, time := time + pace, " " + word))
    return vs.Transcript(" " + text, [vs.Segment(0, time, " " + text, words)])


def cues_of(transcript, format):
    """Parses a file as a strict player would, into (start, end, lines)."""
    content = transcript.render(format)
    if format == "tsv":
        header, *rows = csv.reader(io.StringIO(content), delimiter="\t")
        assert header == ["start", "end", "text"]
        return [(int(start), int(end), [text]) for start, end, text in rows]
    *blocks, rest = content.split("\n\n")
    assert rest == ""
    if format == "vtt":
        assert blocks.pop(0) == "WEBVTT"
    cues = []
    for number, block in enumerate(blocks, 1):
        lines = block.splitlines()
        if format == "srt":
            assert lines.pop(0) == str(number)
        clock = r"(\d\d):([0-5]\d):([0-5]\d)" + ("," if format == "srt" else r"\.") + r"(\d{3})"
        fields = list(map(int, re.fullmatch(f"{clock} --> {clock}", lines.pop(0)).groups()))
        start, end = (((h * 60 + m) * 60 + s) * 1000 + ms for h, m, s, ms in (fields[:4], fields[4:]))
        assert not any("-->" in line or (format == "vtt" and "<" in line) for line in lines)
        cues.append((start, end, [html.unescape(line) for line in lines] if format == "vtt" else lines))
    return cues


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
    for name in ["a.txt", "a.SRT", "a.vtt", "a.tsv", "a.json"]:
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
