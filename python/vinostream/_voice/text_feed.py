"""Text that reaches a voice piece by piece."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from .. import _core
from .._text.tokenizer import to_utf8


class TextFeed:
    """The text of one request to a voice, which any thread may write while it is spoken. No call waits."""

    def __init__(self) -> None:
        self._core = _core.TextFeed()

    def write(self, piece: str) -> None:
        """Adds to the text. It does nothing once the request has ended."""
        if not isinstance(piece, str):
            raise TypeError(f"a piece of text must be a str, not {type(piece).__name__}")
        self._core.write(to_utf8(piece))

    def flush(self) -> None:
        """Has all that was written spoken, though its word or its clause may be unfinished."""
        self._core.flush()

    def close(self, error: Exception | None = None) -> None:
        """Says that no more comes. With an `error`, the request raises it after the last whole phrase."""
        self._core.close(error)

    def __enter__(self) -> TextFeed:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def pump(pieces: Iterator[str], feed: TextFeed) -> None:
    """Reads `pieces` on a thread of its own, from the start of the feed's request to its end."""

    def run() -> None:
        try:
            while feed._core.wait_until_wanted():
                feed.write(next(pieces))
        except StopIteration:
            pass
        except Exception as error:
            feed.close(error)
        finally:
            feed.close()

    threading.Thread(target=run, name="vinostream-text", daemon=True).start()
