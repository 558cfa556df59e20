"""Where `transcribe` puts its results: in files, or on standard output."""

from __future__ import annotations

import sys
from collections import deque
from pathlib import Path

from .._transcript.formats import text_line
from .._transcript.transcript import Segment, Transcript
from ._recordings import STDIN, Recording


class FileWriter:
    def __init__(self, folder: Path, formats: list[str], overwrite: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._formats, self._overwrite = folder, formats, overwrite

    def unfinished(self, recordings: list[Recording]) -> list[Recording]:
        left = [recording for recording in recordings if self._missing(recording)]
        if skipped := len(recordings) - len(left):
            print(f"Skipping {skipped} already in {self._folder} (--overwrite redoes them).", file=sys.stderr)
        return left

    def add_segment(self, recording: Recording, segment: Segment) -> None:
        """A file is written only when it is whole."""

    def finish(self, recording: Recording, transcript: Transcript | None) -> None:
        if transcript:
            for path in self._missing(recording):
                transcript.save(path)

    def _missing(self, recording: Recording) -> list[Path]:
        paths = [recording.output(self._folder, format) for format in self._formats]
        # What comes from standard input is new every time.
        return [path for path in paths if self._overwrite or recording.source == STDIN or not path.is_file()]


class Printer:
    """Prints in the order of the inputs. Plain text of the first unfinished one appears as it is made."""

    def __init__(self, recordings: list[Recording], formats: list[str]) -> None:
        self._formats = formats
        self._order = deque(recordings)
        self._unprinted = dict.fromkeys(recordings, "")
        self._finished: set[Recording] = set()

    def unfinished(self, recordings: list[Recording]) -> list[Recording]:
        return recordings

    def add_segment(self, recording: Recording, segment: Segment) -> None:
        if self._formats == ["txt"]:
            self._print(recording, text_line(segment))

    def finish(self, recording: Recording, transcript: Transcript | None) -> None:
        if recording not in self._finished:
            self._finished.add(recording)
            printed = self._formats == ["txt"]
            self._print(recording, "".join(map(transcript.render, self._formats)) if transcript and not printed else "")

    def _print(self, recording: Recording, text: str) -> None:
        self._unprinted[recording] += text
        while self._order:
            first = self._order[0]
            text, self._unprinted[first] = self._unprinted[first], ""
            print(text, end="", flush=True)
            if first not in self._finished:
                return
            self._order.popleft()
