"""The Whisper pipeline on whisper-tiny: its text, times, options, streaming and handles."""

import asyncio
import csv
import io
import itertools
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER, WEATHER_TEXT, encode, music, noise, samples_of, silence, tone, weather, words_of
from vinostream import _core

SPEECH = weather()
WORDS = words_of(WEATHER_TEXT)
# Where its three sentences start and end, read off the signal's level.
SENTENCES = [(0.2, 2.6), (3.15, 7.1), (7.8, 13.0)]
GREETING = SPEECH[: 3 * RATE]
LONG = np.concatenate([SPEECH, silence(40), SPEECH[3 * RATE :], GREETING, SPEECH[15 * RATE // 2 :]])
STOP, CANCEL = vs.StreamingStatus.STOP, vs.StreamingStatus.CANCEL


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def short(asr):
    return asr.generate(WEATHER, word_timestamps=True)


@pytest.fixture(scope="module")
def long(asr):
    return asr.generate(LONG, word_timestamps=True)


def assert_well_formed(transcript):
    assert "".join(segment.text for segment in transcript.segments) == transcript.text
    assert [token for segment in transcript.segments for token in segment.tokens] == transcript.tokens
    words = [word for segment in transcript.segments for word in segment.words]
    for spans in (transcript.segments, words):
        assert all(0 <= span.start < span.end <= transcript.duration for span in spans)
        assert all(before.end <= after.start for before, after in itertools.pairwise(spans))
    if words:
        assert "".join(word.text for word in words) == transcript.text
        assert all(0 < word.probability <= 1 for word in words)


def wait_until_idle(asr):
    while (metrics := asr.get_metrics()).requests or metrics.used_blocks:
        time.sleep(0.01)


class Collector(vs.StreamerBase):
    def __init__(self, answer=None):
        self.puts, self.ends, self.answer = [], 0, answer

    def put(self, token):
        self.puts.append(token)
        return self.answer

    def end(self):
        self.ends += 1


# Against transformers


@pytest.mark.parametrize("bins", [80, 128])
def test_log_mel_equals_transformers(bins):
    from transformers import WhisperFeatureExtractor

    for audio in (SPEECH, noise(30), noise(399 / RATE)):
        expected = WhisperFeatureExtractor(bins)(audio, sampling_rate=RATE).input_features[0].T
        features = np.frombuffer(_core.log_mel(audio.tobytes(), bins, 3000), np.float32).reshape(3000, bins)
        np.testing.assert_allclose(features, expected, atol=2e-4)


def test_f32_gives_the_tokens_of_transformers(whisper_folder):
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    reference = WhisperForConditionalGeneration.from_pretrained(whisper_folder)
    audio = SPEECH[: 15 * RATE // 2] + noise(7.5, 0.05)  # hard enough that beams have choices to make
    features = WhisperFeatureExtractor()(audio, sampling_rate=RATE, return_tensors="pt").input_features
    with vs.WhisperPipeline(whisper_folder, weights="f32") as asr:
        for options in ({}, {"num_beams": 3, "language": "en"}):
            expected = reference.generate(features, **options)[0].tolist()
            assert asr.generate(audio, **options).tokens == [token for token in expected if token < 50257]


# Text and times


def test_a_clip_gives_its_sentences_with_their_times(short):
    assert words_of(short.text) == WORDS
    assert (short.language, short.duration, short.status) == ("en", len(SPEECH) / RATE, vs.GenerationStatus.FINISHED)
    assert short.language_probability > 0.9
    assert (str(short), short.texts) == (short.text, [short.text])
    np.testing.assert_allclose([(s.start, s.end) for s in short.segments], SENTENCES, atol=0.2)
    assert all(s.language == "en" and -1 < s.avg_logprob < 0 and s.no_speech_prob < 0.3 for s in short.segments)
    assert pickle.loads(pickle.dumps(short)) == short
    assert_well_formed(short)


def test_subtitles_use_word_times_that_were_not_asked_for(asr, short):
    plain = asr.generate(WEATHER)
    assert not any(segment.words for segment in plain.segments)
    assert plain.render("srt") == short.render("srt")


@pytest.mark.parametrize("seconds", [5, 300])
@pytest.mark.parametrize("sound", [silence, noise, tone])
def test_a1_steady_sounds_give_no_text_and_cost_no_step(asr, sound, seconds):
    wait_until_idle(asr)
    steps = asr.get_metrics().steps
    transcript = asr.generate(sound(seconds))
    assert (transcript.text, transcript.segments, transcript.duration) == ("", [], seconds)
    assert asr.get_metrics().steps == steps


def test_a1_sounds_that_are_not_steady_give_no_text_either(asr):
    beeps = np.tile(np.concatenate([tone(0.3, 1000), silence(0.7)]), 5)
    bursts = np.tile(np.concatenate([noise(0.5), silence(0.5)]), 5)
    pieces = []
    transcripts = asr.generate([beeps, bursts, music(5)], streamer=[pieces.append] * 3)
    assert ([transcript.text for transcript in transcripts], pieces) == (["", "", ""], [])


def test_a1_speech_after_minutes_of_nothing_keeps_its_time(asr):
    transcript = asr.generate(np.concatenate([GREETING, silence(100), noise(60), tone(60), SPEECH[3 * RATE :]]))
    assert words_of(transcript.text) == WORDS
    expected = np.add(SENTENCES, [[0], [220], [220]])
    np.testing.assert_allclose([(s.start, s.end) for s in transcript.segments], expected, atol=0.2)


def test_a2_a_speaker_who_repeats_is_no_loop(asr):
    assert words_of(asr.generate(np.tile(GREETING, 6)).text) == WORDS[:7] * 6


@pytest.mark.parametrize("samples", [0, 399, 4800, 30 * RATE, 30 * RATE + 160])
def test_a3_lengths_at_the_edges(asr, samples):
    audio = np.concatenate([silence(20), SPEECH])[-samples:] if samples > RATE else SPEECH[RATE // 8 :][:samples]
    transcript = asr.generate(audio, word_timestamps=True)
    assert transcript.duration == samples / RATE
    assert words_of(transcript.text) in ([WORDS] if samples > RATE else [[], ["good"]])
    assert_well_formed(transcript)


def test_a4_a_long_recording_is_in_order(asr, long):
    assert words_of(long.text) == WORDS + WORDS[7:] + WORDS[:7] + WORDS[22:]
    assert asr.get_tokenizer().decode(long.tokens) == long.text
    assert_well_formed(long)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_a5_no_word_is_lost_or_doubled_where_there_is_no_pause(asr, short, gain):
    spoken = [word for segment in short.segments for word in segment.words]
    starts = [max(word.start - 0.06, before.end) for before, word in itertools.pairwise([vs.Word(0, 0, ""), *spoken])]
    spans = zip(starts, (word.end for word in spoken), strict=True)
    breathless = np.concatenate([SPEECH[round(start * RATE) : round(end * RATE)] for start, end in spans])
    transcript = asr.generate(gain * np.tile(breathless, 4), word_timestamps=True)
    assert transcript.duration > 40 and words_of(transcript.text) == 4 * WORDS
    assert_well_formed(transcript)


@pytest.mark.parametrize("gains", [(1, 0.01), (0.01, 1)])
def test_a5_a_quiet_speaker_beside_a_loud_one_is_heard(asr, gains):
    turns = np.split(SPEECH, [15 * RATE // 2])
    transcript = asr.generate(np.concatenate([gain * turn for gain, turn in zip(gains, turns, strict=True)]))
    assert words_of(transcript.text) == WORDS
    assert_well_formed(transcript)


def test_a6_a7_every_kind_of_input_in_one_batch(asr):
    data = encode(GREETING, "mp4", "aac", picture="video")
    inputs = [data, io.BytesIO(data), (GREETING * 32767).astype(np.int16), np.stack([GREETING] * 2), GREETING.tolist()]
    assert [words_of(transcript.text) for transcript in asr.generate(inputs)] == [WORDS[:7]] * 5
    assert words_of(asr.generate(np.repeat(GREETING, 3), sample_rate=48000).text) == WORDS[:7]


def test_a8_damage_warns_and_a_bad_input_fails_alone(asr):
    cut = WEATHER.read_bytes()[: 2 * len(GREETING)]
    with pytest.warns(UserWarning, match="cut short"):
        good, bad = asr.generate([cut, b"no audio"], return_exceptions=True)
    assert (words_of(good.text), len(good.warnings), type(bad)) == (WORDS[:7], 1, vs.AudioError)
    with pytest.warns(UserWarning, match="cut short"):
        list(asr.stream(cut))


def test_a9_times_are_on_the_timeline_of_the_file(asr):
    (segment,) = asr.generate(encode(GREETING, "matroska", "flac", start=50, picture="video")).segments
    assert (segment.start - 50, segment.end - 50) == pytest.approx(SENTENCES[0], abs=0.2)


def test_a10_neither_earlier_nor_simultaneous_requests_show(asr, short):
    asr.generate(GREETING, language="de", initial_prompt="ALLES IN GROSSBUCHSTABEN")
    assert asr.generate([GREETING, WEATHER, music(3)], word_timestamps=True)[1] == short


def test_a11_three_hours_are_read_only_as_they_are_needed(asr):
    class ThreeHours:
        header = encode(silence(1), "wav", "pcm_s16le")[:36] + b"data" + b"\xff" * 4
        pcm = (SPEECH * 32767).astype("<i2").tobytes()
        taken = 0

        def read(self, size):
            data = self.pcm[(self.taken - 44) % len(self.pcm) :][:size] if self.taken else self.header
            self.taken += len(data)
            return data if self.taken < 3 * 3600 * 2 * RATE else b""

    file = ThreeHours()
    with asr.stream(file) as stream:
        assert words_of(next(stream).text) == WORDS[:7]
        assert file.taken < 6 * 60 * 2 * RATE
    wait_until_idle(asr)


@pytest.mark.parametrize("opening", [silence(40), music(12), music(45)], ids=["silence", "jingle", "music"])
def test_a12_the_language_comes_from_speech(asr, speech, opening):
    transcript = asr.generate(np.concatenate([opening, samples_of(speech / "multilingual" / "fleurs-de-003.ogg")]))
    assert transcript.language == "de"
    assert "Männer und Frauen" in transcript.text
    assert transcript.segments[0].start >= len(opening) / RATE


def test_recordings_in_every_format_and_language(asr, speech):
    expected = {}
    for folder in (speech / "formats", speech / "multilingual"):
        with (folder / "manifest.tsv").open(newline="", encoding="utf-8") as manifest:
            expected |= {folder / r["file"]: r.get("language", "en") for r in csv.DictReader(manifest, delimiter="\t")}
    transcripts = dict(zip(expected, asr.generate(list(expected), word_timestamps=True), strict=True))
    assert {path: transcript.language for path, transcript in transcripts.items()} == expected
    for transcript in transcripts.values():
        assert_well_formed(transcript)
        assert max(len(word.text) for segment in transcript.segments for word in segment.words) < (
            9 if transcript.language in ("ja", "zh") else 30
        )


# Options


def test_translation_and_the_spellings_of_a_language(asr, speech):
    path = speech / "multilingual" / "fleurs-de-003.ogg"
    configs = [vs.WhisperGenerationConfig(language=name, task="translate") for name in ("de", "German", "<|de|>")]
    first, *others = asr.generate([path] * 3, configs)
    assert " and women " in first.text and first.language == "de"
    assert others == [first, first]


def test_detection_chooses_among_the_languages_that_are_listed(asr, speech):
    german = speech / "multilingual" / "fleurs-de-003.ogg"
    assert [each.language for each in asr.generate([german, WEATHER], language=["en", "German"])] == ["de", "en"]
    assert asr.generate(german, language=["nl", "ja"]).language == "nl"


def test_the_vads_threshold_decides_what_reaches_the_model(asr):
    assert asr.generate(WEATHER, vad_threshold=1).text == ""
    for threshold in None, 0:
        assert asr.generate(noise(2), vad_threshold=threshold).perf_metrics.num_input_tokens > 0
        assert words_of(asr.generate(WEATHER, vad_threshold=threshold).text) == WORDS


def test_a_segment_names_its_model_also_once_it_is_saved(short, whisper_folder):
    loaded = vs.Transcript.load(io.BytesIO(short.render("json").encode()))
    assert {segment.model for segment in loaded.segments} == {short.model} == {str(whisper_folder)}


def test_hints_apply_to_every_window(asr, long):
    hinted = asr.generate(LONG, initial_prompt="and so on " * 200, hotwords=["Northe", "Isle"])
    assert hinted.perf_metrics.num_input_tokens == 2 * (1 + 223 + 4)
    assert long.perf_metrics.num_input_tokens == 2 * 4
    assert "Coste" in asr.generate(GREETING, hotwords="Welcome to the Coste, Hotel Coste").text


def test_max_new_tokens_ends_a_window(asr, short):
    handle = asr.submit(WEATHER, max_new_tokens=5)
    assert handle.result().tokens == short.tokens[:5]
    assert handle.request_status is vs.RequestStatus.LENGTH_CAPPED


@pytest.mark.parametrize(
    "options",
    [
        {"language": "Klingon"},
        {"language": "yue"},
        {"task": "sing"},
        {"temperature": -1},
        {"temperature": 0.5, "num_beams": 2},
        {"num_beams": 0},
        {"language": []},
        {"language": ["en", "Klingon"]},
        {"language": ["en", 3]},
        {"vad_threshold": 1.5},
        {"no_speech_threshold": 2},
        {"logprob_threshold": "low"},
        {"initial_prompt": "\ud800"},
        {"hotwords": "word " * 300},
        {"sample_rate": -1},
    ],
)
def test_a_bad_option_is_named(asr, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        asr.submit(GREETING, **options)


def test_an_unknown_option_suggests_the_nearest(asr):
    with pytest.raises(TypeError, match="word_timestamps"):
        asr.generate(GREETING, word_timestamp=True)


# Exact streaming


def test_a_clip_streams_token_by_token_and_long_audio_by_window(asr, short, long):
    streamers = [Collector(), Collector()]
    assert asr.generate([WEATHER, LONG], streamer=streamers, word_timestamps=True) == [short, long]
    assert streamers[0].puts == short.tokens
    first, second = streamers[1].puts
    assert first + second == long.tokens
    assert [streamer.ends for streamer in streamers] == [1, 1]


def test_beams_stream_what_they_end_with(asr):
    pieces = []
    transcript = asr.generate(GREETING, streamer=pieces.append, num_beams=3, word_timestamps=True)
    assert "".join(pieces) == transcript.text and words_of(transcript.text) == WORDS[:7]
    assert (transcript.segments[0].start, transcript.segments[-1].end) == pytest.approx(SENTENCES[0], abs=0.2)


@pytest.mark.parametrize(("audio", "answer", "delay"), [(SPEECH, STOP, 0), (SPEECH, CANCEL, 0.05), (LONG, STOP, 0)])
def test_the_transcript_ends_with_the_piece_that_answered(asr, short, audio, answer, delay):
    pieces = []

    def take(piece):
        pieces.append(piece)
        time.sleep(delay)
        return answer if len(pieces) == 11 else None

    transcript = asr.generate(audio, streamer=take, word_timestamps=True)
    assert (len(pieces), "".join(pieces), transcript.status.name) == (11, transcript.text, answer.name)
    assert len(transcript.tokens) == 11
    assert 3.2 < transcript.segments[-1].end < 4.2
    assert_well_formed(transcript)


def test_a_streamer_that_raises_cancels_the_request(asr):
    def broken(piece):
        raise LookupError(piece)

    with pytest.raises(LookupError, match="Good"):
        asr.generate(LONG, streamer=broken)
    wait_until_idle(asr)


def test_a_chunk_streamer_still_works(asr, long):
    class Chunks(vs.ChunkStreamerBase):
        def put_chunk(self, tokens):
            chunks.append(tokens)
            return True

    chunks = []
    with pytest.warns(DeprecationWarning):
        transcript = asr.generate(LONG, streamer=Chunks())
    assert chunks == [transcript.tokens] and transcript.tokens == long.tokens[: len(chunks[0])]


def test_a_stream_gives_segments_and_a_stop_keeps_them(asr, short):
    async def collect():
        return [segment async for segment in asr.stream(WEATHER, word_timestamps=True)]

    assert asyncio.run(collect()) == short.segments
    stream = asr.stream(WEATHER, word_timestamps=True)
    first = next(stream)
    stream.stop()
    assert (list(stream), stream.result().segments, stream.result().text) == ([], [first], first.text)


def test_b5_a_clip_does_not_wait_for_a_long_recording(asr):
    hour = asr.submit(np.tile(SPEECH, 70))
    assert words_of(asr.generate(GREETING).text) == WORDS[:7]
    text = "".join(output.text for output in hour.read())
    assert hour.get_status() is vs.GenerationStatus.RUNNING
    hour.stop()
    assert hour.result().text == text + "".join(output.text for output in hour.read_all())
    wait_until_idle(asr)


def test_s7_the_interpreter_exits_in_the_middle_of_everything(whisper_folder):
    program = f"""
import vinostream as vs
asr = vs.WhisperPipeline({str(whisper_folder)!r})
live = asr.live()
live.feed(open({str(WEATHER)!r}, "rb").read())
handles = [asr.submit({str(WEATHER)!r}) for _ in range(40)]
stream = asr.stream({str(WEATHER)!r})
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, b"")
