"""Text in and out is UTF-8, whatever the locale, and a standard stream may be closed."""

import io
import os
import sys


def use_utf8() -> None:
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # Python has decoded the arguments, and fixed the encoding of paths, before any of our code ran.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # In this order each takes its own descriptor, which a model's file or a socket would otherwise get.
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdin, io.TextIOWrapper):  # as Windows saves it too: with a byte order mark, and CR LF
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # a path keeps its bytes
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")


def check_utf8(text: str, origin: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        found = "it is UTF-16" if text[:2] in ("\udcff\udcfe", "\udcfe\udcff") else f"see character {error.start + 1}"
        raise ValueError(f"{origin} is not UTF-8 ({found}): convert it, for example with iconv") from None
    return text
