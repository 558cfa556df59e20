from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .corrections import retime, spell
from .word import Word as Word  # pickles name it here


@dataclass
class Segment:
    """A sentence or a phrase."""

    start: float
    end: float
    text: str
    """When it is set, the words follow: those that are still there keep their times."""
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
    lines: list[str] | None = field(default=None, repr=False)
    """Only of a cue from a subtitle file, which is saved as that cue again."""
    markup: str | None = field(default=None, repr=False)
    """Only of an SRT cue with tags such as `<i>`: its text with those."""

    def __post_init__(self) -> None:
        # Subtitles break between words, so their times are kept even when the caller did not ask for them.
        self._timed_words = self.words

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "text" and "_timed_words" in vars(self) and (words := self._current_words()):
            self._set_words(words)

    def _current_words(self) -> list[Word]:
        """Those of the text as it is now, if their times are known."""
        words = self.words or self._timed_words
        return words if spell(words) == self.text else retime(words, self.text)

    def _set_words(self, words: list[Word]) -> None:
        self.words, self._timed_words = words if self.words else [], words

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
        saved = {name: getattr(self, name) for name in self.__dataclass_fields__}
        saved |= {"words": [dict(vars(word)) for word in self.words if self.text.strip()], "tokens": list(self.tokens)}
        saved["lines"] = self.lines and list(self.lines)
        for record in saved, *saved["words"]:
            for name in "speaker", "model", "lines", "markup":
                if record.get(name) is None:
                    record.pop(name, None)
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
