"""Carries the times of words over to a corrected text."""

from __future__ import annotations

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._core import match_sequences
from .word import Word

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character is compared by itself.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"\s*(?:[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)")
_LONGEST_NEW_WORD = 0.4  # seconds, of a pause


def spell(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words)


def retime(words: Sequence[Word], text: str) -> list[Word]:
    """The words of `text`. One that is still there keeps its time, and the others share that of those they replace."""
    tokens = _tokens(text)
    if not words or not tokens:
        return []
    tokens[-1] += text[len(text.rstrip()) :]
    corrected: list[Word] = []
    old = new = 0
    for index, begin, end in [*_kept(words, tokens), (len(words), len(tokens), len(tokens))]:
        corrected += _share(tokens[new:begin], words, old, index)
        if index < len(words):
            corrected.append(replace(words[index], text="".join(tokens[begin:end])))
        old, new = index + 1, end
    return corrected


def fit(words: Sequence[Word], start: float, end: float) -> list[Word]:
    """For a segment whose edges were moved. Its words go along if it was shifted, or if they would be left outside."""
    first, last = words[0].start, words[-1].end
    if (first, last) == (start, end):
        return list(words)
    is_shifted = abs((end - start) - (last - first)) < 1e-6
    if is_shifted or start > words[0].end or end < words[-1].start:
        if last <= first:
            return share(words, start, end)
        scale = (end - start) / (last - first)
        words = [
            replace(w, start=start + (w.start - first) * scale, end=start + (w.end - first) * scale) for w in words
        ]
    fitted = list(words)
    fitted[0] = replace(fitted[0], start=start)
    fitted[-1] = replace(fitted[-1], end=end)
    return fitted


def share(words: Sequence[Word], start: float, end: float) -> list[Word]:
    """Spreads them over a span, by their lengths."""
    spans = _divide([(start, end)], [len(word.text) or 1 for word in words])
    return [replace(word, start=begin, end=until) for word, (begin, until) in zip(words, spans, strict=True)]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.rstrip())


def _key(token: str) -> str:
    """A word stays the same word when its case or its punctuation changes."""
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", token).casefold()) or token.strip()


def _kept(words: Sequence[Word], tokens: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """The index of each word that is still there, and its range of `tokens`."""
    parts = [_tokens(word.text) for word in words]
    ids: dict[str, int] = {}
    before, after = (
        [ids.setdefault(_key(token), len(ids)) for token in side] for side in (itertools.chain(*parts), tokens)
    )
    matches = iter(match_sequences(before, after))
    for index, own in enumerate(parts):
        found = list(itertools.islice(matches, len(own)))
        if found and (begin := found[0]) is not None and found == list(range(begin, begin + len(own))):
            yield index, begin, begin + len(own)


def _share(tokens: Sequence[str], words: Sequence[Word], begin: int, end: int) -> list[Word]:
    """Times for the tokens that stand where `words[begin:end]` did."""
    spans = [(word.start, word.end) for word in words[begin:end]]
    if not spans:  # an insertion moves no neighbour, so it has only the end of a pause, if there is one
        until = words[end].start if end < len(words) else words[-1].end
        since = min(words[begin - 1].end, until) if begin else until
        spans = [(max(since, until - _LONGEST_NEW_WORD * len(tokens)), until)]
    if len(spans) != len(tokens):
        spans = _divide(spans, [len(token.strip()) for token in tokens])
    return [Word(*span, token, 1.0, words[0].speaker) for span, token in zip(spans, tokens, strict=True)]


def _divide(spans: Sequence[tuple[float, float]], weights: Sequence[int]) -> list[tuple[float, float]]:
    """The pauses between the spans count for nothing."""
    if not weights:
        return []
    spoken = list(itertools.accumulate((end - start for start, end in spans), initial=0.0))

    def time_at(seconds: float) -> float:
        index = min(bisect.bisect_right(spoken, seconds), len(spans)) - 1
        return min(spans[index][0] + seconds - spoken[index], spans[index][1])

    *inner, total = itertools.accumulate(weights)
    edges = [spans[0][0], *(time_at(spoken[-1] * reached / total) for reached in inner), spans[-1][1]]
    return list(itertools.pairwise(edges))
