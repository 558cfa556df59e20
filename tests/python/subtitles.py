"""Makes transcripts, and reads their files back."""

import csv
import html
import io
import re

import vinostream as vs


def spoken(text, pauses=(), pace=0.3):
    """A transcript of one segment, with a pause of 0.6 s before each word in `pauses`."""
    words, time = [], 0.0
    for word in text.split():
        time += 0.6 * (word in pauses)
        words.append(vs.Word(time, time := time + pace, " " + word))
    return vs.Transcript(" " + text, [vs.Segment(0.0, time, " " + text, words)])


def cues_of(transcript, format, **options):
    """Parses a file as a strict player would, into (start, end, lines)."""
    content = transcript.render(format, **options)
    if format == "tsv":
        header, *rows = csv.reader(io.StringIO(content), delimiter="\t")
        assert header == ["start", "end", "text"]
        return [(int(start), int(end), [re.sub(r"^'(?=[-=+@])", "", text)]) for start, end, text in rows]
    *blocks, rest = content.split("\n\n")
    assert rest == ""
    if format == "vtt":
        assert blocks.pop(0) == "WEBVTT"
    cues = []
    for number, block in enumerate(blocks, 1):
        lines = block.splitlines()
        if format == "srt":
            assert lines.pop(0) == str(number)
        clock = r"(\d\d):([0-5]\d):([0-5]\d)" + ("," if format == "srt" else r"\.") + r"(\d{3})"
        fields = list(map(int, re.fullmatch(f"{clock} --> {clock}", lines.pop(0)).groups()))
        start, end = (((h * 60 + m) * 60 + s) * 1000 + ms for h, m, s, ms in (fields[:4], fields[4:]))
        assert not any("-->" in line for line in lines)
        if format == "vtt":
            lines[0] = re.sub(r"^<v [^<>]+>", "", lines[0])
            assert not any("<" in line for line in lines)
        cues.append((start, end, [html.unescape(line) for line in lines] if format == "vtt" else lines))
    return cues


def transcript_of(*rows, duration=0.0):
    """A row is a segment's start, end and text, and perhaps its speaker."""
    segments = [vs.Segment(*row[:3], speaker=row[3] if row[3:] else None) for row in rows]
    return vs.Transcript("".join(segment.text for segment in segments), segments, duration=duration)
