"""`Text2SpeechPipeline` on a real voice."""

import asyncio
import json
import pickle
import random
import subprocess
import threading
import wave

import numpy as np
import pytest
import vinostream as vs
from recordings import WEATHER_TEXT, words_of

SHORT = "Yes, the ticket costs $3.50 today."


@pytest.fixture(scope="module")
def whisper(download):
    with vs.WhisperPipeline(download("openai/whisper-base")) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def forecast(tts):
    return tts.generate(WEATHER_TEXT)


def heard(whisper, speech, seconds=None):
    samples = speech.samples[: seconds and round(seconds * speech.sample_rate)]
    return words_of(whisper.generate(samples, sample_rate=speech.sample_rate, language="en").text)


def test_a_recogniser_hears_the_text_and_by_each_time_its_start(whisper, forecast):
    assert heard(whisper, forecast) == words_of(WEATHER_TEXT)
    assert [word.text for word in forecast.words] == WEATHER_TEXT.split()
    for index in (6, 14, 25):
        seconds = forecast.words[index].end
        words, expected = heard(whisper, forecast, seconds), words_of(forecast.text_until(seconds))
        assert (len(words), words[-1]) == (index + 1, expected[-1]) and len(expected) == index + 1
    assert (forecast.text_until(0), forecast.text_until(forecast.duration)) == ("", WEATHER_TEXT)


def test_a_word_starts_where_its_sound_does(tts):
    speech = tts.generate("Seven green parrots bought copper kettles beside quiet rivers.", rng_seed=1)
    onset = (abs(speech.samples) > 0.05).argmax() / speech.sample_rate
    assert speech.words[0].start == pytest.approx(onset, abs=0.05)


def test_offsets_count_characters_and_a_price_is_one_word(tts):
    speech = tts.generate(text := "Café 😀 **costs** $3.50, naïve.")
    assert [word.text for word in speech.words] == ["Café", "**costs**", "$3.50,", "naïve."]
    assert all(text[word.offset :].startswith(word.text) for word in speech.words)
    price = speech.words[2]
    assert price.end - price.start > 1
    assert speech.text_until(price.end - 0.1) == "Café 😀 **costs**"


@pytest.mark.parametrize(
    "written", ["**Yes**, it `is`. 🎉", "\ufeffYes, it\r\nis.\r\n", "> [Yes](http://a.b), _it_ is."]
)
def test_marks_make_no_sound(tts, written):
    assert np.array_equal(tts.generate(written).samples, tts.generate("Yes, it is.").samples)


def test_pieces_batches_and_threads_change_no_sample(tts, voice_file):
    whole = tts.generate(SHORT)
    with vs.Text2SpeechPipeline(voice_file, threads=1) as single:
        others = [tts.generate(iter(SHORT)), tts.generate(["Hello.", SHORT])[1], single.generate(SHORT)]
    for other in [*others, vs.Speech.join(tts.stream(SHORT)), pickle.loads(pickle.dumps(whole))]:
        assert np.array_equal(other.samples, whole.samples)
        assert (other.text, other.words) == (SHORT, whole.words)
    assert not np.array_equal(tts.generate(SHORT, rng_seed=1).samples[:5000], whole.samples[:5000])


def test_the_first_clause_sounds_before_the_rest_is_written(tts):
    sounded = threading.Event()

    def pieces():
        yield "Well, I "
        assert sounded.wait(200)
        yield "think so."

    assert tts.generate(pieces(), streamer=lambda _: sounded.set()).text == "Well, I think so."


def test_it_speaks_a_language_models_stream(tts, smollm_folder):
    with vs.LLMPipeline(smollm_folder) as llm:
        reply = llm.stream("Say hello.", max_new_tokens=10)
        speech = tts.generate(reply)
        assert speech.words and speech.text == reply.result().text


