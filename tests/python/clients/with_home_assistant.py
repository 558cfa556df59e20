"""Tools like those of its Assist API, written by its own converter, in both of the APIs that its integrations use."""

import json

import openai
import probatio as p
from scenarios import run

NAME = p.All(str, p.Strip, p.Length(min=1, max=20))
PERCENT = p.All(p.Coerce(int), p.Range(0, 100))
TARGET = {p.Any("name", "area", "floor"): NAME, p.Optional("domain"): p.All([p.In(["light", "fan"])], p.Length(max=2))}
SCHEMAS = {
    "HassTurnOn": TARGET,
    "HassLightSet": TARGET | {p.Optional("color"): p.In(["red", "blue"]), p.Optional("brightness"): PERCENT},
    "HassStartTimer": {p.Required(p.Any("hours", "minutes", "seconds")): PERCENT, p.Optional("name"): p.Maybe(NAME)},
    "HassListAddItem": {p.Required("item"): NAME, p.Required("name"): p.In(["Shopping", "John's list"])},
    "GetLiveContext": {},
}
CHAT = [{"role": "system", "content": "You control a home."}, {"role": "user", "content": "Make the hall light red."}]


async def every_tool_is_taken_and_its_call_is_valid():
    client = openai.OpenAI()
    for version in "3.0", "3.1.0":
        converted = {name: p.to_openapi(p.Schema(each), openapi_version=version) for name, each in SCHEMAS.items()}
        assert '"format": "strip"' in json.dumps(converted)
        functions = [{"name": name, "parameters": each} for name, each in converted.items()]
        tools = [{"type": "function", "strict": False, **function} for function in functions]
        for name in SCHEMAS:
            choice = {"type": "function", "name": name}
            response = client.responses.create(model="gpt-4o-mini", input=CHAT, tools=tools, tool_choice=choice)
            p.Schema(SCHEMAS[name])(json.loads(response.output[-1].arguments))
        tools = [{"type": "function", "function": function} for function in functions]
        options = {"user": "01J", "top_p": 1.0, "temperature": 1.0, "max_tokens": 30, "seed": 0}
        assert client.chat.completions.create(model="gpt-4o-mini", messages=CHAT, tools=tools, **options).choices


run(["probatio"], every_tool_is_taken_and_its_call_is_valid)
