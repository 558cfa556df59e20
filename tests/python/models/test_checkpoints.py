"""Checkpoints as they really come: tied in name only, oddly sharded, too large."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys

import pytest
import vinostream as vs
from tiny_models import PROMPT, SIZES, VARIANTS, edit_json, reference_scores, save_random_model


def edit_tensors(folder, change):
    from safetensors.torch import load_file, save_file

    tensors = {name: values.clone() for name, values in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(("name", "table"), [("qwen3", "model.embed_tokens"), ("gpt2", "transformer.wte")])
@pytest.mark.parametrize("stored", ["another head too", "only the head"])
def test_tied_embeddings_load_as_transformers_loads_them(tmp_path, name, table, stored):
    def change(tensors):
        tensors["lm_head.weight"] = tensors[f"{table}.weight"].flip(0).contiguous()
        if stored == "only the head":
            del tensors[f"{table}.weight"]

    kind = type(save_random_model(tmp_path, *VARIANTS[name]))
    edit_tensors(tmp_path, change)
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.score(PROMPT) == pytest.approx(reference_scores(kind.from_pretrained(tmp_path), PROMPT), abs=2e-4)


@pytest.mark.parametrize("name", ["qwen3-moe", "lfm2-moe"])
def test_experts_load_stacked_as_well_as_one_by_one(tmp_path, name):
    model = save_random_model(tmp_path, *VARIANTS[name], save_original_format=False)
    assert b"experts.gate_up_proj" in (tmp_path / "model.safetensors").read_bytes()
    with vs.LLMPipeline(tmp_path, weights="f32") as llm:
        assert llm.score(PROMPT) == pytest.approx(reference_scores(model, PROMPT), abs=2e-4)


def test_a_continuation_keeps_its_first_space(tmp_path):
    save_random_model(tmp_path, *VARIANTS["phi-3"])
    edit_json(tmp_path / "tokenizer_config.json", chat_template="{{ messages[0].content }}<|end|>")
    with vs.LLMPipeline(tmp_path) as llm:
        tokenizer = llm.get_tokenizer()
        word = tokenizer.encode("fox", add_special_tokens=False)[0]
        alone = tokenizer.decode([word])
        options = {"max_new_tokens": 1, "logit_bias": {word: 100}}
        assert llm.generate("The quick", **options).text == alone
        options["apply_chat_template"] = False
        pieces = []
        assert llm.generate("The quick", streamer=pieces.append, **options).text == "".join(pieces) == f" {alone}"
        assert "".join(llm.stream("The quick", **options)) == f" {alone}"
        assert llm.generate(tokenizer.encode("The quick"), **options).text == f" {alone}"
        assert llm.generate([tokenizer.get_bos_token_id()], **options).text == alone


def test_a_whisper_tokenizer_without_its_json_may_add_a_space(tmp_path, whisper_folder):
    import transformers

    for name in ("vocab.json", "merges.txt", "added_tokens.json", "tokenizer_config.json"):
        shutil.copyfile(whisper_folder / name, tmp_path / name)
    edit_json(tmp_path / "tokenizer_config.json", add_prefix_space=True)
    reference = transformers.WhisperTokenizer.from_pretrained(tmp_path)
    for text in ("Hello there", " Hello there"):
        expected = reference.encode(text, add_special_tokens=False)
        assert vs.Tokenizer(tmp_path).encode(text, add_special_tokens=False) == expected


def test_finished_requests_keep_a_modest_amount_of_memory(tmp_path):
    """With the cache of Qwen3-0.6B, 112 kB a token, these prompts would fill 680 MB."""
    sizes = {"num_attention_heads": 8, "num_key_value_heads": 8, "head_dim": 128, "num_hidden_layers": 28}
    sizes |= {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 40960}
    save_random_model(tmp_path, "qwen3", "qwen", SIZES | sizes)
    code = """
import sys, vinostream as vs
def resident():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmRSS"))
llm = vs.LLMPipeline(sys.argv[1])
llm.generate([3] * 100, max_new_tokens=1)
before = resident()
for token in range(4, 64):
    llm.generate([token] * 100, max_new_tokens=1)
print(resident() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", code, tmp_path])) < 300_000  # kB


def write_hollow_checkpoint(folder, sizes):
    """The file is sparse, so it takes no space."""
    header, end = {}, 0
    for name, values in sizes.items():
        header[name] = {"dtype": "BF16", "shape": [values], "data_offsets": [end, end := end + 2 * values]}
    text = json.dumps(header).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + end)
    (folder / "config.json").write_text(json.dumps(SIZES | {"model_type": "llama"}))


def test_a_model_that_will_not_fit_is_refused_with_the_weights_that_would(tmp_path):
    def refusal(values, **options):
        write_hollow_checkpoint(tmp_path, {"model.layers.0.mlp.weight": int(values), "visual.weight": 4 * physical})
        with pytest.raises(vs.ModelError) as error:
            vs.LLMPipeline(tmp_path, **options)
        return str(error.value)

    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    hopeless = refusal(3 * physical)
    assert re.search(r'takes [\d.]+ GB with weights="int8".*still takes.*"int4".*smaller model', hopeless)
    memory = float(re.search(r"memory holds ([\d.]+) GB", hopeless)[1]) * 1e9
    assert re.search(r'would fit in [\d.]+ GB with weights="int4"', refusal(1.3 * memory))
    too_exact = refusal(memory / 2, weights="f32")
    assert float(re.search(r"takes ([\d.]+) GB", too_exact)[1]) == pytest.approx(2 * memory / 1e9, abs=0.1)
    assert too_exact.endswith('weights="int8"')
