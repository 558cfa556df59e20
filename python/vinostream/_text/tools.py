"""Tools: what the model is told of them, and running those that are functions."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from .. import _core
from .._streaming.results import ToolCall
from .schemas import json_text, parameters_of

Tool: TypeAlias = Callable[..., Any] | Mapping[str, Any]


class Toolbox:
    def __init__(self, tools: Sequence[Tool]) -> None:
        if not isinstance(tools, list | tuple):
            raise ValueError(f"tools must be a list of functions or dicts, not {type(tools).__name__}")
        self.definitions = [_definition(tool, f"tools[{index}]") for index, tool in enumerate(tools)]
        """As OpenAI's chat API has them."""
        self.functions = {tool.__name__: tool for tool in tools if callable(tool)}

    def to_core(self) -> list[_core.Tool]:
        tools = []
        for index, definition in enumerate(self.definitions):
            function = definition["function"]
            schema = function.get("parameters")
            parameters = json_text(schema, f"tools[{index}].parameters") if schema else ""
            name, description = function["name"].encode(), function.get("description", "").encode()
            tools.append(_core.Tool(name, description, parameters.encode(), function.get("strict", False)))
        return tools

    def start(self, call: ToolCall) -> str | Awaitable[str]:
        """What the function returns or raises, as text for the model. That of an async one has to be waited for."""
        from pydantic import TypeAdapter

        try:  # this makes the arguments into what the annotations name, such as enums and dates
            value = TypeAdapter(self.functions[call.name]).validate_python(call.arguments)
            return _finish(value) if inspect.isawaitable(value) else _as_text(value)
        except Exception as error:
            return _as_text(error)

    def run(self, call: ToolCall) -> str:
        outcome = self.start(call)
        return outcome if isinstance(outcome, str) else wait_for(outcome)


def wait_for(outcome: Awaitable[str]) -> str:
    """In a loop of its own, which needs another thread if this one runs a loop already, as a notebook's does."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    def run() -> str:
        return asyncio.run(_finish(outcome))

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as helper:
            return helper.submit(run).result()
    return run()


async def _finish(running: Awaitable[Any]) -> str:
    try:
        return _as_text(await running)
    except Exception as error:
        return _as_text(error)


def _as_text(value: object) -> str:
    from pydantic_core import to_jsonable_python

    if isinstance(value, Exception):
        value = f"Error: {type(value).__name__}: {value}"
    text = value if isinstance(value, str) else json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _definition(tool: object, place: str) -> dict[str, Any]:
    if inspect.isroutine(tool):
        description, parameters = inspect.getdoc(tool) or "", parameters_of(tool, place)
        return {
            "type": "function",
            "function": {"name": tool.__name__, "description": description, "parameters": parameters},
        }
    if not isinstance(tool, Mapping):
        raise ValueError(f"{place} must be a function or a dict, not {type(tool).__name__}")
    if tool.get("type", "function") != "function":
        raise ValueError(f'{place} has the type {tool["type"]!r:.80}, and only "function" is supported')
    fields = tool.get("function", tool)  # the Responses API has them at the top
    if not isinstance(fields, Mapping) or not isinstance(fields.get("name"), str):
        raise ValueError(f'{place} needs a "name"')
    if not isinstance(fields.get("description"), str | None):
        raise ValueError(f"{place}: the description must be a string")
    if not isinstance(fields.get("strict"), bool | None):
        raise ValueError(f"{place}: strict must be true or false")
    names = "name", "description", "parameters", "strict"
    return {"type": "function", "function": {name: fields[name] for name in names if fields.get(name) is not None}}


def choice_name(choice: object) -> object:
    """Also takes OpenAI's dicts that name a function."""
    if isinstance(choice, Mapping) and choice.get("type") == "function":
        named = choice.get("function", choice)
        return named.get("name", choice) if isinstance(named, Mapping) else choice
    return "auto" if choice is None else choice
