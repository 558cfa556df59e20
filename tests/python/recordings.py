"""Makes audio for the speech tests."""

import io
import re
import wave
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

RATE = 16000
WEATHER = Path(__file__).resolve().parents[2] / "samples" / "audio" / "weather.wav"
WEATHER_TEXT = (
    "Good morning, and welcome to the coast. The weather today will be cold and clear, with a light wind from the "
    "north. The first boat leaves the island at nine, and the last one returns before dark."
)


def weather():
    with wave.open(str(WEATHER)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768


def samples_of(path):
    from vinostream._audio import open_audio

    return np.concatenate(list(open_audio(path).blocks))


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, level=0.1):
    return np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32) * np.float32(level)


def tone(seconds, hertz=440):
    return (0.3 * np.sin(2 * np.pi * hertz / RATE * np.arange(round(seconds * RATE)))).astype(np.float32)


def cough(seed=0):
    """A burst of noise through two resonances, which dies away within 0.15 to 0.5 s."""
    random = np.random.default_rng(seed)
    size = round(random.uniform(0.15, 0.5) * RATE)
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    resonances = (random.uniform(250, 700), random.uniform(60, 200)), (random.uniform(1200, 2500), 400)
    gain = sum(1 / (1 + ((hertz - centre) / width) ** 2) for centre, width in resonances)
    burst = np.fft.irfft(np.fft.rfft(random.standard_normal(size)) * gain, size) * np.exp(-3 * np.arange(size) / size)
    return (0.5 * burst / np.abs(burst).max()).astype(np.float32)


def click():
    return noise(0.01, 0.3) * np.linspace(1, 0, RATE // 100, dtype=np.float32)


def music(seconds):
    """Plucked chords, three a second."""
    random, time = np.random.default_rng(0), np.arange(RATE // 3) / RATE

    def chord():
        root = 220 * 2 ** (random.choice([0, 2, 4, 5, 7, 9]) / 12)
        partials = [np.sin(2 * np.pi * root * ratio * n * time) / n for ratio in (1, 1.26, 1.5) for n in (1, 2, 3)]
        return 0.08 * sum(partials) * np.exp(-8 * time)

    return np.concatenate([chord() for _ in range(round(3 * seconds))]).astype(np.float32)


def spoken(tts, text):
    """At our rate, and with a pause after it."""
    speech = tts.generate(text, rng_seed=1)
    moments = np.arange(0, len(speech.samples), speech.sample_rate / RATE)
    samples = np.interp(moments, np.arange(len(speech.samples)), speech.samples)
    return np.concatenate([samples, silence(0.8)], dtype=np.float32)


def words_of(text):
    return re.findall(r"[\w']+", text.lower().replace("9", "nine"))


def encode(samples, format, codec, *, rate=RATE, layout="mono", start=0, picture=None, tags=None):
    """`samples` on every channel of a file. `picture` is "video" or "cover", and comes as the first stream."""
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        container.metadata.update(tags or {})
        if picture:
            video = container.add_stream("mpeg4" if picture == "video" else "mjpeg", rate=1, width=32, height=32)
            video.pix_fmt = "yuv420p" if picture == "video" else "yuvj420p"
            if picture == "cover":
                video.disposition = av.stream.Disposition.attached_pic
        if codec:
            audio = container.add_stream(codec, rate=rate, layout=layout)
        if picture:
            for _ in range(3 if picture == "video" else 1):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            container.mux(video.encode(None))
        if codec:
            interleaved = np.repeat(samples, av.AudioLayout(layout).nb_channels)[None]
            frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=layout)
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), start * RATE
            container.mux(audio.encode(frame) + audio.encode(None))
    return file.getvalue()


def encode_tracks(format, codec, *tracks, rate=RATE):
    """Each track is `[samples]` or `[2, samples]`."""
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        tracks = [np.atleast_2d(track) for track in tracks]
        layouts = [("mono", "stereo")[len(track) - 1] for track in tracks]
        streams = [container.add_stream(codec, rate=rate, layout=layout) for layout in layouts]
        for track, layout, stream in zip(tracks, layouts, streams, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track), format="fltp", layout=layout)
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def on_channels(*channels):
    """A channel is a list of (second, samples)."""
    end = max(round(second * RATE) + len(samples) for channel in channels for second, samples in channel)
    result = np.zeros((len(channels), end), np.float32)
    for row, channel in zip(result, channels, strict=True):
        for second, samples in channel:
            row[round(second * RATE) :][: len(samples)] += samples
    return result


class Pipe:
    def __init__(self, data):
        self.read = io.BytesIO(data).read
