"""Renders chat templates as transformers does. They come with the model, so they run in Jinja's sandbox."""

from __future__ import annotations

import datetime
import functools
import json
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .._core import ModelError
from .._streaming.slow_work import paced

_LONGEST_SECONDS = 30  # some templates take time that grows with the square of the number of messages


class _Refusal(Exception):
    """The template's own objection to a chat, such as roles that do not alternate."""


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it only has to render."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _refuse(reason: str) -> NoReturn:
    raise _Refusal(reason)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter sorts keys and escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@functools.lru_cache(maxsize=16)
def _compile(source: str) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda pattern: datetime.datetime.now().strftime(pattern)
    return environment.from_string(source)


def render(source: str, origin: str, variables: dict[str, Any]) -> str:
    try:
        return "".join(paced(_compile(source).generate(variables), _LONGEST_SECONDS))
    except (jinja2.TemplateSyntaxError, jinja2.exceptions.SecurityError) as error:
        raise ModelError(f"{origin}: the chat template is not valid: {error}") from None
    except _Refusal as refusal:
        raise ValueError(f"the chat template refuses these messages: {refusal}") from None
    except Exception as error:  # a template is a program, and may fail in any way
        raise ValueError(f"the chat template cannot format these messages: {error}") from error
