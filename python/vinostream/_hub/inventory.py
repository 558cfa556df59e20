"""What models take on disk: downloads in Hugging Face's cache, and packed weights in ours."""

from __future__ import annotations

import dataclasses
import os
import time
from pathlib import Path

from huggingface_hub import CachedRepoInfo, HFCacheInfo, constants, scan_cache_dir

from .._core import ModelError, PackedWeights, check_supported, list_packed_weights, prune_packed_weights
from . import is_exported, remove_partial_downloads
from .diffusers import PIPELINE_INDEX
from .voices import VOICES


@dataclasses.dataclass
class StoredModel:
    name: str
    """An id, a folder, or the name of a file of packed weights whose model is unknown."""
    download: CachedRepoInfo | None = None
    packed: list[PackedWeights] = dataclasses.field(default_factory=list)

    @property
    def download_size(self) -> int:
        return self.download.size_on_disk if self.download else 0

    @property
    def packed_size(self) -> int:
        return sum(each.size for each in self.packed)

    @property
    def last_use(self) -> float:
        times = [each.last_use for each in self.packed]
        files = [file for revision in self.download.revisions for file in revision.files] if self.download else []
        if files:  # the weights tell, since listing the models reads their configs
            times.append(max(files, key=lambda file: file.size_on_disk).blob_last_accessed)
        return max(times, default=0)


def list_models() -> list[StoredModel]:
    """The most recently used come first. Other programs share Hugging Face's cache: their models are left out."""
    ours = [model for model in _stored(_scan_downloads()) if model.packed or _can_run(model)]
    return sorted(ours, key=lambda model: -model.last_use)


def remove_model(name: str) -> StoredModel:
    """Removes the download and the packed weights. Of a folder, which is the user's own, only the packed weights."""
    downloads = _scan_downloads()
    models = {model.name: model for model in _stored(downloads)}
    folder = os.path.expanduser(name)
    is_folder = bool(name) and os.path.isdir(folder)  # it wins over an id, as it does in a load
    model = (None if is_folder else models.get(name)) or (models.get(os.path.realpath(folder)) if name else None)
    if model is None:
        cause = "a folder is never removed, and it has no packed weights" if is_folder else "it is not in the cache"
        raise ModelError(f"{name}: {cause}: see `vinostream models list`")
    if downloads and (repository := model.download):
        if repository.repo_path.is_symlink():
            raise ModelError(f"{name}: {repository.repo_path} is a link, and a folder of your own is never removed")
        # Alone, because revisions go by their hashes, which a fork of the repository shares.
        alone = dataclasses.replace(downloads, repos=frozenset([repository]))
        alone.delete_revisions(*(revision.commit_hash for revision in repository.revisions)).execute()
        if repository.revisions and repository.repo_path.exists():  # the library only logs that
            raise ModelError(f"{name}: {repository.repo_path} could not be removed")
    for each in model.packed:
        each.remove()
    return model


def prune(days: float) -> tuple[list[PackedWeights], int]:
    """Removes only what a load can make again. Gives the packed weights that went, and all the bytes freed."""
    gone, freed = prune_packed_weights(time.time() - days * 86400)
    return gone, freed + sum(remove_partial_downloads(model.name) for model in list_models() if model.download)


def _scan_downloads() -> HFCacheInfo | None:
    return scan_cache_dir(constants.HF_HUB_CACHE) if os.path.isdir(constants.HF_HUB_CACHE) else None


def _stored(downloads: HFCacheInfo | None) -> list[StoredModel]:
    repositories = [each for each in downloads.repos if each.repo_type == "model"] if downloads else []
    models = {each.repo_id: StoredModel(each.repo_id, each) for each in repositories}
    ids = {revision.snapshot_path.resolve(): each.repo_id for each in repositories for revision in each.revisions}
    for each in list_packed_weights():
        name = _name_of(each.source, ids) if each.source else each.path.name
        models.setdefault(name, StoredModel(name)).packed.append(each)
    return list(models.values())


def _name_of(source: Path, ids: dict[Path, str]) -> str:
    """A checkpoint may lie in a subfolder of its model."""
    own = source.parent if (source.parent / PIPELINE_INDEX).exists() else source
    return next((ids[folder] for folder in (source, *source.parents) if folder in ids), str(own))


def _can_run(model: StoredModel) -> bool:
    snapshots = [revision.snapshot_path for revision in model.download.revisions] if model.download else []
    return model.name == VOICES or any(is_exported(folder) or _is_supported(folder) for folder in snapshots)


def _is_supported(folder: Path) -> bool:
    try:
        check_supported(folder)
    except ModelError:
        return False
    return True
