"""OpenVINO GenAI's Python API over vinostream's pipelines: `import vinostream.genai as openvino_genai`."""

from .. import (
    ChatHistory,
    ChunkStreamerBase,
    GenerationFinishReason,
    GenerationStatus,
    StopCriteria,
    StreamerBase,
    StreamingStatus,
    StructuredOutputConfig,
    TextStreamer,
    draft_model,
)
from ._batching import ContinuousBatchingPipeline, GenerationHandle, GenerationOutput, GenerationResult
from ._config import (
    ASRGenerationConfig,
    GenerationConfig,
    SchedulerConfig,
    SpeechGenerationConfig,
    WhisperGenerationConfig,
)
from ._metrics import MeanStdPair, PerfMetrics
from ._retrieval import TextEmbeddingPipeline, TextRerankPipeline
from ._speech import (
    ASRDecodedResultChunk,
    ASRDecodedResults,
    ASRPipeline,
    Text2SpeechDecodedResults,
    Text2SpeechPipeline,
    WhisperDecodedResultChunk,
    WhisperDecodedResults,
    WhisperPipeline,
    WhisperWordTiming,
)
from ._text import DecodedResults, EncodedResults, LLMPipeline
from ._tokenizer import TokenizedInputs, Tokenizer

__all__ = [
    "ASRDecodedResultChunk",
    "ASRDecodedResults",
    "ASRGenerationConfig",
    "ASRPipeline",
    "ChatHistory",
    "ChunkStreamerBase",
    "ContinuousBatchingPipeline",
    "DecodedResults",
    "EncodedResults",
    "GenerationConfig",
    "GenerationFinishReason",
    "GenerationHandle",
    "GenerationOutput",
    "GenerationResult",
    "GenerationStatus",
    "LLMPipeline",
    "MeanStdPair",
    "PerfMetrics",
    "SchedulerConfig",
    "SpeechGenerationConfig",
    "StopCriteria",
    "StreamerBase",
    "StreamingStatus",
    "StructuredOutputConfig",
    "Text2SpeechDecodedResults",
    "Text2SpeechPipeline",
    "TextEmbeddingPipeline",
    "TextRerankPipeline",
    "TextStreamer",
    "TokenizedInputs",
    "Tokenizer",
    "WhisperDecodedResultChunk",
    "WhisperDecodedResults",
    "WhisperGenerationConfig",
    "WhisperPipeline",
    "WhisperWordTiming",
    "draft_model",
]
