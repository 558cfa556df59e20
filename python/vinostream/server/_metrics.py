"""What `/metrics` reports."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ._models import Models

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_ENGINE_GAUGES = {
    "requests": ("vinostream_unfinished_requests", "Requests that wait or run in the engine"),
    "scheduled_requests": ("vinostream_scheduled_requests", "Requests in the engine's last step"),
    "cache_usage": ("vinostream_cache_usage_percent", "Share of the cache that unfinished requests hold"),
}


class Metrics(Collector):
    def __init__(self, models: Models) -> None:
        self._models = models
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        common: dict[str, Any] = {"namespace": "vinostream", "registry": self._registry}
        self._requests = Counter("http_requests", "Requests answered", ["route", "status"], **common)
        self._seconds = Histogram("http_request_seconds", "Time to the end", ["route"], buckets=_SECONDS, **common)
        self.first_token = Histogram("time_to_first_token_seconds", "Of text replies", buckets=_SECONDS, **common)
        self.prompt_tokens = Counter("prompt_tokens", "Of finished text requests", **common)
        self.generated_tokens = Counter("generated_tokens", "Of finished text requests", **common)
        self.audio_seconds = Counter("audio_seconds", "Audio transcribed", **common)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        memory = GaugeMetricFamily(
            "vinostream_model_memory_bytes", "A model's part of the budget", labels=["model", "kind"]
        )
        for each in self._models:
            memory.add_metric([each.name, each.kind], each.charge)
        yield memory
        readings = {each.name: each.loaded.get_metrics() for each in self._models if each.loaded}
        for field, (name, meaning) in _ENGINE_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["model"])
            for model, reading in readings.items():
                gauge.add_metric([model], getattr(reading, field))
            yield gauge

    def render(self) -> bytes:
        return generate_latest(self._registry)
