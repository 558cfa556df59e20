"""Text to speech with Kokoro or a Piper voice."""

from __future__ import annotations

import weakref
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from .. import _core
from .._hub import ModelName
from .._hub.voices import DEFAULT_VOICE, resolve_voice
from .._options import Options, warn
from .._streaming.items import ItemPipeline
from .._streaming.pipeline import Prepared
from .._text.config import core_options
from .._text.tokenizer import to_utf8
from .speech import Pronunciation, Speech
from .text_feed import TextFeed, pump

Text: TypeAlias = "str | Iterable[str] | TextFeed"


@dataclass(init=False)
class SpeechGenerationConfig(Options):
    """How text is spoken."""

    speed: float = 1.0
    """From 0.25 to 4. The pitch stays."""
    speaker: str | int | None = None
    """A name or a number, for a voice that has several. By default the voice's own choice."""
    rng_seed: int = 0
    """The same seed gives the same samples."""
    pronunciations: dict[str, str] | None = None
    """Words with their respellings, or with their phonemes in IPA between slashes."""
    markdown: bool = True
    """Whether Markdown's marks and emoji are left out. Otherwise the text is read as it stands."""
    keep_samples: bool = True
    """Otherwise a stream or a handle frees the samples that it has given out, and its result has none."""

    def validate(self) -> None:
        self._to_core().validate()

    def _to_core(self) -> _core.SpeechGenerationConfig:
        return _core.SpeechGenerationConfig(vars(self))


def _result_of(keep_samples: bool, core: _core.Speech) -> Speech:
    speech = Speech._from_core(core)
    return speech if keep_samples else replace(speech, samples=speech.samples[:0].copy())


class Text2SpeechPipeline(ItemPipeline[Text, SpeechGenerationConfig, Speech, Speech]):
    """Speaks with "kokoro" or a Piper voice such as "en_US-ljspeech-medium", or with the folder or the file of one.

    An input is a `str`, a `TextFeed`, or an iterable of pieces such as a language model's stream, whose first clause is
    spoken while the rest is written. For `generate`, a list is a batch.
    """

    _core: _core.Text2SpeechPipeline

    def __init__(
        self,
        voice: ModelName = DEFAULT_VOICE,
        device: str = "CPU",
        *,
        weights: str | None = None,
        kernels: str = "auto",
        threads: int | None = None,
        revision: str | None = None,
    ) -> None:
        options, _ = core_options(device, "int8" if weights is None else weights, kernels, threads, None)
        super().__init__(_core.Text2SpeechPipeline(resolve_voice(voice, revision), options), SpeechGenerationConfig())
        if weights not in (None, actual := self.describe()["weights"]):
            warn(f"this voice runs in {actual}, so weights={weights!r} has no effect")

    @property
    def sample_rate(self) -> int:
        return self._core.sample_rate()

    @property
    def language(self) -> str:
        """As "en_US". Where speakers differ, that of the default one."""
        return self._core.language()

    @property
    def speakers(self) -> list[str]:
        """Their names, by their numbers. Empty for a voice with one."""
        return self._core.speakers()

    def pronounce(
        self, text: str, generation_config: SpeechGenerationConfig | None = None, **options: Any
    ) -> list[Pronunciation]:
        """How the text would be read, phrase by phrase, without making its sound."""
        if not isinstance(text, str):
            raise TypeError(f"the text must be a str, not {type(text).__name__}")
        phrases = self._core.pronounce(to_utf8(text), self._resolve_config(generation_config, options)._to_core())
        return [Pronunciation(phrase.text, phrase.phonemes, phrase.ids) for phrase in phrases]

    def _is_batch(self, input: Any) -> bool:
        return isinstance(input, list | tuple)

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> SpeechGenerationConfig:
        resolved = super()._resolve_config(config, options)
        self._core.validate(resolved._to_core())
        return resolved

    def _prepare_one(self, input: Any, config: object, options: Mapping[str, Any]) -> Prepared:
        return super()._prepare_one(iter(input) if self._is_batch(input) else input, config, options)

    def _prepare(self, input: Text, config: SpeechGenerationConfig, **input_options: Any) -> Prepared:
        feed, convert = input if isinstance(input, TextFeed) else TextFeed(), partial(_result_of, config.keep_samples)
        if isinstance(input, str):
            with feed:
                feed.write(input)
        elif isinstance(input, Iterable) and not isinstance(input, bytes | bytearray | Mapping):
            pump(iter(input), feed)
            weakref.finalize(convert, feed.close).atexit = False  # ends the thread of a request that never starts
        elif feed is not input:
            advice = ": write its pieces to a TextFeed" if isinstance(input, AsyncIterable) else ""
            raise TypeError(f"the text must be a str or an iterable of pieces, not {type(input).__name__}{advice}")
        return Prepared(feed._core, config._to_core(), convert, lambda item: item and Speech._from_core(item))

    def _convert_item(self, item: Any) -> Speech:
        return Speech._from_core(item)
