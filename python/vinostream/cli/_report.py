"""How commands tell of trouble: one line on standard error, and an exit status."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

import typer

from .._core import Error

FAILED = 1
USAGE = 2
INTERRUPTED = 130


def report_error(message: str) -> None:
    print(f"vinostream: error: {message}", file=sys.stderr, flush=True)


def report_warning(message: str) -> None:
    print(f"vinostream: warning: {message}", file=sys.stderr, flush=True)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, Error | ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (set VINOSTREAM_TRACEBACK=1 to see where)"


class Failures:
    """For a command that goes on after a bad input."""

    def __init__(self) -> None:
        self._any = False

    def report(self, error: Exception) -> None:
        self._any = True
        report_error(describe_error(error))

    def exit_if_any(self) -> None:
        if self._any:
            raise typer.Exit(FAILED)


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    """For a block that checks options: a `ValueError` in it ends the program with the status of a usage error."""
    try:
        yield
    except ValueError as error:
        report_error(str(error))
        raise typer.Exit(USAGE) from None
