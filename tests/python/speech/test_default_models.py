"""The published Parakeet, and the pipeline that chooses between it and Whisper."""

import re

import numpy as np
import pytest
import vinostream as vs
from recordings import WEATHER, WEATHER_TEXT, music, samples_of, silence, weather, words_of
from vinostream._speech import default_models
from vinostream._speech.default_models import BASE, PARAKEET, SMALL, TINY


def letters_of(text):
    """Parakeet writes "to day", as old books do."""
    return "".join(words_of(text))


WORDS = letters_of(WEATHER_TEXT)


@pytest.fixture(scope="module")
def asr(download):
    for model in TINY, SMALL, PARAKEET:
        download(model)
    with vs.ASRPipeline() as pipeline:
        yield pipeline


@pytest.fixture
def offline_with(monkeypatch, download):
    def keep(*cached):
        def refuse(name):
            raise vs.ModelError(f"{name}: the hub cannot be reached")

        for name in cached:
            download(name)
        monkeypatch.setattr(default_models, "is_cached", cached.__contains__)
        monkeypatch.setattr(default_models, "resolve_model", refuse)

    return keep


@pytest.mark.large
def test_english_goes_to_parakeet(asr):
    transcript = asr.generate(WEATHER, word_timestamps=True)
    assert (transcript.model, transcript.language, letters_of(transcript.text)) == (PARAKEET, "en", WORDS)
    with vs.ASRPipeline(PARAKEET) as alone:
        assert alone.generate(WEATHER).text == transcript.text


@pytest.mark.large
def test_japanese_that_begins_late_comes_out_as_japanese(asr, speech):
    japanese = samples_of(speech / "multilingual" / "fleurs-ja-1837.wav")
    transcript = asr.generate(np.concatenate([*3 * [weather(), silence(0.7)], japanese]))
    assert transcript.model == f"{PARAKEET}, {SMALL}"
    assert letters_of("".join(segment.text for segment in transcript.segments if segment.language == "en")) == 3 * WORDS
    assert transcript.segments[-1].language == "ja" and re.search("[ぁ-ん]", transcript.segments[-1].text)


@pytest.mark.large
def test_an_option_that_only_whisper_has_goes_to_whisper(asr, speech):
    transcript = asr.generate(speech / "multilingual" / "fleurs-de-001.ogg", task="translate")
    assert transcript.model == SMALL and "water" in transcript.text
    with vs.ASRPipeline(PARAKEET) as alone, pytest.raises(ValueError, match=r"translate.*whisper-small"):
        alone.generate(WEATHER, task="translate")


@pytest.mark.large
def test_live_captions_come_from_parakeet_too(asr):
    with asr.live() as live:
        live.feed(np.concatenate([weather(), silence(1)]))
        live.finish()
        assert letters_of("".join(event.stable for event in live)) == WORDS


@pytest.mark.large
def test_hotwords_bring_no_text_that_nobody_said(asr):
    hotwords = ["Kubernetes", "Anneliese Brandt"]
    assert asr.generate(music(8), hotwords=hotwords).text == ""
    assert letters_of(asr.generate(WEATHER, hotwords=hotwords).text) == WORDS


def test_offline_a_cached_whisper_stands_in_and_says_so(offline_with, capsys):
    offline_with(BASE)
    with vs.ASRPipeline() as pipeline:
        transcript = pipeline.generate(WEATHER)
    assert (transcript.model, letters_of(transcript.text)) == (BASE, WORDS)
    assert re.search(rf"downloading {PARAKEET} \(2.5 GB\) for English.*\n.*using {BASE}", capsys.readouterr().err)


def test_with_no_model_to_be_had_the_error_gives_the_cause(offline_with):
    offline_with()
    with pytest.raises(vs.ModelError, match="cannot be reached"):
        vs.ASRPipeline()


def test_a_revision_needs_a_model():
    with pytest.raises(ValueError, match="revision"):
        vs.ASRPipeline(revision="main")
