"""A transcript as the text of a file. Whatever was spoken stays text in each format."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from .cues import Cue, Timed, make_cues, speaker_tag
from .limits import CueLimits
from .lines import ends_sentence, needs_space, plain
from .segment import Segment

_PAUSE_BETWEEN_PARAGRAPHS = 2.0
_PAUSE_WITHIN_TURN = 0.5
_LONG_PARAGRAPH = 600  # characters
_LATEST_ASS_TIME = 10 * 3600 * 1000

# SRT and ASS have no escapes, so what a player would take for a time line, a tag or a code is respelled, as wide.
_ASS_LOOKALIKES = [(re.compile(r"\{"), "❴"), (re.compile(r"\\(?=[Nnh}]|$)"), "⧵")]
_SRT_LOOKALIKES = [
    (re.compile(pattern), lookalike)
    for pattern, lookalike in [
        (r"-->", "--›"),
        (r"<(?=/?[A-Za-z]|[^<>]*>)", "‹"),
        (r"\{(?=\\)", "("),
        (r"\{", "❴"),
        (r"\\(?=[Nnh}])", "⧵"),
    ]
]


def _respell(text: str, lookalikes: Sequence[tuple[re.Pattern[str], str]]) -> str:
    for pattern, lookalike in lookalikes:
        text = pattern.sub(lookalike, text)
    return text


def _text_line(segment: Segment) -> str:
    text, speaker = plain(segment.text).strip(), segment._speaker_name
    if not text:
        return ""
    return f"{_spelled_out(speaker)}: {text}\n" if speaker else f"{text}\n"


def _spelled_out(speaker: str) -> str:
    return f"Speaker {speaker}" if speaker.isdecimal() else speaker


def _clock(milliseconds: int, separator: str = "") -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    fraction = f"{separator}{milliseconds:03}" if separator else ""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


class Renderable(Timed, Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def _txt(transcript: Renderable, _: CueLimits) -> str:
    return "".join(map(_text_line, transcript.segments))


def _srt(transcript: Renderable, limits: CueLimits) -> str:
    def block(number: int, cue: Cue) -> str:
        text = cue.markup or _respell(speaker_tag(cue.speaker) + "\n".join(cue.lines), _SRT_LOOKALIKES)
        return f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n"

    return "".join(block(*numbered) for numbered in enumerate(make_cues(transcript, limits), 1))


def _vtt(transcript: Renderable, limits: CueLimits) -> str:
    def block(cue: Cue) -> str:
        voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        text = html.escape("\n".join(cue.lines), quote=False)
        if voice.endswith("-->"):
            voice = voice[:-1] + " >"  # white space around a voice's name is not part of it
        return f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{voice}{text}\n\n"

    return "WEBVTT\n\n" + "".join(map(block, make_cues(transcript, limits)))


def _ass(transcript: Renderable, limits: CueLimits) -> str:
    import pysubs2

    file = pysubs2.SSAFile()
    for cue in make_cues(transcript, limits, tick=10):
        if cue.end >= _LATEST_ASS_TIME:
            raise ValueError("the times of ass end at 10 hours, and this transcript goes on: use srt or vtt")
        text = "\\N".join(_respell(line, _ASS_LOOKALIKES) for line in cue.lines)
        file.append(pysubs2.SSAEvent(cue.start, cue.end, text, name=(cue.speaker or "").replace(",", "‚")))
    return file.to_string("ass", header_notice="")


def _tsv(transcript: Renderable, limits: CueLimits) -> str:
    def field(text: str) -> str:
        if text.startswith(("=", "+", "-", "@")):  # a spreadsheet would take it for a formula, quoted or not
            return "'" + text
        # A reader of quoted fields would take an opening quote to run on over the following rows.
        return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text

    cues = make_cues(transcript, limits)
    rows = [("start", "end", "text", "speaker")]
    rows += [(str(cue.start), str(cue.end), field(cue.text), field(cue.speaker or "")) for cue in cues]
    fields = 4 if any(cue.speaker for cue in cues) else 3
    return "".join("\t".join(row[:fields]) + "\n" for row in rows)


def _md(transcript: Renderable, _: CueLimits) -> str:
    def escape(text: str) -> str:
        # The time opens each paragraph, so what is markup only at the start of a line needs no escape.
        return re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", text)

    def paragraph(first: Segment, text: str) -> str:
        speaker = f" {escape(_spelled_out(name))}:" if (name := first._speaker_name) else ""
        return f"**[{_clock(round(1000 * first.start))}]{speaker}** {escape(plain(text).strip())}\n"

    return "\n".join(paragraph(*each) for each in _paragraphs(transcript.segments))


def _paragraphs(segments: Sequence[Segment]) -> Iterator[tuple[Segment, str]]:
    """The first segment of each, and its text. Without punctuation, it takes twice the pause or length to end one."""
    spoken = [segment for segment in segments if plain(segment.text).strip()]
    first, text = None, ""
    for segment, following in zip(spoken, [*spoken[1:], None], strict=False):
        first = first or segment
        text += " " * bool(text and needs_space(text, segment.text)) + segment.text
        if following and following.speaker == segment.speaker:
            due = max((following.start - segment.end) / _PAUSE_BETWEEN_PARAGRAPHS, len(text) / _LONG_PARAGRAPH)
            if due < (1 if ends_sentence(text) else 2):
                continue
        yield first, text
        first, text = None, ""


def rttm(segments: Sequence[Segment], file_id: str) -> str:
    """NIST's list of turns. Its fields are parted by spaces, so a name has none."""

    def field(text: str) -> str:
        return "_".join(plain(text.encode(errors="replace").decode()).split()) or "<NA>"

    turns: list[tuple[float, float, str]] = []
    for segment in segments:
        if (name := segment._speaker_name) is None:
            raise ValueError("rttm lists who speaks when, and this transcript has no speakers: transcribe with diarize")
        start, end = segment.start, segment.end
        if turns and turns[-1][2] == name and start - turns[-1][1] < _PAUSE_WITHIN_TURN:
            start, end = turns[-1][0], max(end, turns.pop()[1])
        turns.append((start, end, name))
    lines = (f"{start:.3f} {end - start:.3f} <NA> <NA> {field(name)} <NA> <NA>" for start, end, name in turns)
    return "".join(f"SPEAKER {field(file_id)} 1 {line}\n" for line in lines)


def _json(transcript: Renderable, _: CueLimits) -> str:
    return json.dumps(transcript.to_dict(), ensure_ascii=False) + "\n"


RENDERERS: dict[str, Callable[[Renderable, CueLimits], str]] = {
    "txt": _txt,
    "srt": _srt,
    "vtt": _vtt,
    "ass": _ass,
    "tsv": _tsv,
    "json": _json,
    "md": _md,
}
