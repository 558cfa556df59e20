import json
import math
import shutil
from pathlib import Path

import pytest
import vinostream as vs
from babbler import Recorder

RECORDED = json.loads((Path(__file__).parent / "data" / "decoding.json").read_text())["cases"]
COPY = "Repeat this sentence: The quick brown fox jumps over the lazy dog, and then it runs far away into the forest."


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


def test_beams_penalties_and_dola_give_the_tokens_of_transformers(smollm_folder):
    with vs.LLMPipeline(smollm_folder, weights="f32") as reference:
        handles = [reference.submit(case["prompt"], **case["options"]) for case in RECORDED]
        for case, handle in zip(RECORDED, handles, strict=True):
            result = handle.result()
            assert [sequence.tokens for sequence in result.sequences] == case["tokens"], case["options"]
            assert result.scores == pytest.approx(case.get("scores", result.scores), abs=1e-3)


def test_a_streamer_gets_what_all_beams_agree_on(llm):
    recorder = Recorder()
    result = llm.generate("Why is the sky blue?", num_beams=3, max_new_tokens=24, streamer=recorder)
    assert recorder.tokens == result.tokens
    assert 1 < len(recorder.deliveries) < len(result.tokens)


@pytest.mark.parametrize(
    "options", [{}, {"do_sample": True, "temperature": 0.5, "rng_seed": 3}, {"stop_strings": "lazy"}]
)
def test_drafts_change_no_token_and_arrive_as_lists(llm, options):
    recorder = Recorder()
    result = llm.generate(COPY, prompt_lookup=True, max_new_tokens=20, streamer=recorder, **options)
    assert result == llm.generate(COPY, prompt_lookup=False, max_new_tokens=20, **options)
    assert recorder.tokens == result.tokens
    assert any(isinstance(delivery, list) for delivery in recorder.deliveries)
    assert 0 < result.perf_metrics.acceptance_rate <= 1


def test_by_default_it_drafts_from_the_prompt_and_a_streamer_cannot_tell(llm):
    recorder = Recorder()
    result = llm.generate(COPY, max_new_tokens=20, streamer=recorder)
    plain = llm.generate(COPY, max_new_tokens=20, prompt_lookup=False)
    assert result == plain and recorder.deliveries == result.tokens
    assert result.perf_metrics.num_accepted_tokens > plain.perf_metrics.num_draft_tokens == 0


def test_stock_ops_draft_only_when_asked_since_a_batch_may_change_their_tokens(babbler_folder):
    with vs.LLMPipeline(babbler_folder, kernels="openvino") as stock:
        drafted = [
            stock.generate([5, 6, 7] * 9, max_new_tokens=60, ignore_eos=True, prompt_lookup=asked).perf_metrics
            for asked in (None, True)
        ]
    assert drafted[1].num_draft_tokens > drafted[0].num_draft_tokens == 0


def test_a_draft_model_changes_no_token_and_a_poor_one_is_dropped(llm, smollm_folder, babbler_folder):
    result = vs.LLMPipeline(smollm_folder, draft_model=babbler_folder).generate(COPY, max_new_tokens=20)
    assert result == llm.generate(COPY, max_new_tokens=20)
    assert result.perf_metrics.num_draft_tokens > result.perf_metrics.num_accepted_tokens == 0


def test_a_draft_model_needs_the_same_vocabulary(babbler_folder, tmp_path):
    other = shutil.copytree(babbler_folder, tmp_path / "other")
    tokenizer = json.loads((other / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (other / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(ValueError, match="draft_model has another vocabulary"):
        vs.LLMPipeline(babbler_folder, draft_model=other)


def test_score_agrees_with_generation(llm):
    prompt = llm.get_tokenizer().encode("The capital of France is")
    result = llm.generate(prompt, max_new_tokens=5, logprobs=3)
    tokens = prompt + result.tokens
    assert llm.score(tokens)[-5:] == llm.score(tokens, start=len(prompt)) == result.log_probs
    assert len(llm.score(tokens)) == len(tokens) - 1
    assert [top[0] for top in result.top_log_probs] == list(zip(result.tokens, result.log_probs, strict=True))
    with pytest.raises(ValueError, match="temperature"):
        llm.score(tokens, temperature=2)


def test_score_with_dola_masks_only_when_asked(llm):
    tokens = llm.get_tokenizer().encode("The capital of France is banana")
    unmasked, masked = (llm.score(tokens, dola_layers="high", dola_relative_top=top) for top in (0, 0.1))
    assert all(map(math.isfinite, unmasked))
    assert max(unmasked) > 0  # a contrast, not a probability
    assert masked[-1] == -math.inf
    assert all(a == b for a, b in zip(masked, unmasked, strict=True) if math.isfinite(a))
