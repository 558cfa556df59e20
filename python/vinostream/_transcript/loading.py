"""Reads a transcript from the json format, which an editor or a script may have changed since."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from .._core import GenerationStatus
from .segment import Segment, Word

Value = TypeVar("Value")
Reader = Callable[[Any, str], Value]
"""Checks and converts a JSON value. It is also given the value's place, for its `ValueError`."""

_LATEST_TIME = 1e9
# White space, and the bytes that a byte order mark, UTF-16 or UTF-32 adds.
_BEFORE_BRACE = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"


def read_fields(file: BinaryIO, name: str, latest_version: int) -> dict[str, Any]:
    """Those of a `Transcript`."""
    try:
        saved = _parse(file)
        is_newer = type(saved.get("version")) is int and saved["version"] > latest_version
        if not is_newer:
            return _transcript(saved)
    except ValueError as error:
        raise ValueError(f"{name}: not a transcript in vinostream's json format: {error}") from None
    raise ValueError(
        f"{name}: the transcript has format version {saved['version']}, and this vinostream reads up to "
        f"{latest_version}: upgrade it"
    )


def _parse(file: BinaryIO) -> dict[str, Any]:
    head = file.read(4096)  # a video that was given by mistake is not read whole
    if not head:
        raise ValueError("the file is empty")
    if head.lstrip(_BEFORE_BRACE)[:1] in (b"{", b""):
        try:
            saved = json.loads(head + file.read())  # from bytes, it detects the encoding and a byte order mark
        except UnicodeDecodeError:
            raise ValueError("its text is not in UTF-8") from None
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"its JSON is damaged ({error})") from None
        if isinstance(saved, dict):
            return saved
    raise ValueError("it holds no JSON object")


def _transcript(saved: dict[str, Any]) -> dict[str, Any]:
    fields = _record(
        saved,
        "",
        required={"version": _whole, "segments": _list_of(_segment)},
        optional={"text": _text, "language": _text, "language_probability": _number, "duration": _time}
        | {"status": _status, "warnings": _list_of(_text)},
    )
    _require(fields.pop("version") >= 1, saved["version"], "version", "at least 1")
    segments = fields["segments"]
    fields.setdefault("text", "".join(segment.text for segment in segments))
    return fields | {"tokens": [token for segment in segments for token in segment.tokens]}


def _segment(value: Any, place: str) -> Segment:
    optional: dict[str, Reader[Any]] = {"words": _list_of(_word), "timed_words": _list_of(_timed_word)}
    optional |= {"language": _text, "speaker": _speaker, "model": _text, "tokens": _list_of(_whole)}
    fields = _span(value, place, optional | dict.fromkeys(("avg_logprob", "no_speech_prob", "temperature"), _number))
    timed_words = fields.pop("timed_words", [])
    segment = Segment(**fields)
    segment._timed_words = segment.words or timed_words
    return segment


def _word(value: Any, place: str) -> Word:
    return Word(**_span(value, place, {"probability": _number, "speaker": _speaker}))


def _timed_word(value: Any, place: str) -> Word:
    _require(isinstance(value, list) and len(value) == 3, value, place, "[start, end, text]")
    return _word(dict(zip(("start", "end", "text"), value, strict=True)), place)


def _span(value: Any, place: str, optional: dict[str, Reader[Any]]) -> dict[str, Any]:
    _require(isinstance(value, dict), value, place, "an object")
    fields = _record(value, f"{place}.", {"start": _time, "end": _time, "text": _text}, optional)
    _require(fields["end"] >= fields["start"], value["end"], f"{place}.end", f"at or after its start, {value['start']}")
    return fields


def _record(
    value: dict[str, Any], prefix: str, required: dict[str, Reader[Any]], optional: dict[str, Reader[Any]]
) -> dict[str, Any]:
    """Other keys are passed over, so that the format can gain some within a version."""
    for name in required:
        if value.get(name) is None:
            raise ValueError(f"{prefix}{name} is missing")
    readers = required | optional
    return {name: read(value[name], prefix + name) for name, read in readers.items() if value.get(name) is not None}


def _list_of(read: Reader[Value]) -> Reader[list[Value]]:
    def read_list(value: Any, place: str) -> list[Value]:
        _require(isinstance(value, list), value, place, "a list")
        return [read(item, f"{place}[{index}]") for index, item in enumerate(value)]

    return read_list


def _text(value: Any, place: str) -> str:
    # JSON can spell half of a surrogate pair, which no file can hold.
    _require(isinstance(value, str) and value.encode(errors="replace").decode() == value, value, place, "text")
    return str(value)


def _speaker(value: Any, place: str) -> str:
    return str(value) if type(value) is int else _text(value, place)


def _whole(value: Any, place: str) -> int:
    _require(type(value) is int, value, place, "a whole number")
    return int(value)


def _number(value: Any, place: str) -> float:
    _require(type(value) is float or (type(value) is int and value.bit_length() < 64), value, place, "a number")
    return float(value)


def _time(value: Any, place: str) -> float:
    _require(type(value) in (int, float) and 0 <= value <= _LATEST_TIME, value, place, "a time in seconds")
    return float(value)


def _status(value: Any, place: str) -> GenerationStatus:
    names = GenerationStatus.__members__
    _require(isinstance(value, str) and value in names, value, place, f"one of {', '.join(names)}")
    return names[value]


def _require(holds: bool, value: Any, place: str, rule: str) -> None:
    if not holds:
        raise ValueError(f"{place} must be {rule}, not {value!r:.40}")
