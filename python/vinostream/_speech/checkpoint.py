"""What a Whisper checkpoint's own files say about how it is to be used."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .._text.tokenizer import Tokenizer


def default_options(folder: Path, tokenizer: Tokenizer) -> dict[str, Any]:
    """The language and the task that a fine-tune was saved with. As in transformers, names win over forced tokens."""
    settings = _read(folder / "generation_config.json")
    options = {name: settings[name] for name in ("language", "task") if settings.get(name) is not None}
    if options:
        return options
    for _, token in settings.get("forced_decoder_ids") or []:
        name = "" if token is None else tokenizer.decode(token, skip_special_tokens=False).strip("<|>")
        if name in ("transcribe", "translate"):
            options["task"] = name
        elif name not in ("", "notimestamps"):
            options["language"] = name
    return options


def can_translate(folder: Path) -> bool:
    """False for turbo and the distilled models, whose decoder was cut down and then trained only to transcribe."""
    config = _read(folder / "config.json")
    return bool(config.get("decoder_layers", 0) * 2 > config.get("encoder_layers", -1))


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}
