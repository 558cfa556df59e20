from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._speech import pipeline as speech
from .._transcript.transcript import Transcript
from .._voice import pipeline as voice
from ._config import SpeechGenerationConfig, WhisperGenerationConfig
from ._facade import Facade
from ._metrics import PerfMetrics
from ._tensor import Tensor


@dataclass
class ASRDecodedResultChunk:
    start_ts: float
    end_ts: float
    text: str


WhisperDecodedResultChunk = ASRDecodedResultChunk


@dataclass
class WhisperWordTiming:
    start_ts: float
    end_ts: float
    word: str


@dataclass
class _Transcribed:
    texts: list[str]
    scores: list[float]
    perf_metrics: PerfMetrics

    def __str__(self) -> str:
        return self.texts[0]


@dataclass
class WhisperDecodedResults(_Transcribed):
    language: str
    chunks: list[WhisperDecodedResultChunk] | None
    words: list[WhisperWordTiming] | None


@dataclass
class ASRDecodedResults(_Transcribed):
    languages: list[str]
    chunks: list[list[ASRDecodedResultChunk]] | None
    words: list[list[ASRDecodedResultChunk]] | None


class _Recognizer(Facade):
    _config_type = WhisperGenerationConfig

    def __init__(self, *arguments: Any, **properties: Any) -> None:
        super().__init__(*arguments, **{"return_timestamps": False, **properties})

    def _transcribe(
        self, audio: Any, config: WhisperGenerationConfig | None, streamer: Any, options: dict[str, Any]
    ) -> tuple[Transcript, list[ASRDecodedResultChunk] | None, list[ASRDecodedResultChunk] | None]:
        config = (config or self.get_generation_config()).replace(**options)
        samples = np.asarray(audio, np.float32) if isinstance(audio, list) else audio
        transcript = self._native.generate(samples, config, streamer)
        chunks = [ASRDecodedResultChunk(each.start, each.end, each.text) for each in transcript.segments]
        spoken = [word for segment in transcript.segments for word in segment.words]
        words = [ASRDecodedResultChunk(each.start, each.end, each.text) for each in spoken]
        return transcript, chunks if config.return_timestamps else None, words if config.word_timestamps else None

    def _summary(self, transcript: Transcript) -> tuple[list[str], list[float], PerfMetrics]:
        score = statistics.fmean([segment.avg_logprob for segment in transcript.segments] or [0.0])
        return [transcript.text], [score], self._metrics([transcript])


class WhisperPipeline(_Recognizer):
    _pipeline_type = speech.WhisperPipeline

    def generate(
        self,
        raw_speech_input: Any,
        generation_config: WhisperGenerationConfig | None = None,
        streamer: Any = None,
        **options: Any,
    ) -> WhisperDecodedResults:
        transcript, chunks, words = self._transcribe(raw_speech_input, generation_config, streamer, options)
        timings = (
            None if words is None else [WhisperWordTiming(each.start_ts, each.end_ts, each.text) for each in words]
        )
        return WhisperDecodedResults(*self._summary(transcript), transcript.language or "", chunks, timings)


class ASRPipeline(_Recognizer):
    _pipeline_type = speech.ASRPipeline

    def generate(
        self,
        audio_inputs: Any,
        generation_config: WhisperGenerationConfig | None = None,
        streamer: Any = None,
        **options: Any,
    ) -> ASRDecodedResults:
        transcript, chunks, words = self._transcribe(audio_inputs, generation_config, streamer, options)
        return ASRDecodedResults(
            *self._summary(transcript),
            [transcript.language or ""],
            None if chunks is None else [chunks],
            None if words is None else [words],
        )


@dataclass
class Text2SpeechDecodedResults:
    speeches: list[Tensor]
    output_sample_rate: int


class Text2SpeechPipeline(Facade):
    _pipeline_type = voice.Text2SpeechPipeline
    _config_type = SpeechGenerationConfig

    def generate(
        self, text: str | Sequence[str], speaker_embedding: object = None, **options: Any
    ) -> Text2SpeechDecodedResults:
        if speaker_embedding is not None:
            raise ValueError("a voice takes no speaker_embedding: choose one of its speakers with speaker=")
        spoken = [self._native.generate(each, **options) for each in ([text] if isinstance(text, str) else text)]
        return Text2SpeechDecodedResults([Tensor(each.samples[None]) for each in spoken], self._native.sample_rate)
