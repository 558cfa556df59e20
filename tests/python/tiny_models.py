"""A tiny random checkpoint for each family, whose sizes are no multiple of any tile."""

import json
import random

import tiny_tokenizers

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
QWEN35 = SIZES | {
    "num_hidden_layers": 3,
    "full_attention_interval": 2,
    "head_dim": 24,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 18,
    "linear_value_head_dim": 37,
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0, "mrope_section": [1, 1, 1]},
}
QWEN_TOWER = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 72}
EXPERTS = {"num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 45}
LFM2 = SIZES | {"num_hidden_layers": 3, "layer_types": ["conv", "full_attention", "conv"]}
GEMMA4 = SIZES | {
    "num_hidden_layers": 5,
    "layer_types": ["sliding_attention", "full_attention"] + 2 * ["sliding_attention"] + ["full_attention"],
    "sliding_window": WINDOW,
    "head_dim": 20,
    "global_head_dim": 36,
    "hidden_size_per_layer_input": 0,
}
GEMMA4_EDGE = GEMMA4 | {
    "hidden_size_per_layer_input": 11,
    "vocab_size_per_layer_input": VOCABULARY,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "final_logit_softcapping": 5.0,
}
GEMMA4_LARGE = GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}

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
    "qwen3-moe": ("qwen3_moe", "qwen", SIZES | EXPERTS | {"head_dim": 24, "norm_topk_prob": True}),
    "qwen3-moe-mixed": (
        "qwen3_moe",
        "qwen",
        SIZES | EXPERTS | {"mlp_only_layers": [0], "use_sliding_window": True, "sliding_window": WINDOW},
    ),
    "qwen3.5": ("qwen3_5", "qwen", {"text_config": QWEN35, "vision_config": QWEN_TOWER, "tie_word_embeddings": True}),
    "qwen3.5-moe": ("qwen3_5_moe_text", "qwen", QWEN35 | EXPERTS | {"shared_expert_intermediate_size": 29}),
    "lfm2": (
        "lfm2",
        "llama3",
        SIZES | {"hidden_size": 300, "full_attn_idxs": [1], "block_ff_dim": 140, "block_multiple_of": 10},
    ),
    "lfm2-vl": (
        "lfm2_vl",
        "llama3",
        {
            "text_config": LFM2 | {"conv_bias": True, "conv_L_cache": 5, "block_auto_adjust_ff_dim": False},
            "vision_config": TINY_TOWER,
            "projector_hidden_size": 8,
        },
    ),
    "lfm2-moe": ("lfm2_moe", "llama3", LFM2 | EXPERTS | {"num_dense_layers": 1, "routed_scaling_factor": 1.5}),
    "gemma4": ("gemma4", "gemma3", {"text_config": GEMMA4_EDGE, "vision_config": TINY_TOWER | {"head_dim": 8}}),
    "gemma4-moe": (
        "gemma4_text",
        "gemma3",
        GEMMA4_LARGE | {"enable_moe_block": True, "num_experts": 7, "top_k_experts": 3, "moe_intermediate_size": 45},
    ),
    "gemma4-unified": ("gemma4_unified_text", "gemma3", GEMMA4_LARGE),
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
    kind = transformers.AutoModelForImageTextToText if "vision_config" in config else transformers.AutoModelForCausalLM
    model = kind.from_config(settings, attn_implementation="eager", experts_implementation="eager").eval()
    with torch.no_grad():
        # The usual start has zero biases, unit norms and flat attention, which would hide most mistakes.
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
        for name, values in model.named_buffers():
            if name.endswith(("layer_scalar", "expert_bias")):
                values += 0.15 * torch.randn_like(values)
        for name, values in model.named_parameters():
            if name.endswith("A_log"):  # from a state that lasts for the whole text to one that is gone at once
                values.copy_(torch.linspace(-5, 4, len(values)))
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


def int8_tolerance(model, tokens):
    """The mean error that int8 may give scores. Random weights make some networks so sensitive that plain rounding in
    PyTorch misses 0.1 too. They are held to twice the error of that rounding, which leaves the cache alone."""
    import copy

    import torch

    if not model.config.model_type.startswith(("qwen3_5", "lfm2", "gemma4")) and "moe" not in model.config.model_type:
        return 0.1

    def rounded(values):
        step = values.abs().amax(-1, keepdim=True).clamp_min(1e-20) / 127
        return (values / step).round() * step

    plain = copy.deepcopy(model)
    for name, weights in plain.named_parameters():
        if weights.ndim == 2 or ".experts." in name:
            weights.data = rounded(weights.data)
    for layer in plain.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0]))
    pairs = list(zip(reference_scores(model, tokens), reference_scores(plain, tokens), strict=True))
    return max(0.1, 2 * sum(abs(a - b) for a, b in pairs) / len(pairs))
