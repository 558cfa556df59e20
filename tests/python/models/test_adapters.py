"""LoRA adapters against PEFT."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
import vinostream as vs
from recordings import WEATHER
from tiny_models import PROMPT, VARIANTS, edit_json, reference_scores, save_random_model

CASES = {
    "attention": ("llama-3", {"target_modules": ["q_proj", "v_proj"]}),
    "all-with-patterns": (
        "qwen3",
        {
            "target_modules": "all-linear",
            "use_rslora": True,
            "rank_pattern": {"up_proj": 2},
            "alpha_pattern": {r"1\.mlp\.down_proj": 3},
        },
    ),
    "tied-head": ("llama-biases", {"target_modules": ["lm_head", "o_proj"], "bias": "all"}),
    "tied-embedding": ("qwen3", {"target_modules": ["embed_tokens"]}),
    "whole-modules": ("llama-3", {"target_modules": ["k_proj"], "modules_to_save": ["lm_head", "input_layernorm"]}),
    "transposed": ("gpt2", {"target_modules": ["c_attn", "c_fc"], "fan_in_fan_out": True}),
    "joined": ("phi-3", {"target_modules": ["qkv_proj", "gate_up_proj"]}),
    "behind-a-tower": ("gemma3", {"target_modules": ["q_proj"]}),
}


def save_adapter(model, folder, spread=0.1, **config):
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=6, **config)).eval()
    torch.manual_seed(1)
    with torch.no_grad():
        for weights in adapted.parameters():
            if weights.requires_grad:
                weights += spread * torch.randn_like(weights)
    adapted.save_pretrained(folder)
    return adapted


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_an_adapter_matches_peft(tmp_path, case):
    variant, config = CASES[case]
    model = save_random_model(tmp_path / "base", *VARIANTS[variant])
    plain = reference_scores(model, PROMPT)
    expected = reference_scores(save_adapter(model, tmp_path / "lora", **config), PROMPT)
    assert np.abs(np.subtract(expected, plain)).max() > 0.05
    ours = vs.LLMPipeline(tmp_path / "base", weights="f32", adapter=tmp_path / "lora").score(PROMPT)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_whisper_with_an_adapter_is_whisper_as_peft_merges_it(tmp_path, whisper_folder):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(whisper_folder)
    adapted = save_adapter(model, tmp_path / "lora", 0.02, target_modules=["q_proj", "v_proj", "fc1", "conv2"])
    merged = shutil.copytree(whisper_folder, tmp_path / "merged", ignore=shutil.ignore_patterns("*.safetensors"))
    adapted.merge_and_unload().save_pretrained(tmp_path / "weights")
    shutil.move(tmp_path / "weights" / "model.safetensors", merged)
    plain, ours, theirs = (
        vs.ASRPipeline(folder, weights="f32", adapter=adapter).generate(WEATHER, language="en").segments[0]
        for folder, adapter in [(whisper_folder, None), (whisper_folder, tmp_path / "lora"), (merged, None)]
    )
    assert ours.text == theirs.text and ours.avg_logprob == pytest.approx(theirs.avg_logprob, abs=1e-4)
    assert ours.avg_logprob != pytest.approx(plain.avg_logprob, abs=1e-3)
    with pytest.raises(ValueError, match="adapter needs a model"):
        vs.ASRPipeline(adapter=tmp_path / "lora")


def test_the_weight_cache_tells_adapters_apart(tmp_path, babbler_folder, monkeypatch):
    def scores(**options):
        return tuple(vs.LLMPipeline(babbler_folder, **options).score(PROMPT))

    monkeypatch.setenv("VINOSTREAM_CACHE", str(tmp_path / "cache"))
    model = transformers.AutoModelForCausalLM.from_pretrained(babbler_folder, dtype=torch.float32)
    save_adapter(model, lora := tmp_path / "lora", target_modules=["v_proj"])
    plain, adapted = scores(), scores(adapter=lora)
    assert (scores(adapter=lora), scores()) == (adapted, plain)
    edit_json(lora / "adapter_config.json", lora_alpha=12)
    assert len({plain, adapted, scores(adapter=lora)}) == len(list((tmp_path / "cache").glob("*.weights"))) == 3


def test_an_adapter_that_does_not_fit_or_has_another_feature_is_refused_by_name(tmp_path):
    save_adapter(save_random_model(tmp_path / "base", *VARIANTS["llama-3"]), lora := tmp_path / "lora")
    for variant, cause in (
        ("qwen3", r"q_proj.weight is \[144, 72\] there, and \[96, 72\] here"),
        ("gpt2", "has no layers.0"),
    ):
        save_random_model(tmp_path / variant, *VARIANTS[variant])
        with pytest.raises(vs.ModelError, match=f"adapter_model.safetensors: .* does not fit .*{cause}"):
            vs.LLMPipeline(tmp_path / variant, adapter=lora)
    for field, value in [("use_dora", True), ("init_lora_weights", "pissa"), ("peft_type", "IA3")]:
        other = shutil.copytree(lora, tmp_path / field)
        edit_json(other / "adapter_config.json", **{field: value})
        with pytest.raises(vs.ModelError, match=f"adapter_config.json: {field} is"):
            vs.LLMPipeline(tmp_path / "base", adapter=other)
    with pytest.raises(vs.ModelError, match="this is an adapter"):
        vs.LLMPipeline(lora)
    with pytest.raises(vs.ModelError, match=r"adapter_config\.json: the file is missing"):
        vs.LLMPipeline(tmp_path / "base", adapter=tmp_path / "base")
