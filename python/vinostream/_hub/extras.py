"""The files that sentence-transformers and PEFT save."""

from __future__ import annotations

import json
import re
from pathlib import Path

ADAPTER = ("adapter_config.json", "adapter_model.safetensors")

_MODULES = "modules.json"
_OF_SENTENCES = re.compile(
    r"sentence_bert_config\.json|config_sentence_transformers\.json|\d+_\w+/config\.json|\d+_Dense/model\.safetensors"
)


def sentence_files(available: list[str]) -> list[str]:
    """The list of modules comes after what it names."""
    return [*filter(_OF_SENTENCES.fullmatch, available), _MODULES] if _MODULES in available else []


def lacks_modules(folder: Path) -> bool:
    try:
        modules = json.loads((folder / _MODULES).read_bytes())
        paths = [module["path"] for module in modules if module["type"].endswith(("Pooling", "Dense"))]
        return not all((folder / path / "config.json").is_file() for path in paths)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return True
