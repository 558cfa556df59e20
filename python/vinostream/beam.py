"""Model handlers for Apache Beam's `RunInference`."""

from __future__ import annotations

import contextlib
import math
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from . import (
    ASRPipeline,
    AudioError,
    GenerationConfig,
    GenerationResult,
    LLMPipeline,
    Tokenizer,
    Transcript,
    WhisperGenerationConfig,
)
from ._audio import open_audio
from ._audio.pcm import SAMPLE_RATE, check_sample_rate
from ._core import usable_cores
from ._extras import needs_extra
from ._hub import ModelName
from ._options import check_option_names
from ._text.config import core_options
from ._text.prompts import PromptEncoder

with needs_extra("beam", "vinostream.beam"):
    import apache_beam as beam
    from apache_beam.io.filesystem import CompressionTypes
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.metrics.metric import Metrics
    from apache_beam.ml.inference.base import ModelHandler, PredictionResult
    from apache_beam.pvalue import PCollection

__all__ = ["LLMModelHandler", "Outcomes", "SplitFailures", "WhisperModelHandler"]

_NAMESPACE = "vinostream"
_BEAM_OPTIONS = (
    *("min_batch_size", "max_batch_size", "max_batch_duration_secs", "max_batch_weight", "element_size_fn"),
    *("batch_length_fn", "batch_bucket_boundaries", "large_model", "model_copies", "env_vars"),
)
_RUNTIME_DEFAULTS: dict[str, Any] = dict(
    device="CPU", weights="int8", kernels="auto", threads=None, scheduler_config=None
)
# The fault of one element. Anything else fails the bundle, so that the runner tries it again.
_BAD_ELEMENT = (AudioError, ValueError, TypeError)


