"""Every family against transformers, on a tiny random checkpoint whose sizes are no multiple of any tile."""

import json
import random
import wave
from pathlib import Path

import numpy as np
import pytest
import tiny_tokenizers
import vinostream as vs

VOCABULARY, WINDOW = 731, 21
PROMPT = random.Random(0).choices(range(4, VOCABULARY), k=70)

SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 72,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
TRAINED = {"original_max_position_embeddings": 32}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0} | TRAINED
LONG_ROPE = {"type": "longrope", "short_factor": [1, 1.1, 1.2, 1.5, 2, 2], "long_factor": [1, 2, 3, 5, 8, 13]}
GEMMA = SIZES | {
    "num_hidden_layers": 3,
    "head_dim": 20,
    "query_pre_attn_scalar": 33,
    "sliding_window": WINDOW,
    "sliding_window_pattern": 3,
    "rope_local_base_freq": 500.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
GPT2 = {"vocab_size": VOCABULARY, "n_embd": 72, "n_layer": 2, "n_head": 6, "n_positions": 128}
GPT2 |= {"bos_token_id": 1, "eos_token_id": 2}
TINY_TOWER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}

# name: (model_type, tokenizer, the config as a published one spells it)
VARIANTS = {
    "llama-3": ("llama", "llama3", SIZES | {"rope_theta": 500.0, "rope_scaling": LLAMA3_ROPE, "head_dim": 16}),
    "llama-biases": (
        "llama",
        "llama3",
        SIZES | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True, "hidden_act": "gelu"},
    ),
    "llama-dynamic": ("llama", "llama3", SIZES | {"rope_scaling": {"type": "dynamic", "factor": 2.0}}),
    "mistral": ("mistral", "mistral", SIZES | {"sliding_window": WINDOW, "rms_norm_eps": 0.01}),
    "mistral-no-window": ("mistral", "mistral", SIZES | {"sliding_window": None, "head_dim": 40}),
    "qwen2-window-off": ("qwen2", "qwen", SIZES | {"sliding_window": WINDOW, "max_window_layers": 1}),
    "qwen2-window": (
        "qwen2",
        "qwen",
        SIZES | {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1},
    ),
    "qwen2.5-yarn": ("qwen2", "qwen", SIZES | {"rope_scaling": {"type": "yarn", "factor": 4.0} | TRAINED}),
    "qwen3": ("qwen3", "qwen", SIZES | {"head_dim": 24, "tie_word_embeddings": True}),
    "gemma3-text": ("gemma3_text", "gemma3", GEMMA),
    "gemma3": ("gemma3", "gemma3", {"text_config": GEMMA, "vision_config": TINY_TOWER, "mm_tokens_per_image": 4}),
    "phi-3": ("phi3", "phi3", SIZES | {"sliding_window": WINDOW, "num_key_value_heads": 6}),
    "phi-4-mini": (
        "phi3",
        "phi4",
        SIZES
        | {"hidden_size": 96, "partial_rotary_factor": 0.75, "rope_scaling": LONG_ROPE, "tie_word_embeddings": True}
        | {"original_max_position_embeddings": 100},
    ),
    "smollm3": ("smollm3", "llama3", SIZES | {"no_rope_layers": [1, 0]}),
    "smollm3-window": (
        "smollm3",
        "llama3",
        SIZES | {"no_rope_layer_interval": 2, "use_sliding_window": True, "sliding_window": WINDOW},
    ),
    "gpt2": ("gpt2", "qwen", GPT2),
    "gpt2-scaled": (
        "gpt2",
        "qwen",
        GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 50, "tie_word_embeddings": False},
    ),
}


def save_random_model(folder, model_type, tokenizer, config, **save_options):
    import torch
    import transformers

    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(model_type, **json.loads(json.dumps(config)))
    model = transformers.AutoModelForCausalLM.from_config(settings, attn_implementation="eager").eval()
    with torch.no_grad():
        # The usual start has zero biases, unit norms and flat attention, which would hide most mistakes.
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    model.save_pretrained(folder, **save_options)
    tiny_tokenizers.save(tokenizer, folder)
    return model


def edit_json(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def reference_scores(model, tokens):
    import torch

    with torch.no_grad():
        log_probs = model(torch.tensor([tokens])).logits[0, :-1].log_softmax(-1)
    return log_probs[range(len(tokens) - 1), tokens[1:]].tolist()


def reference_greedy(model, tokens, count):
    """Without a cache, so that nothing but the forward pass is trusted."""
    import torch

    reply = []
    with torch.no_grad():
        for _ in range(count):
            reply.append(int(model(torch.tensor([tokens + reply])).logits[0, -1].argmax()))
    return reply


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
        assert sum(errors) / len(errors) < 0.1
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

    no_guards = {f"{name}_threshold": None for name in ("no_speech", "logprob", "compression_ratio", "missed_speech")}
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
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(tmp_path, name, fields, cause):
    save_random_model(tmp_path, *VARIANTS[name])
    edit_json(tmp_path / "config.json", **fields)
    with pytest.raises(vs.ModelError, match=rf"config\.json: .*{cause}"):
        vs.LLMPipeline(tmp_path, weights="f32")
