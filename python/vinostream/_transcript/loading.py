"""Reads a transcript from a subtitle file, or from the json format, which may have been edited since."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from .._core import GenerationStatus
from .corrections import spell
from .segment import Segment
from .subtitles import read_cues, subtitle_format
from .word import Word

Value = TypeVar("Value")
Reader = Callable[[Any, str], Value]
"""Checks and converts a JSON value. It is also given the value's place, for its `ValueError`."""

_LATEST_TIME = 1e9
_HEAD = 16384  # bytes


def read_fields(file: BinaryIO, name: str, encoding: str | None, latest_version: int) -> dict[str, Any]:
    """Those of a `Transcript`."""
    try:
        text = read_text(file, encoding)
        if not text.lstrip().startswith("{"):
            return subtitle_fields(text)
        saved = _parse(text)
        is_newer = type(saved.get("version")) is int and saved["version"] > latest_version
        if not is_newer:
            return _transcript(saved)
    except ValueError as error:
        raise ValueError(f"{name}: not a transcript that vinostream can read: {error}") from None
    raise ValueError(
        f"{name}: the transcript has format version {saved['version']}, and this vinostream reads up to "
        f"{latest_version}: upgrade it"
    )


def read_text(file: BinaryIO, encoding: str | None) -> str:
    head = file.read(_HEAD)  # a video that was given by mistake is not read whole
    try:
        decoder = codecs.getincrementaldecoder(encoding or json.detect_encoding(head))
        if "\0" in decoder("replace").decode(head):
            raise ValueError("it is no text file")
        return decoder().decode(head + file.read(), True).replace("\ufeff", "")  # joined files have several marks
    except (LookupError, TypeError):
        raise ValueError(f"{encoding!r} is no encoding of text") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252"
        raise ValueError(f"line {line} is not in {encoding or 'UTF-8'}: {advice}") from None


def subtitle_fields(text: str) -> dict[str, Any]:
    if not subtitle_format(text):
        raise ValueError("it holds no JSON object and no subtitles" if text.strip() else "the file is empty")
    segments = read_cues(text)
    duration = max((segment.end for segment in segments), default=0.0)
    return {"text": "".join(segment.text for segment in segments), "segments": segments, "duration": duration}


def _parse(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"its JSON is damaged ({error})") from None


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
    draft = "".join(spell(segment._timed_words) or segment.text for segment in segments)
    if fields.get("text", draft) == draft:
        fields["text"] = "".join(segment.text for segment in segments)
    for segment in segments:
        segment.text = segment.text  # the words follow a text that was corrected in the file
    return fields | {"tokens": [token for segment in segments for token in segment.tokens]}


def _segment(value: Any, place: str) -> Segment:
    optional: dict[str, Reader[Any]] = {"words": _list_of(_word), "timed_words": _list_of(_timed_word)}
    optional |= {"language": _text, "speaker": _speaker, "model": _text, "tokens": _list_of(_whole)}
    optional |= {"lines": _list_of(_text), "markup": _text}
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
