"""Text to speech with a Piper voice."""

from __future__ import annotations

import weakref
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from .. import _core
from .._hub import ModelName
from .._hub.voices import DEFAULT_VOICE, resolve_voice
from .._options import Options, warn
from .._streaming.items import ItemPipeline
from .._streaming.pipeline import Prepared
from .._text.config import core_options
from .speech import Speech
from .text_feed import TextFeed, pump

Text: TypeAlias = "str | Iterable[str] | TextFeed"


@dataclass(init=False)
class SpeechGenerationConfig(Options):
    """How text is spoken."""

    speed: float = 1.0
    """From 0.25 to 4. The pitch stays."""
    speaker: str | int | None = None
    """A name or a number, for a voice that has several. By default the first."""
    rng_seed: int = 0
    """The same seed gives the same samples."""

    def validate(self) -> None:
        self._to_core().validate()

    def _to_core(self) -> _core.SpeechGenerationConfig:
        return _core.SpeechGenerationConfig(vars(self))


class Text2SpeechPipeline(ItemPipeline[Text, SpeechGenerationConfig, Speech, Speech]):
    """Speaks with a Piper voice, given by its name, such as "en_US-ljspeech-medium", or by its .onnx file.

    An input is a `str`, a `TextFeed`, or an iterable of pieces such as a language model's stream, whose first clause is
    spoken while the rest is written. For `generate`, a list is a batch.
    """

    _core: _core.Text2SpeechPipeline

    def __init__(
        self,
        voice: ModelName = DEFAULT_VOICE,
        device: str = "CPU",
        *,
        weights: str = "f32",
        kernels: str = "auto",
        threads: int | None = None,
        revision: str | None = None,
    ) -> None:
        options, _ = core_options(device, weights, kernels, threads, None)
        super().__init__(_core.Text2SpeechPipeline(resolve_voice(voice, revision), options), SpeechGenerationConfig())
        if weights != "f32":
            warn(f"a voice always runs in f32, so weights={weights!r} has no effect")

    @property
    def sample_rate(self) -> int:
        return self._core.sample_rate()

    @property
    def language(self) -> str:
        """As "en_US"."""
        return self._core.language()

    @property
    def speakers(self) -> list[str]:
        """Their names, by their numbers. Empty for a voice with one."""
        return self._core.speakers()

    def _is_batch(self, input: Any) -> bool:
        return isinstance(input, list | tuple)

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> SpeechGenerationConfig:
        resolved = super()._resolve_config(config, options)
        self._core.validate(resolved._to_core())
        return resolved

    def _prepare_one(self, input: Any, config: object, options: Mapping[str, Any]) -> Prepared:
        return super()._prepare_one(iter(input) if self._is_batch(input) else input, config, options)

    def _prepare(self, input: Text, config: SpeechGenerationConfig, **input_options: Any) -> Prepared:
        feed, convert = input if isinstance(input, TextFeed) else TextFeed(), partial(Speech._from_core)
        if isinstance(input, str):
            with feed:
                feed.write(input)
        elif isinstance(input, Iterable) and not isinstance(input, bytes | bytearray | Mapping):
            pump(iter(input), feed)
            weakref.finalize(convert, feed.close).atexit = False  # ends the thread of a request that never starts
        elif feed is not input:
            advice = ": write its pieces to a TextFeed" if isinstance(input, AsyncIterable) else ""
            raise TypeError(f"the text must be a str or an iterable of pieces, not {type(input).__name__}{advice}")
        return Prepared(feed._core, config._to_core(), convert, lambda item: item and convert(item))

    def _convert_item(self, item: Any) -> Speech:
        return Speech._from_core(item)
