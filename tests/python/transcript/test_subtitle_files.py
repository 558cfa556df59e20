"""Subtitle files as editors save them, and the options for video."""

import io
import itertools

import av
import pytest
import vinostream as vs
from subtitles import cues_of, spoken, transcript_of

SRT = "1\n00:00:01,000 --> 00:00:02,500\nGrüß Gott,\nin\n1985\n\n2\n00:00:02,600 --> 00:00:12,000\nIt was\n42\n"
CUES = [(1, 2.5, " Grüß Gott, in 1985", None), (2.6, 12, " It was 42", None)]
VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.500 align:start position:10%
<c.loud>Grüß</c> <00:01.500><i>Gott</i>,
in
1985

NOTE the next is long

6f1c-2
00:00:02.600 --> 00:00:12.000
It&nbsp;was
42
"""


def load(content, **options):
    return vs.Transcript.load(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def rows(transcript):
    return [(each.start, each.end, each.text, each.speaker) for each in transcript.segments]


def srt_of(*texts):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    "content",
    [
        SRT,
        SRT.replace("\n", "\r\n").encode("utf-8-sig"),
        SRT.replace("\n", "\r"),
        SRT.encode("utf-16"),
        "\n\n" + SRT.replace("\n\n", "\n \n\n").replace("\n", " \n") + "\n\n",
        SRT.replace("\n\n", "\n").rstrip(),
        SRT.replace(",000", ".0").replace("00:00:", "0:00:").replace(" --> ", "-->"),
        SRT.replace("2,500", "2,500 X1:40 X2:600 Y1:20 Y2:50").replace(
            "Gott", '{\\an8}<font color="red"><I>Gott</I></font>'
        ),
        "\n\n\ufeff".join(reversed(SRT.split("\n\n"))),
        SRT + "\n3\n00:00:13,000 --> 00:00:14,000\n\n",
        VTT,
        VTT.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
    ids=range(12),
)
def test_the_same_cues_load_however_they_were_saved(content):
    assert rows(load(content)) == CUES


def test_an_old_encoding_must_be_named():
    with pytest.raises(ValueError, match=r"line 3 is not in UTF-8.*cp1252"):
        load(SRT.encode("cp1252"))
    assert rows(load(SRT.encode("cp1252"), encoding="cp1252")) == CUES


@pytest.mark.parametrize(
    ("wrong", "cause"), [("00:00:02:600", "line 8"), ("00:02", "line 8"), ("00:00:22,600", "cue 2.*ends before")]
)
def test_a_mistyped_time_is_named(wrong, cause):
    with pytest.raises(ValueError, match=cause):
        load(SRT.replace("00:00:02,600", wrong))


@pytest.mark.parametrize(
    ("texts", "speakers"),
    [
        (["[Ann] Hi", "[2]: Hi", "Hi"], ["Ann", "2", None]),
        (["Ann Lee: Hi", "Bo: Hi", "Ann Lee: Hi"], ["Ann Lee", "Bo", "Ann Lee"]),
        (["ANN: Hi", "Speaker 2:\nHi"], ["ANN", "Speaker 2"]),
        (["<v Ann>Hi</v>\n<v.loud Bo>Hi", "Hi"], ["Ann", "Bo", None]),
    ],
)
def test_speakers_are_read_where_they_are_marked(texts, speakers):
    assert [row[2:] for row in rows(load(srt_of(*texts)))] == [(" Hi", speaker) for speaker in speakers]


@pytest.mark.parametrize(
    "texts", [["[laughs] Hi", "[music]", "Hi"], ["Note: a < b", "Hint: {x} & <y>", "10:30 -> 11:00"]]
)
def test_what_only_looks_like_a_name_or_a_tag_is_text(texts):
    assert [row[2:] for row in rows(load(srt_of(*texts)))] == [(f" {text}", None) for text in texts]


def test_a_files_cues_stay_as_they_are_until_a_limit_is_given():
    content = SRT + "\n3\n00:00:11,000 --> 00:00:11,100\n" + "far too long " * 4 + "line\n\n"
    transcript = load(load(content).render("json"))
    assert transcript.render("srt") == content
    assert cues_of(transcript, "srt", max_lines=2)[0][2] == ["Grüß Gott, in 1985"]
    assert max(len(line) for *_, lines in cues_of(transcript, "srt", max_line_width=42) for line in lines) <= 42
    transcript.segments[1].text = " It is 43"
    assert cues_of(transcript, "srt")[1] == (2600, 12000, ["It is 43"])


def test_italics_and_positions_stay_in_srt_until_their_cue_is_changed():
    transcript = load(load(srt_of("{\\an8}<i>Far\naway</i>", "<b>Near</b>")).render("json"))
    transcript.segments[1].text = " Here"
    assert transcript.render("srt") == srt_of("{\\an8}<i>Far\naway</i>", "Here")


def test_ass_keeps_text_as_text_and_speakers_in_their_field():
    transcript = transcript_of((0, 2.004, " a {\\b1} \\N, b", "Lee, Ann"))
    with av.open(io.BytesIO(transcript.render("ass").encode()), format="ass") as file:
        (packet,) = (packet for packet in file.demux() if packet.size)
        assert packet.duration * packet.time_base == 2
        assert bytes(packet).decode().split(",", 8)[3::5] == ["Lee‚ Ann", "a ❴\\b1} ⧵N, b"]


@pytest.mark.parametrize(("fps", "rate"), [(25, 25), (23.976, 24000 / 1001)])
def test_cues_lie_on_frames_and_keep_their_distance(fps, rate):
    transcript = spoken("and so we go on " * 40, pace=0.317)
    transcript.segments[0].start, transcript.segments[0].end = 9000, 9000 + transcript.segments[0].end
    cues, free = cues_of(transcript, "srt", fps=fps, min_gap=2 / fps), cues_of(transcript, "srt")
    frames = [[time * rate / 1000 for time in cue[:2]] for cue in cues]
    assert all(abs(frame - round(frame)) < 0.02 for cue in frames for frame in cue)
    assert {round(second[0] - first[1]) for first, second in itertools.pairwise(frames)} == {2}
    assert all(abs(cue[0] - other[0]) <= 500 / rate + 1 for cue, other in zip(cues, free, strict=True))


def test_a_gap_needs_no_frames():
    talk = transcript_of((0, 2, " Who is it?", "1"), (2, 4, " It is me.", "2"))
    assert [cue[:2] for cue in cues_of(talk, "srt", min_gap=0.1)] == [(0, 1900), (2000, 4000)]


@pytest.mark.parametrize("text", ["=1+2", "+44 20", "- Yes", "@name"])
def test_a_spreadsheet_finds_no_formula(text):
    assert transcript_of((0, 1, f" {text}", text)).render("tsv").splitlines()[1].split("\t")[2:] == [f"'{text}"] * 2
