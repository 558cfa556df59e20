"""A correction moves no other word."""

import io
import json
import random

import pytest
import vinostream as vs
from subtitles import cues_of, spoken, transcript_of


def times(segment):
    return [(word.text, round(word.start, 3), round(word.end, 3)) for word in segment.words]


def reloaded(transcript, format):
    return vs.Transcript.load(io.BytesIO(transcript.render(format).encode()))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" We like wails, too", [(" We", 0, 1), (" like", 1, 2), (" wails,", 2.6, 3.6), (" too", 3.6, 4.6)]),
        (" WE like too!", [(" WE", 0, 1), (" like", 1, 2), (" too!", 3.6, 4.6)]),
        (
            " We like ab cd too",
            [(" We", 0, 1), (" like", 1, 2), (" ab", 2.6, 3.1), (" cd", 3.1, 3.6), (" too", 3.6, 4.6)],
        ),
        (" Wheels too", [(" Wheels", 0, 3.6), (" too", 3.6, 4.6)]),
        (" like big whales", [(" like", 1, 2), (" big", 2.2, 2.6), (" whales", 2.6, 3.6)]),
    ],
)
def test_a_changed_word_takes_the_time_of_what_it_replaces(text, words):
    transcript = spoken("We like whales too", pauses=["whales"], pace=1)
    transcript.segments[0].text = text
    assert times(transcript.segments[0]) == words
    assert transcript.text == transcript.to_dict()["text"] == text


def test_characters_of_japanese_are_corrected_one_by_one():
    words = [vs.Word(at, at + 1, text) for at, text in enumerate(["今日", "は", "飴", "です。"])]
    segment = vs.Segment(0, 4, "今日は飴です。", words)
    segment.text = "今日は雨です。"
    assert times(segment) == [("今日", 0, 1), ("は", 1, 2), ("雨", 2, 3), ("です。", 3, 4)]


@pytest.mark.parametrize("lists_words", [True, False])
def test_a_word_that_is_corrected_here_or_in_the_file_moves_no_cue(lists_words):
    text = "When the storm had passed at last, the boats went out again to the banks and nobody spoke of the night"
    transcript = spoken(text, pauses=["and", "storm"])
    transcript.segments[0].words = transcript.segments[0].words if lists_words else []
    saved = transcript.to_dict()
    expected = transcript.render("srt").replace("boats", "ships")
    transcript.segments[0].text = saved["segments"][0]["text"] = f" {text}".replace("boats", "ships")
    from_file = vs.Transcript.load(io.BytesIO(json.dumps(saved).encode()))
    assert transcript.render("srt") == from_file.render("srt") == expected
    assert from_file == transcript and "ships" in from_file.text


def test_naming_a_speaker_moves_no_cue():
    transcript = spoken("and so we go on " * 30)
    transcript.segments[0].speaker = "1"
    before = [cue[:2] for cue in cues_of(transcript, "srt")]
    named = cues_of(transcript.rename_speakers({"1": "Alice Smith"}), "srt")
    assert [cue[:2] for cue in named] == before and max(len(line) for *_, lines in named for line in lines) <= 42


def test_words_go_with_a_segment_that_is_shifted_and_stay_in_one_that_is_lengthened():
    transcript = spoken("one two three four five six", pauses=["four"], pace=2)
    segment = transcript.segments[0]
    segment.start, segment.end = segment.start + 1, segment.end + 1
    assert [cue[:2] for cue in cues_of(transcript, "srt")] == [(1000, 7000), (7600, 13600)]
    segment.start, segment.end = 0, 13
    assert [cue[:2] for cue in cues_of(transcript, "srt")] == [(0, 6000), (6600, 13000)]


def test_a_text_that_was_set_by_itself_stays():
    transcript = transcript_of((0, 1, " Hello."))
    transcript.text = "A summary."
    transcript.segments[0].text = " Goodbye."
    assert transcript.text == reloaded(transcript, "json").text == "A summary."


def random_transcript(choose):
    segments, time, count = [], 0.0, 0
    speakers = choose.choice([[None], ["1", "Dr. Who"]])
    for _ in range(choose.randint(1, 6)):
        speaker, words = choose.choice(speakers), []
        for _ in range(choose.randint(1, 25)):
            start, count = time + choose.choice([0, 0, 0, 0.3, 1.5]), count + 1
            time = start + choose.uniform(0.1, 0.7)
            text = choose.choice(["w{}", "{}", "é{},", "a&b{}.", "Ж{}?"]).format(count)
            words.append(vs.Word(start, time, f" {text}", speaker=speaker))
        segments.append(vs.Segment(words[0].start, time, "".join(w.text for w in words), words, speaker=speaker))
    return vs.Transcript("".join(segment.text for segment in segments), segments, duration=time + 1)


@pytest.mark.parametrize("seed", range(40))
def test_untouched_words_come_back_from_every_format_after_any_edits(seed):
    choose = random.Random(seed)
    transcript = random_transcript(choose)
    untouched = {word.text: word for segment in transcript.segments for word in segment.words}
    for number in range(choose.randint(1, 12)):
        segment = choose.choice(transcript.segments)
        texts = [f" {text}" for text in segment.text.split()]
        at, removed, added = choose.randint(0, len(texts)), choose.randint(0, 3), choose.randint(0, 3)
        for text in texts[at : at + removed]:
            untouched.pop(text, None)
        texts[at : at + removed] = [f" new{number}{'x' * each}" for each in range(added)]
        segment.text = "".join(texts)

    found = {word.text: word for segment in reloaded(transcript, "json").segments for word in segment.words}
    assert {text: found[text] for text in untouched} == untouched
    for format, precision in ("srt", 0.001), ("vtt", 0.001), ("ass", 0.01):  # they have the times of cues alone
        loaded = reloaded(transcript, format)
        assert loaded.text.split() == transcript.text.split()
        assert loaded.render(format) == transcript.render(format)
        cues = {f" {text}": cue for cue in loaded.segments for text in cue.text.split()}
        for text, word in untouched.items():
            assert cues[text].start - precision <= word.start < word.end <= cues[text].end + precision
            assert cues[text].speaker == word.speaker
