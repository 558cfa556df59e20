"""Ranges, tracks and channels give the samples that they name."""

import io
import os
import threading
import tracemalloc
import wave

import av
import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, Pipe, encode, encode_tracks, noise, silence, tone, weather
from vinostream._audio import open_audio

SPEECH = weather()
STEREO = np.stack([SPEECH[: 2 * RATE], tone(2)])
SPLIT = vs.WhisperGenerationConfig(channels="split")


def read(source, **selection):
    audio = open_audio(source, selection=vs.WhisperGenerationConfig(**selection))
    return np.concatenate([silence(0), *audio.blocks]), audio.warnings


def lag(samples, expected):
    """In seconds, for samples that are the expected ones but for that."""
    size = 2 * len(expected)
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(expected, size).conj(), size)
    assert match.max() / (expected @ expected) == pytest.approx(1, abs=0.1)
    return min(match.argmax(), size - match.argmax()) / RATE


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("wav", "pcm_s16le", {"rate": 44100}),
        ("flac", "flac", {}),
        ("mp3", "libmp3lame", {"picture": "cover"}),
        ("adts", "aac", {}),
        ("ogg", "libopus", {}),
        ("webm", "libopus", {}),
        ("mp4", "aac", {"picture": "video", "start": 2}),
        ("matroska", "flac", {"picture": "video", "start": 2}),
        ("mpegts", "mp2", {"picture": "video", "start": 2}),
    ],
)
def test_a_range_is_that_part_of_the_whole(format, codec, options):
    data = encode(SPEECH[: 8 * RATE], format, codec, **options)
    whole, _ = read(data)
    for start in [0.3, 1.2, *np.random.default_rng(0).uniform(2, 5.5, 3).round(2)]:
        for source in (data, Pipe(data)):
            samples, warnings = read(source, start=start, end=start + 2.25)
            assert (len(samples), warnings) == (2.25 * RATE, [])
            assert lag(samples, whole[round(start * RATE) :][: len(samples)]) < 0.005
    assert len(read(data, start=6, end=1000)[0]) == pytest.approx(len(whole) - 6 * RATE, abs=80)


def test_a_range_of_joined_streams_counts_on_over_their_clocks():
    data = b"".join(encode(part, "mpegts", "mp2") for part in (tone(4), SPEECH[: 4 * RATE]))
    assert lag(read(data, start=5, end=7)[0], read(data)[0][5 * RATE : 7 * RATE]) < 0.005


def test_a_range_of_an_array():
    np.testing.assert_array_equal(read(STEREO, start=0.5, end=1.25, channels=0)[0], SPEECH[8000:20000])


@pytest.mark.parametrize(("format", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("matroska", "flac")])
def test_a_range_reads_little_of_the_file(format, codec):
    class Counting(io.BytesIO):
        count = 0

        def read(self, size):
            data = super().read(size)
            self.count += len(data)
            return data

    file = Counting(encode(noise(300), format, codec))
    assert len(read(file, start=200, end=201)[0]) == RATE
    assert file.count < len(file.getvalue()) / 4


def test_a_range_of_a_pipe_decodes_little_before_it(monkeypatch):
    resampled = []
    monkeypatch.setattr("vinostream._audio.pcm.Resampler.push", lambda _, frame: resampled.append(frame) or iter(()))
    with pytest.raises(vs.AudioError):  # since nothing comes out
        read(Pipe(encode(SPEECH, "mp3", "libmp3lame")), start=13.4)
    assert 0 < sum(frame.samples for frame in resampled if isinstance(frame, av.AudioFrame)) < RATE


def test_a_track_and_a_channel_are_chosen_by_number():
    data = encode_tracks("matroska", "flac", silence(2), STEREO)
    assert not read(data)[0].any()
    for channel in (0, 1):
        np.testing.assert_allclose(read(data, track=1, channels=channel)[0], STEREO[channel], atol=1e-4)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"track": 1}, "track=1 is not there: it has 1 audio track"),
        ({"channels": 2}, "channels=2 is not there: it has 2 channels, numbered 0 to 1"),
        ({"start": 2}, r"start=2 is past the end: its sound lasts 2\.00 s"),
        ({"start": 1e6}, r"past the end: its sound lasts 2\.00 s"),
        ({"start": 1.5, "end": 1}, r"start=1\.5 to end=1 is empty: its sound lasts 2\.00 s"),
        ({"end": 0}, "is empty"),
    ],
    ids=str,
)
def test_what_is_not_there_is_an_error_that_says_what_is(selection, message):
    data = encode_tracks("wav", "pcm_s16le", STEREO)
    for source in (STEREO, data, encode_tracks("flac", "flac", STEREO)):
        with pytest.raises(vs.AudioError, match=message) as raised:
            open_audio(source, selection=vs.WhisperGenerationConfig(**selection))
        assert isinstance(raised.value, ValueError)
    with pytest.raises(vs.AudioError, match=message.removesuffix(r": its sound lasts 2\.00 s")):
        read(Pipe(data), **selection)


@pytest.mark.parametrize(
    "selection",
    [{"start": -1}, {"start": "1:30"}, {"end": float("nan")}, {"start": float("inf")}, {"track": True}, {"track": 0.5}]
    + [{"channels": value} for value in (-1, "left", "0", None, True)],
    ids=str,
)
def test_a_bad_value_is_named(selection):
    with pytest.raises(ValueError, match=f"^{next(iter(selection))} must"):
        vs.WhisperGenerationConfig(**selection).validate()


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_channels_are_read_at_their_own_pace_in_little_memory(kind):
    stereo = np.stack([noise(120), tone(120)])
    channels = open_audio(kind(encode_tracks("wav", "pcm_f32le", stereo)), selection=SPLIT).split()
    tracemalloc.start()
    try:
        for blocks, expected in zip(channels, stereo, strict=True):
            assert all(map(np.array_equal, blocks, expected.reshape(-1, RATE)))
        assert tracemalloc.get_traced_memory()[1] < stereo.nbytes / 10
    finally:
        tracemalloc.stop()


def test_a_named_pipe_is_split_and_its_failure_reaches_the_reader(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    data = encode_tracks("mp4", "alac", STEREO)
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    for blocks, expected in zip(open_audio(tmp_path / "pipe", selection=SPLIT).split(), STEREO, strict=True):
        np.testing.assert_allclose(np.concatenate(list(blocks))[: 2 * RATE], expected, atol=1e-4)

    class Failing:
        def read(self, size):
            return b"RIFF\0\0\0\0" if size == 8 else os.read(-1, size)

    with pytest.raises(vs.AudioError, match="Bad file descriptor"):
        open_audio(Failing(), selection=SPLIT).split()


def test_a_file_is_read_once_however_many_channels_are_split():
    class Counting(io.BytesIO):
        taken = 0

        def read(self, size):
            data = super().read(size)
            self.taken += len(data)
            return data

    samples = np.random.default_rng(0).integers(-9999, 9999, (8 * RATE, 32), np.int16)
    with wave.open(file := Counting(), "wb") as writer:
        writer.setparams((32, 2, RATE, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    file.seek(0)
    audio = open_audio(file, selection=SPLIT)
    file.taken = 0
    for blocks, expected in zip(audio.split(), samples.T, strict=True):
        np.testing.assert_array_equal(np.concatenate(list(blocks)) * 32768, expected)
    assert file.taken < 2 * samples.nbytes
