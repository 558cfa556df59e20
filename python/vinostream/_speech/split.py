"""`channels="split"`, for any speech pipeline: a layer above its verbs that needs only its `stream`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from .._selection import Selection
from .._streaming.handle import GenerationHandle
from .._streaming.pipeline import Pipeline
from .._streaming.stream import Stream
from .._transcript.transcript import Segment, Transcript
from .merge import Merge
from .merge_batch import generate_merged
from .merge_readers import MergedHandle, MergedStream

if TYPE_CHECKING:
    from .._audio import Audio

Input = TypeVar("Input")
Config = TypeVar("Config", bound=Selection)


class SplittingPipeline(Pipeline[Input, Config, Transcript, Segment]):
    def stream(
        self, input: Input, generation_config: Config | None = None, **options: Any
    ) -> Stream[Segment, Transcript]:
        """Starts a request, and gives its segments to iterate over as they are made."""
        if self._is_batch(input) or not self._splits(generation_config, options):
            return super().stream(input, generation_config, **options)
        return MergedStream(self._merge(input, generation_config, options).start())

    def submit(
        self, input: Input, generation_config: Config | None = None, **options: Any
    ) -> GenerationHandle[Transcript]:
        """Starts a request and returns at once. Keep the handle: dropping it cancels the request."""
        if self._is_batch(input) or not self._splits(generation_config, options):
            return super().submit(input, generation_config, **options)
        return MergedHandle(self._merge(input, generation_config, options).start())

    def _generate(
        self,
        core: Any,
        input: Any,
        config: object,
        streamer: object,
        return_exceptions: bool,
        options: Mapping[str, Any],
    ) -> Any:
        inputs = list(input) if self._is_batch(input) else [input]
        configs = list(config) if isinstance(config, list | tuple) else [config] * len(inputs)
        if len(configs) != len(inputs) or not any(self._splits(each, options) for each in configs):
            return super()._generate(core, input, config, streamer, return_exceptions, options)

        def prepare(index: int) -> Merge:
            return self._merge(inputs[index], configs[index], options)

        outcomes = generate_merged(prepare, len(inputs), streamer, self.get_tokenizer(), return_exceptions)
        return outcomes if self._is_batch(input) else outcomes[0]

    def _open_audio(self, input: Any, config: Config, **input_options: Any) -> Audio:
        """Gives an `Audio` back as it is."""
        raise NotImplementedError

    def _splits(self, config: object, options: Mapping[str, Any]) -> bool:
        given = {**vars(self._config), **(config if isinstance(config, Mapping) else getattr(config, "__dict__", {}))}
        channels = options.get("channels", given["channels"])
        return isinstance(channels, str) and channels == "split"

    def _merge(self, input: Any, config: object, options: Mapping[str, Any]) -> Merge:
        from .._audio.shared_file import share

        of_config, of_input = self._split_options(options)
        resolved = self._resolve_config(config, of_config)
        split, another_source = resolved.channels == "split", share(input)

        def open_channel(channel: int) -> Audio:
            chosen = resolved.replace(channels=channel) if split else resolved
            return self._open_audio(another_source(), chosen, **of_input)

        # The audio that is opened has the selection applied.
        whole = resolved.replace(**vars(Selection()))
        return Merge(open_channel, functools.partial(self.stream, generation_config=whole), split)
