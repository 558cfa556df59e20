"""The networks that tell speakers apart. Each is one file of a repository."""

from __future__ import annotations

from pathlib import Path

from . import cached_snapshot, resolve_model

SEGMENTATION, EMBEDDING = "onnx-community/pyannote-segmentation-3.0", "csukuangfj/speaker-embedding-models"
FILES = {SEGMENTATION: "onnx/model.onnx", EMBEDDING: "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"}


def cached_file(repository: str) -> Path | None:
    # Another file of the repository may have moved `main` on.
    snapshot = cached_snapshot(repository, "main")
    paths = (folder / FILES[repository] for folder in [snapshot, *sorted(snapshot.parent.glob("*"))])
    return next(filter(Path.is_file, paths), None)


def fetch(model_id: str, revision: str | None = None) -> Path:
    """The file of one of these, or the folder of any other model."""
    if model_id not in FILES:
        return resolve_model(model_id, revision)
    if revision is None and (cached := cached_file(model_id)):
        return cached

    from .download import download_file

    return download_file(model_id, FILES[model_id], revision)
