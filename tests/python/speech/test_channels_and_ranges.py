"""Ranges, tracks and channels through the pipeline's verbs."""

import asyncio
import io
import json
import os
import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER, WEATHER_TEXT, Pipe, encode_tracks, on_channels, silence, weather, words_of

SPEECH, WORDS = weather(), words_of(WEATHER_TEXT)
GREETING, FORECAST = SPEECH[: 3 * RATE], SPEECH[3 * RATE : 15 * RATE // 2]
CALL = on_channels([(0, GREETING), (6, GREETING)], [(2, 0.05 * FORECAST)])
CALL_FILE = encode_tracks("wav", "pcm_f32le", CALL)
STOP, CANCEL, FINISHED = vs.GenerationStatus.STOP, vs.GenerationStatus.CANCEL, vs.GenerationStatus.FINISHED
SPLIT = {"channels": "split", "word_timestamps": True}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def whole(asr):
    return asr.generate(CALL, **SPLIT)


@pytest.fixture
def quiet_pipe():
    reader, writer = os.pipe()
    with io.FileIO(reader) as pipe:
        yield pipe
        os.close(writer)


class Collector(vs.StreamerBase):
    def __init__(self, answer=lambda tokens: None):
        self.tokens, self.ends, self.answer = [], 0, answer

    def put(self, token):
        self.tokens += token if isinstance(token, list) else [token]
        return self.answer(self.tokens)

    def end(self):
        self.ends += 1


def test_a_range_keeps_the_files_timeline(asr):
    transcript = asr.generate(WEATHER, start=3, end=7.5, word_timestamps=True)
    (segment,) = transcript.segments
    assert words_of(segment.text) == WORDS[7:22] and transcript.duration == 7.5
    assert 3 <= segment.start == segment.words[0].start < 3.5 and 6.7 < segment.end == segment.words[-1].end <= 7.5
    assert list(asr.stream(SPEECH, vs.WhisperGenerationConfig(start=3, end=7.5, word_timestamps=True))) == [segment]


def test_a_silent_default_track_points_to_the_other(asr):
    data = encode_tracks("matroska", "flac", silence(3), GREETING)
    for options in ({}, SPLIT):
        with pytest.warns(UserWarning, match="track=1"):
            transcript = asr.generate(data, **options)
        assert transcript.text == "" and len(transcript.warnings) == 1
    assert asr.generate(data, track=0).warnings == []
    assert words_of(asr.generate(data, track=1).text) == WORDS[:7]


def test_a_mix_keeps_the_quiet_speaker_and_points_to_split(asr):
    with pytest.warns(UserWarning, match='channels="split"'):
        transcript = asr.generate(on_channels([(0, FORECAST)], [(5, 0.05 * GREETING)]))
    assert words_of(transcript.text) == WORDS[7:22] + WORDS[:7]


def test_split_gives_each_channel_by_itself_in_time_order(asr, whole):
    said = [(segment.speaker, words_of(segment.text)) for segment in whole.segments]
    assert said == [("1", WORDS[:7]), ("2", WORDS[7:22]), ("1", WORDS[:7])]
    assert whole.text == "".join(segment.text for segment in whole.segments) == asr.get_tokenizer().decode(whole.tokens)
    assert (whole.language, whole.duration, whole.status) == ("en", 9, FINISHED)
    (alone,) = asr.generate(CALL, channels=1, word_timestamps=True).segments
    assert alone.speaker is None and [replace(word, speaker="2") for word in alone.words] == whole.segments[1].words
    assert pickle.loads(pickle.dumps(whole)) == whole


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_a_split_stream_of_any_file_gives_the_same(asr, whole, kind):
    stream = asr.stream(kind(CALL_FILE), **SPLIT)
    assert isinstance(stream, vs.Stream) and list(stream) == whole.segments
    stream.stop()
    assert stream.result() == whole


@pytest.mark.parametrize("status", [STOP, CANCEL])
def test_a_split_stream_ends_with_what_it_yielded(asr, whole, status):
    stream = asr.stream(CALL, **SPLIT)
    first = next(stream)
    stream.stop() if status == STOP else stream.cancel()
    result = stream.result()
    assert list(stream) == [] and result.segments == [first] == whole.segments[:1]
    assert (result.text, result.tokens, result.status) == (first.text, first.tokens, status)


def test_streamers_of_a_split_batch_get_exactly_their_results(asr, whole):
    pieces = []

    def until_weather(piece):
        pieces.append(piece)
        return piece == " weather"

    everything, three = Collector(), Collector(lambda tokens: vs.StreamingStatus.CANCEL if len(tokens) == 3 else None)
    configs = [vs.WhisperGenerationConfig(**SPLIT)] * 2 + [vs.WhisperGenerationConfig(channels=0)] * 2
    streamers = [everything, until_weather, three, unfed := Collector()]
    full, stopped, cancelled, error = asr.generate([CALL, CALL, CALL, b"x"], configs, streamers, return_exceptions=True)

    assert full == whole and everything.tokens == whole.tokens
    assert (stopped.text, stopped.status) == ("".join(pieces), STOP) and stopped.text.endswith("The weather")
    assert asr.get_tokenizer().decode(stopped.tokens) == stopped.text
    assert (stopped.segments[-1].speaker, stopped.segments[-1].words) == ("2", whole.segments[1].words[:2])
    assert (cancelled.tokens, cancelled.status, cancelled.segments[0].speaker) == (three.tokens, CANCEL, None)
    assert len(three.tokens) == 3 and isinstance(error, vs.AudioError)
    assert everything.ends == three.ends == unfed.ends == 1


def test_a_streamers_exception_ends_a_split_batch(asr, quiet_pipe):
    waiting, failing = Collector(), Collector(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        asr.generate([quiet_pipe, GREETING], streamer=[waiting, failing], **SPLIT)
    assert (waiting.ends, failing.ends, len(failing.tokens)) == (1, 1, 1)


def test_a_split_request_under_asyncio(asr, whole):
    async def both():
        handle = asr.submit(CALL, **SPLIT)
        segments = [segment async for segment in asr.stream(CALL, **SPLIT)]
        return segments, [output async for outputs in handle for output in outputs], await handle, handle

    segments, outputs, result, handle = asyncio.run(both())
    assert segments == whole.segments and result == whole and handle.read() == []
    assert "".join(output.text for output in outputs) == whole.text
    assert sum(len(output.log_probs) for output in outputs) == len(whole.tokens)
    assert handle.request_status == vs.RequestStatus.COMPLETED


def test_cancelling_a_task_in_the_body_of_its_loop_cancels_its_split_stream(asr):
    async def cancel_itself(stream):
        async for _ in stream:
            asyncio.current_task().cancel()
            await asyncio.sleep(0)

    stream = asr.stream(CALL, **SPLIT)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_itself(stream))
    assert (stream.result().status, len(stream.result().segments)) == (CANCEL, 1)


@pytest.mark.parametrize("how", ["stop", "drop", "task"])
def test_a_split_request_that_waits_for_its_input_ends_at_once(asr, quiet_pipe, how):
    handle = asr.submit(quiet_pipe, **SPLIT)
    with pytest.raises(TimeoutError):
        handle.read(timeout=0.01)
    if how == "stop":
        threading.Timer(0.01, handle.stop).start()
        assert handle.result().status == STOP
    elif how == "task":
        with pytest.raises(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(handle, 0.01))
        assert handle.is_cancelled()
    del handle
    assert asr.get_metrics().requests == 0


def test_closing_the_pipeline_cancels_a_split_request(whisper_folder, quiet_pipe):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        handle = pipeline.submit(quiet_pipe, **SPLIT)
    assert handle.result().status == CANCEL


def test_a_split_file_fails_and_warns_once_as_any_other(asr):
    with pytest.raises(vs.AudioError, match="not audio"):
        list(asr.stream(Pipe(b"Dear diary" * 99), **SPLIT))
    with pytest.warns(UserWarning, match="cut short") as caught:
        transcript = asr.generate(
            encode_tracks("wav", "pcm_s16le", np.zeros_like(CALL))[:50000], None, Collector(), **SPLIT
        )
    assert len(caught) == len(transcript.warnings) == 1 and caught[0].filename == __file__


def test_live_audio_has_no_parts_to_choose(asr):
    with pytest.raises(ValueError, match=r"channels.*live"):
        asr.live(channels="split")


@pytest.mark.parametrize(
    "saved", [{"language": "german", "task": "translate"}, {"forced_decoder_ids": [[1, 50261], [2, 50358], [3, 50363]]}]
)
def test_a_fine_tunes_language_and_task_are_its_defaults(whisper_folder, tmp_path, saved):
    for file in whisper_folder.iterdir():
        if file.name != "generation_config.json":
            (tmp_path / file.name).symlink_to(file)
    settings = json.loads((whisper_folder / "generation_config.json").read_text())
    (tmp_path / "generation_config.json").write_text(json.dumps(settings | saved))
    with vs.WhisperPipeline(tmp_path) as pipeline:
        assert pipeline.get_generation_config().task == "translate"
        assert pipeline.generate(silence(1)).language == "de"
        assert pipeline.generate(silence(1), language="fr").language == "fr"


def test_a_model_with_a_cut_down_decoder_warns_that_it_cannot_translate(whisper_folder, tmp_path, asr):
    for file in whisper_folder.iterdir():
        if file.name not in ("config.json", "generation_config.json"):
            (tmp_path / file.name).symlink_to(file)
    config = json.loads((whisper_folder / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"decoder_layers": 1}))
    with vs.WhisperPipeline(tmp_path) as pipeline:
        assert pipeline.generate(silence(1)).warnings == asr.generate(silence(1), task="translate").warnings == []
        with pytest.warns(UserWarning, match="not trained"):
            assert "not trained" in pipeline.generate(silence(1), task="translate").warnings[0]
