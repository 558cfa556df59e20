"""Every kind of input gives the same samples at the same times. No model is needed for that."""

import contextlib
import io
import os
import socket
import threading

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, encode, silence, tone, weather
from vinostream._audio import open_audio

SPEECH = weather()


def read(source, sample_rate=None):
    audio = open_audio(source, sample_rate)
    return np.concatenate([silence(0), *audio.blocks]), audio.warnings


def assert_holds_speech(samples, at=0.0, part=slice(1 * RATE, 3 * RATE), tolerance=0.15):
    """`part` of the speech is where it belongs if the speech starts `at` seconds in, and at its true level."""
    expected = SPEECH[part]
    first = max(0, round((at - tolerance) * RATE) + part.start)
    around = samples[first : round((at + tolerance) * RATE) + part.stop]
    size = len(around) + len(expected)
    match = np.fft.irfft(np.fft.rfft(around, size) * np.fft.rfft(expected, size).conj(), size)
    assert match[: len(around) - len(expected) + 1].max() / (expected @ expected) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "array",
    [
        SPEECH.astype(np.float64),
        (SPEECH * 32768).astype(np.int16),
        (SPEECH * 32768).astype(">i2"),
        (SPEECH * 2**31).astype(np.int32),
        SPEECH[None],
        np.stack([SPEECH, SPEECH]),
        np.stack([SPEECH, SPEECH], axis=1),
        np.stack([0 * SPEECH, SPEECH], axis=1),
        np.stack([SPEECH, -SPEECH], axis=1),
        SPEECH.tolist(),
    ],
    ids=range(10),
)
def test_a6_arrays_are_converted(array):
    np.testing.assert_allclose(read(array)[0], SPEECH, atol=1e-6)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_a6_arrays_are_resampled(rate):
    samples, _ = read(0.3 * np.sin(2 * np.pi * 440 / rate * np.arange(9 * rate)), rate)
    assert len(samples) == 9 * RATE
    np.testing.assert_allclose(samples[100:-100], tone(9)[100:-100], atol=2e-3)


@pytest.mark.parametrize(
    ("array", "rate", "cause"),
    [
        (np.array([0, np.nan]), None, "NaN"),
        (np.array([0, -np.inf]), None, "infinity"),
        (SPEECH * 32768, None, "range"),
        (np.zeros(9, np.complex64), None, "dtype"),
        (np.zeros((2, 2, 9)), None, "shape"),
        (np.zeros((80, 3000)), None, "shape"),
        (SPEECH, 0, "sample_rate"),
        (SPEECH, 16000.5, "sample_rate"),
        (SPEECH, float("nan"), "sample_rate"),
    ],
)
def test_a6_bad_arrays_name_the_cause(array, rate, cause):
    with pytest.raises(ValueError, match=cause):
        open_audio(array, rate)


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("wav", "pcm_mulaw", {}),
        ("wav", "pcm_s24le", {"rate": 44100, "layout": "stereo"}),
        ("wav", "pcm_f32le", {}),
        ("wav", "pcm_s16le", {"layout": "5.1"}),
        ("flac", "flac", {"layout": "7.1"}),
        ("mp4", "aac", {"picture": "video"}),
        ("mp3", "libmp3lame", {"picture": "cover"}),
        ("ogg", "libopus", {"rate": 48000}),
        ("adts", "aac", {}),
        ("webm", "libopus", {}),
    ],
)
def test_a7_every_encoding_from_a_misnamed_file_and_from_a_pipe(format, codec, options, tmp_path):
    data = encode(SPEECH[: 4 * RATE], format, codec, **options)
    (tmp_path / "talk.txt").write_bytes(data)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    for name in ["talk.txt", "pipe"]:
        samples, warnings = read(tmp_path / name)
        assert_holds_speech(samples)
        assert warnings == []


def test_a7_tags_that_are_not_utf8():
    data = encode(SPEECH, "wav", "pcm_s16le", tags={"title": "cafe-cafe"}).replace(b"cafe-cafe", b"caf\xe9-caf\xff")
    assert_holds_speech(read(data)[0])


