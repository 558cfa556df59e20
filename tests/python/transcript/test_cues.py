"""How speech is divided into cues and lines, and for how long each is shown."""

import itertools
import unicodedata

import pytest
import vinostream as vs
from hypothesis import given, settings
from hypothesis import strategies as st
from subtitles import cues_of, spoken, transcript_of


def width(line):
    visible = (character for character in line if unicodedata.category(character) != "Mn")
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)


def lines_of(transcript, **options):
    return [line for *_, lines in cues_of(transcript, "vtt", **options) for line in lines]


def test_fragments_of_a_sentence_join_across_short_pauses():
    slow = transcript_of(
        (0, 0.6, " We are"),
        (2, 2.9, " gathered to"),
        (4.3, 5, " review."),
        (6.3, 7, " First"),
        (12, 13, " the budget."),
    )
    assert lines_of(slow) == ["We are gathered to review.", "First", "the budget."]


def test_fragments_do_not_join_across_another_speakers_turn():
    call = transcript_of((0, 1, " It is five", "1"), (1.2, 1.8, " Yes", "2"), (2, 3, " eight eight", "1"))
    assert lines_of(call) == ["It is five", "Yes", "eight eight"]


def test_a_cue_stays_as_long_as_reading_needs_and_the_silence_allows():
    fast = " Would you like to ship it regular today?"
    call = transcript_of((0, 1.2, fast), (3, 4.2, fast), (4.5, 7, " Express it is."), (9, 9.26, " Bye."), duration=20)
    assert [cue[:2] for cue in cues_of(call, "srt", max_lines=1)] == [
        (0, 2000),
        (3000, 4500),
        (4500, 7000),
        (9000, 9834),
    ]
    assert cues_of(call, "srt", max_cps=16)[0][:2] == (0, 2500)
    assert cues_of(call, "srt", min_duration=2)[-1][:2] == (9000, 11000)


def test_no_cue_outlasts_the_recording():
    assert cues_of(transcript_of((9, 9.26, " Bye."), duration=9.5), "srt") == [(9000, 9500, ["Bye."])]


def test_sentences_share_a_cue_only_if_one_would_flash_by():
    assert lines_of(transcript_of((0, 0.3, " Yes."), (0.4, 2, " I think so."))) == ["Yes. I think so."]
    assert lines_of(transcript_of((0, 0.3, " Yes."), (1, 2, " I think so."))) == ["Yes.", "I think so."]


def test_cues_of_two_speakers_overlap_only_where_their_speech_does():
    call = transcript_of(
        (0, 3, " Let me look.", "1"), (2, 2.2, " Hm.", "2"), (5, 5.2, " No.", "1"), (5.5, 7, " Oh.", "2")
    )
    assert [cue[:2] for cue in cues_of(call, "srt")] == [(0, 3000), (2000, 2834), (5000, 5500), (5500, 7000)]


@pytest.mark.parametrize("columns", range(20, 43))
def test_japanese_is_measured_in_columns_and_breaks_between_words(columns):
    text = "リベラル派からの批判は、ワシントンのインサイダーと思われる人物に「コンピューター」を渡したことでした。"
    lines = lines_of(transcript_of((0, 6, text)), max_line_width=columns)
    assert "".join(lines) == text and max(map(width, lines)) <= columns
    assert not any(line[0] in "、。」ーっ" or line[-1] == "「" for line in lines)
    for word in ("リベラル", "ワシントン", "インサイダー", "コンピューター"):
        assert any(word in line for line in lines)


@pytest.mark.parametrize(
    ("text", "columns", "lines"),
    [
        ("오늘은 날씨가 아주 좋습니다", 16, ["오늘은 날씨가", "아주 좋습니다"]),
        ("Vraiment tu viens ? Oui", 18, ["Vraiment tu", "viens ? Oui"]),
        ("expecting that Mr. Crow would flap in", 30, ["expecting that", "Mr. Crow would flap in"]),
        ("e\u0301" * 8, 4, ["e\u0301" * 4] * 2),
        ("👩‍👩‍👧" * 4, 4, ["👩‍👩‍👧" * 2] * 2),
    ],
    ids=["korean", "french", "title", "accents", "emoji"],
)
def test_what_belongs_together_stays_on_one_line(text, columns, lines):
    assert lines_of(transcript_of((0, 3, text)), max_line_width=columns) == lines


def test_edited_segments_that_lost_their_spaces_do_not_run_together():
    transcript = transcript_of((0, 1, "We are"), (1, 2, "here"), (9, 10, "今日は"), (10, 11, "雨"))
    assert lines_of(transcript) == ["We are here", "今日は雨"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_line_width": 1},
        {"max_line_width": 20.5},
        {"max_lines": 0},
        {"max_lines": True},
        {"min_duration": -1},
        {"min_duration": 8},
        {"max_duration": "7"},
        {"max_cps": 0},
        {"min_gap": -1},
        {"fps": 0},
        {"max_cps": float("nan")},
    ],
    ids=str,
)
def test_a_bad_option_is_named_and_writes_nothing(options, tmp_path):
    with pytest.raises(ValueError, match=next(iter(options))):
        spoken("Hello").save(tmp_path / "a.srt", **options)
    assert not list(tmp_path.iterdir())


PARTS = [
    " word",
    " a",
    ",",
    ".",
    " well-known",
    "日本語",
    "カタカナ",
    "。",
    " 한국어",
    "สวัสดี",
    "e\u0301",
    " ",
    "x" * 30,
]
SEGMENT = st.tuples(
    st.floats(0, 3), st.floats(0.1, 12), st.lists(st.sampled_from(PARTS), max_size=20), st.sampled_from(["1", "2"])
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(SEGMENT, max_size=6), st.integers(8, 50), st.integers(1, 3), st.floats(1, 9), st.floats(5, 30))
def test_any_limits_are_kept_and_no_speaker_loses_a_character(parts, columns, max_lines, max_duration, max_cps):
    segments, ends = [], {"1": 0, "2": 0}
    for pause, length, text, speaker in parts:
        segments.append(
            vs.Segment(ends[speaker] + pause, ends[speaker] + pause + length, "".join(text), speaker=speaker)
        )
        ends[speaker] = segments[-1].end
    limits = {"max_line_width": columns, "max_lines": max_lines, "max_duration": max_duration, "max_cps": max_cps}
    cues = cues_of(vs.Transcript(segments=segments), "srt", **limits)

    starts = [start for start, *_ in cues]
    assert starts == sorted(starts)
    for start, end, lines in cues:
        assert 0 < end - start <= 1000 * max_duration
        assert len(lines) <= max_lines and all(line and width(line) <= columns for line in lines)
        needed = min(max(5 / 6, width("".join(lines)[4:]) / max_cps), max_duration)
        assert end - start >= 1000 * needed - 1 or end in starts
    for speaker in ends:
        own = [cue for cue in cues if cue[2][0].startswith(f"[{speaker}] ")]
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(own))
        said = "".join(segment.text for segment in segments if segment.speaker == speaker)
        assert "".join("".join(lines)[4:] for *_, lines in own).replace(" ", "") == said.replace(" ", "")
