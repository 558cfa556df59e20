"""Parakeet against transformers."""

import json
import random
import shutil

import numpy as np
import pytest
import tokenizers
import vinostream as vs
from huggingface_hub import snapshot_download
from recordings import RATE, weather
from tiny_parakeet import reference, write_parakeet
from vinostream import _core
from vinostream._text.config import core_options

UNGUARDED = dict.fromkeys(
    [
        "vad_threshold",
        "no_speech_threshold",
        "logprob_threshold",
        "compression_ratio_threshold",
        "missed_speech_threshold",
    ]
)
SHAPES = {
    "tdt": {"head": "tdt", "attention_bias": False, "convolution_bias": False, "scale_input": False},
    "rnnt": {"head": "rnnt", "subsampling_factor": 4, "conv_kernel_size": 5, "hidden_act": "relu"},
    "ctc": {"head": "ctc", "num_mel_bins": 128, "subsampling_conv_kernel_size": 5, "subsampling_conv_channels": 136},
}


@pytest.fixture(scope="module", params=SHAPES)
def tiny(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return folder, write_parakeet(folder, **SHAPES[request.param])


def frames_of(folder, samples, weights, kernels="auto", kept=0):
    options, _ = core_options("CPU", weights, kernels, None, None)
    return np.frombuffer(_core.parakeet_frames(folder, options, samples.tobytes(), kept), np.float32)


@pytest.mark.parametrize("length", [333, 9 * 160 + 1, 3 * RATE + 77])
def test_f32_gives_the_frames_of_transformers(tiny, length):
    folder, model = tiny
    samples = weather()[RATE:][:length]
    expected, _ = reference(model, folder, samples)
    for kernels in ("auto", "openvino"):
        np.testing.assert_allclose(frames_of(folder, samples, "f32", kernels), expected.ravel(), atol=2e-3)


def test_f32_gives_the_tokens_of_transformers(tiny):
    folder, model = tiny
    samples = weather()[: 4 * RATE]
    _, expected = reference(model, folder, samples)
    assert len(set(expected)) > 3
    with vs.ASRPipeline(folder, weights="f32") as asr:
        assert asr.generate(samples, **UNGUARDED).tokens == expected


def test_int8_stays_near_f32_over_a_whole_window(tiny):
    samples = np.resize(weather(), 30 * RATE)
    exact, rounded = (frames_of(tiny[0], samples, weights) for weights in ("f32", "int8"))
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("kept", [1, 7, 30])
def test_going_on_from_kept_frames_changes_no_bit(tiny, kept):
    samples = weather()[: 3 * RATE]
    for weights in ("f32", "int8"):
        assert np.array_equal(frames_of(tiny[0], samples, weights, kept=kept), frames_of(tiny[0], samples, weights))


def test_neither_a_batch_nor_the_threads_change_a_clips_result(tiny):
    lengths = random.Random(0).choices(range(1, 8 * RATE), k=12)
    clips = [weather()[index * 1000 :][:length] for index, length in enumerate([*lengths, 1, 159, 160, 321])]

    def results(transcripts):
        return [(each.tokens, [segment.avg_logprob for segment in each.segments]) for each in transcripts]

    with vs.ASRPipeline(tiny[0], threads=1) as one, vs.ASRPipeline(tiny[0], threads=4) as many:
        alone = results(one.generate(clip, **UNGUARDED) for clip in clips)
        assert results(many.generate(clips, **UNGUARDED)) == alone
        assert many.get_metrics().steps < one.get_metrics().steps
    assert sum(len(tokens) for tokens, _ in alone) > 50


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"pad_token_id": 999, "blank_token_id": 999}, "_token_id must be below vocab_size"),
        ("config.json", {"encoder_config": {}}, "has the shape"),
        ("config.json", {"model_type": "wav2vec2"}, "supports only parakeet_ctc, .* whisper"),
        ("preprocessor_config.json", {"hop_length": 80}, "hop_length must be 160"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_named(tiny, tmp_path, file, change, message):
    path = shutil.copytree(tiny[0], tmp_path / "changed") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(vs.ModelError, match=message):
        vs.ASRPipeline(path.parent)


@pytest.mark.parametrize("pipeline", [vs.WhisperPipeline, vs.LLMPipeline])
def test_another_pipeline_names_the_right_one(tiny, pipeline):
    with pytest.raises(vs.ModelError, match="load it with ASRPipeline"):
        pipeline(tiny[0])


def test_the_published_tokenizer_normalises_as_the_reference_does():
    folder = snapshot_download("nvidia/parakeet-tdt-0.6b-v3", allow_patterns=["tokenizer*.json"])
    ours, theirs = vs.Tokenizer(folder), tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    parts = [*"aZé.7ж λ\t\n", "\ufb01", "\uff21", "\u00a0", "e\u0301", "\u2026", "\u00bd", "  ", "日", "the "]
    choose = random.Random(0).choices
    for text in ("".join(choose(parts, k=length % 12)) for length in range(300)):
        assert ours.encode(text) == theirs.encode(text).ids, repr(text)


@pytest.mark.large
def test_the_published_model_gives_the_tokens_of_transformers(download):
    from transformers import ParakeetForTDT

    folder = download("nvidia/parakeet-tdt-0.6b-v3")
    _, expected = reference(ParakeetForTDT.from_pretrained(folder).eval(), folder, weather())
    with vs.ASRPipeline(folder, weights="f32") as asr:
        assert asr.generate(weather(), **UNGUARDED).tokens == expected
