"""What 8 and 4 bits cost in accuracy, and the shortcuts that come with them."""

import json
import os
import shutil
import subprocess
import sys
from pydoc_data.topics import topics

import numpy as np
import pytest
import vinostream as vs
from recordings import noise, weather


def manual(llm):
    return llm.get_tokenizer().encode(topics["assignment"][:1500])[:200]


def error_against_f32(folder, weights):
    """Half the mean square of the log-probabilities' errors, which estimates the KL divergence."""
    with vs.LLMPipeline(folder, weights="f32") as exact, vs.LLMPipeline(folder, weights=weights) as rounded:
        return np.mean(np.square(np.subtract(exact.score(manual(exact)), rounded.score(manual(exact))))) / 2


def test_a_norms_loud_channels_do_not_drown_the_others(download, smollm_folder):
    with vs.LLMPipeline(smollm_folder) as llm:
        if llm.describe()["instruction_set"] in ("avx2", "portable"):
            pytest.skip("with a scale for each group, only extreme gains are equalised")
    assert error_against_f32(download("openai-community/gpt2"), "int8") < 0.015


def test_channels_that_were_rescaled_cost_no_accuracy(smollm_folder, tmp_path, monkeypatch):
    from safetensors.torch import load_file, save_file

    tensors = load_file(smollm_folder / "model.safetensors")
    for name, tensor in tensors.items():
        if name.endswith("layernorm.weight"):
            tensor[3::150] *= 256
        elif name.split(".")[-2] in ("q_proj", "k_proj", "v_proj", "gate_proj", "up_proj"):
            tensor[:, 3::150] /= 256
    save_file(tensors, tmp_path / "model.safetensors")
    for file in smollm_folder.glob("*.json"):
        shutil.copyfile(file, tmp_path / file.name)
    monkeypatch.setenv("VINOSTREAM_CACHE", "")
    assert error_against_f32(tmp_path, "int8") < 0.015


def test_openvinos_matmul_changes_no_bit(smollm_folder):
    code = "import sys, vinostream as vs; print(*vs.LLMPipeline(sys.argv[1]).score(list(range(1000, 1300))))"

    def run(matmul):
        environment = os.environ | {"VINOSTREAM_MATMUL": matmul}
        return subprocess.run([sys.executable, "-c", code, smollm_folder], env=environment, capture_output=True)

    own = run("own").stdout
    assert len(own.split()) == 299
    assert run("openvino").stdout == run("faster").stdout == own
    assert b"VINOSTREAM_MATMUL must be" in run("mkl").stderr


def test_a_large_whispers_thinned_padding_does_not_depend_on_earlier_windows(whisper_folder, tmp_path, monkeypatch):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"d_model": 832, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    heads = {"encoder_attention_heads": 13, "decoder_attention_heads": 13}
    config = transformers.WhisperConfig.from_pretrained(whisper_folder, init_std=0.05, **sizes, **heads)
    transformers.WhisperForConditionalGeneration(config).half().save_pretrained(tmp_path)
    shutil.copyfile(whisper_folder / "tokenizer.json", tmp_path / "tokenizer.json")
    generation = json.loads((whisper_folder / "generation_config.json").read_text()) | {"alignment_heads": [[0, 0]]}
    (tmp_path / "generation_config.json").write_text(json.dumps(generation))
    monkeypatch.setenv("VINOSTREAM_CACHE", "")
    no_guards = {f"{name}_threshold": None for name in ("no_speech", "logprob", "compression_ratio", "missed_speech")}

    def likelihood(asr, audio):
        return asr.generate(audio, language="en", max_new_tokens=4, **no_guards).segments[0].avg_logprob

    long = np.concatenate([weather(), noise(2), weather()])
    with vs.WhisperPipeline(tmp_path) as asr:
        assert asr.describe()["shortest_audio_context"] < 15
        first = likelihood(asr, long)
        assert likelihood(asr, weather()) != first
        assert likelihood(asr, long) == first
    monkeypatch.setenv("VINOSTREAM_FULL_WINDOW", "1")
    with vs.WhisperPipeline(tmp_path) as asr:
        assert likelihood(asr, long) == pytest.approx(first, abs=0.05)
