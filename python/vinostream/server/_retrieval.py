"""Embeddings as OpenAI spells them, and reranking as vLLM, llama.cpp and Cohere do."""

import base64
import contextlib
import uuid
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import Field
from pydantic_core import to_json

from .. import GenerationHandle, ModelError, TextEmbeddingPipeline, TextRerankPipeline, _core
from .._retrieval.pipelines import EncoderPipeline
from .._streaming.slow_work import offload, paced
from ._errors import ApiError, checking_input
from ._events import Json
from ._fields import Items, JsonFields
from ._served import Served
from ._service import Cleanup, Service, TheService

router = APIRouter()

_MOST_TEXTS = 2048  # as at OpenAI
_CHARACTERS_PER_TOKEN = 4
_Id = Annotated[int, Field(ge=0, lt=2**31)]


class _Request(JsonFields):
    model: str | None = None
    user: str | None = None


class _EmbeddingRequest(_Request):
    input: str | Items[str] | Items[_Id] | Items[Items[_Id]]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: Annotated[int, Field(ge=1)] | None = None
    input_type: Literal["query", "document", "passage"] | None = None

    def texts(self) -> list[Any]:
        is_one = isinstance(self.input, str) or (self.input and isinstance(self.input[0], int))
        return [self.input] if is_one else list(self.input)


class _Document(JsonFields):
    text: str


class _RerankRequest(_Request):
    query: str
    documents: Items[str | _Document]
    top_n: Annotated[int, Field(ge=0)] | None = None
    return_documents: bool | None = None


def _check_size(service: Service, texts: list[Any], param: str) -> None:
    """By tokens, as OpenAI does, so that a batch that it takes is taken here."""
    if len(texts) > _MOST_TEXTS:
        raise ApiError(400, f"{param} has {len(texts)} texts, and the limit is {_MOST_TEXTS}", param=param)
    tokens = sum(len(text) / (_CHARACTERS_PER_TOKEN if isinstance(text, str) else 1) for text in texts)
    if tokens > (limit := service.limits.max_prompt_chars):
        message = f"{param} is over the limit of {limit} tokens, or {_CHARACTERS_PER_TOKEN} times as many characters"
        raise ApiError(400, message, param=param, code="context_length_exceeded")


async def _encode(
    service: Service,
    pipeline: EncoderPipeline,
    submit: Callable[[], Any],
    cleanup: contextlib.AsyncExitStack,
    param: str,
) -> tuple[_core.EncodingResult, Json]:
    """Also gives the fields that both replies have."""
    with checking_input({"query": "query", "text": param}):
        handle: GenerationHandle[_core.EncodingResult] = GenerationHandle(
            await offload(submit), lambda it: it, pipeline
        )
    cleanup.callback(handle.cancel)
    result = await handle
    service.metrics.prompt_tokens.inc(tokens := result.num_input_tokens)
    common: Json = {"object": "list", "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
    return result, common | ({"warnings": notes} if (notes := pipeline._notes(result)) else {})


@router.post("/v1/embeddings")
async def embed(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), _EmbeddingRequest.model_validate)
    model: Served[TextEmbeddingPipeline] = service.models.find("embedding", asked.model)
    if not (texts := asked.texts()):
        raise ApiError(400, "input is an empty list", param="input")
    _check_size(service, texts, "input")
    await service.models.hold(cleanup, model)
    pipeline = model.pipeline
    if (asked.dimensions or 0) > pipeline.width:
        raise ApiError(400, f"dimensions is more than the {pipeline.width} of {model.name}", param="dimensions")
    prompt = pipeline.query_prompt if asked.input_type == "query" else pipeline.document_prompt

    def submit() -> Any:
        return pipeline._core.submit(texts if isinstance(texts[0], str) else _from_ids(texts, pipeline), prompt)

    result, common = await _encode(service, pipeline, submit, cleanup, "input")
    body = await offload(_embedding_body, pipeline._vectors(result), asked, common | {"model": model.name})
    return Response(body, media_type="application/json")


def _from_ids(texts: list[list[int]], pipeline: TextEmbeddingPipeline) -> list[Any]:
    """Ids between the model's special tokens are its own. Any others are OpenAI's, which is what LangChain sends."""
    frame, _ = pipeline.get_tokenizer()._core.post_process([-1], None)
    before, after = frame[: frame.index(-1)], frame[frame.index(-1) + 1 :]
    inner = [ids[len(before) : len(ids) - len(after)] for ids in texts]
    if (before or after) and all(before + own + after == ids for own, ids in zip(inner, texts, strict=True)):
        return inner

    import tiktoken

    try:
        vocabulary = tiktoken.get_encoding("cl100k_base")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"token ids need OpenAI's vocabulary, which tiktoken could not get ({type(error).__name__}). Send text, "
            "as LangChain does with check_embedding_ctx_length=False, or give the server a TIKTOKEN_CACHE_DIR"
        ) from None
    try:
        return paced(map(vocabulary.decode, texts))
    except KeyError:
        message = "input has ids that are neither OpenAI's nor the model's own, which come with its special tokens"
        raise ApiError(400, message, param="input") from None


def _embedding_body(vectors: Any, asked: _EmbeddingRequest, common: Json) -> bytes:
    if asked.dimensions and asked.dimensions < vectors.shape[1]:
        lengths, vectors = np.linalg.norm(vectors, axis=1, keepdims=True), vectors[:, : asked.dimensions]
        vectors = vectors * lengths / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def entry(index: int, vector: Any) -> bytes:
        is_packed = asked.encoding_format == "base64"
        embedding = base64.b64encode(vector.astype("<f4").tobytes()) if is_packed else vector.tolist()
        return to_json({"object": "embedding", "index": index, "embedding": embedding})

    entries = paced(entry(*each) for each in enumerate(vectors))
    return b'{"data":[' + b",".join(entries) + b"]," + to_json(common)[1:]


@router.post("/v1/rerank")
@router.post("/v2/rerank")
@router.post("/rerank")
async def rerank(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), _RerankRequest.model_validate)
    model: Served[TextRerankPipeline] = service.models.find("reranking", asked.model)
    texts = [each if isinstance(each, str) else each.text for each in asked.documents]
    service.check_prompt_size(len(asked.query), "query")
    _check_size(service, texts, "documents")
    await service.models.hold(cleanup, model)
    core = model.pipeline._core
    result, common = await _encode(
        service, model.pipeline, lambda: core.submit(asked.query, texts), cleanup, "documents"
    )
    results = [
        {"index": index, "relevance_score": score}
        | ({} if asked.return_documents is False else {"document": {"text": texts[index]}})
        for index, score in result.ranking(min(asked.top_n or _MOST_TEXTS, _MOST_TEXTS))
    ]
    own = {"id": f"rerank-{uuid.uuid4().hex}", "model": model.name, "results": results}
    return Response(to_json(common | own), media_type="application/json")
