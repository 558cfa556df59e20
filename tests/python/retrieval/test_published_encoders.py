"""Real checkpoints against transformers."""

import functools
import random
from pydoc_data.topics import topics

import numpy as np
import pytest
import torch
import transformers
import vinostream as vs
from tokenizers import Tokenizer
from vinostream._hub import resolve_embedding_model

SCRIPTS = [
    "",
    "Don't pay $1,299.50 (e.g. via https://a.example/x?y=1)!",
    "Ünïcödé café naïve İstanbul ΣΊΣΥΦΟΣ straße Việt",
    "東京は日本の首都です。ガラス 中文，测试",
    "한국어 문장입니다",
    "Привет, мир! Ёж",
    "مرحبا بالعالم שָׁלוֹם",
    "नमस्ते दुनिया สวัสดีครับ",
    "a [SEP] <pad> </s> b 😀 \u200b x\ty\x00z\r\nﬁ ① " + "x" * 101,
]
WORDS = " ".join(topics.values()).split()
TEXTS = SCRIPTS + [" ".join(WORDS[2000 * n : 2000 * n + 4 * n + 1]) for n in range(12)]
# Whether each normalises.
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": True,
    "sentence-transformers/all-mpnet-base-v2": True,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": False,
    "intfloat/e5-small-v2": True,
}


@functools.cache
def folder_of(model):
    return resolve_embedding_model(model, None)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("model", MODELS)
def test_embeddings_match_transformers_at_f32_and_stay_close_at_int8(model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(model))
    network = transformers.AutoModel.from_pretrained(folder_of(model))
    with vs.TextEmbeddingPipeline(model, weights="f32") as exact, vs.TextEmbeddingPipeline(model) as usual:
        assert [exact.get_tokenizer().encode(text) for text in TEXTS] == tokenizer(TEXTS).input_ids
        ours, rounded = exact.embed_documents(TEXTS), usual.embed_documents(TEXTS)
    with torch.no_grad():
        means = np.array([network(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in TEXTS])
    np.testing.assert_allclose(ours, unit(means) if MODELS[model] else means, atol=1e-5)
    assert (unit(ours) * unit(rounded)).sum(1).min() > 0.995


def test_a_cross_encoder_matches_transformers(reranker_folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(reranker_folder)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(reranker_folder)
    query = "What is an assertion?"
    pairs = tokenizer([query] * len(TEXTS), TEXTS)
    with torch.no_grad():
        expected = network(**tokenizer.pad(pairs, return_tensors="pt")).logits[:, 0].numpy()
    for weights, tolerance in ("f32", 1e-4), ("int8", 0.2):
        with vs.TextRerankPipeline(reranker_folder, weights=weights) as reranker:
            ranking = reranker.rerank(query, TEXTS)
        assert [score for _, score in ranking] == sorted((score for _, score in ranking), reverse=True)
        np.testing.assert_allclose([score for _, score in sorted(ranking)], expected, atol=tolerance)
    encoded = [reranker.get_tokenizer().encode_pair(query, text) for text in TEXTS]
    assert encoded == list(zip(pairs.input_ids, pairs.token_type_ids, strict=True))


@pytest.mark.parametrize("model", list(MODELS)[:2])
def test_wordpiece_gives_the_ids_of_the_tokenizers_library_for_random_text(model):
    theirs, ours = Tokenizer.from_file(str(folder_of(model) / "tokenizer.json")), vs.Tokenizer(folder_of(model))
    theirs.no_padding(), theirs.no_truncation()
    chance, characters = random.Random(0), "".join(TEXTS[:12])
    for _ in range(500):
        first, second = ("".join(chance.choices(characters, k=chance.randrange(30))) for _ in range(2))
        assert ours.encode(first) == theirs.encode(first).ids
        assert ours.encode_pair(first, second)[0] == theirs.encode(first, second).ids
    assert ours.decode(ours.encode("Unbelievably, it works.")) == "unbelievably, it works."


def test_a_text_gets_the_same_bits_in_any_batch_and_on_any_threads(minilm_folder):
    alone, chance = vs.TextEmbeddingPipeline(minilm_folder, threads=1), random.Random(0)
    expected = {text: alone.embed_query(text) for text in TEXTS}
    pipeline = vs.TextEmbeddingPipeline(minilm_folder, threads=3)
    batches = [chance.choices(TEXTS, k=chance.randrange(60)) for _ in range(8)]
    for batch, handle in [(batch, pipeline.submit(batch)) for batch in batches]:
        assert handle.result().tobytes() == b"".join(expected[text].tobytes() for text in batch)


def test_the_end_of_a_long_text_counts(minilm_folder, reranker_folder):
    filler, question = "The committee met again and talked about the weather. " * 60, "Where do penguins live?"
    texts = [filler, filler + "Penguins live in Antarctica and along the coasts of the southern oceans. " * 8]
    embedder, reranker = vs.TextEmbeddingPipeline(minilm_folder), vs.TextRerankPipeline(reranker_folder)
    with pytest.warns(UserWarning, match="text 0 and 1 more are too long for the model's 256 tokens"):
        without, with_end = embedder.embed_documents(texts) @ embedder.embed_query(question)
    assert with_end > without + 0.1
    with pytest.warns(UserWarning, match="512 tokens"):
        (best, score), (_, other) = reranker.rerank(question, texts)
    assert best == 1 and score > other + 5


def test_genai_programs_run_with_genai_defaults(minilm_folder, reranker_folder):
    import vinostream.genai as openvino_genai

    config = openvino_genai.TextEmbeddingPipeline.Config()
    config.pooling_type = openvino_genai.TextEmbeddingPipeline.PoolingType.MEAN
    pipeline = openvino_genai.TextEmbeddingPipeline(minilm_folder, "CPU", config, query_instruction="query: ")
    native = vs.TextEmbeddingPipeline(minilm_folder)
    assert pipeline.embed_documents(TEXTS) == native.embed_documents(TEXTS).tolist()
    pipeline.start_embed_query_async("cats")
    assert pipeline.wait_embed_query() == pipeline.embed_query("cats") == native.embed_query("query: cats").tolist()
    first = vs.TextEmbeddingPipeline(minilm_folder, pooling="cls").embed_query("cats").tolist()
    assert openvino_genai.TextEmbeddingPipeline(minilm_folder, "CPU").embed_query("cats") == first

    texts = ["Berlin is large.", "Paris is the capital of France.", "Cats sleep.", "Rain falls."]
    ranking = openvino_genai.TextRerankPipeline(reranker_folder, "CPU").rerank("The capital of France?", texts)
    assert len(ranking) == 3 and ranking[0][0] == 1 and 1 > ranking[0][1] > 0.9 > ranking[1][1] > 0
