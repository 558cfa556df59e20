import json

import numpy as np
import openai
import pytest
import vinostream as vs
from serving import serving

TEXTS = ["Paris is the capital of France.", "Cats sleep a lot.", "Größe 42"]


@pytest.fixture(scope="module")
def retriever(minilm_folder, reranker_folder):
    with serving("--embedding", minilm_folder, "--reranker", reranker_folder) as running:
        yield running
        assert "Traceback" not in running.log()


def embed(server, input, **fields):
    reply = server.client.embeddings.create(model="text-embedding-3-small", input=input, **fields)
    assert [each.index for each in reply.data] == list(range(len(reply.data)))
    return np.array([each.embedding for each in reply.data], np.float32), reply


def test_every_form_of_a_request_gives_the_vectors_of_the_library(retriever, minilm_folder):
    pipeline = vs.TextEmbeddingPipeline(minilm_folder)
    expected, ids = pipeline.embed_documents(TEXTS), [pipeline.get_tokenizer().encode(text) for text in TEXTS]
    for input, fields in (TEXTS, {}), (TEXTS, {"encoding_format": "float"}), (ids, {}):  # the SDK asks for base64
        vectors, reply = embed(retriever, input, **fields)
        assert np.array_equal(vectors, expected) and reply.usage.prompt_tokens == sum(map(len, ids))
    for one in TEXTS[0], ids[0]:
        assert np.array_equal(embed(retriever, one)[0], expected[:1])
    short = expected[:, :50] / np.linalg.norm(expected[:, :50], axis=1, keepdims=True)
    np.testing.assert_allclose(embed(retriever, TEXTS, dimensions=50)[0], short, atol=1e-6)
    assert "read in parts" in embed(retriever, "word " * 300)[1].model_extra["warnings"][0]


@pytest.mark.parametrize(
    ("param", "fields"),
    [
        ("input", {"input": []}),
        ("input", {"input": ["a"] * 2049}),
        ("input", {"input": ["a", [1]]}),
        ("input", {"input": [101, 99999, 102]}),
        ("input", {"input": "a" * 2_000_001}),
        ("dimensions", {"input": "a", "dimensions": 385}),
    ],
)
def test_a_bad_request_names_its_field(retriever, param, fields):
    with pytest.raises(openai.BadRequestError) as refusal:
        embed(retriever, **fields)
    assert refusal.value.param == param


def test_reranking_is_spelled_as_vllm_and_llama_cpp_spell_it(retriever, reranker_folder):
    query, documents = "What is the capital of France?", [TEXTS[1], {"text": TEXTS[0]}, TEXTS[2]]
    expected = vs.TextRerankPipeline(reranker_folder, top_n=2).rerank(query, [TEXTS[1], TEXTS[0], TEXTS[2]])
    for path in "/v1/rerank", "/rerank":
        reply = json.loads(retriever.fetch("POST", path, {"query": query, "documents": documents, "top_n": 2}).text)
        assert [(each["index"], each["relevance_score"]) for each in reply["results"]] == expected
        assert reply["results"][0]["document"] == {"text": TEXTS[0]} and reply["usage"]["total_tokens"] > 30
    refused = retriever.fetch("POST", "/v1/rerank", {"query": "why " * 600, "documents": TEXTS})
    assert (refused.status, json.loads(refused.text)["error"]["param"]) == (400, "query")
