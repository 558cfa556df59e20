"""Divides segments into subtitles that can be read: two short lines at the most, broken where the speaker breaks."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .transcript import Segment

LINE_LENGTH = 42
LONGEST_CUE = 7000
# A cue that would flash by stays on for this long, as far as the next one and the transcript leave room.
_SHORTEST_CUE = 700

_CLAUSE_END = re.compile(r"[,;:.!?…—、，。！？；：،؟।][\"'”’»)」』]*$")
# With the space before it: a Chinese or Japanese character and its punctuation, or as much of a word as fits a line.
_WORD = re.compile(rf" ?(?:[\u3040-\u9fff][、，。！？」』]{{0,3}}|[^ \u3040-\u9fff]{{1,{LINE_LENGTH}}})")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f]+")


@dataclass
class Cue:
    start: int
    """In milliseconds."""
    end: int
    text: str
    """One or two lines."""
    one_line: str


class _Piece(NamedTuple):
    start: int
    end: int
    text: str


def make_cues(segments: Sequence[Segment]) -> list[Cue]:
    """The cues are in order, do not overlap, and each has a positive length and some text."""
    cues = [cue for segment in segments for cue in _divide(list(_pieces(segment)))]
    end_of_all = max((round(segment.end * 1000) for segment in segments), default=0)
    previous_end = 0
    for cue, following in itertools.zip_longest(cues, cues[1:]):
        cue.start = max(cue.start, previous_end)
        lingering = min(cue.start + _SHORTEST_CUE, following.start if following else end_of_all)
        previous_end = cue.end = min(max(cue.end, lingering, cue.start + 1), cue.start + LONGEST_CUE)
    return cues


def _pieces(segment: Segment) -> Iterator[_Piece]:
    """The segment's words, with plain spaces, and none longer than a line."""
    words = segment.words or segment._timed_words
    spans: Iterable[tuple[float, float, str]] = ((word.start, word.end, word.text) for word in words)
    edited = not words or (words[0].start, words[-1].end) != (segment.start, segment.end)
    if edited or "".join(word.text for word in words) != segment.text:
        spans = [(segment.start, segment.end, segment.text)]
    space = ""
    for start, end, raw in spans:
        text = space + _BLANKS.sub(" ", raw)
        space = " " if text.endswith(" ") else ""
        parts = _WORD.findall(text)
        # Time that the model did not give to single words is shared out by their length.
        edges = [0, *itertools.accumulate(map(len, parts))]
        times = [round(1000 * (start + (end - start) * edge / max(edges[-1], 1))) for edge in edges]
        yield from map(_Piece, times, times[1:], parts)


def _joined(pieces: Sequence[_Piece]) -> str:
    return " ".join("".join(piece.text for piece in pieces).split())


def _break_cost(pieces: Sequence[_Piece], at: int) -> float:
    """How much a break before `at` disturbs, from 0 in a pause after a comma to 3 inside a word."""
    before, after = pieces[at - 1], pieces[at]
    cost = 0.0 if _CLAUSE_END.search(before.text) else 1.0 if after.text.startswith(" ") else 2.0
    return cost + 1 - min(max(after.start - before.end, 0), 400) / 400


def _fits(pieces: Sequence[_Piece]) -> bool:
    lines = [0]
    for piece in pieces:
        if lines[-1] and lines[-1] + len(piece.text) > LINE_LENGTH:
            lines.append(0)
        lines[-1] += len(piece.text if lines[-1] else piece.text.lstrip())
    return len(lines) <= 2


def _lines(pieces: Sequence[_Piece]) -> str:
    """Pieces that fit a cue, on one line or two."""
    if len(whole := _joined(pieces)) <= LINE_LENGTH:
        return whole
    layouts = []
    for at in range(1, len(pieces)):
        top, bottom = _joined(pieces[:at]), _joined(pieces[at:])
        if max(len(top), len(bottom)) <= LINE_LENGTH:
            layouts.append((abs(len(top) - len(bottom)) + 20 * _break_cost(pieces, at), f"{top}\n{bottom}"))
    return min(layouts)[1]


def _divide(pieces: Sequence[_Piece]) -> list[Cue]:
    """Finds the division with the fewest cues, the best breaks and the most even lengths."""
    best = [(0.0, 0)]  # for each number of pieces, the least cost and where its last cue begins
    for end in range(1, len(pieces) + 1):
        options = []
        for begin in range(end - 1, -1, -1):
            part = pieces[begin:end]
            if len(part) > 1 and (part[-1].end - part[0].start > LONGEST_CUE or not _fits(part)):
                break
            length = sum(len(piece.text) for piece in part) / (2 * LINE_LENGTH)
            cost = 1 + 2 * (1 - length) ** 2 + (_break_cost(pieces, begin) if begin else 0)
            options.append((best[begin][0] + cost, begin))
        best.append(min(options))

    cues = []
    end = len(pieces)
    while end:
        part = pieces[best[end][1] : end]
        cues.append(Cue(part[0].start, part[-1].end, _lines(part), _joined(part)))
        end -= len(part)
    return cues[::-1]
