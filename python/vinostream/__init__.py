"""Streaming speech recognition and text generation on OpenVINO."""

from . import _runtime  # noqa: F401  (must come first: it loads the libraries that _core links to)
from ._chat import Chat
from ._config import GenerationConfig, SchedulerConfig
from ._core import (
    AudioError,
    Error,
    GenerationFinishReason,
    GenerationStatus,
    ModelError,
    RequestStatus,
    StreamingStatus,
)
from ._handle import GenerationHandle, Stream
from ._llm import ContinuousBatchingPipeline, LLMPipeline
from ._results import GenerationOutput, GenerationResult, PerfMetrics, PipelineMetrics
from ._streamers import ChunkStreamerBase, StreamerBase, TextStreamer, ThreadedStreamerWrapper
from ._tokenizer import Tokenizer

__version__ = "0.1.0"

__all__ = [
    "AudioError",
    "Chat",
    "ChunkStreamerBase",
    "ContinuousBatchingPipeline",
    "Error",
    "GenerationConfig",
    "GenerationFinishReason",
    "GenerationHandle",
    "GenerationOutput",
    "GenerationResult",
    "GenerationStatus",
    "LLMPipeline",
    "ModelError",
    "PerfMetrics",
    "PipelineMetrics",
    "RequestStatus",
    "SchedulerConfig",
    "Stream",
    "StreamerBase",
    "StreamingStatus",
    "TextStreamer",
    "ThreadedStreamerWrapper",
    "Tokenizer",
]
