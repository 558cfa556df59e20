"""Kokoro, against its own graph on ONNX Runtime and as a recogniser hears it."""

import os
import shutil
import subprocess
import sys
import tarfile
import wave
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import vinostream as vs
from hub.fake_hub import fake_hub
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from recordings import words_of

TEXT = "The first boat leaves at 9:15."


@pytest.fixture(scope="module")
def kokoro_folder(tmp_path_factory):
    """The speakers come from its makers' npm package, since not every mirror of the hub has them."""
    if not shutil.which("npm"):
        pytest.skip("needs npm, for Kokoro's speakers")
    folder = tmp_path_factory.mktemp("kokoro")
    subprocess.run(["npm", "pack", "--silent", "kokoro-js@1.2.1"], cwd=folder, check=True, capture_output=True)
    for name in ("onnx", "voices"):
        (folder / name).mkdir()
    with tarfile.open(folder / "kokoro-js-1.2.1.tgz") as package:
        for speaker in ("af_alloy", "af_heart", "bm_george", "jf_alpha", "pm_santa"):
            content = package.extractfile(f"package/voices/{speaker}.bin").read()
            (folder / "voices" / f"{speaker}.bin").write_bytes(content)
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (folder / name).symlink_to(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", name))
    return folder


@pytest.fixture(scope="module")
def kokoro(kokoro_folder):
    with vs.Text2SpeechPipeline(kokoro_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def speech(kokoro):
    return kokoro.generate(TEXT)


@pytest.fixture(scope="module")
def exact(kokoro_folder):
    with vs.Text2SpeechPipeline(kokoro_folder, weights="f32") as pipeline:
        return pipeline.generate(TEXT)


def distance(reference, other):
    """The mean difference in dB of the spectra's top 50. The two end together."""
    length = min(len(reference), len(other))
    frames = [np.lib.stride_tricks.sliding_window_view(x[-length:], 512)[::256] for x in (reference, other)]
    ours, theirs = (20 * np.log10(abs(np.fft.rfft(x * np.hanning(512))) + 1e-9) for x in frames)
    return abs(ours - theirs)[ours > ours.max() - 50].mean()


def with_defined_phases(model):
    """Where a bin of the excitation is real or empty, the file leaves its phase to rounding. This settles those."""
    scope, nodes = "/decoder/decoder/generator/", []
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(value), name)
        for name, value in {"complex": [[0], *[[1]] * 9, [0]], "empty": 1e-6, "zero": 0}.items()
    )
    for node in model.graph.node:
        nodes.append(node := onnx.NodeProto.FromString(node.SerializeToString()))
        if node.name == f"{scope}Greater":
            node.op_type = "GreaterOrEqual"
        elif node.name == f"{scope}Gather_5":
            nodes.append(helper.make_node("Mul", ["imaginary", "complex"], node.output))
            node.output[0] = "imaginary"
        elif node.name == f"{scope}Where_1":
            nodes.append(helper.make_node("Greater", [f"{scope}Sqrt_output_0", "empty"], ["sounds"]))
            nodes.append(helper.make_node("Where", ["sounds", "phase", "zero"], node.output))
            node.output[0] = "phase"
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model.SerializeToString()


def test_at_f32_it_is_as_near_to_onnx_runtime_as_that_is_to_itself(kokoro, kokoro_folder, exact):
    [ids] = kokoro.pronounce(TEXT)[0].ids
    style = np.fromfile(kokoro_folder / "voices" / "af_heart.bin", np.float32).reshape(-1, 1, 256)[len(ids) - 3]
    session = onnxruntime.InferenceSession(with_defined_phases(onnx.load(kokoro_folder / "onnx" / "model.onnx")))
    theirs, nudged = (
        session.run(None, {"input_ids": [ids], "style": style * np.float32(gain), "speed": np.float32([1])})[0][0]
        for gain in (1, 1 + 1e-5)
    )
    cut = len(theirs) - len(exact.samples)
    assert 0 <= cut < 12000 and abs(theirs[:cut]).max() < 0.005
    assert np.std(theirs[cut:] - exact.samples) < min(2 * np.std(theirs - nudged), 0.15 * np.std(theirs))


def test_8_bits_keep_the_times_and_change_less_than_a_seed_does(kokoro, speech, exact):
    seeded = kokoro.generate(TEXT, rng_seed=1)
    assert [word.start for word in speech.words] == [word.start for word in exact.words]
    assert distance(exact.samples, speech.samples) < distance(speech.samples, seeded.samples) < 2
    assert np.array_equal(kokoro.generate(TEXT, rng_seed=1).samples, seeded.samples)


