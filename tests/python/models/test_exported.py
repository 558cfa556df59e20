"""Folders that `optimum-cli export openvino` made. scripts/export-test-models makes those used here."""

import json
import os
import random
import statistics
import time
from pathlib import Path

import pytest
import vinostream as vs

ROOT = Path(__file__).parents[3]
GREEDY = {"max_new_tokens": 24, "ignore_eos": True}
# In a log-probability, as docs/models.md states them.
F32_TOLERANCE, MEAN_TOLERANCE = 1e-3, 0.05
SMALL_CACHE = vs.SchedulerConfig(num_kv_blocks=12)


def random_tokens(count, seed=0):
    return random.Random(seed).choices(range(20, 49152), k=count)


@pytest.fixture(scope="module")
def exported():
    folder = Path(os.environ.get("VINOSTREAM_EXPORTED", ROOT / "build" / "exported"))
    if not (folder / "whisper-int4").is_dir():
        pytest.skip("needs exported models: scripts/export-test-models makes them")
    return folder


@pytest.fixture(scope="module")
def smollm(exported):
    with vs.LLMPipeline(exported / "smollm-int8", scheduler_config=SMALL_CACHE) as pipeline:
        yield pipeline


def linked_copy(source, target, without):
    for file in source.iterdir():
        if file.name != without:
            (target / file.name).symlink_to(file)
    return target / without


@pytest.mark.parametrize("family", ["gpt_neox", "starcoder2"])
def test_an_architecture_that_we_do_not_build(exported, family):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(exported / f"{family}-checkpoint")
    prompt = random_tokens(70)
    with torch.no_grad():
        expected = model(torch.tensor([prompt])).logits[0].log_softmax(-1)[range(69), prompt[1:]].tolist()
    beams = model.generate(torch.tensor([prompt]), num_beams=3, max_new_tokens=8)[0, 70:].tolist()

    with pytest.raises(vs.ModelError, match="optimum-cli export openvino"):
        vs.LLMPipeline(exported / f"{family}-checkpoint")
    in_chunks = vs.SchedulerConfig(max_num_batched_tokens=25)
    with vs.LLMPipeline(exported / family, weights="f32", scheduler_config=in_chunks) as llm:
        assert llm.score(prompt) == pytest.approx(expected, abs=F32_TOLERANCE)
        assert llm.generate(prompt, num_beams=3, max_new_tokens=8).tokens == beams


def test_it_says_what_runs_and_what_it_cannot_do(smollm, exported):
    assert {"weights": "int8", "kernels": "openvino", "device": "CPU"}.items() <= smollm.describe().items()
    assert "Paris" in smollm.generate("What is the capital of France?", max_new_tokens=16).text
    with pytest.raises(ValueError, match=r"(?i)dola"):
        smollm.generate("Hi", dola_layers="high", repetition_penalty=1.2)
    with pytest.raises(ValueError, match="block_size must be 32"):
        vs.LLMPipeline(exported / "gpt_neox", scheduler_config=vs.SchedulerConfig(block_size=16))
    with pytest.raises(ValueError, match=r"'GPU\.7' is not available; present: CPU"):
        vs.LLMPipeline(exported / "gpt_neox", "GPU.7")
    with pytest.warns(UserWarning, match="exported with f32 weights"):
        vs.LLMPipeline(exported / "gpt_neox", weights="int4")


def test_streaming_is_exact(smollm):
    stream = smollm.stream("Write three emoji and the word café.", **GREEDY)
    assert "".join(stream) == stream.result().text

    pieces = []

    def slowly_stop(piece):
        time.sleep(0.02)
        pieces.append(piece)
        return len(pieces) == 5

    chat = smollm.chat()
    chat.generate("Count to twenty.", streamer=lambda piece: vs.StreamingStatus.CANCEL, **GREEDY)
    assert chat.generate("Count to ten.", streamer=slowly_stop, **GREEDY).text == "".join(pieces)
    assert [message["content"] for message in chat.history] == ["Count to ten.", "".join(pieces)]
    assert len(pieces) == 5


