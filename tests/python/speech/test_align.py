"""`align` and the clean style, on real models."""

import asyncio
import json

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER, WEATHER_TEXT, samples_of, silence, spoken
from typer.testing import CliRunner
from vinostream.cli import app

FIRST, SECOND, THIRD = (f"{sentence}." for sentence in WEATHER_TEXT[:-1].split(". "))


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.ASRPipeline(whisper_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def right(asr):
    return asr.align(WEATHER, WEATHER_TEXT)


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def test_the_result_is_the_script_at_the_times_of_the_speech(asr, right):
    heard = words_of(asr.generate(WEATHER, word_timestamps=True))
    assert (right.text, right.warnings) == (WEATHER_TEXT, [])
    assert [segment.text.strip() for segment in right.segments] == [FIRST, SECOND, THIRD]
    assert [word.start for word in words_of(right)] == pytest.approx([word.start for word in heard], abs=0.02)
    part = asr.align(WEATHER, THIRD, start=right.segments[2].start - 0.2)
    assert part.segments[0].start == pytest.approx(right.segments[2].start, abs=0.1)


def test_a_heading_and_a_missing_sentence_are_warnings_that_move_no_cue(asr, right):
    with pytest.warns(UserWarning) as caught:
        faulty = asr.align(WEATHER, f"Shipping News\n\n{FIRST}\n{THIRD}")
    assert [str(each.message) for each in caught] == faulty.warnings
    assert "line 1" in faulty.warnings[0] and "Shipping News" in faulty.warnings[0]
    assert f"from {right.segments[1].start:.1f} s" in faulty.warnings[1]
    starts = [word.start for segment in right.segments[::2] for word in segment.words]
    assert [word.start for word in words_of(faulty)[2:]] == pytest.approx(starts, abs=1e-3)


@pytest.mark.parametrize(
    ("audio", "script", "cause"),
    [
        (WEATHER, "The price of the house was in the paper, and we read it to the end.", "not of this recording"),
        (silence(2), WEATHER_TEXT, "no speech"),
        (WEATHER, " \n", "no words"),
        (WEATHER, str(WEATHER.with_name("README.md")), "name of a file"),
    ],
    ids=["other", "silence", "empty", "name"],
)
def test_a_script_that_cannot_be_timed_is_an_error(asr, audio, script, cause):
    with pytest.raises(ValueError, match=cause):
        asr.align(audio, script)


def test_subtitles_are_timed_afresh_and_keep_their_cues(whisper_folder, right, tmp_path):
    texts = ["[Ann] Good morning,\nand welcome", f"[Ann] to the coast. {SECOND}", "[Bo] (gulls)", f"[Bo] {THIRD}"]
    blocks = (f"{n}\n00:01:0{n},000 --> 00:01:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1))
    (tmp_path / "late.srt").write_text("".join(blocks), "utf-16")
    arguments = ["align", WEATHER, tmp_path / "late.srt", "-m", whisper_folder, "-o", tmp_path / "new.srt"]
    with pytest.warns(UserWarning, match="line 3.*gulls"):
        assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    cues = (tmp_path / "new.srt").read_text().split("\n\n")[:-1]
    assert [cue.split("\n", 2)[2] for cue in cues] == texts
    timed, words = vs.Transcript.load(tmp_path / "new.srt").segments, words_of(right)
    starts = [words[0].start, words[4].start, right.segments[2].start]
    assert [timed[at].start for at in (0, 1, 3)] == pytest.approx(starts, abs=0.002)
    assert timed[2].end - timed[2].start > 0.1


def test_the_clean_style_streams_what_it_gives_whole(asr, tts):
    sound = np.concatenate([spoken(tts, "Um."), silence(1), spoken(tts, "Um, I, I think that the, the boat is late.")])
    options = {"language": "en", "initial_prompt": "Um. Um, I, I mean, uh, the, the one.", "word_timestamps": True}
    verbatim, clean = asr.generate(sound, **options), asr.generate(sound, style="clean", **options)
    assert "Um" in verbatim.text and clean.text == " I think that the boat is late."
    assert {word.start for word in words_of(clean)} < {word.start for word in words_of(verbatim)}

    async def listen():
        return [segment async for segment in asr.stream(sound, style="clean", **options)]

    assert list(asr.stream(sound, style="clean", **options)) == asyncio.run(listen()) == clean.segments
    with pytest.raises(ValueError, match="stream"):
        asr.generate(sound, streamer=print, style="clean")
    with pytest.raises(ValueError, match="style"):
        asr.generate(sound, style="tidy")


@pytest.mark.large
def test_parakeets_words_start_where_their_sound_does(speech):
    path = next(speech.glob("meeting/*.flac"))
    turns = [
        turn for turn in json.loads(path.with_suffix(".json").read_text()) if 300 < turn["start"] < turn["end"] < 420
    ]
    truth = [word for turn in turns for word in turn["words"]]
    with vs.ASRPipeline("nvidia/parakeet-tdt-0.6b-v3") as parakeet, pytest.warns(UserWarning):
        aligned = parakeet.align(samples_of(path)[300 * RATE : 420 * RATE], " ".join(word[2] for word in truth))
    errors = [300 + word.start - own[0] for word, own in zip(words_of(aligned), truth, strict=True) if word.probability]
    assert np.mean(np.abs(errors) <= 0.15) >= 0.9
