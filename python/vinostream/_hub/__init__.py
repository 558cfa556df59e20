"""Finds the folder of a model: one on disk, one in Hugging Face's cache, or a fresh download."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from .._core import ModelError

ModelName = str | os.PathLike[str]

_MODEL_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def resolve_model(model: ModelName, *, weights: bool = True) -> Path:
    """The folder of `model`, which is downloaded unless the cache has all of it.

    With `weights=False` the tokenizer and the configs are enough.
    """
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model must be a Hugging Face id or a folder, not {type(model).__name__}")
    name = os.fspath(model)
    if not name:
        raise ModelError("the model's name is empty: give a Hugging Face id or a folder")
    folder = Path(os.path.expanduser(name))
    if os.path.isdir(folder):
        return folder
    if os.path.exists(folder):
        raise ModelError(f"{name}: a model is a folder with config.json and safetensors files, not a single file")
    if not isinstance(model, str) or not _MODEL_ID.fullmatch(name):
        raise ModelError(f"{name}: there is no such folder")

    cached = _cached_snapshot(name)
    if cached and not _is_usable(cached, weights):
        cached = None
    if cached and _has_usual_settings(cached):
        return cached

    # Imported only now: huggingface_hub takes longer to import than a model takes to load.
    from .download import download

    try:
        return download(name, weights)
    except ModelError:
        if cached:
            return cached
        raise


def _cache_folder() -> Path:
    """Where huggingface_hub keeps models."""
    home = os.environ.get("HF_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(cache)))


def _cached_snapshot(model_id: str) -> Path | None:
    repository = _cache_folder() / f"models--{model_id.replace('/', '--')}"
    try:
        return repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
    except (OSError, ValueError):
        return None


def _has(folder: Path, *names: str) -> bool:
    return all(os.path.isfile(folder / name) for name in names)


def _is_usable(folder: Path, weights: bool) -> bool:
    has_tokenizer = _has(folder, "tokenizer.json") or _has(folder, "vocab.json", "merges.txt")
    return has_tokenizer and (not weights or (_has(folder, "config.json") and _has_weights(folder)))


def _has_weights(folder: Path) -> bool:
    for graphs in (["openvino_model"], ["openvino_encoder_model", "openvino_decoder_model"]):
        if _has(folder, *(graph + suffix for graph in graphs for suffix in (".xml", ".bin"))):
            return True
    try:
        shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values()
        return _has(folder, *set(shards))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return _has(folder, "model.safetensors")


def _has_usual_settings(folder: Path) -> bool:
    """Another program may have cached only what it needed. Without these, the Hub is asked whether there is more."""
    return _has(folder, "config.json", "generation_config.json", "tokenizer_config.json")