def errors_of_batching_recycling_and_drafts(llm):
    """How far each log-probability lies from that of the same tokens scored alone."""
    topics = ["the sea", "a cat", "rain", "the number seven", "bread", "Rome"]
    prompts = [llm.get_tokenizer().encode(f"Let us talk about {topic}. " * 3) for topic in topics]
    results = llm.generate(prompts, max_new_tokens=48, ignore_eos=True)
    assert llm.get_metrics().recycled_requests > 0
    prompts.append(prompts[0] + results[0].tokens + prompts[0] + results[0].tokens[:4])
    results.append(llm.generate(prompts[-1], prompt_lookup=True, **GREEDY))
    assert results[-1].perf_metrics.num_draft_tokens > 0
    assert llm.get_metrics().cache_usage == 0
    pairs = list(zip(prompts, results, strict=True))
    alone = [score for prompt, result in pairs for score in llm.score(prompt + result.tokens, start=len(prompt))]
    return [abs(a - b) for a, b in zip([p for result in results for p in result.log_probs], alone, strict=True)]


def test_batching_at_int8_stays_within_the_tolerance(smollm):
    assert statistics.mean(errors_of_batching_recycling_and_drafts(smollm)) < MEAN_TOLERANCE


def test_batching_at_f32_stays_within_the_tolerance(exported):
    with vs.LLMPipeline(exported / "gpt_neox", weights="f32", scheduler_config=SMALL_CACHE) as llm:
        assert max(errors_of_batching_recycling_and_drafts(llm)) < F32_TOLERANCE


@pytest.mark.parametrize(
    ("source", "name", "keep", "cause"),
    [
        ("gpt_neox", "openvino_model.bin", None, r"openvino_model\.bin: the file is missing"),
        ("gpt_neox", "openvino_model.bin", 1000, "damaged or cut short"),
        ("gpt_neox", "openvino_model.xml", 1000, "damaged or cut short"),
        ("stateless", "openvino_config.json", None, "text-generation-with-past"),
        ("whisper-fp32", "openvino_decoder_model.xml", None, r"openvino_decoder_model\.xml: the file is missing"),
        ("whisper-fp32", "openvino_encoder_model.bin", 1000, "damaged or cut short"),
    ],
)
def test_a_folder_that_cannot_run(exported, tmp_path, source, name, keep, cause):
    file = linked_copy(exported / source, tmp_path, without=name)
    if keep:
        file.write_bytes((exported / source / name).read_bytes()[:keep])
    with pytest.raises(vs.ModelError, match=cause):
        (vs.WhisperPipeline if "whisper" in source else vs.LLMPipeline)(tmp_path)


@pytest.mark.parametrize("layers", [3, 5])
def test_whisper_graphs_that_disagree_with_the_config(exported, tmp_path, layers):
    config = json.loads((exported / "whisper-fp32" / "config.json").read_text()) | {"decoder_layers": layers}
    linked_copy(exported / "whisper-fp32", tmp_path, without="config.json").write_text(json.dumps(config))
    with pytest.raises(vs.ModelError, match=r"not Whisper as config\.json describes it"):
        vs.WhisperPipeline(tmp_path)


def test_whisper_is_the_model_that_was_exported(exported, whisper_folder):
    clip = next((ROOT / "samples").rglob("*.wav"))
    with vs.WhisperPipeline(whisper_folder, weights="f32") as asr:
        expected = asr.generate(clip, word_timestamps=True)
    with vs.WhisperPipeline(exported / "whisper-fp32", weights="f32") as asr:
        transcript = asr.generate(clip, word_timestamps=True)
    assert transcript.tokens == expected.tokens
    for ours, theirs in zip(transcript.segments, expected.segments, strict=True):
        assert ours.avg_logprob == pytest.approx(theirs.avg_logprob, abs=F32_TOLERANCE)
        assert [word.start for word in ours.words] == [word.start for word in theirs.words]

    import jiwer

    with vs.WhisperPipeline(exported / "whisper-int4") as asr:
        assert jiwer.cer(expected.text.lower(), asr.generate(clip).text.lower()) < 0.1
