"""How each kind of model is measured and loaded."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import ASRPipeline, LLMPipeline, SchedulerConfig, Text2SpeechPipeline, VLMPipeline, _core
from .._hub import is_cached, own_folder, resolve_model
from .._hub.child_process import download_interruptibly
from .._hub.voices import is_voice_name, resolve_voice
from .._speech.default_models import BASE, PARAKEET, SMALL
from .._text.config import core_options
from .._text.llm import ChatPipeline
from .._text.vlm import sees_pictures
from ._served import Kind, PipelineT, Served

Options = dict[str, Any]

AUTO = "auto"
_AUTO_WEIGHTS = 980e6  # Parakeet, and whisper-tiny, base and small
_BYTES_PER_WEIGHT = {"int4": 0.65, "int8": 1.05, "f32": 4}
# Activations, logits and the like take a part that is fixed, and one that grows with the model.
_WORKING_BYTES = {"text": 70e6, "speech": 130e6, "voice": 130e6, "encoder": 30e6}
_WORKING_SHARE = 0.15
_TOKENIZER_GROWTH = 4  # from its file to its tables


class ServedASRPipeline(ASRPipeline):
    """A download ends when the last client that waits for it has left."""

    _download = staticmethod(download_interruptibly)


@dataclasses.dataclass
class _Checkpoint:
    name: str
    options: Options

    def is_on_disk(self) -> bool:
        return own_folder(self.name, self.options.get("revision")) is not None or is_cached(self.name)

    def folder(self) -> Path:
        revision = self.options.get("revision")
        if revision is None and not self.is_on_disk():
            download_interruptibly(self.name)
        return resolve_model(self.name, revision)

    def size(self, kind: str) -> float:
        runtime = {name: self.options[name] for name in ("device", "weights", "kernels", "threads")}
        weights = _core.weight_bytes(folder := self.folder(), core_options(**runtime, scheduler_config=None)[0])
        tokenizer = sum(file.stat().st_size for file in folder.glob("tokenizer.json"))
        return _with_work(weights, kind) + _TOKENIZER_GROWTH * tokenizer


def _with_work(weights: float, kind: str) -> float:
    return weights * (1 + _WORKING_SHARE) + _WORKING_BYTES[kind]


def text_model(name: str, options: Options, draft_model: str | None, cache_gb: float | None) -> Served[ChatPipeline]:
    main, draft = _Checkpoint(name, options), draft_model and _Checkpoint(draft_model, options | {"revision": None})

    def measure() -> float:
        return main.size("text") + (draft.size("text") if draft else 0)

    def open(cache_size: float) -> ChatPipeline:
        config = SchedulerConfig(cache_size=cache_gb, max_cache_size=cache_size / 1e9)
        if not sees_pictures(name, options["revision"]):
            return LLMPipeline(name, draft_model=draft_model, scheduler_config=config, **options)
        if draft_model:
            raise ValueError("a model that sees pictures can't have a --draft-model")
        return VLMPipeline(name, scheduler_config=config, **options)

    return Served(name, "text", measure, open, main.is_on_disk(), cache_gb and cache_gb * 1e9)


def speech_model(name: str, options: Options) -> Served[ASRPipeline]:
    def open(cache_size: float) -> ASRPipeline:
        config = SchedulerConfig(max_cache_size=cache_size / 1e9)
        recogniser = ServedASRPipeline(None if name == AUTO else name, scheduler_config=config, **options)
        recogniser.preload()
        return recogniser

    if name == AUTO:
        size = _with_work(_AUTO_WEIGHTS * _BYTES_PER_WEIGHT[options["weights"]], "speech")
        return Served(name, "speech", lambda: size, open, aliases=(PARAKEET, BASE, SMALL))
    checkpoint = _Checkpoint(name, options)
    return Served(name, "speech", lambda: checkpoint.size("speech"), open, checkpoint.is_on_disk())


def voice(name: str, revision: str | None, open: Callable[[], Text2SpeechPipeline]) -> Served[Text2SpeechPipeline]:
    def measure() -> float:
        path = resolve_voice(name, revision)
        return _with_work(sum(file.stat().st_size for file in [path, *path.glob("onnx/model.onnx")]), "voice")

    return Served(name, "voice", measure, lambda _: open(), not is_voice_name(name), cache_size=0)


def encoder(name: str, kind: Kind, pipeline: Callable[..., PipelineT], options: Options) -> Served[PipelineT]:
    checkpoint = _Checkpoint(name, options)
    return Served(
        name,
        kind,
        lambda: checkpoint.size("encoder"),
        lambda _: pipeline(name, **options),
        checkpoint.is_on_disk(),
        cache_size=0,
    )
