"""State, shared keys and experts under everything that the engine does to a sequence."""

import random

import pytest
import tiny_tokenizers
import vinostream as vs
from tiny_models import PROMPT, VARIANTS, VOCABULARY, edit_json, int8_tolerance, reference_scores, save_random_model

CHATML = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
UNCACHED = vs.SchedulerConfig(enable_prefix_caching=False)


@pytest.fixture(scope="module", params=["qwen3.5-moe", "lfm2-moe", "gemma4"])
def hybrid(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model_type, tokenizer, config = VARIANTS[request.param]
    longer = {"max_position_embeddings": 1024}
    config = config | ({"text_config": config["text_config"] | longer} if "text_config" in config else longer)
    model = save_random_model(folder, model_type, tokenizer, config)
    tiny_tokenizers.save(tokenizer, folder, chat_template=CHATML)
    return folder, model


def outcome(result):
    return [(sequence.tokens, sequence.score) for sequence in result.sequences]


def test_a_text_longer_than_a_pass_of_the_graph_matches(hybrid):
    folder, model = hybrid
    tokens = random.Random(1).choices(range(4, VOCABULARY), k=600)
    with vs.LLMPipeline(folder, weights="f32") as llm:
        assert llm.score(tokens) == pytest.approx(reference_scores(model, tokens), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_way_of_sharing_the_engine_changes_a_bit(hybrid, seed):
    folder, _ = hybrid
    chance = random.Random(seed)
    ways = [
        {"max_ngram_size": 1},  # random weights seldom repeat two tokens
        {"num_beams": 3},
        {"do_sample": True, "rng_seed": seed, "num_return_sequences": 2},
        {"prompt_lookup": True, "max_ngram_size": 1},
        {"dola_layers": [1]},
    ]
    requests = [
        (
            PROMPT[: chance.randint(1, 70)] + 2 * PROMPT[:9],
            way | {"max_new_tokens": 24, "ignore_eos": True, "logprobs": 0},
        )
        for way in 2 * ways
    ]
    with vs.LLMPipeline(folder, scheduler_config=UNCACHED, threads=1) as llm:
        alone = [outcome(llm.generate(prompt, **options | {"prompt_lookup": False})) for prompt, options in requests]

    crowded = vs.SchedulerConfig(max_num_batched_tokens=chance.randint(8, 40), block_size=8, num_kv_blocks=160)
    with vs.LLMPipeline(folder, scheduler_config=crowded, threads=3, draft_model=folder if seed else None) as llm:
        results = [handle.result() for handle in [llm.submit(prompt, **options) for prompt, options in requests]]
        results.append(llm.generate(requests[0][0], **requests[0][1]))  # a crowded engine may choose never to draft
    assert list(map(outcome, results)) == [*alone, alone[0]]
    assert sum(result.perf_metrics.num_draft_tokens for result in results) > 0


def test_a_next_turn_starts_from_the_cache_and_gives_the_same_reply(hybrid):
    folder, _ = hybrid
    options = {"max_new_tokens": 40, "ignore_eos": True}
    with vs.LLMPipeline(folder) as llm, vs.LLMPipeline(folder, scheduler_config=UNCACHED) as plain:
        history = PROMPT + llm.generate(PROMPT, **options).tokens
        second = llm.generate(history + PROMPT[:5], **options)
        assert second.perf_metrics.num_cached_tokens >= len(history) - 16
        assert second.tokens == plain.generate(history + PROMPT[:5], **options).tokens

        chat = llm.chat("The quick brown fox doesn't jump. " * 8)
        first = chat.generate("Hi", **options)
        chat.keep(first.text[:3])
        expected = plain.generate([*chat.history, {"role": "user", "content": "Go on"}], **options)
        reply = chat.generate("Go on", **options)
        assert reply.tokens == expected.tokens
        assert reply.perf_metrics.num_cached_tokens >= first.perf_metrics.num_input_tokens - 32


@pytest.mark.parametrize("name", ["qwen3.5", "lfm2", "gemma4", "qwen3-moe"])
def test_int8_stays_close_with_outliers_as_large_as_real_ones(tmp_path, name):
    """A few channels of the residual stream are 50 times the others, as the massive activations of real models are."""
    import torch

    model = save_random_model(tmp_path, *VARIANTS[name])
    with torch.no_grad():
        for key, values in model.named_parameters():
            if "vis" not in key and key.endswith(("down_proj.weight", "w2.weight", "experts.down_proj")):
                values[..., [5, 40], :] *= 50
    model.save_pretrained(tmp_path)
    expected = reference_scores(model, PROMPT)
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.score(PROMPT) == pytest.approx(expected, abs=5e-3)
    with vs.LLMPipeline(tmp_path) as llm:
        errors = [abs(a - b) for a, b in zip(llm.score(PROMPT), expected, strict=True)]
    assert sum(errors) / len(errors) < int8_tolerance(model, PROMPT)


def test_without_a_generation_config_both_ends_of_a_text_model_count(tmp_path):
    model_type, tokenizer, config = VARIANTS["qwen3.5"]
    save_random_model(tmp_path, model_type, tokenizer, config)
    (tmp_path / "generation_config.json").unlink()
    edit_json(tmp_path / "tokenizer_config.json", eos_token="<|end|>")
    with vs.LLMPipeline(tmp_path) as llm:
        assert list(llm.get_generation_config().eos_token_id) == [2, 3]
