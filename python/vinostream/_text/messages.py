"""A chat's messages, between Python's dicts and C++."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._streaming.results import ToolCall
from .._streaming.slow_work import paced
from .schemas import json_text
from .tokenizer import Tokenizer, check_messages, to_utf8


def to_messages(messages: Sequence[Mapping[str, Any]]) -> list[_core.Message]:
    check_messages(messages)
    return paced(to_message(each, _text_of(each.get("content") or "")) for each in messages)


def to_message(message: Mapping[str, Any], text: str, pictures: Sequence[_core.Picture] = ()) -> _core.Message:
    """The chat template gets the message back, with whatever else it holds."""
    core = _core.Message(to_utf8(message["role"]), to_utf8(text), pictures, dict(message), [])
    if calls := message.get("tool_calls"):
        core.tool_calls = [to_call(call) for call in calls]
    if len(message) > 2:
        for attribute, key in _TEXT_FIELDS.items():
            setattr(core, attribute, to_utf8(message.get(key) or ""))
    return core


def to_call(call: object) -> _core.ToolCall:
    fields = vars(call) if isinstance(call, ToolCall) else call
    function = fields.get("function", fields) if isinstance(fields, Mapping) else None
    if not isinstance(fields, Mapping) or not isinstance(function, Mapping) or "name" not in function:
        raise ValueError(f'each of tool_calls is {{"id", "function": {{"name", "arguments"}}}}, not {call!r:.80}')
    place = f"tool_calls: the arguments of {function['name']!s:.80}"
    try:  # written anew, so that no escape hides a special token
        arguments = json.loads(json_text(function.get("arguments") or {}, place))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{place} are not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ValueError(f"{place} must be a JSON object")
    return _core.ToolCall(*map(to_utf8, (fields.get("id") or "", function["name"], json_text(arguments, place))))


def for_history(message: _core.Message) -> dict[str, Any]:
    return message.data or _fields(message)


def for_template(message: _core.Message, tokenizer: Tokenizer) -> dict[str, Any]:
    """C++ has escaped the fields that it knows. Parts are known only here."""
    given = message.data or {}
    result = given | _fields(message)
    if isinstance(parts := given.get("content"), list):
        result["content"] = parts if message.role == "system" else [_escape(each, tokenizer) for each in parts]
    if not message.tool_calls:
        result.pop("tool_calls", None)  # some templates ask only whether the key is there
    return result


_TEXT_FIELDS = {"reasoning": "reasoning_content", "tool_call_id": "tool_call_id", "name": "name"}


def _fields(message: _core.Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if calls := message.tool_calls:
        fields["tool_calls"] = [ToolCall._from_core(call).to_dict() for call in calls]
    return fields | {key: text for attribute, key in _TEXT_FIELDS.items() if (text := getattr(message, attribute))}


def _has_text(part: Any) -> bool:
    return isinstance(part, Mapping) and isinstance(part.get("text"), str)


def _text_of(content: str | list[Any]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in filter(_has_text, content))


def _escape(part: Any, tokenizer: Tokenizer) -> Any:
    return {**part, "text": tokenizer._core.escape(to_utf8(part["text"]), True)} if _has_text(part) else part
