"""Tiny random checkpoints, with widths that fit no tile, and the files of sentence-transformers."""

import asyncio
import json

import numpy as np
import pytest
import tiny_tokenizers
import torch
import transformers
import vinostream as vs
from safetensors.numpy import save_file
from tiny_models import SIZES, edit_json

TEXTS = ["a", "The quick brown fox.", "Streaming speech, and text too! " * 3]
FAMILIES = {
    "bert": SIZES,
    "xlm-roberta": SIZES | {"type_vocab_size": 1, "pad_token_id": 1, "num_attention_heads": 2},
    "mpnet": SIZES | {"pad_token_id": 1, "hidden_size": 99, "num_attention_heads": 9},
    "qwen3": SIZES | {"head_dim": 24, "tie_word_embeddings": False},
}
POOLINGS = {
    "cls": lambda x: x[0],
    "lasttoken": lambda x: x[-1],
    "mean": lambda x: x.mean(0),
    "max": lambda x: x.max(0),
    "mean_sqrt_len_tokens": lambda x: x.sum(0) / len(x) ** 0.5,
    "weightedmean": lambda x: np.average(x, 0, np.arange(len(x)) + 1),
}


def save(folder, family, kind=transformers.AutoModel, **config):
    torch.manual_seed(0)
    model = kind.from_config(transformers.AutoConfig.for_model(family, **FAMILIES[family] | config)).eval()
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    model.save_pretrained(folder)
    tiny_tokenizers.save("llama3", folder)
    return model


def save_modules(folder, **modules):
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for name, config in modules.items():
        listed.append({"path": f"{len(listed)}_{name}", "type": f"sentence_transformers.models.{name}"})
        (folder / listed[-1]["path"]).mkdir(exist_ok=True)
        (folder / listed[-1]["path"] / "config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(listed))


def states(model, folder, text):
    with torch.no_grad():
        return model(torch.tensor([vs.Tokenizer(folder).encode(text)]))[0][0].numpy()


@pytest.fixture
def bert(tmp_path):
    model = save(tmp_path, "bert")
    save_modules(tmp_path, Pooling={"pooling_mode_mean_tokens": True})
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_matches_transformers(tmp_path, family):
    model, pooling = save(tmp_path, family), "lasttoken" if family == "qwen3" else "mean"
    save_modules(tmp_path, Pooling={"pooling_mode": pooling})
    expected = np.array([POOLINGS[pooling](states(model, tmp_path, text)) for text in TEXTS])
    for kernels in "auto", "openvino":
        ours = vs.TextEmbeddingPipeline(tmp_path, weights="f32", kernels=kernels).embed_documents(TEXTS)
        np.testing.assert_allclose(ours, expected, atol=1e-4)
    rounded = vs.TextEmbeddingPipeline(tmp_path)
    many = rounded.embed_documents(TEXTS * 40)  # several passes
    assert np.linalg.norm(many[:3] - expected) < 0.1 * np.linalg.norm(expected)
    assert many.tobytes() == b"".join(rounded.embed_query(text).tobytes() for text in TEXTS) * 40


@pytest.mark.parametrize("labels", [1, 2])
def test_a_roberta_classifier_gives_the_probability_of_relevance(tmp_path, labels):
    model = save(tmp_path, "xlm-roberta", transformers.AutoModelForSequenceClassification, num_labels=labels)
    reranker = vs.TextRerankPipeline(tmp_path, weights="f32", top_n=2)
    with torch.no_grad():
        logits = [model(torch.tensor([reranker.get_tokenizer().encode_pair("fox", text)[0]]))[0][0] for text in TEXTS]
    scores = [float(each.sigmoid() if labels == 1 else each.softmax(0)[1]) for each in logits]
    best = sorted(enumerate(scores), key=lambda pair: -pair[1])[:2]
    np.testing.assert_allclose(reranker.rerank("fox", TEXTS), best, atol=1e-5)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_each_pooling(tmp_path, bert, pooling):
    ours = vs.TextEmbeddingPipeline(tmp_path, weights="f32", pooling=pooling).embed_query(TEXTS[1])
    np.testing.assert_allclose(ours, POOLINGS[pooling](states(bert, tmp_path, TEXTS[1])), atol=1e-4)


def test_prompts_dense_layers_and_normalising_come_from_the_checkpoint(tmp_path, bert):
    dense = {"in_features": 72, "out_features": 5, "activation_function": "torch.nn.modules.activation.Tanh"}
    save_modules(tmp_path, Pooling={"pooling_mode": "mean", "include_prompt": False}, Dense=dense, Normalize={})
    weight = np.random.default_rng(0).standard_normal((5, 72), np.float32) / 9
    save_file({"linear.weight": weight}, tmp_path / "2_Dense" / "model.safetensors")
    prompts = {"prompts": {"query": "find:", "document": "", "passage": "text:"}}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 50, "do_lower_case": true}')
    pipeline = vs.TextEmbeddingPipeline(tmp_path, weights="f32")
    assert (pipeline.width, pipeline.describe()["max_length"]) == (5, 50)
    for prompt, ours in (
        ("find:", pipeline.embed_query(" The Fox")),
        ("text:", pipeline.embed_documents([" The Fox"])[0]),
    ):
        skipped = len(pipeline.get_tokenizer().encode(prompt))
        expected = np.tanh(weight @ states(bert, tmp_path, f"{prompt} the fox")[skipped:].mean(0))
        np.testing.assert_allclose(ours, expected / np.linalg.norm(expected), atol=1e-4)


