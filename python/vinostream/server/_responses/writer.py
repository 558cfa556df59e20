"""A response, and the events that tell of it."""

import itertools
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator

from ... import GenerationFinishReason, GenerationOutput, GenerationResult, ToolCall
from .._events import Json
from .._text import Reply
from .._text_formats import arguments_text
from .request import ResponseRequest

_ECHOED: Json = {
    **dict.fromkeys(["instructions", "max_output_tokens", "temperature", "top_p", "reasoning", "previous_response_id"]),
    **{"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "metadata": {}},
    **{"store": True, "truncation": "disabled"},
    "text": {"format": {"type": "text"}},
}


class Writer:
    """Builds a response out of a reply's pieces, and tells of each step."""

    def __init__(self, reply: Reply, asked: ResponseRequest, keep: Callable[[Json], None]) -> None:
        """`keep` gets the whole response before the client does."""
        self._reply, self._keep, self._is_silent = reply, keep, asked.only_warms_up
        self._numbers, self._key = itertools.count(), uuid.uuid4().hex
        fields = asked.model_dump(include=set(_ECHOED), exclude_unset=True)
        self._items: list[Json] = []
        self._open: Json | None = None
        self.response: Json = {
            "id": f"resp_{self._key}",
            "object": "response",
            "created_at": int(time.time()),
            "model": reply.model.name,
            "status": "in_progress",
            "output": self._items,
            **dict.fromkeys(["error", "incomplete_details", "usage"]),
            **{name: usual if fields.get(name) is None else fields[name] for name, usual in _ECHOED.items()},
        }

    async def events(self) -> AsyncIterator[Json]:
        (handle,) = self._reply.handles
        for kind in "created", "in_progress":
            yield self._event(kind, response=self.response)
        async for output in self._reply.outputs(handle):
            for event in () if self._is_silent else self._add(output):
                yield event
        for event in self._finish(await self._reply.result(handle)):
            yield event

    def _add(self, output: GenerationOutput) -> Iterator[Json]:
        for kind, text in ("reasoning", output.reasoning), ("message", output.text):
            if not text:
                continue
            if self._open is None or self._open["type"] != kind:
                yield from self._open_text(kind)
            self._items[-1]["content"][0]["text"] += text
            yield self._text_event("delta", delta=text)
        for call in output.tool_calls:
            yield from self._call(call)

    def _open_text(self, kind: str) -> Iterator[Json]:
        if kind == "message":
            yield from self._open_item({"id": self._item_id("msg"), "type": kind, "role": "assistant", "content": []})
            part: Json = {"type": "output_text", "text": "", "annotations": []}
        else:
            yield from self._open_item({"id": self._item_id("rs"), "type": kind, "summary": [], "content": []})
            part = {"type": "reasoning_text", "text": ""}
        self._items[-1]["content"].append(part)
        yield self._item_event("content_part.added", content_index=0, part=part)

    def _call(self, call: ToolCall) -> Iterator[Json]:
        item = {
            "id": self._item_id("fc"),
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": "",
        }
        yield from self._open_item(item)
        item["arguments"] = arguments = arguments_text(call)
        yield self._item_event("function_call_arguments.delta", delta=arguments)
        yield self._item_event("function_call_arguments.done", name=call.name, arguments=arguments)
        yield from self._close_item("completed")

    def _open_item(self, item: Json) -> Iterator[Json]:
        yield from self._close_item("completed")
        item["status"], self._open = "in_progress", item
        self._items.append(item)
        yield self._event("output_item.added", output_index=len(self._items) - 1, item=item)

    def _close_item(self, status: str) -> Iterator[Json]:
        if (item := self._open) is None:
            return
        for part in item.get("content", ()):
            yield self._text_event("done", text=part["text"])
            yield self._item_event("content_part.done", content_index=0, part=part)
        item["status"], self._open = status, None
        yield self._event("output_item.done", output_index=len(self._items) - 1, item=item)

    def _finish(self, result: GenerationResult) -> Iterator[Json]:
        is_cut = result.finish_reason is GenerationFinishReason.LENGTH and not self._is_silent
        status = "incomplete" if is_cut else "completed"
        if not self._items and not self._is_silent:
            yield from self._open_text("message")
        yield from self._close_item(status)
        usage = self._reply.account([result])
        self.response["status"] = status
        self.response["incomplete_details"] = {"reason": "max_output_tokens"} if status == "incomplete" else None
        self.response["usage"] = {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage["prompt_tokens_details"] | {"cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": usage["completion_tokens_details"],
            "total_tokens": usage["total_tokens"],
        }
        self._keep(self.response)
        yield self._event(status, response=self.response)

    def _item_id(self, kind: str) -> str:
        return f"{kind}_{self._key}_{len(self._items)}"

    def _text_event(self, step: str, **fields: object) -> Json:
        part = self._items[-1]["content"][0]["type"]
        more: Json = {"logprobs": []} if part == "output_text" else {}
        return self._item_event(f"{part}.{step}", content_index=0, **fields, **more)

    def _item_event(self, kind: str, **fields: object) -> Json:
        return self._event(kind, item_id=self._items[-1]["id"], output_index=len(self._items) - 1, **fields)

    def _event(self, kind: str, **fields: object) -> Json:
        """It shares objects with the response, so it must be sent before the next is made."""
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def response_id_of(item_id: str) -> str:
    return "resp_" + item_id.partition("_")[2].partition("_")[0]
