"""A model that the server offers: its names, what it takes, and how it is loaded."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Generic, Literal, TypeVar

from .._text.llm import ChatPipeline
from ._template_hints import TemplateHints

PipelineT = TypeVar("PipelineT")
Kind = Literal["text", "speech", "voice", "embedding", "reranking"]

# The names of hosted services, so that a client needs no change but its `base_url`. The first that fits decides.
_HOSTED_NAMES: dict[Kind, str] = {
    "speech": r"whisper-1|gpt-[\w.-]*(transcribe|whisper)[\w.-]*",
    "voice": r"tts-1[\w-]*|gpt-[\w.-]*tts[\w.-]*",
    "embedding": r"text-embedding-[\w.-]+",
    "reranking": r"rerank-[\w.-]+",
    "text": r"(chat)?gpt-[^/]*|o\d(-[\w.-]*)?",
}


def hosted_kind(name: str) -> Kind | None:
    return next((kind for kind, pattern in _HOSTED_NAMES.items() if re.fullmatch(pattern, name[:200])), None)


@dataclass(eq=False)
class Served(Generic[PipelineT]):
    name: str
    kind: Kind
    measure: Callable[[], float]
    """Gives the bytes that it takes beside its cache. It may have to download the model."""
    open: Callable[[float], PipelineT]
    """Takes the most bytes that its cache may have."""
    is_on_disk: bool = True
    cache_size: float | None = None
    """In bytes, if that is settled. Otherwise the cache gets a share of the budget."""
    aliases: tuple[str, ...] = ()

    size: float | None = None
    charge: float = 0
    """Its part of the budget, from before it loads until it is unloaded."""
    users: int = 0
    sessions: int = 0
    """Those of the users that stay for as long as they like."""
    last_use: float = 0
    measuring: asyncio.Lock = field(default_factory=asyncio.Lock)
    loading: asyncio.Future[None] | None = None
    loaded: Any = None
    hints: TemplateHints = field(default_factory=lambda: TemplateHints(None))

    @property
    def pipeline(self) -> PipelineT:
        """Only for one who holds the model."""
        pipeline: PipelineT | None = self.loaded
        assert pipeline is not None
        return pipeline

    def has_name(self, name: str) -> bool:
        return any(name in (own, PurePath(own).name) for own in (self.name, *self.aliases))

    def load(self, cache_size: float) -> float:
        """Gives the size that the cache has got."""
        pipeline: Any = self.open(cache_size)
        if isinstance(pipeline, ChatPipeline):
            self.hints = TemplateHints(pipeline.get_tokenizer())
        self.loaded = pipeline
        return float(pipeline.describe().get("cache_size", 0)) * 1e9
