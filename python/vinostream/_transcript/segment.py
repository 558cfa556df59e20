"""The parts of a transcript."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass
class Word:
    start: float
    end: float
    text: str
    probability: float = 1.0
    speaker: str | None = None
    """That of its segment."""


@dataclass
class Segment:
    """A sentence or a phrase."""

    start: float
    end: float
    text: str
    words: list[Word] = field(default_factory=list)
    """Empty unless `word_timestamps` is set."""
    language: str | None = None
    avg_logprob: float = 0.0
    no_speech_prob: float = 0.0
    temperature: float = 0.0
    tokens: list[int] = field(default_factory=list, repr=False)
    speaker: str | None = None
    """A known speaker's name, or "1", "2": with `diarize` in the order of first speech, and otherwise with
    `channels="split"` by the channel. Segments of different channels may overlap."""
    model: str | None = None
    """The model that wrote it."""

    def __post_init__(self) -> None:
        # Subtitles break between words, so their times are kept even when the caller did not ask for them.
        self._timed_words = self.words

    def __str__(self) -> str:
        return self.text

    @property
    def compression_ratio(self) -> float:
        """How many times smaller zlib makes the text. Repetitive text has a high one."""
        import zlib

        data = self.text.encode()
        return len(data) / len(zlib.compress(data))

    @property
    def _speaker_name(self) -> str | None:
        """On one line, whatever a caller has put there."""
        from .lines import plain

        return None if self.speaker is None else plain(str(self.speaker)).strip() or None

    def _to_dict(self) -> dict[str, Any]:
        saved = asdict(self)
        for name in "speaker", "model":
            if saved[name] is None:
                del saved[name]
        for word in saved["words"]:
            if word["speaker"] is None:
                del word["speaker"]
        if self._timed_words and not self.words:
            saved["timed_words"] = [[word.start, word.end, word.text] for word in self._timed_words]
        return saved

    @classmethod
    def _from_core(cls, core: Any, with_words: bool, model: str | None) -> Segment:
        words = [Word(word.start, word.end, word.text, word.probability, core.speaker) for word in core.words]
        scores = (core.avg_logprob, core.no_speech_prob, core.temperature)
        shown, language = words if with_words else [], core.language or None
        segment = cls(core.start, core.end, core.text, shown, language, *scores, core.tokens, core.speaker)
        segment.model, segment._timed_words = core.model or model, words
        return segment
