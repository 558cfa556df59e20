"""Configs, and what a pipeline's constructor takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from .._options import Options, warn
from .._speech import pipeline as speech
from .._text import config as text
from .._voice import pipeline as voice

OptionsT = TypeVar("OptionsT", bound=Options)


class _Updatable:
    def update_generation_config(self, **options: Any) -> None:
        for name, value in options.items():
            setattr(self, name, value)


class GenerationConfig(text.GenerationConfig, _Updatable):
    def is_beam_search(self) -> bool:
        return self.num_beams > 1

    def is_multinomial(self) -> bool:
        return self.do_sample

    def is_greedy_decoding(self) -> bool:
        return not self.do_sample and not self.is_beam_search()

    def set_eos_token_id(self, tokenizer_eos_token_id: int) -> None:
        self.eos_token_id = tokenizer_eos_token_id


@dataclass(init=False)
class WhisperGenerationConfig(speech.WhisperGenerationConfig, _Updatable):
    return_timestamps: bool = False


ASRGenerationConfig = WhisperGenerationConfig


class SpeechGenerationConfig(voice.SpeechGenerationConfig, _Updatable):
    pass


@dataclass(init=False)
class SchedulerConfig(text.SchedulerConfig):
    dynamic_split_fuse: bool = True

    def _native(self) -> text.SchedulerConfig:
        options = dict(vars(self))
        if not options.pop("dynamic_split_fuse"):
            warn("dynamic_split_fuse=False has no effect: prompts always share steps with running replies")
        return text.SchedulerConfig(**options)


def convert(config: Options, kind: type[OptionsT]) -> OptionsT:
    return kind(**vars(config))


def split_properties(properties: Mapping[str, Any], config: type[Options]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Into the arguments of our constructor and the defaults for generating."""
    arguments: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    for name, value in properties.items():
        if name == "INFERENCE_NUM_THREADS":
            arguments["threads"] = int(value) or None
        elif name.isupper():
            warn(f"the OpenVINO property {name} has no effect: see the options weights=, kernels= and threads=")
        elif name == "generation_config":
            defaults = vars(value) | defaults
        elif name in config.__dataclass_fields__:
            defaults[name] = value
        else:
            arguments[name] = value._native() if isinstance(value, SchedulerConfig) else value
    return arguments, defaults
