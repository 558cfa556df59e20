"""Saved transcripts open whole."""

import copy
import io
import json
import pickle
import random

import pytest
import vinostream as vs
from subtitles import spoken

FORMATS = ["txt", "srt", "vtt", "tsv", "json", "md"]
WORD = {"start": 0.5, "end": 1.0, "text": " Grüß", "probability": 0.75}
SCORES = {"avg_logprob": -0.25, "no_speech_prob": 0.125, "temperature": 0.2}
SEGMENT = {"start": 0.5, "end": 1.0, "text": " Grüß", "words": [WORD], "language": "de", **SCORES, "tokens": [7, 8]}
FIRST_VERSION = {"version": 1, "text": " Grüß", "language": "de", "language_probability": 0.5, "duration": 2.0}
FIRST_VERSION["segments"] = [SEGMENT]


def load(content):
    return vs.Transcript.load(io.BytesIO(content if isinstance(content, bytes) else json.dumps(content).encode()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_version_opens_whole_however_an_editor_saved_it(encoding, tmp_path):
    text = json.dumps(FIRST_VERSION, indent=2, ensure_ascii=False)
    (tmp_path / "a.json").write_text(f"\n{text}\n", encoding, newline="\r\n")
    segment = vs.Segment(**SEGMENT | {"words": [vs.Word(**WORD)]})
    assert vs.Transcript.load(tmp_path / "a.json") == vs.Transcript(" Grüß", [segment], "de", 0.5, 2.0, [7, 8])


def test_a_saved_transcript_gives_the_same_files_even_without_listed_words(tmp_path):
    transcript = spoken("one two three four five six seven eight nine ten", pauses=["three"], pace=1)
    transcript.segments[0].words, transcript.segments[0].speaker = [], "2"
    transcript.status, transcript.warnings = vs.GenerationStatus.STOP, ["cut short"]
    transcript.save(tmp_path / "a.json")
    loaded = vs.Transcript.load(str(tmp_path / "a.json"))
    assert loaded == transcript
    assert list(map(loaded.render, FORMATS)) == list(map(transcript.render, FORMATS))


def test_a_pickle_from_before_speakers_opens():
    transcript = spoken("Hello there")
    old = copy.deepcopy(transcript)
    del vars(old.segments[0])["speaker"]
    loaded = pickle.loads(pickle.dumps(old))
    assert loaded == transcript and list(map(loaded.render, FORMATS)) == list(map(transcript.render, FORMATS))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Hello\n", "no JSON object and no subtitles"),
        (b"RIFF\xff\xff\0\0WAVE", "no text file"),
        ([1], "no JSON object"),
        (json.dumps(FIRST_VERSION).encode()[:-9], "damaged.*column"),
        (b'{"a":' * 100_000, "damaged"),
        (json.dumps(FIRST_VERSION, ensure_ascii=False).encode("latin-1"), "UTF-8"),
        ({"model_type": "whisper"}, "version is missing"),
        (FIRST_VERSION | {"segments": [SEGMENT | {"start": "0:01"}]}, r"segments\[0\]\.start must be a time"),
        (FIRST_VERSION | {"segments": [SEGMENT | {"end": float("nan")}]}, r"segments\[0\]\.end must be a time"),
        (FIRST_VERSION | {"segments": [SEGMENT | {"end": 0}]}, "after its start"),
        (FIRST_VERSION | {"segments": [SEGMENT | {"text": "\ud800"}]}, "must be text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_transcript_is_refused_with_the_cause(content, cause):
    with pytest.raises(ValueError, match=f"not a transcript.*{cause}"):
        load(content)


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        load({"version": 99})


def test_any_change_of_a_field_is_refused_or_renders():
    choose = random.Random(0).choice
    for _ in range(300):
        saved = copy.deepcopy(FIRST_VERSION)
        record = choose([saved, saved["segments"][0], saved["segments"][0]["words"][0]])
        key = choose([*record, "speaker", "status", "timed_words"])
        record[key] = choose([None, True, -1, 0, 10**400, 1e308, "", " ", "x", [], [[]], [None], {}])
        try:
            transcript = load(saved)
        except ValueError as error:
            assert key in str(error)
        else:
            assert all(isinstance(transcript.render(format), str) for format in FORMATS)
