"""What all pipelines share: the three verbs, configs and metrics."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar, overload

from .. import _core
from .._options import Options, check_option_names
from .._text.tokenizer import Tokenizer
from .handle import GenerationHandle
from .results import PipelineMetrics
from .stream import Stream
from .streamers import Streamer, StreamerBase, TextStreamer, end_streamers, ending_on_error, one_streamer_each, to_core

Input = TypeVar("Input")
Config = TypeVar("Config", bound=Options)
Result = TypeVar("Result")
Item = TypeVar("Item")
PipelineT = TypeVar("PipelineT", bound="PipelineBase")


class Prepared(NamedTuple):
    """An input and its config as C++ takes them, and the functions that bring what it makes back."""

    input: Any
    config: Any
    convert_result: Callable[[Any], Any]
    convert_item: Callable[[Any], Any] = lambda item: item
    on_end: Callable[[Any], None] | None = None
    """Sees the result when a stream runs out, since its consumer may never ask for that."""


class PipelineBase:
    """Any thread may call a pipeline, and calls that overlap share batches."""

    _core: _core.Pipeline | _core.EncoderPipeline
    _tokenizer: Tokenizer

    def get_tokenizer(self) -> Tokenizer:
        return self._tokenizer

    def get_metrics(self) -> PipelineMetrics:
        return PipelineMetrics._from_core(self._core.get_metrics())

    def describe(self) -> dict[str, Any]:
        """What runs: the model's type, weights, kernels, instruction set and threads.

        A pipeline that generates adds its cache's size in GB, and an encoder its pooling and `max_length`.
        """
        return self._core.describe()

    def close(self) -> None:
        """Cancels every request and frees the model."""
        self._core.close()

    def __enter__(self: PipelineT) -> PipelineT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Pipeline(PipelineBase, Generic[Input, Config, Result, Item]):
    """One that generates, with the three verbs."""

    _stream_type: ClassVar[type[Stream[Any, Any]]] = Stream
    _input_options: ClassVar[tuple[str, ...]] = ()
    """Keywords that describe the input, and are not fields of the config."""

    def __init__(self, core: _core.Pipeline, tokenizer: Tokenizer, config: Config) -> None:
        self._core: _core.Pipeline = core
        self._tokenizer = tokenizer
        self._config = config

    @overload
    def generate(
        self,
        input: Input,
        generation_config: Config | None = None,
        streamer: Streamer | None = None,
        *,
        return_exceptions: Literal[False] = False,
        **options: Any,
    ) -> Result: ...
    @overload
    def generate(
        self,
        input: Sequence[Input],
        generation_config: Config | Sequence[Config] | None = None,
        streamer: Sequence[Streamer | None] | None = None,
        *,
        return_exceptions: Literal[False] = False,
        **options: Any,
    ) -> list[Result]: ...
    @overload
    def generate(
        self,
        input: Input | Sequence[Input],
        generation_config: Config | Sequence[Config] | None = None,
        streamer: Streamer | Sequence[Streamer | None] | None = None,
        *,
        return_exceptions: bool,
        **options: Any,
    ) -> Any: ...
    def generate(
        self,
        input: Input | Sequence[Input],
        generation_config: Config | Sequence[Config] | None = None,
        streamer: Streamer | Sequence[Streamer | None] | None = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> Any:
        """Gives the result for an input, or the list of results for a list of inputs, which run as one batch.

        Options come as a config, as keywords, or both; keywords win. For a list, `streamer` is a list with one for each
        input, and `generation_config` may be one. With `return_exceptions`, a failed input gives its exception in its
        place.
        """
        return self._generate(self._core, input, generation_config, streamer, return_exceptions, options)

    def stream(self, input: Input, generation_config: Config | None = None, **options: Any) -> Stream[Item, Result]:
        """Starts a request, and gives its reply to iterate over as it is made."""
        return self._stream(self._core, input, generation_config, options)

    def submit(self, input: Input, generation_config: Config | None = None, **options: Any) -> GenerationHandle[Result]:
        """Starts a request and returns at once. Keep the handle: dropping it cancels the request."""
        prepared = self._prepare_one(input, generation_config, options)
        return GenerationHandle(self._core.submit(prepared.input, prepared.config), prepared.convert_result, self)

    def get_generation_config(self) -> Config:
        """A copy of the config that a call without one takes."""
        return self._config.replace()

    def set_generation_config(self, generation_config: Config | None = None, **options: Any) -> None:
        self._config = self._resolve_config(generation_config, options)

    # What a pipeline defines.

    def _is_batch(self, input: Any) -> bool:
        raise NotImplementedError

    def _prepare(self, input: Input, config: Config, **input_options: Any) -> Prepared:
        raise NotImplementedError

    def _function_streamer(self, function: Callable[[Any], object]) -> StreamerBase:
        return TextStreamer(self._tokenizer, function)

    def _core_streamer(self, streamer: StreamerBase) -> Any:
        return to_core(streamer)

    # The rest is the same for all.

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> Config:
        kind = type(self._config)
        if isinstance(config, Mapping):
            options = {**config, **options}
            config = None
        if config is None:
            config = self._config
        if not isinstance(config, kind):
            raise TypeError(f"generation_config must be a {kind.__name__}, not {type(config).__name__}")
        resolved = config.replace(**options)
        resolved.validate()
        return resolved

    def _split_options(self, options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Into those of the config and those of the input."""
        check_option_names(options, [*vars(self._config), *self._input_options])
        of_input = {name: options[name] for name in self._input_options if name in options}
        return {name: value for name, value in options.items() if name not in of_input}, of_input

    def _prepare_one(self, input: Any, config: object, options: Mapping[str, Any]) -> Prepared:
        if self._is_batch(input):
            raise ValueError("stream and submit take one input: call them once for each, or give the list to generate")
        of_config, of_input = self._split_options(options)
        return self._prepare(input, self._resolve_config(config, of_config), **of_input)

    def _stream(self, core: Any, input: Any, config: object, options: Mapping[str, Any]) -> Stream[Item, Result]:
        """`core` is the pipeline's own, or that of one of its chats."""
        prepared = self._prepare_one(input, config, options)
        started = core.stream(prepared.input, prepared.config)
        stream = self._stream_type(started, prepared.convert_item, prepared.convert_result)
        stream._pipeline, stream._on_end = self, prepared.on_end
        return stream

    def _generate(
        self,
        core: Any,
        input: Any,
        config: object,
        streamer: object,
        return_exceptions: bool,
        options: Mapping[str, Any],
    ) -> Any:
        def attempt(call: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            try:
                return call(*arguments, **keywords)
            except Exception as error:
                if not return_exceptions:
                    raise
                return error

        with ending_on_error(streamer):
            is_batch = self._is_batch(input)
            inputs = list(input) if is_batch else [input]
            of_config, of_input = self._split_options(options)
            configs = self._one_config_each(config, of_config, len(inputs))
            streamers = one_streamer_each(streamer, len(inputs), self._function_streamer)
            feeds = [None if each is None else self._core_streamer(each) for each in streamers]
            outcomes = [attempt(self._prepare, *pair, **of_input) for pair in zip(inputs, configs, strict=True)]
        sound = [index for index, each in enumerate(outcomes) if isinstance(each, Prepared)]
        end_streamers(each for index, each in enumerate(streamers) if isinstance(outcomes[index], Exception))

        columns = [outcomes[i].input for i in sound], [outcomes[i].config for i in sound], [feeds[i] for i in sound]
        if is_batch:
            results = core.generate_batch(*columns, bool(return_exceptions))
        else:
            results = [attempt(core.generate, *row) for row in zip(*columns, strict=True)]
        for i, result in zip(sound, results, strict=True):
            outcomes[i] = result if isinstance(result, Exception) else attempt(outcomes[i].convert_result, result)
        return outcomes if is_batch else outcomes[0]

    def _one_config_each(self, config: object, options: Mapping[str, Any], count: int) -> list[Config]:
        if not isinstance(config, list | tuple):
            return [self._resolve_config(config, options)] * count
        if len(config) != count:
            raise ValueError(f"there are {count} inputs, but generation_config is a list of {len(config)}")
        return [self._resolve_config(each, options) for each in config]