def test_stock_ops_make_the_same_speech(kokoro_folder, exact):
    with vs.Text2SpeechPipeline(kokoro_folder, kernels="openvino") as stock:
        assert distance(exact.samples, stock.generate(TEXT).samples) < 2


def test_pieces_and_threads_change_no_sample(kokoro, kokoro_folder, speech):
    with vs.Text2SpeechPipeline(kokoro_folder, threads=1) as single:
        for other in (single.generate(TEXT), vs.Speech.join(kokoro.stream(iter(TEXT)))):
            assert np.array_equal(other.samples, speech.samples) and other.words == speech.words


def test_words_begin_and_end_with_their_sound(speech):
    loud = np.flatnonzero(abs(speech.samples) > 0.01) / speech.sample_rate
    assert [word.text for word in speech.words] == TEXT.split()
    assert loud[0] < 0.12 and (speech.words[0].start, speech.words[-1].end) == pytest.approx(loud[[0, -1]], abs=0.08)


def test_it_gets_the_phonemes_that_it_was_trained_on(kokoro):
    def phonemes(text, **options):
        return kokoro.pronounce(text, **options)[0].phonemes

    assert phonemes("A joy of the better day: go") == "ɐ ʤˈY ʌv ðə bˈɛTəɹ dˈA: "
    assert phonemes("Go home", speaker="bm_george") == "ɡˌQ hˈQm."
    assert phonemes("Ng", pronunciations={"Ng": "/ˈtʃeɪn.dʒer/"}) == "ʧˈAnʤɛɹ."
    assert kokoro.pronounce("São 5", speaker="pm_santa")[0].text == "São 5."


def test_single_words_are_clear(kokoro, download):
    with vs.WhisperPipeline(download("openai/whisper-base")) as whisper:
        for text in ("Yes.", "No.", "Done."):
            heard = whisper.generate(kokoro.generate(text).samples, sample_rate=24000, language="en").text
            assert words_of(heard) == words_of(text)


def test_what_is_wrong_with_a_folder_or_a_speaker_is_named(kokoro, kokoro_folder, voice_file, tmp_path):
    assert (kokoro.speakers, kokoro.language) == (["af_heart", "af_alloy", "bm_george", "pm_santa"], "en_US")
    with pytest.raises(ValueError, match="no speaker 'jf_alpha'"):
        kokoro.generate("x", speaker="jf_alpha")
    folder = shutil.copytree(kokoro_folder, tmp_path / "copy", symlinks=True)
    (folder / "onnx" / "model.onnx").unlink()
    (folder / "onnx" / "model.onnx").symlink_to(voice_file)
    with pytest.raises(vs.ModelError, match="is not Kokoro in f32"):
        vs.Text2SpeechPipeline(folder)
    (folder / "voices" / "af_heart.bin").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(vs.ModelError, match=r"af_heart\.bin.*cut short"):
        vs.Text2SpeechPipeline(folder)
    shutil.rmtree(folder / "voices")
    with pytest.raises(vs.ModelError, match="no speaker, such as"):
        vs.Text2SpeechPipeline(folder)


def test_a_download_takes_the_f32_model_and_the_speakers_that_can_be_used(tmp_path):
    wanted = ["onnx/model.onnx", "tokenizer.json", "voices/af_heart.bin", "voices/bm_lewis.bin"]
    files = {name: name.encode() for name in [*wanted, "onnx/model_q4.onnx", "voices/af.bin", "voices/zf_xiaoyi.bin"]}
    script = "from vinostream._hub.download import download_kokoro; print(download_kokoro('owner/model', None))"
    with fake_hub({"a" * 40: files}, {"main": "a" * 40}) as hub:
        environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path), "no_proxy": "127.0.0.1"}
        folder = Path(subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip())
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*")) == wanted


def test_the_command_takes_kokoro_from_the_cache_and_otherwise_says_why_not(kokoro_folder, voice_file, tmp_path):
    def rate_and_warning():
        command = [sys.executable, "-m", "vinostream", "speak", "Hi.", "-o", tmp_path / "a.wav"]
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        warning = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
        with wave.open(str(tmp_path / "a.wav")) as file:
            return file.getframerate(), "HF_HUB_OFFLINE" in warning

    (tmp_path / voice_file.parents[6].name).symlink_to(voice_file.parents[6])
    assert rate_and_warning() == (22050, True)
    (snapshots := tmp_path / "models--onnx-community--Kokoro-82M-v1.0-ONNX" / "snapshots").mkdir(parents=True)
    (snapshots / "main").symlink_to(kokoro_folder)
    assert rate_and_warning() == (24000, False)