class _Model:
    """What Beam holds, perhaps behind a proxy: it has only methods, and all that they take and give can be pickled."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline

    def describe(self) -> Any:
        return self._pipeline.describe()

    def run(self, batch: list[Any], config: Any, options: dict[str, Any]) -> list[Any]:
        # Options that don't suit the model would send every element to the dead letters, so they fail the job.
        self._pipeline.generate([], config, **options)

        def submit(element: Any) -> Any:
            source = files.enter_context(_opened(element)) if isinstance(self._pipeline, ASRPipeline) else element
            return self._pipeline.submit(source, config, **options)

        with contextlib.ExitStack() as files:
            handles = [_attempt(submit, element) for element in batch]
            return [each if isinstance(each, Exception) else _attempt(each.result) for each in handles]


def _attempt(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except _BAD_ELEMENT as error:
        return error.with_traceback(None)  # whose frames would keep the whole batch alive


class _Handler(ModelHandler[Any, PredictionResult, _Model]):
    _pipeline_type: ClassVar[type]
    _config_type: ClassVar[type[Any]]
    _pipeline_options: ClassVar[tuple[str, ...]] = (*_RUNTIME_DEFAULTS, "revision", "adapter")

    def __init__(self, model: ModelName, generation_config: Any, options: dict[str, Any]) -> None:
        check_option_names(options, (*_BEAM_OPTIONS, *self._pipeline_options))  # Beam would ignore a misspelt one
        self._model, self._config = model, generation_config
        self._load_options = {name: options.pop(name) for name in self._pipeline_options if name in options}
        core_options(**{name: self._load_options.get(name, usual) for name, usual in _RUNTIME_DEFAULTS.items()})
        self._launcher = _this_process()
        self.validate_inference_args(None)
        for asked, measure in ("max_batch_weight", "element_size_fn"), ("batch_bucket_boundaries", "batch_length_fn"):
            if options.get(asked) is not None and options.get(measure) is None:
                options[measure] = self._weigh
        options["env_vars"] = options.get("env_vars") or {}
        super().__init__(**options)

    def load_model(self) -> _Model:
        threads = self._load_options.get("threads")
        options = self._load_options | {"threads": self._share_of_cores() if threads is None else threads}
        return _Model(self._pipeline_type(self._model, **options))

    def run_inference(
        self, batch: Sequence[Any], model: _Model, inference_args: dict[str, Any] | None = None
    ) -> list[PredictionResult]:
        outcomes = model.run(list(batch), self._config, inference_args or {})
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                _count("failed_elements", 1)
            else:
                self._count_work(outcome, inference_args or {})
        return [PredictionResult(*pair, os.fspath(self._model)) for pair in zip(batch, outcomes, strict=True)]

    def validate_inference_args(self, inference_args: dict[str, Any] | None) -> None:
        # They bear on what an element weighs, and this is where a handler sees them before the batching.
        self._inference_args = dict(inference_args or {})
        self._check(self._inference_args)

    def update_model_path(self, model_path: str | None = None) -> None:
        self._model = model_path or self._model

    def get_metrics_namespace(self) -> str:
        return _NAMESPACE

    def _share_of_cores(self) -> int | None:
        if self.share_model_across_processes():
            return max(1, usable_cores() // self.model_copies())
        # Runners start about one worker process a core, often in containers that hide them from each other.
        return None if _this_process() == self._launcher else 1

    def _weigh(self, element: Any) -> int:
        try:
            return max(1, math.ceil(self._size(element)))
        except _BAD_ELEMENT:
            return 1  # it fails again in its batch, where the cause is kept

    def _settings(self, options: Mapping[str, Any]) -> Any:
        if isinstance(self._config, self._config_type):
            return self._config.replace(**options)
        if not isinstance(self._config, Mapping | None):
            raise TypeError(f"generation_config must be a {self._config_type.__name__}, not {self._config!r:.40}")
        return self._config_type(**{**(self._config or {}), **options})

    def _check(self, inference_args: dict[str, Any]) -> None:
        self._settings(inference_args).validate()

    def _size(self, element: Any) -> float:
        raise NotImplementedError

    def _count_work(self, result: Any, inference_args: Mapping[str, Any]) -> None:
        raise NotImplementedError


class LLMModelHandler(_Handler):
    """Gives a `GenerationResult`, or an exception, for each prompt, list of messages or list of token ids.

    Keywords are those of Beam's `ModelHandler` and of `LLMPipeline`. An element weighs its prompt's tokens.
    """

    _pipeline_type, _config_type = LLMPipeline, GenerationConfig
    _pipeline_options = (*_Handler._pipeline_options, "draft_model")

    def __init__(self, model: ModelName, generation_config: GenerationConfig | None = None, **batching: Any) -> None:
        self._prompts: PromptEncoder | None = None
        super().__init__(model, generation_config, batching)

    def _size(self, element: Any) -> float:
        if self._prompts is None:
            self._prompts = PromptEncoder(Tokenizer(self._model, revision=self._load_options.get("revision")))
        return len(self._prompts.encode(element, self._settings(self._inference_args)))

    def _count_work(self, result: GenerationResult, inference_args: Mapping[str, Any]) -> None:
        _count("prompt_tokens", result.perf_metrics.num_input_tokens)
        _count("generated_tokens", sum(len(sequence.tokens) for sequence in result.sequences))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_prompts": None}  # it names a folder of this machine


class WhisperModelHandler(_Handler):
    """Gives a `Transcript`, or an exception, for each array, bytes, or path that Beam's `FileSystems` opens.

    Keywords are those of Beam's `ModelHandler` and of `ASRPipeline`. An element weighs its seconds, rounded up.
    """

    _pipeline_type, _config_type = ASRPipeline, WhisperGenerationConfig
    _pipeline_options = (*_Handler._pipeline_options, "speaker_model")

    def __init__(
        self, model: ModelName, generation_config: WhisperGenerationConfig | None = None, **batching: Any
    ) -> None:
        self._uncounted_seconds = 0.0
        super().__init__(model, generation_config, batching)

    def _settings(self, options: Mapping[str, Any]) -> Any:
        return super()._settings({name: value for name, value in options.items() if name != "sample_rate"})

    def _check(self, inference_args: dict[str, Any]) -> None:
        if (rate := inference_args.get("sample_rate")) is not None:
            check_sample_rate(rate)
        super()._check(inference_args)
        start, end = self._settings(inference_args)._range
        if end <= start:
            raise ValueError(f"the range from start={start:g} to end={end:g} is empty in every recording")

    def _size(self, element: Any) -> float:
        config = self._settings(self._inference_args)
        with _opened(element) as source:
            audio = open_audio(source, self._inference_args.get("sample_rate"), config)
            # A recorder may leave no length.
            seconds = audio.seconds - audio.start if audio.seconds else sum(map(len, audio.blocks)) / SAMPLE_RATE
            return seconds * (len(audio.split()) if config.channels == "split" else 1)

    def _count_work(self, result: Transcript, inference_args: Mapping[str, Any]) -> None:
        seconds = result.duration - (self._settings(inference_args).start or 0)
        whole, self._uncounted_seconds = divmod(self._uncounted_seconds + seconds, 1)  # counters are integers
        _count("audio_seconds", int(whole))
        _count("generated_tokens", len(result.tokens))


class Outcomes(NamedTuple):
    successes: PCollection[Any]
    failures: PCollection[Any]


class SplitFailures(beam.PTransform[PCollection[Any], Outcomes]):
    """Splits the output of `RunInference`, keyed or not: `successes, failures = results | SplitFailures()`.

    Elements pass unchanged, so a failure has its input as `example` and its cause as `inference`.
    """

    def expand(self, results: PCollection[Any]) -> Outcomes:
        # Not a Partition: on Dask, each of a step's outputs gets all the elements.
        return Outcomes(
            results | "Successes" >> beam.Filter(lambda element: not _has_failed(element)),
            results | "Failures" >> beam.Filter(_has_failed),
        )


def _has_failed(element: Any) -> bool:
    prediction = element if isinstance(element, PredictionResult) else element[1]
    return isinstance(prediction.inference, Exception)


def _count(name: str, amount: int) -> None:
    Metrics.counter(_NAMESPACE, name).inc(amount)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


class _NamedFile:
    """A file of Beam's, with the name that error messages use. Its own `seekable` may be a property."""

    def __init__(self, file: Any, name: str) -> None:
        self.name, self.read, self.seek, self.tell = name, file.read, file.seek, file.tell


@contextlib.contextmanager
def _opened(element: Any) -> Iterator[Any]:
    """Opens a path that only Beam can read. The pipeline opens a plain local one itself, when its turn comes."""
    path = os.fsdecode(element) if isinstance(element, str | os.PathLike) else ""
    is_compressed = CompressionTypes.detect_compression_type(path) != CompressionTypes.UNCOMPRESSED
    if not is_compressed and not FileSystems.get_scheme(path):
        yield element
        return
    try:
        file = FileSystems.open(path)
    except Exception as error:  # each file system has its own
        raise AudioError(f"{path}: {error}") from None
    with contextlib.closing(file):
        yield _NamedFile(file, path)
