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
from ._errors import ImageError
from ._handle import GenerationHandle, Stream
from ._live import LiveEvent, LiveTranscriber
from ._llm import ContinuousBatchingPipeline, LLMPipeline
from ._results import GenerationOutput, GenerationResult, PerfMetrics, PipelineMetrics
from ._streamers import ChunkStreamerBase, StreamerBase, TextStreamer, ThreadedStreamerWrapper
from ._tokenizer import Tokenizer
from ._transcript import Segment, Transcript, Word
from ._vlm import VLMPipeline
from ._whisper import WhisperGenerationConfig, WhisperPipeline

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
    "ImageError",
    "LLMPipeline",
    "LiveEvent",
    "LiveTranscriber",
    "ModelError",
    "PerfMetrics",
    "PipelineMetrics",
    "RequestStatus",
    "SchedulerConfig",
    "Segment",
    "Stream",
    "StreamerBase",
    "StreamingStatus",
    "TextStreamer",
    "ThreadedStreamerWrapper",
    "Tokenizer",
    "Transcript",
    "VLMPipeline",
    "WhisperGenerationConfig",
    "WhisperPipeline",
    "Word",
]
