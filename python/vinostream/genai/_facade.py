from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from .._hub import ModelName
from .._options import Options
from ._config import convert, split_properties
from ._metrics import PerfMetrics
from ._tokenizer import Tokenizer


class Facade:
    """Holds one of our pipelines. A subclass gives its arguments and results GenAI's shapes."""

    _pipeline_type: ClassVar[Callable[..., Any]]
    _config_type: ClassVar[type[Options]]

    def __init__(
        self, models_path: ModelName, device: str = "CPU", config: Mapping[str, Any] | None = None, **properties: Any
    ) -> None:
        arguments, defaults = split_properties({**(config or {}), **properties}, self._config_type)
        start = time.perf_counter()
        self._native = type(self)._pipeline_type(models_path, device=device, **arguments)
        self._load_time = 1000 * (time.perf_counter() - start)
        self._native.set_generation_config(**defaults)

    def get_generation_config(self) -> Any:
        return convert(self._native.get_generation_config(), self._config_type)

    def set_generation_config(self, config: Options) -> None:
        self._native.set_generation_config(vars(config))

    def get_tokenizer(self) -> Tokenizer:
        return Tokenizer(self._native.get_tokenizer())

    def _metrics(self, results: Iterable[Any]) -> PerfMetrics:
        return PerfMetrics((result.perf_metrics for result in results), self._load_time)
