"""Our Silero VAD against its makers' ONNX file, and what we add to it."""

import subprocess
import sys
import zipfile

import numpy as np
import onnxruntime
import pytest
from recordings import noise, samples_of, silence, weather
from vinostream._core import Vad

CHUNK = 512


def probabilities(samples):
    return np.array(Vad().probabilities(samples.tobytes()))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("silero")
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "silero-vad==6.3"], cwd=folder, check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return onnxruntime.InferenceSession(wheel.read("silero_vad/data/silero_vad.onnx"))


def test_it_gives_the_probabilities_of_the_published_network(reference):
    samples = np.concatenate([noise(1, 0.2), 4 * weather() + noise(len(weather()) / 16000, 0.11)])  # so no gain applies
    padded, state, expected = np.pad(samples, (64, 0)), np.zeros((2, 1, 128), np.float32), []
    heard_speech = False
    for at in range(0, len(samples) - CHUNK + 1, CHUNK):
        inputs = {"input": padded[None, at : at + 64 + CHUNK], "state": state, "sr": np.array(16000)}
        output, state = reference.run(None, inputs)
        expected.append(output.item())
        heard_speech |= expected[-1] > 0.9
        if heard_speech and expected[-1] < 0.35:
            state, heard_speech = np.zeros_like(state), False
    assert min(expected) < 0.1 and max(expected) > 0.99
    np.testing.assert_allclose(probabilities(samples), expected, atol=0.01)


def test_how_the_chunks_arrive_changes_no_bit():
    samples, vad = weather(), Vad()
    cuts = np.sort(np.random.default_rng(0).integers(0, len(samples) // CHUNK, 40)) * CHUNK
    pieces = [value for part in np.split(samples, cuts) for value in vad.probabilities(part.tobytes())]
    assert pieces == probabilities(samples).tolist()


def test_speech_is_heard_at_any_level():
    speech = probabilities(weather()) > 0.5
    assert (probabilities(weather() / 200)[speech] > 0.5).mean() > 0.95


def test_it_does_not_tire_of_a_voice_that_dictates(speech):
    digits = [samples_of(speech / f"sounds/digits/{number % 10}_s2_2.wav") for number in range(30)]
    parts = [np.concatenate([digit, silence(0.25)]) for digit in digits]
    starts = np.cumsum([len(part) for part in parts[:-1]]) // CHUNK
    assert all(each.max() > 0.9 for each in np.split(probabilities(np.concatenate(parts)), starts))
