"""Text generation about pictures."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._core import PICTURE_MARK, Message, Picture
from .._hub import ModelName, resolve_model
from .._streaming.streamers import ending_on_error
from .config import SchedulerConfig, core_options
from .llm import ChatPipeline
from .messages import to_message
from .prompts import CorePrompt, as_token_ids, is_messages, render, to_prompt
from .tokenizer import Tokenizer, check_messages

Part = dict[str, Any]


class _Illustrated(NamedTuple):
    """An input of a batch, with its own pictures."""

    input: Any
    images: Any


class VLMPipeline(ChatPipeline):
    """Text generation with a model that sees, such as SmolVLM.

    `generate`, `stream`, `submit` and the turns of a chat take `images=`: paths, bytes, files, PIL images or arrays.
    They go before the text, or where it has an `<image>` for each. Messages may also have parts of the form
    `{"type": "image", "image": picture}`.

    `longest_edge` is the size to which a picture is scaled before it is cut into tiles, by default the processor's.
    The time to the first token grows with its square. `describe()` counts the `encoded_tiles`.
    """

    _core: _core.VLMPipeline
    _input_options = ("images", "image")

    def __init__(
        self,
        model: ModelName,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        scheduler_config: SchedulerConfig | None = None,
        longest_edge: int | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config, adapter)
        edge = None if longest_edge is None else min(max(operator.index(longest_edge), 0), 2**31)
        super().__init__(_core.VLMPipeline, resolve_model(model, revision), *options, edge)

    def _generate(
        self,
        core: Any,
        input: Any,
        config: object,
        streamer: object,
        return_exceptions: bool,
        options: Mapping[str, Any],
    ) -> Any:
        with ending_on_error(streamer):
            images = _listed(options.get("images"))
            if self._is_batch(input) and (len(images) > 1 or any(isinstance(each, list | tuple) for each in images)):
                if len(images) != len(input):
                    raise ValueError(f"for {len(input)} inputs, images must have an entry for each, not {len(images)}")
                input, options = list(map(_Illustrated, input, images)), {**options, "images": None}
        return super()._generate(core, input, config, streamer, return_exceptions, options)

    @staticmethod
    def _render(tokenizer: Tokenizer, messages: list[dict[str, Any]], arguments: Mapping[str, Any]) -> bytes:
        return render(tokenizer, _with_pictures(messages, []), arguments)

    def _prompt(self, input: Any, **input_options: Any) -> CorePrompt:
        if isinstance(input, _Illustrated):
            input, input_options = input.input, input_options | {"images": input.images}
        pictures = self._pictures(_listed(input_options.get("image")) + _listed(input_options.get("images")))
        if is_messages(input):
            return self._messages(input, pictures)
        if not pictures or (isinstance(input, str) and not input):
            return to_prompt(input)
        if isinstance(input, str):
            return self._messages([{"role": "user", "content": input}], pictures)[0]
        return Message(b"user", b"", pictures, None, as_token_ids(input))

    def _messages(self, messages: Sequence[Mapping[str, Any]], pictures: Sequence[Picture] = ()) -> list[Message]:
        placed = _with_pictures(messages, pictures)
        places = [part for message in placed for part in message["content"] if part["type"] == "image"]
        for place, picture in zip(places, self._pictures([place["image"] for place in places]), strict=True):
            place["image"] = picture
        result = []
        for given, message in zip(messages, placed, strict=True):
            own = [part["image"] for part in message["content"] if part["type"] == "image"]
            text = "".join(part.get("text", PICTURE_MARK) for part in message["content"])
            result.append(to_message(message if own else given, text, own))
        return result

    def _pictures(self, sources: list[Any]) -> list[Picture]:
        pictures = []
        for source in sources:
            if not isinstance(source, Picture):
                from .image import read_image

                pixels = read_image(source)
                source = self._core.prepare(pixels.shape[0], pixels.shape[1], pixels.tobytes())
            pictures.append(source)
            self._core.require_room(pictures)
        return pictures


def sees_pictures(model: ModelName, revision: str | None = None) -> bool:
    """Whether a model is one for `VLMPipeline`. If its config is unreadable, loading it will say so."""
    config = resolve_model(model, revision) / "config.json"
    try:
        return json.loads(config.read_bytes())["model_type"] in ("idefics3", "smolvlm")
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _listed(images: Any) -> list[Any]:
    if images is None:
        return []
    return list(images) if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4 else [images]


def _with_pictures(messages: Any, pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    """Gives every message a list of parts, and the pictures their places: the open ones, or else the last user turn."""
    check_messages(messages)
    result = [{**message, "content": _parts(message.get("content") or "", bool(pictures))} for message in messages]
    places = [part for message in result for part in message["content"] if part.keys() == {"type"}]
    if pictures and not places:
        places = [{"type": "image"} for _ in pictures]
        last_turn = next((message for message in reversed(result) if message["role"] == "user"), result[-1])
        last_turn["content"][:0] = places
    if len(places) != len(pictures):
        raise ValueError(f"the prompt has places for {len(places)} pictures, but images has {len(pictures)}")
    for place, picture in zip(places, pictures, strict=True):
        place["image"] = picture
    return result


def _parts(content: str | list[Any], marks_are_places: bool) -> list[Part]:
    if not isinstance(content, str):
        return [part for given in content for part in _read_part(given, marks_are_places)]
    first, *rest = content.split(PICTURE_MARK) if marks_are_places else [content]
    parts: list[Part] = [{"type": "text", "text": first}] if first or not rest else []
    for text in rest:
        parts += [{"type": "image"}, {"type": "text", "text": text}]
    return parts


def _read_part(part: Any, marks_are_places: bool) -> list[Part]:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind == "text" and isinstance(part.get("text"), str):
        return _parts(part["text"], marks_are_places)
    if kind == "image" and "url" not in part:
        source = part.get("image", part.get("path"))
        return [{"type": "image"} if source is None else {"type": "image", "image": source}]
    raise ValueError(
        f'a part of a message is {{"type": "text", "text": str}} or {{"type": "image", "image": picture}}, '
        f"not {part!r:.80}"
    )
