"""The published Parakeet, and the pipeline that chooses between it and Whisper."""

import pickle
import re

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER, WEATHER_TEXT, music, samples_of, silence, weather, words_of
from vinostream._speech import default_models
from vinostream._speech.default_models import PARAKEET, SMALL, TINY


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
def hub(monkeypatch, download):
    """Leaves only the given models in the cache, with a hub that is down. More may be added to what it returns."""

    def keep(*names):
        cached = set(names)

        def load(name):
            if name not in cached:
                raise vs.ModelError(f"{name}: the hub cannot be reached")
            return download(name)

        monkeypatch.setattr(default_models, "is_cached", cached.__contains__)
        monkeypatch.setattr(default_models, "resolve_model", load)
        return cached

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
    assert {(segment.language, segment.model) for segment in transcript.segments} == {("en", PARAKEET), ("ja", SMALL)}
    for tokenizer in asr.get_tokenizer(), pickle.loads(pickle.dumps(asr.get_tokenizer())):
        assert tokenizer.decode(transcript.tokens) == transcript.text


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


@pytest.mark.large
def test_a_streamer_gets_parakeets_own_tokens(asr, download):
    pieces = []
    transcript = asr.generate(WEATHER, streamer=pieces.append)
    assert "".join(pieces) == transcript.text
    with vs.ASRPipeline(download(PARAKEET)) as alone:
        own = alone.generate(WEATHER).tokens
    assert len({token - twin for token, twin in zip(transcript.tokens, own, strict=True)}) == 1


@pytest.mark.large
def test_a_language_goes_to_parakeet_only_if_it_can_be_spelled(asr):
    models = {code: asr.generate(weather()[: 3 * RATE], language=code).model for code in ("el", "de")}
    assert models == {"el": SMALL, "de": PARAKEET}


@pytest.mark.large
def test_live_captions_change_model_with_the_language(asr, speech):
    japanese = samples_of(speech / "multilingual" / "common_voice_ja_24511055.mp3")
    with asr.live() as live:
        live.feed(np.concatenate([weather()[: 3 * RATE], silence(1), japanese]))
        live.finish()
        turns = [(event.language, event.stable) for event in live if event.end_of_turn]
    assert (turns[0][0], turns[-1][0]) == ("en", "ja") and re.search("[ぁ-ん]", turns[-1][1])


def test_no_model_stands_in_for_one_that_cannot_be_had(hub, capsys):
    hub(TINY)
    with vs.ASRPipeline() as pipeline:
        for _ in range(2):  # each request tries again
            with pytest.raises(vs.ModelError, match=rf"{PARAKEET}: the hub cannot be reached.* -m {TINY}$"):
                pipeline.generate(WEATHER)
            assert f"downloading {PARAKEET} (2.5 GB) for English" in capsys.readouterr().err


@pytest.mark.large
def test_without_the_detector_parakeet_takes_only_a_language_that_is_named(hub):
    cached = hub(PARAKEET)
    with vs.ASRPipeline() as pipeline:
        with pytest.raises(vs.ModelError, match=rf"{TINY}: the hub cannot be reached.* -m {PARAKEET}, or name the"):
            pipeline.generate(WEATHER)
        assert letters_of(pipeline.generate(WEATHER, language="en").text) == WORDS
        cached |= {TINY, SMALL}
        assert letters_of(pipeline.generate(WEATHER).text) == WORDS
        assert letters_of(pipeline.generate(WEATHER, num_beams=2).text) == WORDS


@pytest.mark.large
def test_noises_fetch_no_further_model(hub, speech):
    hub(TINY, PARAKEET)
    with vs.ASRPipeline() as pipeline:
        transcripts = pipeline.generate(sorted((speech / "noise").glob("*.ogg")))
    assert sum(bool(each.text) for each in transcripts) <= 0.05 * len(transcripts)
    assert sum(bool(each.warnings) for each in transcripts) <= 0.02 * len(transcripts)


def test_with_no_model_to_be_had_the_error_gives_the_cause(hub):
    hub()
    with pytest.raises(vs.ModelError, match="cannot be reached"):
        vs.ASRPipeline()


def test_a_revision_needs_a_model():
    with pytest.raises(ValueError, match="revision"):
        vs.ASRPipeline(revision="main")
