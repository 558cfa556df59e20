"""The files of a diffusers pipeline, which has a folder for each of its parts."""

from __future__ import annotations

import json
import re
from pathlib import Path

from .._core import ModelError

PIPELINE_INDEX = "model_index.json"
SCHEDULER = "scheduler/scheduler_config.json"

_SETTINGS = re.compile(r"\w+/config\.json|tokenizer\w*/[\w.]+\.(json|txt|model)")
_WEIGHTS = re.compile(r"\w+/(diffusion_pytorch_)?model(-\d+-of-\d+)?\.safetensors(\.index\.json)?")


def pipeline_files(model_id: str, available: list[str]) -> list[str]:
    """All but the two that say whether we can run it. The weights come last, and no variant such as fp16 is taken."""
    weights = sorted(filter(_WEIGHTS.fullmatch, available))
    if not weights:
        raise ModelError(f"{model_id}: it has no safetensors weights. PyTorch's pickles are not read")
    whole = [name for name in weights if f"{name}.index.json" in weights]  # a repository may hold both forms
    weights = [name for name in weights if name in whole or not any(_part(name) == _part(each) for each in whole)]
    return [*filter(_SETTINGS.fullmatch, available), *weights]


def is_whole_pipeline(folder: Path) -> bool:
    """Settings are fetched first, and every part that has a config.json has weights."""
    parts = [config.parent for config in folder.glob("*/config.json")]
    return (folder / PIPELINE_INDEX).is_file() and bool(parts) and all(map(_has_weights, parts))


def _part(name: str) -> str:
    return name.partition("/")[0]


def _has_weights(part: Path) -> bool:
    if any(part.glob("*model.safetensors")):
        return True
    try:
        index = json.loads(next(part.glob("*model.safetensors.index.json")).read_bytes())
        return all((part / shard).is_file() for shard in set(index["weight_map"].values()))
    except (StopIteration, OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