@pytest.mark.parametrize("end", ["stop", "cancel"])
def test_a_stream_ends_its_result_with_the_last_item(tts, end):
    async def consume(stream):
        items = []
        async for item in stream:
            items.append(item)
            if len(items) == 3:
                getattr(stream, end)()
        return vs.Speech.join(items)

    stream = tts.stream(WEATHER_TEXT)
    played, result = asyncio.run(consume(stream)), stream.result()
    assert np.array_equal(result.samples, played.samples) and result.duration < 1.2
    assert (result.text, result.status.name) == (played.text, end.upper())


def test_a_streamer_is_ended_once_and_its_exception_reaches_the_caller(tts):
    class Failing(vs.StreamerBase):
        ends = 0

        def put(self, item):
            raise KeyError("mine")

        def end(self):
            self.ends += 1

    for text, options, error in [(SHORT, {}, KeyError), (SHORT, {"speed": 9}, ValueError), (b"x", {}, TypeError)]:
        with pytest.raises(error):
            tts.generate(text, streamer=(streamer := Failing()), **options)
        assert streamer.ends == 1


def test_an_exception_of_the_text_reaches_the_caller(tts):
    def pieces():
        yield "Well, "
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        tts.generate(pieces())


@pytest.mark.parametrize("speed", [0.5, 2, 4])
def test_speed_divides_the_duration(tts, speed):
    assert tts.generate("Hello there.", speed=speed).duration * speed == pytest.approx(
        tts.generate("Hello there.").duration, abs=0.05
    )


def test_any_text_comes_back_whole_with_its_words_in_order(tts):
    chance = random.Random(0)
    parts = [
        *" \n\t\0.,!?*_`#|[]()$-—。",
        "a",
        "42",
        "é",
        "語",
        "😀",
        "\u200d",
        "\u0301",
        "```",
        "[[",
        "<b>",
        "https://",
    ]
    for text in ["", " ", "😀", *("".join(chance.choices(parts, k=12)) for _ in range(25))]:
        speech = tts.generate(text, speed=4)
        times = [time for word in speech.words for time in (word.start, word.end)]
        assert speech.text == text and np.isfinite(speech.samples).all()
        assert [*times, speech.duration] == sorted([*times, speech.duration])


def test_saving(forecast, whisper, tmp_path):
    forecast.save(tmp_path / "a.wav")
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert (file.getnframes(), file.getframerate()) == (len(forecast.samples), 22050)
    forecast.save(tmp_path / "a.MP3")
    assert words_of(whisper.generate(tmp_path / "a.MP3", end=2.9).text)[:4] == words_of(WEATHER_TEXT)[:4]
    with pytest.raises(ValueError, match=r"ending of .*a\.txt must be one of wav"):
        forecast.save(tmp_path / "a.txt")


def test_a_bad_voice_or_speaker_is_named(tts, voice_file, tmp_path):
    with pytest.raises(ValueError, match="no speaker 'Ann'"):
        tts.generate("x", speaker="Ann")
    with pytest.raises(vs.ModelError, match="not the name of a Piper voice"):
        vs.Text2SpeechPipeline("alloy")
    with pytest.raises(vs.ModelError, match="it has no Piper voice"):
        vs.Text2SpeechPipeline(tmp_path)
    (tmp_path / "v.onnx").write_bytes(voice_file.read_bytes()[:1_000_000])
    with pytest.raises(vs.ModelError, match=r"v\.onnx\.json"):
        vs.Text2SpeechPipeline(tmp_path)
    config = json.loads(voice_file.with_suffix(".onnx.json").read_bytes())
    (tmp_path / "v.onnx.json").write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
    with pytest.raises(vs.ModelError, match="cut short"):
        vs.Text2SpeechPipeline(tmp_path)


def test_the_cpp_sample_makes_the_same_sound(tts, cpp_sample, voice_file, tmp_path):
    command = [cpp_sample("text_to_speech"), voice_file, tmp_path / "a.wav"]
    assert subprocess.run(command, input=SHORT, text=True, capture_output=True).stdout.count("\n") == 6
    with wave.open(str(tmp_path / "a.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32767
    np.testing.assert_allclose(samples, tts.generate(SHORT).samples, atol=2e-5)
