"""GenAI's pipelines for retrieval. Its defaults apply, and not the checkpoint's, so that a stored index stays valid."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._hub import ModelName
from .._options import Options
from .._retrieval import pipelines
from .._streaming.handle import GenerationHandle
from ._config import split_properties


@dataclass(init=False)
class _Config(Options):
    """Nothing is padded here, so the fields that say how have no effect."""

    max_length: int | None = None
    pad_to_max_length: bool | None = None
    padding_side: str | None = None


def _read(config: Any, properties: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The config with the keywords that amend it, and the arguments of our constructor."""
    arguments, fields = split_properties(properties, type(config))
    config = config.replace(**fields)
    return config, arguments | (
        {"max_length": config.max_length, "long_texts": "truncate"} if config.max_length else {}
    )


def _wait(started: GenerationHandle[Any] | None) -> Any:
    if started is None:
        raise RuntimeError("there is nothing to wait for: start a request first")
    return started.result()


class TextEmbeddingPipeline:
    class PoolingType(enum.IntEnum):
        CLS = 0
        MEAN = 1
        LAST_TOKEN = 2

    @dataclass(init=False)
    class Config(_Config):
        batch_size: int | None = None
        pooling_type: int = 0
        normalize: bool = True
        query_instruction: str | None = None
        embed_instruction: str | None = None

    def __init__(
        self, models_path: ModelName, device: str = "CPU", config: Config | None = None, **properties: Any
    ) -> None:
        own, arguments = _read(config or self.Config(), properties)
        self._native = pipelines.TextEmbeddingPipeline(
            models_path,
            device,
            pooling=("cls", "mean", "lasttoken")[self.PoolingType(own.pooling_type)],
            normalize=own.normalize,
            query_prompt=own.query_instruction or "",
            document_prompt=own.embed_instruction or "",
            **arguments,
        )
        self._started: GenerationHandle[Any] | None = None

    def embed(self, texts: Sequence[str], prompt: str) -> Any:
        return self._native.submit(texts, prompt).result().tolist()

    def embed_documents(self, texts: Sequence[str]) -> Any:
        return self._native.embed_documents(texts).tolist()

    def embed_query(self, text: str) -> Any:
        return self._native.embed_query(text).tolist()

    def start_embed_documents_async(self, texts: Sequence[str]) -> None:
        self._started = self._native.submit(texts)

    def start_embed_query_async(self, text: str) -> None:
        self._started = self._native.submit([text], self._native.query_prompt)

    def wait_embed_documents(self) -> Any:
        return _wait(self._started).tolist()

    def wait_embed_query(self) -> Any:
        return self.wait_embed_documents()[0]


class TextRerankPipeline:
    @dataclass(init=False)
    class Config(_Config):
        top_n: int = 3

    def __init__(
        self, models_path: ModelName, device: str = "CPU", config: Config | None = None, **properties: Any
    ) -> None:
        own, arguments = _read(config or self.Config(), properties)
        self._native = pipelines.TextRerankPipeline(models_path, device, top_n=own.top_n, sigmoid=True, **arguments)
        self._started: GenerationHandle[Any] | None = None

    def rerank(self, query: str, texts: Sequence[str]) -> pipelines.Ranking:
        return self._native.rerank(query, texts)

    def start_rerank_async(self, query: str, texts: Sequence[str]) -> None:
        self._started = self._native.submit(query, texts)

    def wait_rerank(self) -> Any:
        return _wait(self._started)
