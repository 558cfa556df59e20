"""How a reply is decoded, and how requests share a model."""

from __future__ import annotations

import enum
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, SupportsIndex

from .. import _core
from .._hub import ModelName, resolve_adapter
from .._options import Options
from .._runtime import load_llguidance
from .schemas import json_text
from .tools import Tool, Toolbox, choice_name

Schema = Mapping[str, Any] | str | type


class StopCriteria(str, enum.Enum):
    EARLY = "early"
    HEURISTIC = "heuristic"
    NEVER = "never"


@dataclass(init=False)
class StructuredOutputConfig(Options):
    """OpenVINO GenAI's spelling of three options of `GenerationConfig`."""

    json_schema: Schema | None = None
    regex: str | None = None
    grammar: str | None = None


@dataclass(init=False)
class GenerationConfig(Options):
    """How a reply is decoded.

    As an argument it takes the place of the pipeline's config. To keep the model's own settings, pass keywords, or
    change what `get_generation_config()` gives.
    """

    max_new_tokens: int | None = None
    """By default, the room that is left in the context and the cache."""
    min_new_tokens: int = 0
    eos_token_id: int | Collection[int] | None = None
    """By default, the model's end tokens."""
    ignore_eos: bool = False
    """Goes on past `eos_token_id`. Stop strings and `stop_token_ids` stay in force."""
    stop_strings: str | Collection[str] | None = field(default_factory=list)
    stop_token_ids: Collection[int] | None = field(default_factory=list)
    include_stop_str_in_output: bool = False

    do_sample: bool = False
    temperature: float = 1.0
    """0 is greedy."""
    top_k: int = 0
    """0 keeps every token."""
    top_p: float = 1.0
    min_p: float = 0.0
    rng_seed: int | None = None

    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    no_repeat_ngram_size: int = 0
    logit_bias: Mapping[int, float] | None = field(default_factory=dict)
    logprobs: int = 0
    """How many of the likeliest tokens to list at each position, in `top_log_probs`."""

    num_beams: int = 1
    length_penalty: float = 1.0
    num_beam_groups: int = 1
    """Divides the beams. A token costs `diversity_penalty` for each beam of an earlier group that takes it too."""
    diversity_penalty: float = 0.0
    stop_criteria: Literal["early", "heuristic", "never"] = "heuristic"
    """When a group with enough finished beams ends: at once, when no running one is better, or when none can be."""
    num_return_sequences: int = 1

    prompt_lookup: bool | None = None
    max_ngram_size: int = 8
    num_assistant_tokens: int = 15
    """The longest draft. Below it, the length follows how many drafted tokens are accepted."""

    dola_layers: Literal["low", "high"] | Sequence[int] | None = None
    dola_relative_top: float = 0.1

    apply_chat_template: bool = True
    chat_template_kwargs: Mapping[str, Any] | None = field(default_factory=dict)
    """Further arguments of the chat template, such as `enable_thinking`."""
    continue_final_message: bool = False
    """The reply goes on with the last message, which is the assistant's."""
    parse_reasoning: bool = False
    """Moves thinking from `text` to `reasoning`."""

    json_schema: Schema | None = None
    """A dict, its JSON text, or a pydantic model. At most one of these five constrains the answer."""
    regex: str | None = None
    choices: Sequence[str] | None = None
    grammar: str | None = None
    """In Lark or GBNF."""
    structured_output_config: StructuredOutputConfig | None = None

    tools: Sequence[Tool] | None = None
    """OpenAI's dicts, or typed functions."""
    tool_choice: str | Mapping[str, Any] | None = "auto"
    """Or "none", "required", or the name of the one tool to call."""
    parallel_tool_calls: bool = True

    def validate(self) -> None:
        self._to_core().validate()

    def _to_core(self) -> _core.GenerationConfig:
        if not isinstance(self.chat_template_kwargs or {}, Mapping):
            raise ValueError(f"chat_template_kwargs cannot be {self.chat_template_kwargs!r}")
        fields = vars(self) | {name: _as_list(getattr(self, name)) for name in _LIST_FIELDS}
        fields["chat_template_kwargs"] = self.chat_template_kwargs or None
        fields["logit_bias"] = dict(self.logit_bias) if isinstance(self.logit_bias, Mapping) else self.logit_bias or {}
        if isinstance(self.rng_seed, SupportsIndex):
            fields["rng_seed"] = operator.index(self.rng_seed) % 2**64
        constraints = self._constraints()
        if self.tools or self.choices or any(each is not None for each in constraints.values()):
            load_llguidance()
        if (schema := constraints["json_schema"]) is not None:
            constraints["json_schema"] = json_text(schema, "json_schema")
        fields["tools"] = [] if self.tools is None else Toolbox(self.tools).to_core()
        fields["tool_choice"] = choice_name(self.tool_choice)
        return _core.GenerationConfig(fields | constraints)

    def _constraints(self) -> dict[str, Any]:
        """In whichever spelling they were given."""
        own = {"json_schema": self.json_schema, "regex": self.regex, "grammar": self.grammar}
        if (other := self.structured_output_config) is None:
            return own
        if not isinstance(other, StructuredOutputConfig):
            raise ValueError(f"structured_output_config must be a StructuredOutputConfig, not {type(other).__name__}")
        if any(each is not None for each in own.values()):
            raise ValueError("give only one of json_schema, regex, grammar and structured_output_config")
        return dict(vars(other))


def default_config(folder: Path) -> GenerationConfig:
    """A model's own settings, without loading it."""
    return GenerationConfig(**_core.GenerationConfig.fields_from_folder(folder))


_LIST_FIELDS = ("eos_token_id", "stop_strings", "stop_token_ids")


def _as_list(value: object) -> list[object]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


@dataclass(init=False)
class SchedulerConfig(Options):
    """How requests share a model. What is left as `None` is chosen to suit the model and the machine."""

    max_num_batched_tokens: int | None = None
    """Tokens in one step. By default, about a quarter of a second's work."""
    max_num_seqs: int = 256
    """Sequences that run at once. Each beam is one."""
    num_kv_blocks: int | None = None
    """The size of the cache in blocks. Give this or `cache_size`, or neither."""
    block_size: int | None = None
    """Tokens in a block: 16, unless the model needs another size."""
    cache_size: float | None = None
    """The size of the cache in GB. Its memory is touched only as it is used."""
    enable_prefix_caching: bool = True
    max_cache_size: float | None = None
    """The most GB that the cache takes when its size is not given. By default, a third of the memory."""

    def validate(self) -> None:
        _core.SchedulerConfig(vars(self)).validate()


def core_options(
    device: str,
    weights: str,
    kernels: str,
    threads: int | None,
    scheduler_config: SchedulerConfig | None,
    adapter: ModelName | None = None,
) -> tuple[_core.ModelOptions, _core.SchedulerConfig]:
    """A pipeline's arguments, as C++ takes them."""
    if scheduler_config is None:
        scheduler_config = SchedulerConfig()
    if not isinstance(scheduler_config, SchedulerConfig):
        raise TypeError(f"scheduler_config must be a SchedulerConfig, not {type(scheduler_config).__name__}")
    scheduler_config.validate()
    folder = None if adapter is None else resolve_adapter(adapter)
    options = {"device": device, "weights": weights, "kernels": kernels, "threads": threads, "adapter": folder}
    return _core.ModelOptions(options), _core.SchedulerConfig(vars(scheduler_config))
