"""The text that `align` takes, and the cues that it keeps."""

from __future__ import annotations

import itertools
import os
import re
from dataclasses import replace
from typing import TypeAlias

from .._transcript.corrections import retime, share, spell
from .._transcript.segment import Segment
from .._transcript.transcript import Transcript
from .._transcript.word import Word

Script: TypeAlias = "str | os.PathLike[str] | Transcript"

_NO_TIME = 0.01  # seconds


def read_script(script: Script, encoding: str | None = None) -> str | Transcript:
    """Plain text, or the transcript that a file or a text holds."""
    from .._transcript.loading import read_text, subtitle_fields
    from .._transcript.subtitles import subtitle_format

    if isinstance(script, Transcript):
        return script
    if isinstance(script, str):
        if re.fullmatch(r"[^\n]{1,4096}\.(txt|srt|vtt|ass|json|md)", script) and os.path.isfile(script):
            raise ValueError(f"the script is the name of a file: give its text, or pathlib.Path({script!r})")
        text = script.replace("\ufeff", "")
        return Transcript(**subtitle_fields(text)) if subtitle_format(text) else text
    if not isinstance(script, os.PathLike):
        raise TypeError(f"the script must be a str, a path or a Transcript, not {type(script).__name__}")
    if os.fsdecode(script).lower().endswith((".json", ".srt", ".vtt", ".ass", ".ssa")):
        return Transcript.load(script, encoding=encoding)
    with open(script, "rb") as file:
        try:
            return read_script(read_text(file, encoding).replace("\r\n", "\n") + "\n")
        except ValueError as error:
            raise ValueError(f"{os.fsdecode(script)}: {error}") from None


def text_of(script: str | Transcript) -> str:
    """A transcript has a line for each segment, so a warning's line is the number of its cue."""
    from .._transcript.lines import plain

    text = script if isinstance(script, str) else "\n".join(plain(each.text).strip() for each in script.segments)
    if not re.search(r"[^\W_]", text):
        raise ValueError("the script has no words")
    return text.encode(errors="replace").decode()


def keep_segments(script: Transcript, aligned: Transcript) -> Transcript:
    """Gives the script's own segments, with their speakers and lines, the times that were found."""
    from .._transcript.lines import plain

    words = iter([word for segment in aligned.segments for word in segment.words])
    segments, originals = [], []
    for segment in script.segments:
        own: list[Word] = []
        missing = len("".join(plain(segment.text).split()))
        while missing > 0 and (word := next(words, None)):
            own.append(replace(word, speaker=segment.speaker or word.speaker))
            missing -= len("".join(word.text.split()))
        if not own:
            continue
        own[0].text = " " + own[0].text.lstrip()
        own = own if spell(own) == segment.text else retime(own, segment.text)
        originals.append(segment)
        language = segment.language or aligned.language
        segments.append(
            replace(segment, start=own[0].start, end=own[-1].end, words=own, speaker=own[0].speaker, language=language)
        )
    _place_unspoken(segments, originals, aligned.duration)
    return replace(aligned, text="".join(segment.text for segment in segments), segments=segments)


def _place_unspoken(segments: list[Segment], originals: list[Segment], duration: float) -> None:
    """A cue such as "[door slams]" moves with the one before it, as far as the pause has room for it."""
    unheard = [not any(word.probability for word in segment.words) for segment in segments]
    for is_unheard, group in itertools.groupby(range(len(segments)), unheard.__getitem__):
        places = list(group)
        first, last = places[0], places[-1]
        length = max(originals[at].end for at in places) - originals[first].start
        if not is_unheard or len(places) == len(segments) or length <= 0:
            continue
        since = segments[first - 1].end if first else 0.0
        until = segments[last + 1].start if last + 1 < len(segments) else duration
        scale = min((until - since) / length, 1)
        neighbour = first - 1 if first else last + 1
        moved = originals[first].start + segments[neighbour].start - originals[neighbour].start
        start = max(min(moved, until - scale * length), since)
        for at in places:
            segment, original = segments[at], originals[at]
            begin, end = (start + scale * (time - originals[first].start) for time in (original.start, original.end))
            if segment.end - segment.start < _NO_TIME < end - begin and begin >= since:
                segment._set_words(share(segment.words, begin, end))
                segment.start, segment.end = begin, end
