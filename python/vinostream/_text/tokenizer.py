from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsIndex

from .. import _core
from .._hub import ModelName, resolve_model


class Tokenizer:
    """The tokenizer and the chat template of a model, given by its Hugging Face id or folder."""

    def __init__(self, model: ModelName, *, revision: str | None = None) -> None:
        self._folder = resolve_model(model, revision, weights=False)
        self._core = _core.Tokenizer(self._folder)
        self._extensions: Sequence[Path] = ()

    @classmethod
    def _wrap(cls, core: _core.Tokenizer, folder: Path, extensions: Sequence[Path] = ()) -> Tokenizer:
        """For a pipeline, which has loaded the tables already. It may go on adding to `extensions`."""
        tokenizer = cls.__new__(cls)
        tokenizer._folder, tokenizer._core, tokenizer._extensions = folder, core, extensions
        return tokenizer

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return self._core.encode(to_utf8(text), add_special_tokens)

    def encode_pair(self, first: str, second: str) -> tuple[list[int], list[int]]:
        """The ids of two texts as a cross-encoder reads them, and the type of each."""
        return self._core.post_process(self.encode(first, False), self.encode(second, False))

    def decode(self, tokens: Iterable[SupportsIndex] | SupportsIndex, skip_special_tokens: bool = True) -> str:
        """Bytes that form no character become U+FFFD. An id with no entry, as in a padded vocabulary, gives nothing."""
        ids = [operator.index(token) for token in (tokens if isinstance(tokens, Iterable) else [tokens])]
        for token in ids:
            if not 0 <= token < 2**63:
                raise ValueError(f"{token} is not a token id")
        return self._core.decode(ids, skip_special_tokens)

    @property
    def chat_template(self) -> str | None:
        """The template's Jinja source, if the model has one."""
        return self._core.get_chat_template() or None

    def apply_chat_template(
        self,
        messages: Sequence[Mapping[str, Any]],
        add_generation_prompt: bool = True,
        *,
        chat_template: str | None = None,
        **template_arguments: Any,
    ) -> str:
        """The prompt for a chat. It holds all its special tokens, so encode it with `add_special_tokens=False`.

        Further keywords, such as `enable_thinking=False` or `tools=[...]`, go to the template.
        """
        source = chat_template or self.chat_template
        if source is None:
            raise ValueError(f"{self._folder} has no chat template")
        if template_arguments.pop("tokenize", False):
            raise TypeError("apply_chat_template gives text: pass it to encode(text, add_special_tokens=False)")
        check_messages(messages)

        # Where C++ knows the template, a short-lived program is spared importing Jinja.
        if not chat_template and not template_arguments and all(map(_is_plain, messages)):
            turns = [(to_utf8(message["role"]), to_utf8(message["content"])) for message in messages]
            if (text := self._core.format_chat(turns, add_generation_prompt)) is not None:
                return text

        from .chat_template import render

        defaults = {"tools": None, "documents": None, **self._core.get_named_tokens()}
        chat = {"messages": [dict(message) for message in messages], "add_generation_prompt": add_generation_prompt}
        return render(source, str(self._folder), defaults | template_arguments | chat)

    def get_bos_token_id(self) -> int | None:
        return self._named_token("bos_token")

    def get_pad_token_id(self) -> int | None:
        return self._named_token("pad_token")

    def get_eos_token_id(self) -> int | None:
        return self._core.get_eos_token_id()

    def get_vocab_size(self) -> int:
        return self._core.get_vocab_size()

    def _named_token(self, role: str) -> int | None:
        name = self._core.get_named_tokens().get(role)
        return None if name is None else self._core.find_token(name)

    def __reduce__(self) -> tuple[type[Tokenizer], tuple[Path], list[Path] | None]:
        return Tokenizer, (self._folder.absolute(),), list(self._extensions) or None

    def __setstate__(self, extensions: list[Path]) -> None:
        self._extensions = extensions
        for folder in extensions:
            self._core.extend(_core.Tokenizer(folder))

    def __repr__(self) -> str:
        return f"Tokenizer({str(self._folder)!r})"


def to_utf8(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"the text is not valid Unicode: it has a lone surrogate at index {error.start}") from None


def check_messages(messages: object) -> None:
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise TypeError(f"messages must be a list of dicts with a role and a content, not {type(messages).__name__}")
    if not messages:
        raise ValueError("the list of messages is empty")
    for index, message in enumerate(messages):
        if not isinstance(message, Mapping):
            raise TypeError(f"message {index} must be a dict with a role and a content, not {type(message).__name__}")
        if not isinstance(message.get("role"), str):
            raise ValueError(f'message {index} needs a "role", such as "user"')
        if not isinstance(message.get("content"), str | list) and "tool_calls" not in message:
            raise ValueError(f'message {index} needs a "content": a string or a list of parts')


def _is_plain(message: Mapping[str, Any]) -> bool:
    return message["role"].isascii() and isinstance(message.get("content"), str)
