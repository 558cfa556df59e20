"""Text generation about pictures."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import _core
from .._core import PICTURE_MARK
from .._hub import ModelName, loading, resolve_model
from .._streaming.batch import ending_on_error
from .config import GenerationConfig, SchedulerConfig, core_options
from .llm import ChatPipeline
from .prompts import prompt_tokens
from .tokenizer import check_messages, to_utf8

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
    The time to the first token grows with its square.
    """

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
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config)
        edge = None if longest_edge is None else min(max(operator.index(longest_edge), 0), 2**31)
        with loading(model, revision) as folder:
            super().__init__(_core.load_vision_generator(folder, *options, edge), folder)

    def describe(self) -> dict[str, Any]:
        """Also gives `encoded_tiles`, the number of tiles that have gone through the vision tower."""
        return super().describe() | {"encoded_tiles": _core.encoded_tiles(self._core)}

    def _generate(
        self, input: Any, config: object, streamer: object, return_exceptions: bool, options: Mapping[str, Any]
    ) -> Any:
        with ending_on_error(streamer):
            images = _listed(options.get("images"))
            if self._is_batch(input) and (len(images) > 1 or any(isinstance(each, list | tuple) for each in images)):
                if len(images) != len(input):
                    raise ValueError(f"for {len(input)} inputs, images must have an entry for each, not {len(images)}")
                input, options = list(map(_Illustrated, input, images)), {**options, "images": None}
        return super()._generate(input, config, streamer, return_exceptions, options)

    def _user_message(self, text: str, **input_options: Any) -> dict[str, Any]:
        message = super()._user_message(text)
        pictures = self._given_pictures(**input_options)
        return _with_pictures([message], pictures)[0] if pictures else message

    def _make_request(self, input: Any, config: GenerationConfig, **input_options: Any) -> _core.Request:
        if isinstance(input, _Illustrated):
            input, input_options = input.input, input_options | {"images": input.images}
        pictures = self._given_pictures(**input_options)
        if isinstance(input, str) and config.apply_chat_template and self._tokenizer.chat_template:
            input = [self._user_message(input)]

        if isinstance(input, list | tuple) and input and isinstance(input[0], Mapping):
            if not config.apply_chat_template:
                raise ValueError("messages need apply_chat_template")
            messages = _with_pictures(input, pictures)
            parts = [part for message in messages for part in message["content"]]
            pictures = self._pictures([part["image"] for part in parts if part["type"] == "image"])
            text = self._tokenizer.apply_chat_template(messages, **(config.chat_template_kwargs or {}))
            tokens = self._encode(text, pictures, add_special_tokens=False)
        elif isinstance(input, str) and pictures:
            text = input if PICTURE_MARK in input else PICTURE_MARK * len(pictures) + input
            tokens = self._encode(text, pictures, add_special_tokens=True)
        else:
            tokens = prompt_tokens(self._tokenizer, input, config)
        request = self._core.prepare(tokens, config._to_core())
        _core.attach_pictures(self._core, request, pictures)
        return request

    def _encode(self, text: str, pictures: list[_core.Picture], add_special_tokens: bool) -> list[int]:
        return self._tokenizer.encode(
            _core.expand_image_tokens(self._core, to_utf8(text), pictures), add_special_tokens
        )

    def _given_pictures(self, images: Any = None, image: Any = None) -> list[_core.Picture]:
        return self._pictures(_listed(image) + _listed(images))

    def _pictures(self, sources: list[Any]) -> list[_core.Picture]:
        """Gives up as soon as they cannot fit, because even a tiny file becomes megabytes of tiles."""
        pictures, tokens, context = [], 0, self._core.describe()["context_length"]
        for source in sources:
            pictures.append(self._picture(source))
            tokens += _core.expand_image_tokens(self._core, PICTURE_MARK.encode(), pictures[-1:]).count(PICTURE_MARK)
            if tokens > context:
                raise ValueError(
                    f"the first {len(pictures)} pictures need {tokens} tokens, but the context has {context}: "
                    "give fewer, or set a smaller longest_edge"
                )
        return pictures

    def _picture(self, source: Any) -> _core.Picture:
        if isinstance(source, _core.Picture):
            return source
        from .image import read_image

        pixels = read_image(source)
        return _core.prepare_picture(self._core, pixels.shape[0], pixels.shape[1], pixels.tobytes())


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


def _with_pictures(messages: Any, pictures: list[_core.Picture]) -> list[dict[str, Any]]:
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
