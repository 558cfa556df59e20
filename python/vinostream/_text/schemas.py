"""JSON schemas, from the forms in which Python has them."""

from __future__ import annotations

import json
from typing import Any


def is_model(schema: object) -> bool:
    """Whether it is a pydantic model."""
    return isinstance(schema, type) and hasattr(schema, "model_json_schema")


def json_text(value: Any, place: str) -> str:
    if isinstance(value, str):
        return value.removeprefix("\ufeff")
    try:
        return json.dumps(value.model_json_schema() if is_model(value) else value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{place} is not JSON: {error}") from None


def parameters_of(function: Any, place: str) -> dict[str, Any]:
    from pydantic import PydanticUserError, TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema

    class WithoutTitles(GenerateJsonSchema):
        """They would say each name twice in the prompt."""

        def field_title_should_be_set(self, schema: object) -> bool:
            return False

    try:
        schema = TypeAdapter(function).json_schema(schema_generator=WithoutTitles)
    except (PydanticUserError, NameError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{place}: the parameters of {function.__name__} have no JSON schema: {cause}") from None
    if schema.get("type") != "object":
        raise ValueError(f"{place}: {function.__name__} must take all its arguments by name")
    if schema.get("additionalProperties") is False:  # that is how a list of properties is read anyway
        del schema["additionalProperties"]
    return schema
