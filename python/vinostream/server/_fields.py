"""What becomes of the fields that this server has no use for.

A client is right if OpenAI would take its request. So a field that is unknown, or that is only a hint, is ignored with
a line in the log. One that would change the result, and that we cannot honour, is refused.
"""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .._log import log_once
from .._options import near_miss

Item = TypeVar("Item")
Items = Annotated[list[Item], Field(fail_fast=True)]  # one error, and not one for each item

_MOST_NAMED = 16
_NAME = re.compile(r"[\w.\[\]-]{1,40}", re.ASCII)  # anything else may be a prompt in the wrong place


def ignore(name: str, reason: str) -> None:
    log_once(f"{name} is ignored: {reason}")


def ignore_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in islice(names, _MOST_NAMED):
        if not _NAME.fullmatch(name):
            ignore("a field with an unusual name", "it is unknown")
        elif meant := near_miss(name, list(known)):
            ignore(f"the field {name}", f"it is unknown, and may stand for {meant}")
        else:
            ignore(f"the field {name}", "it is unknown")


class Fields(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _ignore_unknown(cls, given: Any) -> Any:
        if isinstance(given, dict) and "extra" not in cls.model_config:
            known = {field.alias or name for name, field in cls.model_fields.items()}
            ignore_unknown((name for name, value in given.items() if name not in known and value is not None), known)
        return given


class JsonFields(Fields):
    """JSON has types of its own, so no value is converted."""

    model_config = ConfigDict(strict=True)
