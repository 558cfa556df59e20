"""The base of the pipelines whose items are no tokens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from .. import _core
from .handle import GenerationHandle
from .pipeline import Config, Input, Item, Pipeline, Result
from .streamers import StreamerBase, feed_for


class _Calling(StreamerBase):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def put(self, token: Any) -> Any:
        return self._function(token)


class ItemPipeline(Pipeline[Input, Config, Result, Item]):
    """Its streamers, and its handles' `read`, get the same items as its streams."""

    def __init__(self, core: _core.Pipeline, config: Config) -> None:
        self._core = core
        self._config = config

    def submit(self, input: Input, generation_config: Config | None = None, **options: Any) -> GenerationHandle[Result]:
        """Starts a request and returns at once. Keep the handle: dropping it cancels the request."""
        prepared = self._prepare_one(input, generation_config, options)
        core = self._core.submit(prepared.input, prepared.config)
        return GenerationHandle(core, prepared.convert_result, self, self._convert_item)

    def get_tokenizer(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} makes no tokens, and has no tokenizer to give")

    def _convert_item(self, item: Any) -> Item:
        raise NotImplementedError

    def _function_streamer(self, function: Callable[[Any], object]) -> StreamerBase:
        return _Calling(function)

    def _core_streamer(self, streamer: StreamerBase) -> Any:
        feed = feed_for(streamer)
        convert: Callable[[Any], Any] = self._convert_item
        return (lambda item: feed.put(convert(item))), feed.end
