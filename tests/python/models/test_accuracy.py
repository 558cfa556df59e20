"""SmolLM2-135M-Instruct against transformers, and what quantising costs it."""

import math
from pathlib import Path

import pytest
import vinostream as vs


@pytest.fixture(scope="module")
def reference(smollm_folder):
    """Prose, its log-probabilities, and a greedy reply, by transformers."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm_folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm_folder, dtype=torch.float32)
    prose = (Path(__file__).parents[3] / "LICENSE").read_text()
    tokens = tokenizer(" ".join(prose.split()), return_tensors="pt").input_ids[:, :1000]
    chat = [{"role": "user", "content": "Why is the sky blue?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    with torch.no_grad():
        log_probs = model(tokens).logits[0, :-1].log_softmax(-1).gather(1, tokens[0, 1:, None])[:, 0]
        reply = model.generate(**prompt, max_new_tokens=24, do_sample=False)[0, prompt.input_ids.shape[1] :]
    return {"tokens": tokens[0].tolist(), "log_probs": log_probs.tolist(), "chat": chat, "reply": reply.tolist()}


@pytest.mark.parametrize("kernels", ["auto", "openvino"])
def test_f32_equals_transformers(smollm_folder, reference, kernels):
    with vs.LLMPipeline(smollm_folder, weights="f32", kernels=kernels) as llm:
        assert llm.score(reference["tokens"][:600]) == pytest.approx(reference["log_probs"][:599], abs=1e-3)
        assert llm.generate(reference["chat"], max_new_tokens=24, do_sample=False).tokens == reference["reply"]


@pytest.mark.parametrize(("weights", "allowed"), [("int8", 1.02), ("int4", 1.3)])
def test_perplexity_stays_close_to_f32(smollm_folder, reference, weights, allowed):
    with vs.LLMPipeline(smollm_folder, weights=weights) as llm:
        log_probs = llm.score(reference["tokens"])
    assert math.exp((sum(reference["log_probs"]) - sum(log_probs)) / len(log_probs)) < allowed
