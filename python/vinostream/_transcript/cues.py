"""Divides segments into subtitles: a few short lines, broken where the speaker breaks and shown until they are read."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from .corrections import fit
from .limits import CueLimits
from .lines import Piece, columns, ends_sentence, needs_space, partition, plain, split, wrap
from .segment import Segment
from .subtitles import markup_of
from .word import Word

# Times in this file are milliseconds.
_CLEAR_PAUSE = 400
_LONGEST_PAUSE_IN_CUE, _LONGEST_PAUSE_BETWEEN_SENTENCES = 2500, 1000
# Keeps the cost linear where neither time nor width ends a cue.
_MOST_PIECES_IN_CUE = 250
# Text with less time is a part of a script that nobody said.
_SHORTEST_SPEECH = 15
# Cues leave this share of their room for a speaker's tag, so that they stay the same when a number gets a name.
_ROOM_FOR_TAG = 1 / 6

# Against about 3 for one cue more. So two sentences share a cue only if one of them could not be read alone.
_COST_OF_SECOND_SENTENCE = 4.5
_COST_OF_FLASH = 6
_COST_OF_HASTE = 6


@dataclass
class Cue:
    start: int
    end: int
    lines: list[str]
    text: str
    """On one line."""
    speaker: str | None
    lingers: bool = True
    longest: float = math.inf
    may_overlap: bool = False
    """As it did in the file that it comes from."""
    markup: str | None = None


def speaker_tag(speaker: str | None) -> str:
    """What opens a cue in a format that has no field for the speaker."""
    return f"[{speaker}] " if speaker else ""


class Timed(Protocol):
    segments: list[Segment]
    duration: float


def make_cues(transcript: Timed, limits: CueLimits, tick: int = 1) -> list[Cue]:
    """The cues are in order, and each has some text and a positive length, in whole `tick`s.

    Those of one speaker overlap only if they did so in a subtitle file.
    """
    segments = sorted((each for each in transcript.segments if plain(each.text).strip()), key=lambda each: each.start)
    end_of_speech = max((segment.end for segment in segments), default=0)
    # A transcript that was made by hand may not know its duration.
    end_of_audio = round(1000 * transcript.duration) if transcript.duration > end_of_speech - 0.02 else math.inf

    by_speaker: dict[str | None, list[Segment]] = {}
    for segment in segments:
        by_speaker.setdefault(segment._speaker_name, []).append(segment)
    entries = [*(round(1000 * segment.start) for segment in segments), end_of_audio]
    tracks = [_Track(speaker, own, entries, limits) for speaker, own in by_speaker.items()]

    starts = sorted([*(cue.start for track in tracks for cue in track.cues), end_of_audio])
    for track in tracks:
        track.linger(starts)
    cues = sorted((cue for track in tracks for cue in track.cues), key=lambda cue: cue.start)
    _space(cues, limits, tick)
    return sorted(cues, key=lambda cue: cue.start)


def _space(cues: Sequence[Cue], limits: CueLimits, tick: int) -> None:
    """Puts the times on frames, and ends cues early for the gap. A start moves on only where cues would crowd."""
    frame = max(1000 / _exact_rate(limits.fps), tick) if limits.fps else tick
    gap = math.ceil(round(1000 * limits.min_gap / frame, 1 if limits.fps else 6))  # 0.084 s are 2 frames at 24 a second
    starts = [cue.start for cue in cues]
    free: dict[str | None, int] = {}
    for index, cue in enumerate(cues):
        start = max(round(cue.start / frame), 0 if cue.may_overlap else free.get(cue.speaker, 0))
        end = round(cue.end / frame)
        if (following := bisect.bisect_left(starts, cue.end, index + 1)) < len(starts):
            end = min(end, round(starts[following] / frame) - gap)
        free[cue.speaker] = end = max(end, start + 1)
        cue.start, cue.end = (tick * round(frames * frame / tick) for frames in (start, end))


def _exact_rate(fps: float) -> float:
    """23.976, 29.97 and 59.94 are short for 24000/1001 and so on."""
    exact = round(fps * 1.001) / 1.001
    return exact if abs(exact - fps) < 0.005 and fps != round(fps) else float(fps)


class _Track:
    """The cues of one speaker. `entries` are the times at which anybody's segments begin, and the audio's end."""

    def __init__(
        self, speaker: str | None, segments: Sequence[Segment], entries: Sequence[float], limits: CueLimits
    ) -> None:
        self._limits, self._entries = limits, entries
        # Every format leaves room for the tag, so that all have the same cues.
        tag = columns(speaker_tag(speaker))
        self._indent = tag if 2 * tag <= limits.max_line_width else 0
        room = min(int(_ROOM_FOR_TAG * limits.max_lines * limits.max_line_width), limits.max_line_width // 2)
        self._reserved = max(self._indent, room) if speaker else 0
        self._speaker = speaker
        self.cues: list[Cue] = []
        for _, group in itertools.groupby(segments, lambda each: id(each) if each.lines else _is_spoken(each)):
            together = list(group)
            if together[0].lines and (kept := self._keep(together[0])):
                self.cues.append(kept)
                continue
            for run in self._runs(together):
                self.cues += map(self._cue, self._divide(run))

    def linger(self, starts: Sequence[float]) -> None:
        """Keeps each cue for as long as reading needs, or until the next of `starts`."""
        previous_end = 0
        for cue, following in itertools.zip_longest(self.cues, self.cues[1:]):
            if not cue.lingers:
                continue
            if not cue.may_overlap:
                cue.start = max(cue.start, previous_end)
            needed = max(1000 * self._limits.min_duration, self._reading_time(columns(cue.text)))
            read = min(cue.start + needed, _first_from(starts, cue.end))
            end = min(max(cue.end, read), following.start if following and not cue.may_overlap else math.inf)
            previous_end = cue.end = cue.start + max(math.floor(min(math.ceil(end) - cue.start, cue.longest)), 1)

    def _cue(self, pieces: Sequence[Piece]) -> Cue:
        lines = wrap(pieces, self._limits.max_line_width, self._indent)
        text = "".join(piece.text for piece in pieces).strip()
        return Cue(
            pieces[0].start, pieces[-1].end, lines, text, self._speaker, longest=1000 * self._limits.max_duration
        )

    def _keep(self, segment: Segment) -> Cue | None:
        """The cue of a subtitle file as it was, unless that breaks a limit that the caller gave."""
        limits, text = self._limits, plain(segment.text).strip()
        lines = [line for each in segment.lines or () if (line := plain(each).strip())]
        widest = max((columns(line) + self._indent * (not number) for number, line in enumerate(lines)), default=0)
        is_too_wide = "max_line_width" in limits.given and widest > limits.max_line_width
        is_too_high = "max_lines" in limits.given and len(lines) > limits.max_lines
        markup = markup_of(segment)
        if is_too_wide or is_too_high or "".join(lines).replace(" ", "") != text.replace(" ", ""):
            if len(pieces := list(split(text, limits.max_line_width - self._indent))) > _MOST_PIECES_IN_CUE:
                return None
            lines, markup = wrap(pieces, limits.max_line_width, self._indent), None
            if len(lines) > limits.max_lines and limits.given & {"max_line_width", "max_lines"}:
                return None
        if "max_duration" in limits.given and segment.end - segment.start > limits.max_duration:
            return None
        # One that was aligned has the times of its speech, and no longer those that an editor gave it.
        is_aligned = bool(segment.words or segment._timed_words)
        lingers = is_aligned or bool(limits.given & {"min_duration", "max_cps"})
        start, end = round(1000 * segment.start), round(1000 * segment.end)
        longest = max(1000 * limits.max_duration, end - start)
        return Cue(start, end, lines, text, self._speaker, lingers, longest, not is_aligned, markup)

    def _reading_time(self, width: int) -> float:
        return 1000 * width / self._limits.max_cps

    def _runs(self, segments: Sequence[Segment]) -> Iterator[list[Piece]]:
        """Stretches within which any pieces may share a cue: they hold no long pause and no other speaker's turn."""
        run: list[Piece] = []
        language = None
        for segment in segments:
            pieces = _timed_pieces(segment, self._limits.max_line_width - self._indent)
            if run:
                if segment.text[0].isspace() or needs_space(run[-1].text, pieces[0].text):
                    run[-1] = run[-1]._replace(text=run[-1].text + " ", space=True)
                is_new = ends_sentence(run[-1].text) or segment.language != language
                pieces[0] = pieces[0]._replace(opens_sentence=is_new, break_cost=0 if is_new else 1)
            language = segment.language
            for piece in pieces:
                pause = piece.start - run[-1].end if run else 0
                longest = _LONGEST_PAUSE_BETWEEN_SENTENCES if piece.opens_sentence else _LONGEST_PAUSE_IN_CUE
                if run and (pause > longest or _first_from(self._entries, run[-1].end) < piece.start):
                    yield run
                    run = []
                haste = 1 - min(max(pause, 0), _CLEAR_PAUSE) / _CLEAR_PAUSE
                run.append(piece._replace(break_cost=piece.break_cost + haste))
        yield run

    def _divide(self, pieces: Sequence[Piece]) -> list[Sequence[Piece]]:
        """Finds the division with the fewest cues, the best breaks, the most even lengths and time to read."""
        best = [(0.0, 0)]  # for each number of pieces, the least cost and where its last cue begins
        for end in range(1, len(pieces) + 1):
            best.append(min((best[begin][0] + cost, begin) for begin, cost in self._cues_ending_at(pieces, end)))
        return partition(pieces, [begin for _, begin in best])

    def _cues_ending_at(self, pieces: Sequence[Piece], end: int) -> Iterator[tuple[int, float]]:
        """Where each cue that fits the limits begins, and what it costs. A single piece always makes one."""
        limits, last = self._limits, pieces[end - 1]
        replaced = pieces[end].start if end < len(pieces) else _first_from(self._entries, last.end)
        width = top_line = last.width
        lines, joins = 1, 0.0
        for begin in range(end - 1, max(end - _MOST_PIECES_IN_CUE, 0) - 1, -1):
            first = pieces[begin]
            if first is not last:
                width += first.width + first.space
                top_line += first.width + first.space
                if top_line > limits.max_line_width:
                    lines, top_line = lines + 1, first.width
                needed_lines = lines + (top_line + self._reserved > limits.max_line_width)
                if needed_lines > limits.max_lines or last.end - first.start > 1000 * limits.max_duration:
                    return
                second = pieces[begin + 1]
                joins += _COST_OF_SECOND_SENTENCE * second.opens_sentence
                joins += max(second.start - first.end - _CLEAR_PAUSE, 0) / 1000

            cost = 1 + 2 * (1 - width / (limits.max_lines * limits.max_line_width)) ** 2 + joins
            room = min(max(replaced - first.start, 0), 1000 * limits.max_duration)
            if room < 1000 * limits.min_duration:
                cost += _COST_OF_FLASH
            if room < (reading := self._reading_time(width)):
                cost += _COST_OF_HASTE * (1 - room / reading)
            yield begin, cost + (first.break_cost if begin else 0)


def _is_spoken(segment: Segment) -> bool:
    return 1000 * (segment.end - segment.start) >= _SHORTEST_SPEECH


def _first_from(times: Sequence[float], time: int) -> float:
    index = bisect.bisect_left(times, time)
    return times[index] if index < len(times) else time


def _timed_pieces(segment: Segment, line_width: int) -> list[Piece]:
    """Time that the model did not give to single characters is shared out evenly among them."""
    words = segment._current_words() or [Word(segment.start, segment.end, segment.text)]
    spans = [(word.start, word.end, word.text) for word in fit(words, segment.start, segment.end)]

    times: list[tuple[int, int]] = []  # of each character that is no space
    for start, end, text in spans:
        if count := _letters(plain(text)):
            times += itertools.pairwise(round(1000 * (start + (end - start) * at / count)) for at in range(count + 1))

    pieces, at = [], 0
    for piece in split(plain(segment.text).strip(), line_width):
        start, at = times[at][0], at + _letters(piece.text)
        pieces.append(piece._replace(start=start, end=times[at - 1][1]))
    return pieces


def _letters(text: str) -> int:
    return len(text) - text.count(" ")
