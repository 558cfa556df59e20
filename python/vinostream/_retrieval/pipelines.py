"""The pipelines that read texts and write none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from .. import _core
from .._core import EncodingResult
from .._hub import ModelName, resolve_embedding_model, resolve_model
from .._options import warn
from .._streaming.handle import GenerationHandle
from .._streaming.pipeline import PipelineBase
from .._text.config import core_options
from .._text.tokenizer import Tokenizer, to_utf8

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

LongTexts = Literal["split", "truncate", "refuse"]
Ranking = list[tuple[int, float]]


class EncoderPipeline(PipelineBase):
    _core: _core.EncoderPipeline

    def _notes(self, result: EncodingResult) -> list[str]:
        if not (split := result.split_texts):
            return []
        which = f"text {split[0]} is" if len(split) == 1 else f"text {split[0]} and {len(split) - 1} more are"
        return [f"{which} too long for the model's {self.describe()['max_length']} tokens, and so read in parts"]

    def _checked(self, result: EncodingResult) -> EncodingResult:
        if result.status is not _core.GenerationStatus.FINISHED:
            raise _core.Error("the request was cancelled, or the pipeline is closed")
        for note in self._notes(result):
            warn(note)
        return result


class TextEmbeddingPipeline(EncoderPipeline):
    """Turns texts into vectors whose cosine tells how alike they are in meaning.

    `pooling`, `normalize`, the two prompts and `max_length` come from the checkpoint unless they are given. A longer
    text is read in parts, whose vectors are averaged, unless `long_texts` says to "truncate" or "refuse" it.
    """

    _core: _core.TextEmbeddingPipeline

    def __init__(
        self,
        model: ModelName,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
        pooling: str | None = None,
        normalize: bool | None = None,
        query_prompt: str | None = None,
        document_prompt: str | None = None,
        max_length: int | None = None,
        long_texts: LongTexts = "split",
    ) -> None:
        options, _ = core_options(device, weights, kernels, threads, None, adapter)
        folder = (resolve_model if pooling else resolve_embedding_model)(model, revision)
        own = {"pooling": pooling, "normalize": normalize, "max_length": max_length, "long_texts": long_texts}
        prompts = {"query_prompt": query_prompt, "document_prompt": document_prompt}
        self._core = _core.TextEmbeddingPipeline(folder, options, own | prompts)
        self._tokenizer = Tokenizer._wrap(self._core.get_tokenizer(), folder)
        self.width: int = self.describe()["width"]
        self.query_prompt, self.document_prompt = self._core.query_prompt(), self._core.document_prompt()

    def embed_documents(self, texts: Iterable[str]) -> Vectors:
        """An array `[len(texts), width]`. A text's row is the same whatever comes with it."""
        return self.submit(texts).result()

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = self.submit([text], self.query_prompt).result()[0]
        return vector

    def submit(self, texts: Iterable[str], prompt: str | None = None) -> GenerationHandle[Vectors]:
        """Starts `embed_documents`, perhaps with another prompt. Keep the handle, and await it or ask its result."""
        core = self._core.submit(_as_utf8(texts), to_utf8(self.document_prompt if prompt is None else prompt))
        return GenerationHandle(core, lambda result: self._vectors(self._checked(result)), self, list)

    def _vectors(self, result: EncodingResult) -> Vectors:
        import numpy as np

        return np.frombuffer(result.vectors, np.float32).reshape(-1, self.width)


class TextRerankPipeline(EncoderPipeline):
    """Scores how well texts answer a query, with a cross-encoder.

    `sigmoid`, which makes a score a probability, and `max_length` come from the checkpoint unless they are given. A
    longer text is read in parts, of which the best counts, unless `long_texts` says to "truncate" or "refuse" it.
    """

    _core: _core.TextRerankPipeline

    def __init__(
        self,
        model: ModelName,
        device: str = "CPU",
        *,
        top_n: int | None = None,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
        sigmoid: bool | None = None,
        max_length: int | None = None,
        long_texts: LongTexts = "split",
    ) -> None:
        options, _ = core_options(device, weights, kernels, threads, None, adapter)
        folder = resolve_model(model, revision)
        own = {"top_n": top_n, "sigmoid": sigmoid, "max_length": max_length, "long_texts": long_texts}
        self._core = _core.TextRerankPipeline(folder, options, own)
        self._tokenizer = Tokenizer._wrap(self._core.get_tokenizer(), folder)
        self._top_n = top_n

    def rerank(self, query: str, texts: Iterable[str]) -> Ranking:
        """The `(index, score)` of the `top_n` texts, or of all, the best first."""
        return self.submit(query, texts).result()

    def submit(self, query: str, texts: Iterable[str]) -> GenerationHandle[Ranking]:
        """Starts `rerank`. Keep the handle, and await it or ask its result."""
        core = self._core.submit(to_utf8(query), _as_utf8(texts))
        return GenerationHandle(core, lambda result: self._checked(result).ranking(self._top_n), self, list)


def _as_utf8(texts: Iterable[str]) -> list[bytes]:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a list of texts, not a single one")
    return [to_utf8(text) for text in texts]
