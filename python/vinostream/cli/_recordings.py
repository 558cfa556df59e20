"""Which recordings a command line names, and where each one's transcript goes."""

from __future__ import annotations

import mimetypes
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core import AudioError
from .._transcript.transcript import format_of

STDIN = "-"

_MEDIA_SUFFIX = re.compile(
    r"\.(3g2|3gp|aac|ac3|aif|aifc|aiff|amr|ape|asf|au|avi|caf|dts|eac3|flac|flv|m2ts|m4a|m4b|m4v|mka|mkv|mov|mp2|mp3|"
    r"mp4|mpeg|mpg|mpga|mts|mxf|oga|ogg|ogv|opus|spx|ts|vob|w64|wav|weba|webm|wma|wmv|wv)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Recording:
    source: str
    stem: Path = Path()
    """The transcript's path below the output folder, less the format's suffix."""


def find_recordings(inputs: Sequence[str], on_error: Callable[[Exception], None]) -> list[Recording]:
    return _find(inputs, _is_media, "audio or video files", on_error)


def find_transcripts(inputs: Sequence[str], on_error: Callable[[Exception], None]) -> list[Recording]:
    """Subtitles in a folder with json files were most likely made from those, and are passed over."""
    found = (path for name in inputs if os.path.isdir(name) for path in _files(name, lambda _: None))
    formats = ["json"] if "json" in map(format_of, found) else ["srt", "vtt", "ass"]
    kind = "json or subtitle files"
    return _find(inputs, lambda path: format_of(path) in formats and _can_be_opened(path), kind, on_error)


def _find(
    inputs: Sequence[str], is_wanted: Callable[[Path], bool], kind: str, on_error: Callable[[Exception], None]
) -> list[Recording]:
    """Expands folders, and gives every recording a stem of its own."""
    folders = [name for name in inputs if name != STDIN and os.path.isdir(name)]
    places: dict[str, tuple[Recording, Path]] = {}
    for name in inputs:
        if name in folders:
            top = Path(Path(os.path.abspath(name)).name if len(set(folders)) > 1 else "")
            found = [(str(path), top / path.relative_to(name)) for path in _files(name, on_error) if is_wanted(path)]
            if not found:
                on_error(ValueError(f"{name}: the folder holds no {kind}"))
        else:
            found = [(name, Path("stdin" if name == STDIN else Path(name).name or "audio"))]
        for source, place in found:
            places.setdefault(source if source == STDIN else os.path.abspath(source), (Recording(source), place))
    _name_apart(list(places.values()))
    return [recording for recording, _ in places.values()]


def open_source(source: str) -> Any:
    """What a pipeline takes for it."""
    if source != STDIN:
        return source
    # Unbuffered, because Python cannot exit while another thread waits inside `sys.stdin`.
    file = open(0, "rb", buffering=0, closefd=False)  # noqa: SIM115
    file.name = "standard input"
    return file


def seconds_of(source: str | Path) -> float | None:
    """The length that a file's header gives, or 0. `None` if it is no regular file with sound."""
    from .._audio import open_audio

    try:
        return (open_audio(source).seconds or 0) if source != STDIN and os.path.isfile(source) else None
    except AudioError:
        return None


def _files(folder: str, on_error: Callable[[Exception], None]) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder, onerror=on_error):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _can_be_opened(path: Path) -> bool:
    return path.is_file() or not path.exists()  # a broken link is reported; a pipe would wait for ever


def _is_media(path: Path) -> bool:
    if _MEDIA_SUFFIX.fullmatch(path.suffix):
        return _can_be_opened(path)
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    may_be_media = not format_of(path) and kind.startswith(("audio/", "video/", "application/octet-stream"))
    return may_be_media and seconds_of(path) is not None


def _name_apart(places: Sequence[tuple[Recording, Path]]) -> None:
    """`talk.mp3` becomes `talk`. Those that then clash keep their suffix, then take their folder, then a number."""

    def key(recording: Recording) -> str:
        return str(recording.stem).casefold()  # the output may be on a disk that ignores case

    for recording, place in places:
        recording.stem = place.with_name(place.stem)
    for attempt in range(len(places) + 2):
        counts = Counter(key(recording) for recording, _ in places)
        clashing = [(recording, place) for recording, place in places if counts[key(recording)] > 1]
        if not clashing:
            return
        for number, (recording, place) in enumerate(clashing, 1):
            if attempt == 0:
                recording.stem = place
            elif attempt == 1:
                recording.stem = Path(os.path.abspath(recording.source)).parent.name / place
            else:
                recording.stem = Path(f"{recording.stem}.{number}")
