"""What all pipelines share: the three verbs, configs and metrics."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from . import _core
from ._core import GenerationStatus
from ._handle import CoreStream, GenerationHandle, Stream
from ._options import Options, check_option_names
from ._results import PipelineMetrics
from ._streamers import Streamer, StreamerBase, as_streamer, to_core
from ._tokenizer import Tokenizer
from ._waiting import wait

Input = TypeVar("Input")
Config = TypeVar("Config", bound=Options)
Result = TypeVar("Result")
Item = TypeVar("Item")
PipelineT = TypeVar("PipelineT", bound="Pipeline[Any, Any, Any, Any]")

_GRACE = 1.0  # seconds that an interrupted call waits for streamers that are busy


class CorePipeline(Protocol):
    def close(self) -> None: ...
    def describe(self) -> dict[str, Any]: ...
    def get_metrics(self) -> _core.PipelineMetrics: ...


class Prepared(NamedTuple):
    """An input that was found sound. One of the two functions queues it."""

    submit: Callable[[bool], tuple[_core.GenerationHandle, Callable[[_core.GenerationResult], Any]]]
    """Is told whether a streamer will listen. Gives the handle, and the function that makes the public result."""
    stream: Callable[[], CoreStream]


class _Job:
    """One input of a `generate`, on its way from `Prepared` to its outcome."""

    def __init__(self) -> None:
        self.streamer: StreamerBase | None = None
        self.core_streamer: _core.Streamer | None = None
        self.prepared: Prepared
        self.handle: _core.GenerationHandle | None = None
        self.finish: Callable[[_core.GenerationResult], Any]
        self.delivery: _core.Delivery | None = None
        self.outcome: Any = None

    def submit(self) -> None:
        self.handle, self.finish = self.prepared.submit(self.streamer is not None)
        if self.handle.get_status() is GenerationStatus.IGNORED:
            self.handle.result()
        self.delivery = _core.Delivery(self.handle, self.core_streamer)

    def cancel(self) -> None:
        if self.delivery:
            self.delivery.cancel()
        elif self.handle:
            self.handle.cancel()


class Pipeline(Generic[Input, Config, Result, Item]):
    """Any thread may call a pipeline, and calls that overlap share batches."""

    _input_options: ClassVar[tuple[str, ...]] = ()
    """Keywords that describe the input, and are not fields of the config."""

    def __init__(self, core: CorePipeline, tokenizer: Tokenizer, config: Config) -> None:
        self._core_pipeline = core
        self._tokenizer = tokenizer
        self._config = config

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
        return self._generate(input, generation_config, streamer, return_exceptions, options)

    def stream(self, input: Input, generation_config: Config | None = None, **options: Any) -> Stream[Item, Result]:
        """Starts a request, and gives its reply to iterate over as it is made."""
        return self._stream(input, generation_config, options)

    def submit(self, input: Input, generation_config: Config | None = None, **options: Any) -> GenerationHandle[Result]:
        """Starts a request and returns at once. Keep the handle: dropping it cancels the request."""
        return GenerationHandle(*self._prepare_one(input, generation_config, options).submit(False), self)

    def get_tokenizer(self) -> Tokenizer:
        return self._tokenizer

    def get_generation_config(self) -> Config:
        """A copy of the config that a call without one takes."""
        return self._config.replace()

    def set_generation_config(self, generation_config: Config | None = None, **options: Any) -> None:
        self._config = self._resolve_config(generation_config, options)

    def get_metrics(self) -> PipelineMetrics:
        return PipelineMetrics._from_core(self._core_pipeline.get_metrics())

    def describe(self) -> dict[str, Any]:
        """What runs: the model's type, weights, kernels, instruction set, threads, and the cache's size in GB."""
        return self._core_pipeline.describe()

    def close(self) -> None:
        """Cancels every request and frees the model."""
        self._core_pipeline.close()

    def __enter__(self: PipelineT) -> PipelineT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # What a pipeline defines.

    def _is_batch(self, input: Any) -> bool:
        raise NotImplementedError

    def _prepare(self, input: Input, config: Config, **input_options: Any) -> Prepared:
        """Raises all that can be known to be wrong, and queues nothing."""
        raise NotImplementedError

    def _convert_stream_item(self, item: Any) -> Any:
        return item

    def _convert_stream_result(self, result: Any) -> Any:
        return result

    def _drive(self, handle: _core.GenerationHandle) -> None:
        """Steps an engine that has no thread until the request has ended."""

    # The rest is the same for all.

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> Config:
        kind = type(self._config)
        if isinstance(config, Mapping):
            config, options = None, {**config, **options}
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

    def _stream(self, input: Any, config: object, options: Mapping[str, Any]) -> Stream[Item, Result]:
        core = self._prepare_one(input, config, options).stream()
        if core.handle.get_status() is GenerationStatus.IGNORED:
            core.result()
        return Stream(core, self._convert_stream_item, self._convert_stream_result)  # they keep the engine alive

    def _generate(
        self, input: Any, config: object, streamer: object, return_exceptions: bool, options: Mapping[str, Any]
    ) -> Any:
        with ending_on_error(streamer):
            is_batch = self._is_batch(input)
            inputs = list(input) if is_batch else [input]
            of_config, of_input = self._split_options(options)
            configs = self._one_config_each(config, of_config, len(inputs))
            jobs = self._make_jobs(streamer, len(inputs))
            if any(
                job.streamer and getattr(each, "num_return_sequences", 1) > 1
                for job, each in zip(jobs, configs, strict=True)
            ):
                raise ValueError("one streamer cannot take several sequences: set num_return_sequences to 1, or submit")

        @contextlib.contextmanager
        def attempt(job: _Job) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                if not return_exceptions:
                    raise
                job.outcome = error

        try:
            for job, each_input, each_config in zip(jobs, inputs, configs, strict=True):
                with attempt(job):
                    job.prepared = self._prepare(each_input, each_config, **of_input)
            for job in jobs:
                with attempt(job):
                    if job.outcome is None:
                        job.submit()
            for job in jobs:
                if job.handle and job.delivery:
                    self._drive(job.handle)
                    wait(job.delivery.wait)
                    with attempt(job):
                        job.outcome = job.finish(job.delivery.result())
        except BaseException:
            _cancel(jobs)
            raise
        finally:
            _end_unused([job.streamer for job in jobs if not job.delivery])
        outcomes = [job.outcome for job in jobs]
        return outcomes if is_batch else outcomes[0]

    def _one_config_each(self, config: object, options: Mapping[str, Any], count: int) -> list[Config]:
        if not isinstance(config, list | tuple):
            return [self._resolve_config(config, options)] * count
        if len(config) != count:
            raise ValueError(f"there are {count} inputs, but generation_config is a list of {len(config)}")
        return [self._resolve_config(each, options) for each in config]

    def _make_jobs(self, streamer: object, count: int) -> list[_Job]:
        jobs = [_Job() for _ in range(count)]
        if streamer is None:
            return jobs
        streamers = _listed(streamer)
        if len(streamers) != count:
            raise ValueError(f"streamer must be a list with one for each of the {count} inputs, not {len(streamers)}")
        objects = [id(each) for each in streamers if isinstance(each, StreamerBase)]
        if len(set(objects)) < len(objects):
            raise ValueError("one streamer cannot serve several inputs")
        for job, each in zip(jobs, streamers, strict=True):
            if each is not None:
                job.streamer = as_streamer(each, self._tokenizer)
                job.core_streamer = to_core(job.streamer)
        return jobs


@contextlib.contextmanager
def ending_on_error(streamer: object) -> Iterator[None]:
    """A call that fails before it has begun still ends its streamers, since another thread may be waiting for that."""
    try:
        yield
    except BaseException:
        _end_unused(_listed(streamer))
        raise


def _listed(streamer: object) -> Sequence[object]:
    return streamer if isinstance(streamer, list | tuple) else [streamer]


def _end_unused(streamers: Sequence[object]) -> None:
    for streamer in {id(each): each for each in streamers if isinstance(each, StreamerBase)}.values():
        with contextlib.suppress(Exception):  # the first error is the one to report
            streamer.end()


def _cancel(jobs: Sequence[_Job]) -> None:
    for job in jobs:
        job.cancel()
    deadline = time.monotonic() + _GRACE
    for job in jobs:
        if job.delivery:
            wait(job.delivery.wait, max(deadline - time.monotonic(), 0))
