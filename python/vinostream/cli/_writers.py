"""Where `transcribe`, `align` and `convert` put their results: in files, or on standard output."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._transcript.segment import Segment
from .._transcript.transcript import FORMATS, Transcript, format_of
from ._output_options import OutputOptions
from ._recordings import STDIN, Recording
from ._report import report_warning


def open_writer(
    options: OutputOptions, inputs: Sequence[str], recordings: list[Recording], default_format: str = "txt"
) -> FileWriter | Printer:
    """Raises `ValueError` for options that are wrong, or that contradict each other."""
    limits, output = options.limits(), options.output
    asked = list(dict.fromkeys(choice.value for choice in options.format or []))
    formats = asked or [default_format]
    if output is None or output == "-":
        return Printer(recordings, formats, limits)

    if re.search(r"[^/.]\.[A-Za-z][A-Za-z0-9]{0,5}$", output) and not os.path.isdir(output):
        if len(inputs) == 1 and not os.path.isdir(inputs[0]):
            if not (suffix := format_of(output)):
                raise ValueError(f"-o {output}: a file must end in one of .{', .'.join(FORMATS)}, and a folder in /")
            if asked not in ([], [suffix]):
                raise ValueError(f"-o {output} is one {suffix} file, but -f asks for {' and '.join(asked)}")
            return FileWriter(Path(output).parent, lambda _: [Path(output)], options.overwrite, limits)
        if not os.path.exists(output):
            report_warning(f"{output} will be a folder: -o names a file only if the input is one file")
    if os.path.exists(output) and not os.path.isdir(output):
        raise ValueError(f"-o {output} is a file, and a folder is needed")

    def paths(recording: Recording) -> list[Path]:
        return [Path(output, f"{recording.stem}.{format}") for format in formats]

    return FileWriter(Path(output), paths, options.overwrite, limits)


class FileWriter:
    def __init__(
        self, folder: Path, paths: Callable[[Recording], list[Path]], overwrite: bool, limits: dict[str, Any]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._paths, self._overwrite, self._limits = folder, paths, overwrite, limits

    def unfinished(self, recordings: list[Recording]) -> list[Recording]:
        left = [recording for recording in recordings if self._missing(recording)]
        for folder in {path.parent for recording in left for path in self._missing(recording) if not _is_device(path)}:
            _require_writable(folder)
        if skipped := len(recordings) - len(left):
            place = self._folder if len(recordings) > 1 else ", ".join(map(str, self._paths(recordings[0])))
            print(f"Skipping {skipped} already in {place} (--overwrite redoes them).", file=sys.stderr)
        return left

    def add_segment(self, recording: Recording, segment: Segment) -> None:
        """A file is written only when it is whole."""

    def finish(self, recording: Recording, transcript: Transcript | None) -> None:
        if transcript:
            for path in self._missing(recording):
                transcript.save(path, **self._limits)

    def _missing(self, recording: Recording) -> list[Path]:
        paths = self._paths(recording)
        # What comes from standard input is new every time.
        return [path for path in paths if self._overwrite or recording.source == STDIN or not path.is_file()]


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _require_writable(folder: Path) -> None:
    """Fails before the work, as the first save would after it."""
    while not folder.exists():
        folder = folder.parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(folder)) from None


class Printer:
    """Prints in the order of the inputs. Plain text of the first unfinished one appears as it is made."""

    def __init__(self, recordings: list[Recording], formats: list[str], limits: dict[str, Any]) -> None:
        self._formats, self._limits = formats, limits
        self._order = deque(recordings)
        self._unprinted = dict.fromkeys(recordings, "")
        self._finished: set[Recording] = set()

    def unfinished(self, recordings: list[Recording]) -> list[Recording]:
        return recordings

    def add_segment(self, recording: Recording, segment: Segment) -> None:
        if self._formats == ["txt"]:
            self._print(recording, Transcript(segments=[segment]).render("txt"))

    def finish(self, recording: Recording, transcript: Transcript | None) -> None:
        if recording not in self._finished:
            self._finished.add(recording)
            formats = [] if self._formats == ["txt"] else self._formats  # which add_segment has printed
            options: dict[str, Any] = self._limits | {"file_id": Path(recording.stem).name}
            texts = [transcript.render(format, **options) for format in formats] if transcript else []
            self._print(recording, "".join(texts))

    def _print(self, recording: Recording, text: str) -> None:
        self._unprinted[recording] += text
        while self._order:
            first = self._order[0]
            text, self._unprinted[first] = self._unprinted[first], ""
            print(text, end="", flush=True)
            if first not in self._finished:
                return
            self._order.popleft()
