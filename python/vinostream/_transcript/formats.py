"""A transcript as the text of a file."""

from __future__ import annotations

import contextlib
import html
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from .cues import make_cues

if TYPE_CHECKING:
    from .transcript import Segment, Transcript


def text_line(segment: Segment) -> str:
    """A segment's part of the txt format."""
    text = " ".join(segment.text.split())
    return text + "\n" if text else ""


def _txt(transcript: Transcript) -> str:
    return "".join(map(text_line, transcript.segments))


def _clock(milliseconds: int, separator: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{milliseconds:03}"


def _srt_text(text: str) -> str:
    """SRT has no escapes. Whatever a player would take for a time line or a tag is respelled, at the same length."""
    return re.sub(r"<(?=/?[A-Za-z])", "‹", text.replace("-->", "--›")).replace("{\\", "(\\")


def _srt(transcript: Transcript) -> str:
    return "".join(
        f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{_srt_text(cue.text)}\n\n"
        for number, cue in enumerate(make_cues(transcript.segments), 1)
    )


def _vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{html.escape(cue.text, quote=False)}\n\n"
        for cue in make_cues(transcript.segments)
    )


def _tsv(transcript: Transcript) -> str:
    def field(text: str) -> str:
        # A reader of quoted fields would take an opening quote to run on over the following rows.
        return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text

    rows = (f"{cue.start}\t{cue.end}\t{field(cue.one_line)}\n" for cue in make_cues(transcript.segments))
    return "start\tend\ttext\n" + "".join(rows)


def _json(transcript: Transcript) -> str:
    return json.dumps(transcript.to_dict(), ensure_ascii=False) + "\n"


RENDERERS: dict[str, Callable[[Transcript], str]] = {"txt": _txt, "srt": _srt, "vtt": _vtt, "tsv": _tsv, "json": _json}


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
        Path(path).write_bytes(text.encode())
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not under the temporary name
    finally:
        temporary.unlink(missing_ok=True)
