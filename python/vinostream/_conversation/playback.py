"""How far the listener has got in one reply."""

from __future__ import annotations

import dataclasses
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .history import Item

if TYPE_CHECKING:
    from .._voice.speech import Speech

_SLACK = 1.0  # seconds by which a player may lag


@dataclass(eq=False)
class Playback:
    """Times are seconds of the whole reply."""

    items: list[Item] = field(default_factory=list)
    """A spoken one for each round of tools."""
    pieces: list[Speech] = field(default_factory=list)
    start: float = 0.0
    """Where the player's count begins. It does so anew when a reply is resumed."""
    read: float = 0.0
    """How much the reader has taken."""
    played: float | None = None
    """Until the player reports, audio counts as heard once it is read."""
    is_cut: bool = False
    _runs_out: float = 0.0

    @property
    def heard(self) -> float:
        return self.read if self.played is None else min(self.played, self.read)

    @property
    def text(self) -> str:
        return " ".join(item.text.strip() for item in self.items if item.text)

    def positions(self) -> list[tuple[Item, float]]:
        """Each item, with the seconds of it that were heard."""
        positions, seconds = [], self.heard
        for item in self.items:
            positions.append((item, seconds))
            seconds -= item.seconds
        return positions

    def take(self, speech: Speech) -> None:
        self.read += speech.duration
        self._runs_out = max(self._runs_out, time.monotonic()) + speech.duration

    def is_over(self) -> bool:
        """By the player's word, or by the clock if that has stopped reporting."""
        is_read = self.read >= sum(piece.duration for piece in self.pieces) - 1e-6
        is_heard = not any(item.has_words_after(seconds) for item, seconds in self.positions())
        return self.is_cut or is_heard or (is_read and time.monotonic() > self._runs_out + _SLACK)

    def resumed(self) -> tuple[Playback, list[Speech]]:
        """One that starts after the last word that was heard, and the sound from there on."""
        start, rest, offset = 0.0, list(self.pieces), 0.0
        for index, piece in enumerate(self.pieces):
            ends = [word.end for word in piece.words if offset + word.end - piece.start <= self.heard]
            if ends:
                start, rest = offset + ends[-1] - piece.start, [_after(piece, ends[-1]), *self.pieces[index + 1 :]]
            offset += piece.duration
        rest = [piece for piece in rest if piece.duration or piece.text]
        return Playback(self.items, self.pieces, start, start, None if self.played is None else start), rest


def _after(speech: Speech, seconds: float) -> Speech:
    heard = len(speech.text_until(seconds))
    words = [dataclasses.replace(word, offset=word.offset - heard) for word in speech.words if word.end > seconds]
    samples = speech.samples[round((seconds - speech.start) * speech.sample_rate) :]
    return dataclasses.replace(speech, samples=samples, text=speech.text[heard:], words=words, start=seconds)
