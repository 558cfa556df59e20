"""Keeps house in the cache of packed weights, which C++ writes.

Files are only ever unlinked, which a process that has mapped one does not notice. The folder may be one that the user
chose, so nothing is touched but the names that we make.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from .._files import remove_if_abandoned

DEFAULT_BUDGET_GB = 20

_HASH = "[0-9a-f]{12,}"
_WEIGHTS = re.compile(rf"{_HASH}-([\w-]+)\.weights")
_PARTIAL = re.compile(rf"{_HASH}(-[\w-]+\.weights)?\.\d+\.tmp")
_HASHES = "checkpoints"  # the folder where the hashes of checkpoints are remembered
_SOURCE = ".source"  # beside a file of weights: the folder of its model


@dataclass(frozen=True)
class PackedWeights:
    path: Path
    variant: str
    size: int
    last_use: float
    source: Path | None
    """The model's folder, unless only C++ programs have loaded it."""

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(_SOURCE).unlink(missing_ok=True)


def cache_folder() -> Path | None:
    """As C++ finds it."""
    if (chosen := os.environ.get("VINOSTREAM_CACHE")) is not None:
        return Path(chosen) if chosen else None
    if base := os.environ.get("XDG_CACHE_HOME"):
        return Path(base, "vinostream")
    return Path(home, ".cache", "vinostream") if (home := os.environ.get("HOME")) else None


def budget() -> float:
    """In bytes."""
    given = os.environ.get("VINOSTREAM_CACHE_GB") or DEFAULT_BUDGET_GB
    with contextlib.suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e9
    raise ValueError(f"VINOSTREAM_CACHE_GB must be a number of gigabytes, not {given!r}")


def scan() -> list[PackedWeights]:
    """The most recently used come first."""
    found = []
    for path, name, status in _files(_WEIGHTS):
        source = None
        with contextlib.suppress(OSError):
            source = Path(os.fsdecode(path.with_suffix(_SOURCE).read_bytes()))
        found.append(PackedWeights(path, name[1], status.st_size, max(status.st_atime, status.st_mtime), source))
    return sorted(found, key=lambda each: -each.last_use)


@contextlib.contextmanager
def tracking(source: Path) -> Iterator[None]:
    """Around the load of a model: notes which weights it used, and then keeps the cache within its budget."""
    limit = budget()
    with contextlib.suppress(OSError):  # here as in C++, a cache that cannot be written must fail no load
        remove_partial_files()
    present, mapped_before = {path for path, _, _ in _files(_WEIGHTS)}, _mapped_names()
    yield
    mapped, packed = _mapped_names(), scan()
    # A first load writes its file, and a later one maps it.
    used = [each for each in packed if each.path not in present or each.path.name in mapped - mapped_before]
    in_use = [each for each in packed if each in used or each.path.name in mapped]
    for each in in_use:
        with contextlib.suppress(OSError):
            os.utime(each.path, ns=(time.time_ns(), each.path.stat().st_mtime_ns))  # mounts seldom keep atime exact
            if each in used and (each.source is None or len(used) == 1):  # of several, one is a draft model's
                each.path.with_suffix(_SOURCE).write_bytes(os.fsencode(source.resolve()))
    for each in over_budget(packed, limit, keep=in_use):
        with contextlib.suppress(OSError):
            each.remove()


def over_budget(packed: list[PackedWeights], limit: float, keep: Collection[PackedWeights] = ()) -> list[PackedWeights]:
    """The least recently used, as many as must go."""
    excess, evicted = sum(each.size for each in packed) - limit, []
    for each in reversed(packed):
        if excess > 0 and each not in keep:
            evicted.append(each)
            excess -= each.size
    return evicted


def remove_partial_files() -> int:
    """Those that a killed process left. Gives their bytes."""
    return sum(remove_if_abandoned(path) for path, _, _ in [*_files(_PARTIAL), *_files(_PARTIAL, _HASHES)])


def forget_hashes(before: float) -> None:
    """A checkpoint whose hash is forgotten is read through once more."""
    for path, _, status in _files(re.compile(_HASH), _HASHES):
        if max(status.st_atime, status.st_mtime) < before:
            path.unlink(missing_ok=True)


def _files(names: re.Pattern[str], subfolder: str = "") -> Iterator[tuple[Path, re.Match[str], os.stat_result]]:
    if (folder := cache_folder()) is None:
        return
    with contextlib.suppress(OSError), os.scandir(folder / subfolder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):  # another process was quicker
                if (name := names.fullmatch(entry.name)) and entry.is_file(follow_symlinks=False):
                    yield Path(entry.path), name, entry.stat()


def _mapped_names() -> set[str]:
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        return {line.rpartition("/")[2].rstrip() for line in maps if line.endswith(".weights\n")}
    return set()
