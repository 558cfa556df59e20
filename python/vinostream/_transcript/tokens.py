"""Words apart from their punctuation, for the rules of the clean style."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .word import Word

_PARTS = re.compile(r"([\s\"'“‘„«¿¡(\[]*)(.*?)([\s\"'”’»“)\].,;:!?…–—-]*)", re.DOTALL)


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


@dataclass(frozen=True)
class Token:
    opening: str
    """With the space before it."""
    core: str
    closing: str
    word: Word
    """For its times."""

    @classmethod
    def of(cls, word: Word) -> Token:
        parts = _PARTS.fullmatch(word.text)
        assert parts  # it matches any text
        return cls(parts[1], parts[2], parts[3], word)

    @property
    def key(self) -> str:
        return self.core.lower().replace("’", "'")

    def to_word(self) -> Word:
        return replace(self.word, text=self.opening + self.core + self.closing)


def join(tokens: Sequence[Token], core: str) -> Token:
    """One word in place of several, with their time."""
    least = min(token.word.probability for token in tokens)
    word = replace(tokens[0].word, end=tokens[-1].word.end, probability=least)
    return Token(tokens[0].opening, core, tokens[-1].closing, word)
