"""What `speak` reads: a text of any length, a piece at a time, and a file of pronunciations."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import cast

from .. import Speech, SpeechGenerationConfig, Text2SpeechPipeline
from ._streams import check_utf8

_PIECE = 1024
# The characters that the voice may run ahead of whoever takes its sound: some minutes of speech.
_AHEAD = 2048


class Source:
    """A text, and its length in characters if that can be known beforehand."""

    def __init__(self, pieces: Iterable[str], length: int | None) -> None:
        self.pieces, self.length = pieces, length

    @classmethod
    def of_text(cls, text: str) -> Source:
        return cls((text[start : start + _PIECE] for start in range(0, len(text), _PIECE)), len(text))

    @classmethod
    def of_file(cls, descriptor: int, name: str) -> Source:
        """A file is read twice, so that a fault at its end is found before the work and not after."""
        length = None
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            start = os.lseek(descriptor, 0, os.SEEK_CUR)
            length = sum(map(len, _decoded(descriptor, name)))
            os.lseek(descriptor, start, os.SEEK_SET)
        return cls(_decoded(descriptor, name), length)


def _decoded(descriptor: int, name: str) -> Iterator[str]:
    """Unbuffered, since a buffer would wait to fill, and Python aborts if a thread holds its lock at exit."""
    position = 0
    for piece in codecs.iterdecode(iter(lambda: os.read(descriptor, _PIECE), b""), "utf-8-sig", "surrogateescape"):
        yield check_utf8(piece, f"{name}, after its first {position} characters," if position else name)
        position += len(piece)


class Reading:
    """Speaks a text in constant memory: the sound is given out once, and the text is fed no faster than that."""

    def __init__(self, tts: Text2SpeechPipeline, source: Source, config: SpeechGenerationConfig) -> None:
        self._spoken = 0
        self._wants_more = threading.Event()
        self._handle = tts.submit(self._paced(source.pieces), config, keep_samples=False)

    def _paced(self, pieces: Iterable[str]) -> Iterator[str]:
        written = 0
        for piece in pieces:
            if written - self._spoken > _AHEAD:
                self._wants_more.clear()
                self._wants_more.wait()
            written += len(piece)
            yield piece

    def items(self, advance: Callable[[int], object]) -> Iterator[Speech]:
        """Tells `advance` of the characters spoken. Raises `ValueError` at the end if there was nothing to say."""
        while not self._handle.is_finished() or self._handle.can_read():
            self._wants_more.set()
            try:
                items = cast(list[Speech], self._handle.read(0.1))
            except TimeoutError:  # the text that it has may be all marks
                continue
            for item in items:
                yield item
                self._spoken += len(item.text)
                advance(len(item.text))
        if not (speech := self.result()).words:
            raise ValueError("the text has no words to speak" if speech.text.strip() else "the text is empty")

    def result(self) -> Speech:
        """It has the text and its words, but not the samples."""
        return self._handle.result()


@contextlib.contextmanager
def progress_bar(length: int | None, is_wanted: bool) -> Iterator[Callable[[int], object]]:
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Speaking", total=length)
        yield lambda characters: progress.advance(task, characters)


def read_pronunciations(path: Path) -> dict[str, str]:
    """A JSON object, or lines of `word = sound`, where a tab will do for the sign."""
    text = check_utf8(path.read_text("utf-8-sig", "surrogateescape"), str(path))
    pairs: list[tuple[str, object]] = []
    if text.lstrip().startswith("{"):
        try:
            pairs = json.loads(text, object_pairs_hook=list)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from None
    else:
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if not line or line == "#" or line.startswith("# "):
                continue
            word, *sound = re.split("=" if "=" in line else "\t+", line)
            if len(sound) != 1:
                raise ValueError(f"{path}, line {number}: write one word and its sound, as in 'Nguyen = win'")
            pairs.append((word.strip(), sound[0].strip()))
    pronunciations: dict[str, str] = {}
    for word, said in pairs:
        if not isinstance(said, str):
            raise ValueError(f"{path}: the sound of {word!r} must be a string")
        if pronunciations.setdefault(word, said) != said:
            raise ValueError(f"{path} has two sounds for {word!r}")
    return pronunciations
