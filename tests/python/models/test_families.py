"""Every family against transformers, on a tiny random checkpoint."""

import json
import wave
from pathlib import Path

import numpy as np
import pytest
import tiny_tokenizers
import vinostream as vs
from tiny_models import (
    LONG_ROPE,
    PROMPT,
    VARIANTS,
    edit_json,
    int8_tolerance,
    reference_greedy,
    reference_scores,
    save_random_model,
)


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model_type, _, config = VARIANTS[request.param]
    return folder, save_random_model(folder, *VARIANTS[request.param]), config | {"model_type": model_type}


def test_scores_and_greedy_tokens_match(variant):
    folder, model, config = variant
    with vs.LLMPipeline(folder, weights="f32") as llm:
        assert llm.describe()["model_type"] == config["model_type"]
        assert llm.score(PROMPT) == pytest.approx(reference_scores(model, PROMPT), abs=2e-4)
        assert llm.generate(PROMPT, max_new_tokens=8, ignore_eos=True).tokens == reference_greedy(model, PROMPT, 8)


def test_older_spelling_of_the_config_on_stock_ops(variant, tmp_path):
    folder, model, config = variant
    for file in folder.iterdir():
        if file.name != "config.json":
            (tmp_path / file.name).symlink_to(file)
    (tmp_path / "config.json").write_text(json.dumps(config))
    with vs.LLMPipeline(tmp_path, weights="f32", kernels="openvino") as llm:
        assert llm.score(PROMPT) == pytest.approx(reference_scores(model, PROMPT), abs=2e-4)


def test_int8_is_close_and_batching_changes_nothing(variant):
    folder, model, _ = variant
    prompts = [PROMPT[:length] for length in (70, 3, 33)]
    with vs.LLMPipeline(folder, scheduler_config=vs.SchedulerConfig(enable_prefix_caching=False)) as llm:
        errors = [abs(a - b) for a, b in zip(llm.score(PROMPT), reference_scores(model, PROMPT), strict=True)]
        assert sum(errors) / len(errors) < int8_tolerance(model, PROMPT)
        alone = [llm.generate(prompt, max_new_tokens=6).tokens for prompt in prompts]
        assert [result.tokens for result in llm.generate(prompts, max_new_tokens=6)] == alone


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_shards_of_16_bits(tmp_path, precision):
    import torch

    model = save_random_model(tmp_path / "whole", *VARIANTS["llama-3"]).to(getattr(torch, precision))
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    tiny_tokenizers.save("llama3", tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    model = type(model).from_pretrained(tmp_path, dtype=torch.float32)
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.score(PROMPT) == pytest.approx(reference_scores(model, PROMPT), abs=2e-4)


def test_longrope_switches_when_a_sequence_outgrows_the_trained_context(tmp_path):
    model_type, tokenizer, config = VARIANTS["phi-4-mini"]
    model = save_random_model(tmp_path, model_type, tokenizer, config | {"original_max_position_embeddings": 36})
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.score(PROMPT) == pytest.approx(reference_scores(model, PROMPT), abs=2e-4)
        # These share their first blocks' tokens, but not what is computed from them.
        prompts = [PROMPT[:50], PROMPT[:33], PROMPT[:20]]
        for prompt, result in zip(prompts, llm.generate(prompts, max_new_tokens=8, ignore_eos=True), strict=True):
            assert result.tokens == reference_greedy(model, prompt, 8)


def test_any_of_several_end_tokens_ends_the_reply(tmp_path):
    model = save_random_model(tmp_path, *VARIANTS["qwen3"])
    reply = reference_greedy(model, PROMPT, 8)
    edit_json(tmp_path / "generation_config.json", eos_token_id=[2, reply[5], 3])
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.generate(PROMPT).tokens == reply[: reply.index(reply[5])]


def save_whisper_settings(folder, whisper_folder, english_folder, kind):
    """whisper-tiny's tokenizer and generation config, renumbered for the kind. Gives the special tokens' ids."""
    tokenizer = json.loads((whisper_folder / "tokenizer.json").read_text())
    added = tokenizer["added_tokens"]
    old_names = {token["id"]: token["content"] for token in added}
    if kind == "english":
        tokenizer["model"] = json.loads((english_folder / "tokenizer.json").read_text())["model"]
    if kind == "turbo":
        place = list(old_names.values()).index("<|translate|>")
        added.insert(place, added[place] | {"content": "<|yue|>"})
    for number, token in enumerate(added, start=len(tokenizer["model"]["vocab"]) - 1):
        token["id"] = number
    ids = {token["content"]: token["id"] for token in added}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"post_processor": None}))

    tiny = json.loads((whisper_folder / "generation_config.json").read_text())
    generation = {key: ids[old_names[value]] for key, value in tiny.items() if key.endswith("_token_id")}
    generation |= {"alignment_heads": tiny["alignment_heads"], "is_multilingual": kind != "english"}
    if kind != "english":
        generation["lang_to_id"] = {name: ids[name] for name in [*tiny["lang_to_id"], "<|yue|>"] if name in ids}
        generation["task_to_id"] = {task: ids[f"<|{task}|>"] for task in tiny["task_to_id"]}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return ids


