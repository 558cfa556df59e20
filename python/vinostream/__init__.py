"""Streaming speech recognition and text generation on OpenVINO."""

from ._runtime import get_cmake_path  # must come first: it loads the libraries that _core links to

# isort: split
from . import _moved  # noqa: F401
from ._conversation.agent import VoiceAgent
from ._conversation.events import VoiceEvent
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
from ._image.pipeline import ImageGenerationConfig, Text2ImagePipeline
from ._image.results import DenoisingStep, ImageResult
from ._retrieval.pipelines import TextEmbeddingPipeline, TextRerankPipeline
from ._speech.live import LiveEvent, LiveTranscriber
from ._speech.pipeline import ASRGenerationConfig, ASRPipeline, WhisperGenerationConfig, WhisperPipeline
from ._streaming.handle import GenerationHandle
from ._streaming.results import GenerationOutput, GenerationResult, PerfMetrics, PipelineMetrics, ToolCall
from ._streaming.stream import Stream
from ._streaming.streamers import ChunkStreamerBase, StreamerBase, TextStreamer, ThreadedStreamerWrapper
from ._text.chat import Chat
from ._text.chat_history import ChatHistory
from ._text.config import GenerationConfig, SchedulerConfig, StopCriteria, StructuredOutputConfig
from ._text.llm import ContinuousBatchingPipeline, LLMPipeline, draft_model
from ._text.tokenizer import Tokenizer
from ._text.vlm import VLMPipeline
from ._transcript.segment import Segment, Word
from ._transcript.transcript import Transcript
from ._voice.pipeline import SpeechGenerationConfig, Text2SpeechPipeline
from ._voice.speech import Pronunciation, Speech, SpokenWord
from ._voice.text_feed import TextFeed

__version__ = "0.1.0"

__all__ = [
    "ASRGenerationConfig",
    "ASRPipeline",
    "AudioError",
    "Chat",
    "ChatHistory",
    "ChunkStreamerBase",
    "ContinuousBatchingPipeline",
    "DenoisingStep",
    "Error",
    "GenerationConfig",
    "GenerationFinishReason",
    "GenerationHandle",
    "GenerationOutput",
    "GenerationResult",
    "GenerationStatus",
    "ImageError",
    "ImageGenerationConfig",
    "ImageResult",
    "LLMPipeline",
    "LiveEvent",
    "LiveTranscriber",
    "ModelError",
    "PerfMetrics",
    "PipelineMetrics",
    "Pronunciation",
    "RequestStatus",
    "SchedulerConfig",
    "Segment",
    "Speech",
    "SpeechGenerationConfig",
    "SpokenWord",
    "StopCriteria",
    "Stream",
    "StreamerBase",
    "StreamingStatus",
    "StructuredOutputConfig",
    "Text2ImagePipeline",
    "Text2SpeechPipeline",
    "TextEmbeddingPipeline",
    "TextFeed",
    "TextRerankPipeline",
    "TextStreamer",
    "ThreadedStreamerWrapper",
    "Tokenizer",
    "ToolCall",
    "Transcript",
    "VLMPipeline",
    "VoiceAgent",
    "VoiceEvent",
    "WhisperGenerationConfig",
    "WhisperPipeline",
    "Word",
    "draft_model",
    "get_cmake_path",
]
