"""Finds the folder of a model: one on disk, one in Hugging Face's cache, or a fresh download."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from .._core import ModelError, remove_if_abandoned
from .diffusers import is_whole_pipeline
from .extras import ADAPTER, lacks_modules
from .shards import shards_of

ModelName = str | os.PathLike[str]

_MODEL_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_REVISION = re.compile(r"[^\s\0./][^\s\0/]*(/[^\s\0./][^\s\0/]*)*")  # it becomes a path in the cache


def resolve_model(model: ModelName, revision: str | None = None, *, weights: bool = True) -> Path:
    """The folder of `model`, which is downloaded unless the cache has all of it.

    `revision` is a branch, a tag or a commit on the Hub. With `weights=False` the tokenizer and the configs are enough.
    """
    if folder := own_folder(model, revision):
        return folder
    cached = cached_snapshot(name := os.fspath(model), revision or "main")
    if _is_complete(cached, weights) or is_whole_pipeline(cached):
        return cached
    try:
        return _download(name, revision, weights)
    except ModelError:
        if not weights and _has_tokenizer(cached):
            return cached
        raise


def resolve_embedding_model(model: ModelName, revision: str | None) -> Path:
    """Another library may have cached the network without the files that say how to use it."""
    folder = resolve_model(model, revision)
    if own_folder(model, revision) is None and lacks_modules(folder):
        return _download(os.fspath(model), revision, weights=True)
    return folder


def resolve_adapter(adapter: ModelName) -> Path:
    if folder := own_folder(adapter, None, "an adapter is a folder with adapter_config.json and its safetensors"):
        return folder
    if _has(cached := cached_snapshot(name := os.fspath(adapter), "main"), *ADAPTER):
        return cached

    from .download import download_adapter

    return download_adapter(name)


def own_folder(
    model: ModelName, revision: str | None, rule: str = "a model is a folder with config.json and safetensors files"
) -> Path | None:
    """None for an id on the Hub."""
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model must be a Hugging Face id or a folder, not {type(model).__name__}")
    name = os.fspath(model)
    if not name:
        raise ModelError("the model's name is empty: give a Hugging Face id or a folder")
    folder = Path(os.path.expanduser(name))
    check_revision(revision)
    if os.path.isdir(folder):
        if revision is not None:
            raise ValueError(f"revision is for a model on the Hugging Face Hub, and {name} is a folder")
        return folder
    if os.path.exists(folder):
        raise ModelError(f"{name}: {rule}, not a single file")
    if not isinstance(model, str) or not _MODEL_ID.fullmatch(name):
        raise ModelError(f"{name}: there is no such folder")
    return None


def _download(model_id: str, revision: str | None, weights: bool) -> Path:
    from .download import download

    folder = download(model_id, revision, weights)
    if weights:
        remove_partial_downloads(model_id)  # only now, since some versions of the hub's library go on with them
    return folder


def is_cached(model_id: str) -> bool:
    return _is_complete(cached_snapshot(model_id, "main"), weights=True)


def is_exported(folder: Path) -> bool:
    forms = (["openvino_model"], ["openvino_encoder_model", "openvino_decoder_model"])
    return any(_has(folder, *(graph + suffix for graph in graphs for suffix in (".xml", ".bin"))) for graphs in forms)


def check_revision(revision: object) -> None:
    if revision is not None and not (isinstance(revision, str) and _REVISION.fullmatch(revision)):
        raise ValueError(f"revision must name a branch, a tag or a commit, not {revision!r}")


def remove_partial_downloads(model_id: str) -> int:
    """Those that a killed process left. Gives their bytes."""
    return sum(map(remove_if_abandoned, _repository(model_id).glob("blobs/*.incomplete")))


def _repository(model_id: str) -> Path:
    """By the cache's documented layout. Importing `try_to_load_from_cache` takes 0.7 s, and the constants 14 ms."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{model_id.replace('/', '--')}")


def cached_snapshot(model_id: str, revision: str) -> Path:
    repository = _repository(model_id)
    with contextlib.suppress(OSError, ValueError):  # a commit has no entry
        revision = (repository / "refs" / revision).read_text().strip()
    return repository / "snapshots" / revision


def _has(folder: Path, *names: str) -> bool:
    return all(os.path.isfile(folder / name) for name in names)


def _is_complete(folder: Path, weights: bool) -> bool:
    """Weights are fetched last, so a setting that is missing beside them is one that the repository lacks."""
    has_model = _has(folder, "config.json") and (is_exported(folder) or _has_checkpoint(folder))
    return _has_tokenizer(folder) and (has_model or (not weights and _has(folder, "tokenizer_config.json")))


def _has_tokenizer(folder: Path) -> bool:
    return _has(folder, "tokenizer.json") or _has(folder, "vocab.json", "merges.txt")


def _has_checkpoint(folder: Path) -> bool:
    try:
        return _has(folder, "model.safetensors") or _has(folder, *shards_of(folder))
    except ModelError:
        return False
