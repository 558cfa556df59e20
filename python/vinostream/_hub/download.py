"""Downloads the files of a model that we read, and no others, into Hugging Face's cache."""

from __future__ import annotations

import contextlib
import fnmatch
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import HfApi, constants, errors, hf_hub_download

from .._core import Error, ModelError, check_piper_config, check_supported
from .diffusers import PIPELINE_INDEX, SCHEDULER, pipeline_files
from .extras import ADAPTER, sentence_files
from .shards import INDEX, shards_of

_SETTINGS = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.json",
    "chat_template.jinja",
)
# Of each kind, the first form that the model has is taken.
_TOKENIZERS = (["tokenizer.json"], ["added_tokens.json", "vocab.json", "merges.txt"])
_WEIGHTS = (
    ["model.safetensors"],
    [INDEX],
    ["openvino_model.xml", "openvino_model.bin"],
    ["openvino_encoder_model.*", "openvino_decoder_model.*"],
)


def download(model_id: str, revision: str | None, weights: bool) -> Path:
    try:
        with _without_telemetry():
            # Unlike `list_repo_files`, this gives up on a hub that does not answer.
            listing = HfApi().model_info(model_id, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            available = [file.rfilename for file in listing.siblings or ()]
            if PIPELINE_INDEX in available:
                return _download_pipeline(model_id, revision, available)
            if ADAPTER[0] in available and "config.json" not in available:
                return download_adapter(model_id, revision)
            first, *others = needed_files(model_id, available, weights)
            folder = Path(hf_hub_download(model_id, first, revision=revision)).parent
            for name in others:
                if name in ("model.safetensors", INDEX):
                    check_supported(folder)  # before the gigabytes, not after
                hf_hub_download(model_id, name, revision=folder.name)  # the same commit, even if one lands meanwhile
            for name in shards_of(folder) if INDEX in others else ():
                hf_hub_download(model_id, name, revision=folder.name)
            return folder
    except ModelError:
        raise
    except Exception as error:  # each release of huggingface_hub has its own HTTP client, with its own exceptions
        raise ModelError(f"{model_id}: {_explain(error, model_id, revision)}") from error


def _download_pipeline(model_id: str, revision: str | None, available: list[str]) -> Path:
    folder = Path(hf_hub_download(model_id, PIPELINE_INDEX, revision=revision)).parent
    if SCHEDULER in available:
        hf_hub_download(model_id, SCHEDULER, revision=folder.name)
    check_supported(folder)
    for name in pipeline_files(model_id, available):
        hf_hub_download(model_id, name, revision=folder.name)
    return folder


def download_adapter(adapter_id: str, revision: str | None = None) -> Path:
    folder = download_file(adapter_id, ADAPTER[0], revision).parent
    try:
        return download_file(adapter_id, ADAPTER[1], folder.name).parent
    except ModelError as error:
        if isinstance(error.__cause__, errors.EntryNotFoundError) and hasattr(error.__cause__, "response"):
            raise ModelError(f"{adapter_id}: it has no {ADAPTER[1]}, and PyTorch's pickles are not read") from error
        raise


def download_voice(repository: str, file: str, revision: str | None) -> Path:
    name = Path(file).stem
    try:
        with _without_telemetry():
            settings = Path(hf_hub_download(repository, f"{file}.json", revision=revision))
            check_piper_config(settings)  # before the megabytes, not after
            return Path(hf_hub_download(repository, file, revision=settings.parents[file.count("/")].name))
    except Error:
        raise
    except Exception as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404 and revision is None:
            raise ModelError(f"{name}: there is no such voice at https://huggingface.co/{repository}") from error
        raise ModelError(f"{name}: {_explain(error, repository, revision)}") from error


def download_kokoro(repository: str, revision: str | None) -> Path:
    """The model in f32, and all speakers but the Japanese and Chinese ones."""
    file = "tokenizer.json"
    try:
        with _without_telemetry():
            folder = Path(hf_hub_download(repository, file, revision=revision)).parent
            hf_hub_download(repository, file := "voices/af_heart.bin", revision=folder.name)
            listing = HfApi().model_info(repository, revision=folder.name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            speakers = fnmatch.filter((each.rfilename for each in listing.siblings or ()), "voices/[!jz][fm]_*.bin")
            for file in [*sorted(speakers), "onnx/model.onnx"]:
                hf_hub_download(repository, file, revision=folder.name)
            return folder
    except Exception as error:
        raise ModelError(f"{repository}, for its {file}: {_explain(error, repository, revision)}") from error


def download_file(repository: str, file: str, revision: str | None) -> Path:
    try:
        with _without_telemetry():
            return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:
        raise ModelError(f"{repository}: {_explain(error, repository, revision)}") from error


def needed_files(model_id: str, available: list[str], weights: bool) -> list[str]:
    """In the order to fetch them: whatever marks a download as complete comes last. An index names its shards."""

    def first_form(forms: tuple[list[str], ...]) -> list[str]:
        at_top = [name for name in available if "/" not in name]
        found = ([name for pattern in form for name in fnmatch.filter(at_top, pattern)] for form in forms)
        return next(filter(None, found), [])

    weight_files = first_form(_WEIGHTS) if weights else []
    if not weight_files and weights and any(name.endswith(".nemo") for name in available):
        raise ModelError(
            f"{model_id}: it has only a .nemo archive, which holds one of PyTorch's pickles and is not read. Load a "
            "Parakeet that is published with safetensors, such as nvidia/parakeet-tdt-0.6b-v3"
        )
    if weights and not weight_files:
        raise ModelError(
            f"{model_id}: it has no safetensors weights and no exported OpenVINO model. GGUF, ONNX and PyTorch's "
            "pickles are not read: use the original checkpoint, or save it with transformers' `save_pretrained`"
        )
    tokenizer_files = first_form(_TOKENIZERS)
    if not tokenizer_files:
        raise ModelError(f"{model_id}: it has no tokenizer.json")
    settings = [name for name in _SETTINGS if name in available]
    return settings + tokenizer_files + (sentence_files(available) + weight_files if weights else [])


@contextlib.contextmanager
def _without_telemetry() -> Iterator[None]:
    before = constants.HF_HUB_DISABLE_TELEMETRY
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before


def _explain(error: BaseException, model_id: str, revision: str | None) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__  # that one blames the connection, whatever the hub has said
    status = getattr(getattr(error, "response", None), "status_code", None)
    reason = " ".join((getattr(error, "server_message", None) or "").split())[:500]
    if isinstance(error, errors.GatedRepoError):
        advice = f"the model is gated: accept its terms at https://huggingface.co/{model_id} and set HF_TOKEN"
        return advice + (f". The hub says: {reason}" if reason else "")
    if status == 403 and reason:
        return f"the Hugging Face Hub refuses access to it: {reason}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"it has no revision {revision or 'main'!r} on the Hugging Face Hub"
    model = "model" if revision is None else f"model at revision {revision!r}"
    if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
        return f"there is no such folder, and no such {model} on the Hugging Face Hub (a private one needs HF_TOKEN)"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return f"there is no such folder, the {model} is not in the cache, and HF_HUB_OFFLINE forbids downloading it"
    cause = reason or str(error).strip().partition("\n")[0] or type(error).__name__
    return f"there is no such folder, the {model} is not in the cache, and downloading it failed: {cause}"
