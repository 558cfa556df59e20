"""Where text may break, by Unicode's rules (UAX #14), and how it is best laid out in lines."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wcwidth import iter_graphemes, iter_line_breaks, wcswidth

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_CLOSERS = r"[\"'”“’»«)）」』]* ?$"
_SENTENCE_END = re.compile(r"[.!?。！？؟।]" + _CLOSERS)
_CLAUSE_END = re.compile(r"[,;:.!?…—、，。！？；：،؟।]" + _CLOSERS)
# "Mr. Crow", "J. Smith", "im 20. Jahrhundert"
_TITLE_OR_ORDINAL = re.compile(r"\b([A-Z][a-z]{0,2}|\d{1,2})\. $")

# How much a break disturbs.
_AFTER_CLAUSE, _BETWEEN_WORDS, _PERHAPS_IN_WORD, _LIKELY_IN_WORD, _IN_WORD, _FORBIDDEN = 0, 1, 2, 3, 6, 9
# A break that is one step worse is worth this many columns of difference between two lines.
_COLUMNS_PER_STEP = 20


class Piece(NamedTuple):
    """Text that stays on one line, with the space after it."""

    text: str
    width: int
    """Without that space."""
    space: bool
    break_cost: float
    """Of a break before it."""
    start: int = 0
    end: int = 0
    """In milliseconds."""
    opens_sentence: bool = False


def plain(text: str) -> str:
    """Every run of white space and control characters becomes one space."""
    return _BLANKS.sub(" ", text)


def columns(text: str) -> int:
    return max(wcswidth(text), 0)


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:]))


def needs_space(before: str, after: str) -> bool:
    """Whether two texts would run together. Chinese and Japanese, whose characters are wide, have no spaces."""
    return all(edge != " " and columns(edge) < 2 for edge in (before[-1], after[0]))


def split(text: str, line_width: int) -> Iterator[Piece]:
    """Cuts plain text wherever a line may break. A word is cut only if it is wider than a line."""
    allowed = {opportunity.index for opportunity in iter_line_breaks(text)}

    def piece(begin: int, end: int) -> Piece:
        part = text[begin:end]
        cost = _break_cost(text, begin) if begin in allowed else _FORBIDDEN
        return Piece(part, columns(part.rstrip(" ")), part.endswith(" "), cost)

    edges = [0, *(at for at in sorted(allowed) if at == len(text) or _break_cost(text, at) < _IN_WORD)]
    for begin, end in itertools.pairwise(edges):
        if (word := piece(begin, end)).width <= line_width:
            yield word
            continue
        cuts = itertools.accumulate(map(len, iter_graphemes(word.text)), initial=begin)
        inside = [at for at in cuts if at in (begin, end) or text[at] != " "]
        yield from itertools.starmap(piece, itertools.pairwise(inside))


def _break_cost(text: str, at: int) -> int:
    """Unicode allows a break between any two syllables of Japanese and Korean. Their scripts hint at the words."""
    if _TITLE_OR_ORDINAL.search(text, max(at - 8, 0), at):
        return _PERHAPS_IN_WORD
    if _CLAUSE_END.search(text, max(at - 8, 0), at):
        return _AFTER_CLAUSE
    if text[at - 1] == " ":
        return _BETWEEN_WORDS
    before, after = _script(text[at - 1]), _script(text[at])
    if before == after and before in ("KATAKANA", "HANGUL"):
        return _IN_WORD
    if after == "HIRAGANA":  # an ending or a particle
        return _LIKELY_IN_WORD
    return _BETWEEN_WORDS if before == "HIRAGANA" else _PERHAPS_IN_WORD


def _script(character: str) -> str:
    name = unicodedata.name(character, "")
    return next((script for script in ("KATAKANA", "HIRAGANA", "HANGUL") if script in name), "")


def wrap(pieces: Sequence[Piece], line_width: int, indent: int) -> list[str]:
    """The fewest lines, and of those the most even with the best breaks. The first has `indent` columns less."""
    edges = [0, *itertools.accumulate((piece.width + piece.space for piece in pieces), initial=indent)]
    del edges[1]
    best = [(0, 0.0, 0)]  # for each number of pieces: its lines, their cost, and where the last one begins
    for end in range(1, len(pieces) + 1):
        options: list[tuple[int, float, int]] = []
        for begin in range(end - 1, -1, -1):
            width = edges[end] - edges[begin] - pieces[end - 1].space
            if options and width > line_width:
                break
            lines, cost, _ = best[begin]
            cost += 2 * width**2 / line_width + (_COLUMNS_PER_STEP * pieces[begin].break_cost if begin else 0)
            options.append((lines + 1, cost, begin))
        best.append(min(options))
    return ["".join(piece.text for piece in line).strip() for line in partition(pieces, [last[2] for last in best])]


def partition(pieces: Sequence[Piece], last_begins: Sequence[int]) -> list[Sequence[Piece]]:
    """Follows a dynamic program back: the last part of the first `n` pieces begins at `last_begins[n]`."""
    parts = []
    end = len(pieces)
    while end:
        parts.append(pieces[last_begins[end] : end])
        end = last_begins[end]
    return parts[::-1]
