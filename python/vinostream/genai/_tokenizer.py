from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._hub import ModelName
from .._text import tokenizer
from .._text.chat_history import ChatHistory
from ._tensor import Tensor, is_tensor


@dataclass
class TokenizedInputs:
    input_ids: Tensor
    attention_mask: Tensor

    def _rows(self) -> list[list[int]]:
        pairs = zip(self.input_ids.data, self.attention_mask.data, strict=True)
        return [ids[mask != 0].tolist() for ids, mask in pairs]


class Tokenizer:
    def __init__(self, tokenizer_path: ModelName | tokenizer.Tokenizer) -> None:
        if not isinstance(tokenizer_path, tokenizer.Tokenizer):
            tokenizer_path = tokenizer.Tokenizer(tokenizer_path)
        self._native = tokenizer_path

    def encode(
        self,
        prompts: str | Sequence[str],
        add_special_tokens: bool = True,
        pad_to_max_length: bool = False,
        max_length: int | None = None,
        padding_side: str | None = None,
    ) -> TokenizedInputs:
        if padding_side not in (None, "left", "right"):
            raise ValueError(f"padding_side must be 'left' or 'right', not {padding_side!r}")
        if pad_to_max_length and max_length is None:
            raise ValueError("pad_to_max_length needs a max_length")
        texts = [prompts] if isinstance(prompts, str) else prompts
        rows = [self._native.encode(text, add_special_tokens)[:max_length] for text in texts]
        width = max_length if max_length and pad_to_max_length else max(map(len, rows), default=0)
        ids = np.full((len(rows), width), max(self.get_pad_token_id(), 0), np.int64)
        mask = np.zeros_like(ids)
        for i, row in enumerate(rows):
            place = slice(len(row)) if padding_side == "right" else slice(width - len(row), width)
            ids[i, place], mask[i, place] = row, 1
        return TokenizedInputs(Tensor(ids), Tensor(mask))

    def decode(self, tokens: Any, skip_special_tokens: bool = True) -> Any:
        """A text for a list of ids, and a list of texts for a tensor or a list of lists."""
        rows = tokens.data if is_tensor(tokens) else tokens
        if len(rows) > 0 and np.ndim(rows[0]) > 0:
            return [self._native.decode(row, skip_special_tokens) for row in rows]
        return self._native.decode(rows, skip_special_tokens)

    def apply_chat_template(
        self,
        history: ChatHistory | Sequence[Mapping[str, Any]],
        add_generation_prompt: bool,
        chat_template: str = "",
        tools: Sequence[Mapping[str, Any]] | None = None,
        extra_context: Mapping[str, Any] | None = None,
    ) -> str:
        chat = history if isinstance(history, ChatHistory) else ChatHistory(history)
        variables = chat._template_variables() | dict(extra_context or {}) | ({"tools": tools} if tools else {})
        return self._native.apply_chat_template(
            chat.get_messages(), add_generation_prompt, chat_template=chat_template, **variables
        )

    @property
    def chat_template(self) -> str:
        return self._native.chat_template or ""

    def get_bos_token_id(self) -> int:
        return _id(self._native.get_bos_token_id())

    def get_eos_token_id(self) -> int:
        return _id(self._native.get_eos_token_id())

    def get_pad_token_id(self) -> int:
        return _id(self._native.get_pad_token_id())

    def get_bos_token(self) -> str:
        return self._spelling(self.get_bos_token_id())

    def get_eos_token(self) -> str:
        return self._spelling(self.get_eos_token_id())

    def get_pad_token(self) -> str:
        return self._spelling(self.get_pad_token_id())

    def _spelling(self, token: int) -> str:
        return "" if token < 0 else self._native.decode([token], skip_special_tokens=False)


def _id(token: int | None) -> int:
    return -1 if token is None else token