def test_a_long_text_is_cut_only_when_that_is_asked_for(tmp_path, bert):
    def embed(**options):
        return vs.TextEmbeddingPipeline(tmp_path, weights="f32", max_length=9, **options).embed_documents(TEXTS[::2])

    start, *tokens = vs.Tokenizer(tmp_path).encode(TEXTS[2])
    with torch.no_grad():
        expected = bert(torch.tensor([[start, *tokens[:8]]]))[0][0].mean(0)
    np.testing.assert_allclose(embed(long_texts="truncate")[1], expected, atol=1e-4)
    with pytest.warns(UserWarning, match="text 1 is too long for the model's 9 tokens"):
        assert not np.allclose(embed()[1], expected, atol=0.01)
    with pytest.raises(
        ValueError, match=f"text 1 is too long: it takes {len(tokens) + 1} tokens, and the model reads 9"
    ):
        embed(long_texts="refuse")
    with pytest.raises(ValueError, match="the prompt is too long"):
        embed(document_prompt=TEXTS[2])


def test_a_request_can_be_awaited_and_cancelled(tmp_path, bert):
    async def embed():
        return await pipeline.submit(TEXTS)

    pipeline = vs.TextEmbeddingPipeline(tmp_path)
    assert asyncio.run(embed()).shape == (3, 72) and pipeline.embed_documents([]).shape == (0, 72)
    (handle := pipeline.submit(TEXTS[2:] * 5000)).cancel()
    with pytest.raises(vs.Error, match="cancelled"):
        handle.result()
    pipeline.close()
    with pytest.raises(vs.Error, match="closed"):
        pipeline.embed_query("a")


def test_mistakes_are_named(tmp_path, bert, babbler_folder):
    pipeline = vs.TextEmbeddingPipeline(tmp_path)
    for error, cause, call in [
        (TypeError, "not a single one", lambda: pipeline.embed_documents("text")),
        (TypeError, "must be a str", lambda: pipeline.embed_documents([None])),
        (ValueError, "lone surrogate", lambda: pipeline.embed_query("\ud800")),
        (ValueError, "pooling must be", lambda: vs.TextEmbeddingPipeline(tmp_path, pooling="sum")),
        (ValueError, "the model's 128", lambda: vs.TextEmbeddingPipeline(tmp_path, max_length=129)),
        (ValueError, "long_texts must be", lambda: vs.TextEmbeddingPipeline(tmp_path, long_texts="cut")),
        (ValueError, "top_n", lambda: vs.TextRerankPipeline(tmp_path, top_n=0)),
        (vs.ModelError, "no sequence classifier", lambda: vs.TextRerankPipeline(tmp_path)),
        (vs.ModelError, "load it with TextEmbeddingPipeline", lambda: vs.LLMPipeline(tmp_path)),
        (vs.ModelError, "may be no embedding model", lambda: vs.TextEmbeddingPipeline(babbler_folder)),
    ]:
        with pytest.raises(error, match=cause):
            call()
    for modules, cause in [
        ({"Pooling": {"pooling_mode": ["cls", "mean"]}}, "must be one mode"),
        ({"Pooling": {"pooling_mode": "cls"}, "LSTM": {}}, "LSTM"),
    ]:
        save_modules(tmp_path, **modules)
        with pytest.raises(vs.ModelError, match=cause):
            vs.TextEmbeddingPipeline(tmp_path)
    edit_json(tmp_path / "config.json", position_embedding_type="relative_key")
    with pytest.raises(vs.ModelError, match="position_embedding_type"):
        vs.TextEmbeddingPipeline(tmp_path)
