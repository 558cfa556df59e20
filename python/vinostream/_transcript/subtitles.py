"""Reads SRT, WebVTT and ASS. Each cue becomes a segment, whose text has no markup."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from typing import Any

from .lines import needs_space, plain
from .segment import Segment

_TIME_LINE = re.compile(r"^[ \t]*\d+:[\d:.,;]*(?:[ \t]*(?:--+|[–—])|(?<=\d{3}) ?-) ?>", re.MULTILINE)
_VTT_CUE = re.compile(r"^.*-->.*(?:\n(?!.*-->).+)*", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]([^<>]*)>")
# In SRT, anything else in brackets is text.
_SRT_MARKUP = re.compile(r"</? ?(?:[ibusv]|font|span|c|ruby|rt)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_MARKUP = re.compile(r"<rt>[^<>]*|<[^<>\s][^<>]*>")
_ASS_MARKUP = re.compile(r"\{[^{}]*\}")
_NAME_IN_BRACKETS = re.compile(r"\[(.{1,200}?)\]:?(?: +|$)")
_NAME_AND_COLON = re.compile(r"([^\W\d][\w.'’-]*(?: [\w.'’()-]+){0,3}):(?: +|$)")


def subtitle_format(text: str) -> str | None:
    """By the content, since editors save one format under the suffix of another."""
    head = text.lstrip()[:4096].replace("\r", "\n")
    if head.startswith("WEBVTT"):
        return "vtt"
    if head.lower().startswith("[script info]"):
        return "ass"
    return "srt" if _TIME_LINE.search(head) else None


def read_cues(text: str) -> list[Segment]:
    text = re.sub(r"\r+\n|\r", "\n", text)
    format = subtitle_format(text)
    segments = []
    for number, event in enumerate(_events(text, format), 1):
        if event.end < event.start:
            raise ValueError(f"cue {number}, at {event.start / 1000:g} s, ends before it starts")
        for speaker, said in _voices(event, format):
            if lines := [line for each in said.split("\n") if (line := plain(each).strip())]:
                start, end = max(event.start, 0) / 1000, max(event.end, 0) / 1000
                segments.append(Segment(start, end, "", speaker=plain(speaker).strip() or None, lines=lines))
                if format == "srt" and not speaker and _SRT_MARKUP.search(event.text):
                    segments[-1].markup = event.text.replace("\\N", "\n")
    segments.sort(key=lambda segment: segment.start)
    if not any(segment.speaker for segment in segments):
        _find_names(segments)
    previous = "."
    for segment in segments:
        text = ""
        for line in segment.lines or ():
            text += " " * needs_space(text or previous, line) + line
        segment.text = previous = text
    return segments


def markup_of(segment: Segment) -> str | None:
    """The text that the cue had in its SRT file, with italics and position, unless it has been changed since."""
    lines = [line for each in (segment.markup or "").split("\n") if (line := plain(each).strip())]
    shown, said = ("".join(text.split()) for text in (_SRT_MARKUP.sub("", "".join(lines)), segment.text))
    name = "".join((segment.speaker or "").split())
    tags = [f"[{name}]", f"[{name}]:", f"{name}:"] if name else [""]
    return "\n".join(lines) if shown in [tag + said for tag in tags] else None


def _events(text: str, format: str | None) -> list[Any]:
    import pysubs2

    if format == "ass":
        try:
            file = pysubs2.SSAFile.from_string(text, "ass" if "v4+" in text.lower() else "ssa")
        except (IndexError, KeyError, TypeError):
            raise ValueError("one of its styles is damaged") from None
        return [
            event for event in file if not event.is_comment and not re.search(r"\\p[1-9]", event.text)
        ]  # no drawing
    # Its SRT times may have either decimal mark, and its WebVTT times may lack the hours.
    parser = "vtt" if re.search(r"^[ \t]*\d\d:\d\d\.\d{3}\b", text, re.MULTILINE) else "srt"
    _check_times(text, getattr(pysubs2.formats.get_format_class(parser), "TIMESTAMP"))  # noqa: B009
    # It takes all up to the next times for text, comments and the names of cues too, but for a number at the end.
    cues = _VTT_CUE.findall(text.replace("\\", "&#92;")) if format == "vtt" else [re.sub(r"\n\s*\n", "\n\n", text)]
    numbered = "".join(f"{cue}\n\n0\n" for cue in cues)
    return pysubs2.SSAFile.from_string(numbered, parser, keep_html_tags=True).events


def _check_times(text: str, time: re.Pattern[str]) -> None:
    """A mistyped time would silently make its cue a part of the one before."""
    for number, line in enumerate(text.split("\n"), 1):
        count = len(time.findall(line))
        if (count == 2) != bool(_TIME_LINE.match(line)) or (count == 1 and "-->" in line):
            raise ValueError(
                f"line {number} must be text, or times such as 00:01:02,500 --> 00:01:04,000: {line!r:.80}"
            )


def _voices(event: Any, format: str | None) -> Iterator[tuple[str, str]]:
    """A cue's speakers, each with its text."""
    if format == "ass":
        yield event.name, re.sub(r"\\[Nn]", "\n", _ASS_MARKUP.sub("", event.text)).replace("\\h", " ")
        return
    text = re.sub(r"\\N|(?i:<br ?/?>)", "\n", event.text).replace("\\h", " ")
    parts = ["", *_VOICE.split(text)]
    for name, said in zip(parts[::2], parts[1::2], strict=True):
        if format == "vtt":
            yield html.unescape(name), html.unescape(_VTT_MARKUP.sub("", said))
        else:
            yield name, _SRT_MARKUP.sub("", said)


def _find_names(cues: list[Segment]) -> None:
    """ "[Ann] Hello" and "Ann: Hello" name a speaker only where most cues do so, unlike "[laughs] Hello"."""
    for pattern in _NAME_IN_BRACKETS, _NAME_AND_COLON:
        found = [(cue, lines, match) for cue in cues if (lines := cue.lines) and (match := pattern.match(lines[0]))]
        tagged = [(cue, lines, match) for cue, lines, match in found if lines[0][match.end() :] or lines[1:]]
        names = [match[1] for *_, match in tagged]
        are_labels = all(name.isupper() or name[-1].isdecimal() for name in names) or len(set(names)) < len(names)
        if 2 * len(tagged) > len(cues) and (pattern is _NAME_IN_BRACKETS or are_labels):
            for cue, lines, match in tagged:
                cue.speaker, cue.lines = match[1], list(filter(None, [lines[0][match.end() :], *lines[1:]]))
            return
