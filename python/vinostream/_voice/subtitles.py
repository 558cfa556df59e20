"""What a voice said, as a transcript that can be saved as subtitles."""

from __future__ import annotations

import re

from .._transcript.segment import Segment, Word
from .._transcript.transcript import Transcript
from .speech import Speech

_MARKS = re.compile(r"\]\(\S*[:/#.]\S*?\)|!?\[|\]|`|~~|\*\*+|(?<!\d)\*|\*(?!\d)|(?<![^\W_])_+|_+(?![^\W_])|^\||\|$")
_SENTENCE_END = re.compile(r"[.!?…。！？]\W*$")
_DASH = re.compile(r"[ \t]+[-–—][ \t]+")
# A full stop with less silence after it is that of an abbreviation.
_SENTENCE_PAUSE = 0.1


def transcript_of(speech: Speech, language: str, *, markdown: bool) -> Transcript:
    """The words as they were written, with a segment for each sentence."""
    segments: list[Segment] = []
    position = 0
    for word in speech.words:
        gap, position = speech.text[position : word.offset], word.offset + len(word.text)
        last = segments[-1] if segments else None
        is_new_line = "\n" in gap and (gap.count("\n") > 1 or gap.strip())
        if not last or is_new_line or (_SENTENCE_END.search(last.text) and word.start - last.end >= _SENTENCE_PAUSE):
            segments.append(last := Segment(word.start, word.end, ""))
        space = f" {gap.strip()} " if _DASH.fullmatch(gap) else " " if gap or not last.words else ""
        text = space + (_MARKS.sub("", word.text) if markdown else word.text)
        last.words.append(Word(word.start, word.end, text))
        last.text, last.end = last.text + text, word.end
    text, duration = "".join(segment.text for segment in segments), segments[-1].end if segments else 0
    return Transcript(text, segments, re.split("[-_]", language)[0], duration=duration)
