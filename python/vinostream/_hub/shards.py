"""Weights that are split into several files."""

from __future__ import annotations

import json
import os
from pathlib import Path

from .._core import ModelError

INDEX = "model.safetensors.index.json"


def shards_of(folder: Path) -> list[str]:
    """The files that the folder's index names."""
    try:
        shards: list[str] = sorted(set(json.loads((folder / INDEX).read_bytes())["weight_map"].values()))
        if all(os.path.basename(shard) == shard for shard in shards):
            return shards
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ModelError(f"{folder / INDEX}: weight_map must name a file beside the index for each tensor")
