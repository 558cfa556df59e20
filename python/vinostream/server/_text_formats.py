"""How a reply is written: the chat route and the completions route differ only in this."""

import json
from collections import Counter
from collections.abc import Iterator

from .. import GenerationFinishReason, GenerationOutput, Tokenizer, ToolCall
from ._events import Json

_NEVER = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks


class Format:
    id_prefix: str
    whole_object: str
    chunk_object: str

    def __init__(self, tokenizer: Tokenizer, alternatives: int | None) -> None:
        self._tokenizer, self._alternatives = tokenizer, alternatives

    def whole(self, index: int, output: GenerationOutput) -> Json:
        raise NotImplementedError

    def opening(self, index: int) -> Json | None:
        raise NotImplementedError

    def piece(self, index: int, output: GenerationOutput) -> Json | None:
        raise NotImplementedError

    def closing(self, index: int, output: GenerationOutput) -> Json:
        raise NotImplementedError

    def _is_news(self, output: GenerationOutput) -> bool:
        return bool(output.text or (output.tokens and self._alternatives is not None))

    def _scored(self, output: GenerationOutput) -> Iterator[tuple[Json, list[Json]]]:
        """Each token, with the most likely ones at its place."""
        for i, (token, log_prob) in enumerate(zip(output.tokens, output.log_probs, strict=True)):
            likely = output.top_log_probs[i] if self._alternatives else []
            yield self._token(token, log_prob), [self._token(*pair) for pair in likely]

    def _token(self, token: int, log_prob: float) -> Json:
        raw = self._tokenizer._core.token_bytes(token)
        return {"token": raw.decode(errors="backslashreplace"), "logprob": max(_NEVER, log_prob), "bytes": list(raw)}


def _choice(index: int, fields: Json, logprobs: Json | None = None, ended: GenerationOutput | None = None) -> Json:
    reason = ended and ("length" if ended.finish_reason == GenerationFinishReason.LENGTH else "stop")
    if ended and ended.tool_calls and reason == "stop":
        reason = "tool_calls"
    return {"index": index, **fields, "logprobs": logprobs, "finish_reason": reason}


def arguments_text(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}


class ChatFormat(Format):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, tokenizer: Tokenizer, alternatives: int | None) -> None:
        super().__init__(tokenizer, alternatives)
        self._calls_sent = Counter[int]()

    def whole(self, index: int, output: GenerationOutput) -> Json:
        message: Json = {"role": "assistant", "content": output.text, "refusal": None}
        if output.reasoning:
            message["reasoning_content"] = output.reasoning
        if output.tool_calls:
            message |= {"content": output.text or None, "tool_calls": [_call(each) for each in output.tool_calls]}
        return _choice(index, {"message": message}, self._logprobs(output), ended=output)

    def opening(self, index: int) -> Json:
        return _choice(index, {"delta": {"role": "assistant", "content": ""}})

    def piece(self, index: int, output: GenerationOutput) -> Json | None:
        delta: Json = {"content": output.text} if self._is_news(output) else {}
        if output.reasoning:
            delta["reasoning_content"] = output.reasoning
        for call in output.tool_calls:
            delta.setdefault("tool_calls", []).append({"index": self._calls_sent[index], **_call(call)})
            self._calls_sent[index] += 1
        return _choice(index, {"delta": delta}, self._logprobs(output)) if delta else None

    def closing(self, index: int, output: GenerationOutput) -> Json:
        return _choice(index, {"delta": {}}, ended=output)

    def _logprobs(self, output: GenerationOutput) -> Json | None:
        if self._alternatives is None:
            return None
        return {"content": [token | {"top_logprobs": likely} for token, likely in self._scored(output)]}


class CompletionFormat(Format):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, tokenizer: Tokenizer, alternatives: int | None, echoes: list[str]) -> None:
        super().__init__(tokenizer, alternatives)
        self._echoes = echoes  # by choice
        self._offsets = Counter[int]()

    def whole(self, index: int, output: GenerationOutput) -> Json:
        return _choice(index, {"text": self._echoes[index] + output.text}, self._logprobs(index, output), ended=output)

    def opening(self, index: int) -> Json | None:
        return _choice(index, {"text": self._echoes[index]}) if self._echoes[index] else None

    def piece(self, index: int, output: GenerationOutput) -> Json | None:
        return _choice(index, {"text": output.text}, self._logprobs(index, output)) if self._is_news(output) else None

    def closing(self, index: int, output: GenerationOutput) -> Json:
        return _choice(index, {"text": ""}, ended=output)

    def _logprobs(self, index: int, output: GenerationOutput) -> Json | None:
        if self._alternatives is None:
            return None
        columns: Json = {"tokens": [], "token_logprobs": [], "top_logprobs": [], "text_offset": []}
        for token, likely in self._scored(output):
            columns["tokens"].append(token["token"])
            columns["token_logprobs"].append(token["logprob"])
            columns["top_logprobs"].append({each["token"]: each["logprob"] for each in likely})
            columns["text_offset"].append(self._offsets[index])
            self._offsets[index] += sum(byte & 0xC0 != 0x80 for byte in token["bytes"])  # the characters it starts
        return columns