@pytest.mark.parametrize("length", [0, 0xFFFFFFFF])
def test_a7_a_wav_header_that_was_never_completed(length):
    data = bytearray(encode(SPEECH, "wav", "pcm_s16le"))
    for at in (4, data.index(b"data") + 4):
        data[at : at + 4] = length.to_bytes(4, "little")
    samples, warnings = read(data)
    assert (len(samples), warnings) == (len(SPEECH), [])


def test_a_file_is_read_from_where_it_stands():
    file = io.BytesIO(b"preamble" + encode(SPEECH, "flac", "flac"))
    file.read(8)
    assert_holds_speech(read(file)[0])


CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "ogg": "libopus", "matroska": "flac", "adts": "aac"}


@pytest.mark.parametrize("format", CODECS)
def test_a8_a_file_cut_short_gives_what_is_there(format):
    data = encode(SPEECH, format, CODECS[format])
    samples, warnings = read(data[: len(data) // 2])
    assert_holds_speech(samples)
    assert warnings


@pytest.mark.parametrize("format", ["flac", "mp3", "ogg", "adts"])
@pytest.mark.parametrize("filler", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "noise"])
def test_a8_sound_after_damage_keeps_its_time(format, filler):
    data = encode(SPEECH, format, CODECS[format])
    begin, end = len(data) * 4 // 10, len(data) * 5 // 10
    samples, warnings = read(data[:begin] + filler(end - begin) + data[end:])
    assert_holds_speech(samples, part=slice(11 * RATE, 12 * RATE), tolerance=0.3)
    assert warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"Dear diary,\n" * 200, "not audio"),
        (encode(None, "mp4", None, picture="video"), "no audio stream"),
    ],
    ids=["missing", "empty", "text", "mute"],
)
def test_a8_unreadable_files_are_named_with_the_cause(content, cause, tmp_path):
    path = tmp_path / "talk.mp3"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(vs.AudioError, match=rf"talk\.mp3: .*{cause}"):
        open_audio(path)


def test_a_failing_file_is_an_error_and_not_an_early_end():
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > 200_000:
                raise OSError("the disk is gone")
            return super().read(size)

    with pytest.raises(vs.AudioError, match="the disk is gone"):
        read(Failing(encode(SPEECH, "wav", "pcm_s16le")))


def test_random_damage_gives_sound_or_an_audio_error():
    random = np.random.default_rng(0)
    for format, codec in CODECS.items():
        whole = encode(SPEECH[:RATE], format, codec)
        for _ in range(15):
            data = bytearray(whole)
            for at in random.integers(0, random.choice([60, 600, len(data)]), 4):
                data[at] = random.integers(256)
            with contextlib.suppress(vs.AudioError):
                assert all(np.isfinite(block).all() for block in open_audio(data).blocks)


@pytest.mark.parametrize(
    ("format", "codec", "picture"),
    [("matroska", "flac", "video"), ("matroska", "flac", None), ("mp4", "aac", "video"), ("mpegts", "mp2", "video")],
)
def test_a9_audio_that_starts_late(format, codec, picture):
    samples, warnings = read(encode(SPEECH[: 4 * RATE], format, codec, start=2, picture=picture))
    assert_holds_speech(samples, at=2)
    assert warnings == []


def test_a9_a_sample_rate_that_changes():
    samples, _ = read(encode(silence(4), "adts", "aac", rate=44100, layout="stereo") + encode(SPEECH, "adts", "aac"))
    assert_holds_speech(samples, at=4, part=slice(11 * RATE, 12 * RATE))


def test_a14_nothing_but_the_given_bytes_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.mp3").write_bytes(encode(SPEECH[:RATE], "mp3", "libmp3lame"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/secret.mp3"
        playlists = ["ffconcat version 1.0\nfile secret.mp3\n"]
        for entry in (url, tmp_path / "secret.mp3"):
            playlists.append(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{entry}\n#EXT-X-ENDLIST\n")
        for playlist in playlists:
            (tmp_path / "list.m3u8").write_text(playlist)
            for source in ("list.m3u8", playlist.encode()):
                with pytest.raises(vs.AudioError):
                    read(source)
        for name in (url, "concat:secret.mp3", "file:secret.mp3"):
            with pytest.raises(vs.AudioError, match="No such file"):
                read(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    (tmp_path / "secret.mp3").rename("http:talk.mp3")
    assert len(read("http:talk.mp3")[0]) == RATE