@pytest.mark.parametrize(
    ("kind", "mel_bins", "vocabulary", "language"),
    [("distil", 80, 51865, "en"), ("turbo", 128, 51866, "yue"), ("english", 80, 51864, None)],
)
def test_whisper_with_a_short_decoder(tmp_path, whisper_folder, download, kind, mel_bins, vocabulary, language):
    """Three encoder layers over two of the decoder, with the alignment heads of a teacher that has four."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"d_model": 72, "encoder_ffn_dim": 100, "decoder_ffn_dim": 50, "encoder_layers": 3, "decoder_layers": 2}
    sizes |= {"num_mel_bins": mel_bins, "vocab_size": vocabulary}
    config = transformers.WhisperConfig.from_pretrained(whisper_folder, init_std=0.2, **sizes)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    ids = save_whisper_settings(tmp_path, whisper_folder, download("openai-community/gpt2"), kind)
    assert max(ids.values()) + 1 == vocabulary
    with wave.open(str(Path(__file__).parents[3] / "samples" / "audio" / "weather.wav")) as clip:
        audio = np.frombuffer(clip.readframes(clip.getnframes()), np.int16) / np.float32(32768)

    guards = "vad", "no_speech", "logprob", "compression_ratio", "missed_speech"
    no_guards = {f"{name}_threshold": None for name in guards}
    with vs.WhisperPipeline(tmp_path, weights="f32") as asr:
        tokens = asr.generate(audio, language=language, max_new_tokens=6, **no_guards).tokens

    features = transformers.WhisperFeatureExtractor(mel_bins)(audio, sampling_rate=16000, return_tensors="pt")
    names = ["startoftranscript", *([language, "transcribe"] if language else []), "notimestamps"]
    prompt = [ids[f"<|{name}|>"] for name in names]
    with torch.no_grad():
        logits = model(features.input_features, decoder_input_ids=torch.tensor([prompt + tokens])).logits[0]
    assert len(tokens) == 6
    assert tokens == logits[len(prompt) - 1 : -1, : ids["<|endoftext|>"]].argmax(-1).tolist()


def test_published_gpt2(download):
    import transformers

    folder = download("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    with vs.LLMPipeline(folder, weights="f32") as llm:
        text = "The capital of France is Paris, and the capital of Italy is"
        tokens = llm.get_tokenizer().encode(text)
        assert llm.score(tokens) == pytest.approx(reference_scores(model, tokens), abs=1e-3)
        assert llm.generate(text, max_new_tokens=4).tokens == reference_greedy(model, tokens, 4)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("llama-3", {"model_type": "mamba"}, "mamba.*not supported.*qwen3.*optimum-cli"),
        ("llama-3", {"quantization_config": {"quant_method": "gptq"}}, "already quantised"),
        ("llama-3", {"rope_scaling": {"rope_type": "mrope"}}, "rope_scaling.rope_type"),
        ("llama-3", {"rope_scaling": {"rope_type": "linear", "factor": 0}}, "factor must be positive"),
        ("llama-3", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama-3", {"hidden_act": "relu2"}, "hidden_act"),
        ("llama-3", {"attention_bias": True}, "attention_bias is on"),
        ("llama-3", {"head_dim": 15}, "odd"),
        ("llama-biases", {"mlp_bias": False}, "mlp_bias is off"),
        ("gemma3-text", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ("gemma3-text", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3-text", {"layer_types": ["full_attention"]}, "layer_types must have an entry for each"),
        ("mistral", {"layer_types": ["full_attention", "linear_attention"]}, "linear_attention"),
        ("phi-3", {"rope_scaling": LONG_ROPE | {"long_factor": [1]}}, "long_factor must have 6 entries"),
        ("smollm3", {"no_rope_layers": [1]}, "no_rope_layers"),
        ("llama-3", {"per_layer_config": {"1": {"intermediate_size": 8}}}, "per_layer_config"),
        ("llama-3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("qwen3", {"is_causal": False}, "is_causal"),
        ("qwen3-moe", {"num_experts_per_tok": 8}, "num_experts_per_tok must be between 1 and 7"),
        ("qwen3.5-moe", {"output_gate_type": "sigmoid"}, "output_gate_type"),
        ("qwen3.5-moe", {"attn_output_gate": False}, "attn_output_gate"),
        ("lfm2", {"layer_types": ["conv", "sliding_attention"]}, "sliding_attention"),
        ("lfm2", {"architectures": ["Lfm2BidirectionalModel"]}, "Lfm2BidirectionalModel"),
        ("gemma4-moe", {"use_bidirectional_attention": "all"}, "use_bidirectional_attention"),
        ("gemma4-moe", {"num_kv_shared_layers": 4}, "no keys to share"),
        ("gemma4-moe", {"per_layer_config": {"1": {"sliding_window": 3}}}, "per_layer_config.1.sliding_window"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(tmp_path, name, fields, cause):
    save_random_model(tmp_path, *VARIANTS[name])
    edit_json(tmp_path / "config.json", **fields)
    with pytest.raises(vs.ModelError, match=rf"config\.json: .*{cause}"):
        vs.LLMPipeline(tmp_path, weights="f32")
