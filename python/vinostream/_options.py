"""The base of the config classes."""

from __future__ import annotations

import copy
import dataclasses
import sys
import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

OptionsT = TypeVar("OptionsT", bound="Options")

# Where spelling misleads: other names for our options, and options that we lack but that look like one of ours.
_OTHER_LIBRARIES: dict[str, str | None] = {
    "seed": "rng_seed",
    "stop": "stop_strings",
    "beam_size": "num_beams",
    "prompt": "initial_prompt",
    **dict.fromkeys(["top_a", "top_h", "bos_token_id", "pad_token_id", "sep_token_id", "forced_eos_token_id"]),
    **dict.fromkeys(["encoder_repetition_penalty", "encoder_no_repeat_ngram_size", "max_matching_ngram_size"]),
    **dict.fromkeys(["num_assistant_tokens_schedule", "dynatemp_range", "repeat_last_n", "prompt_logprobs"]),
}


class Options:
    """A `@dataclass(init=False)` that takes keywords, and refuses a name that it does not have."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init__(self, **options: Any) -> None:
        for field in dataclasses.fields(self):
            factory = field.default_factory
            self.__dict__[field.name] = field.default if factory is dataclasses.MISSING else factory()
        for name, value in options.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        check_option_names([name], self.__dataclass_fields__)
        self.__dict__[name] = value

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A config that an earlier version pickled lacks the newer fields."""
        Options.__init__(self)
        self.__dict__.update(state)

    def replace(self: OptionsT, **options: Any) -> OptionsT:
        """A copy with these options changed."""
        return type(self)(**{name: copy.copy(value) for name, value in vars(self).items()} | options)

    def validate(self) -> None:
        """Raises a `ValueError` that names a bad value or combination."""


def check_option_names(names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            meant = near_miss(str(name)[:100], list(known))
            raise TypeError(f"unknown option {name!r}" + (f": did you mean {meant!r}?" if meant else ""))


def near_miss(name: str, known: list[str]) -> str | None:
    import difflib

    if name in _OTHER_LIBRARIES:
        return _OTHER_LIBRARIES[name] if _OTHER_LIBRARIES[name] in known else None
    longer = [each for each in known if each.startswith(f"{name}_") and 2 * len(name) > len(each)]
    return next(iter(difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8) or longer), None)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
