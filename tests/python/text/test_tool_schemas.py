"""Any tool is taken, in every format of calls, and its calls fit all that is said to be enforced."""

import datetime
import decimal
import enum
import json
import logging
import os
import pathlib
import random
import re
import uuid
from typing import Annotated, Any, Literal

import jsonschema
import pydantic
import pytest
import vinostream as vs
from published_templates import needs_templates, with_template
from pydantic import Field

pytestmark = needs_templates

FORMATS = ["smollm2", "qwen3_5_nothink", "gemma4", "lfm2_2_5"]
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False, "do_sample": True, "max_new_tokens": 1500}
FLAG, SMALL = {"type": "boolean"}, {"type": "integer", "minimum": 0, "maximum": 9}


class Caller:
    """A random model, with a taste for the tokens that end a value so that its calls do end."""

    def __init__(self, llm):
        self.llm, self.tokenizer = llm, llm.get_tokenizer()
        texts = (self.tokenizer.decode(token, False) for token in range(self.tokenizer.get_vocab_size()))
        closers = {*"\"',]})\n<>/:", "</", "parameter", '<|"|>', '":'}
        self._bias = {token: 10.0 for token, text in enumerate(texts) if text in closers}

    def calls(self, parameters, count, strict=False):
        tool = {"name": f"f{uuid.uuid4().int % 10**9}", "parameters": parameters, "strict": strict}  # logged anew
        options = ONE_CALL | {"tools": [tool], "logit_bias": self._bias}
        handles = [self.llm.submit("Go.", rng_seed=seed, **options) for seed in range(count)]
        return [call.arguments for handle in handles for call in handle.result().tool_calls]


@pytest.fixture(scope="module", params=FORMATS)
def caller(request, babbler_folder, tmp_path_factory):
    with vs.LLMPipeline(with_template(babbler_folder, request.param, tmp_path_factory.mktemp("model"))) as llm:
        yield Caller(llm)


@pytest.fixture(scope="module")
def llm(babbler_folder):
    with vs.LLMPipeline(babbler_folder) as pipeline:
        yield pipeline


def without(schema, keywords):
    if isinstance(schema, list):
        return [without(each, keywords) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {name: without(value, keywords) for name, value in schema.items() if name not in keywords}
    return kept | ({"anyOf": without(schema["oneOf"], keywords)} if "oneOf" in keywords & schema.keys() else {})


def check_calls(caller, schema, caplog, count=3):
    """Gives the calls, and the keywords that the log says are not enforced."""
    caplog.clear()
    with caplog.at_level(logging.WARNING, "vinostream"):
        calls = caller.calls(schema, count)
    assert len(caplog.records) <= 1, "it is said once"
    unenforced = {pointer.rpartition("/")[2] for pointer in re.findall(r'"(/.*?)"', caplog.text)}
    for arguments in calls:
        jsonschema.validate(arguments, without(schema, unenforced))
    return calls, unenforced


class Shade(enum.Enum):
    DARK, QUOTED = "dark", 'John\'s "best"'


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    tricks: list[bool] = []


class Tree(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")
    left: "Tree | None" = None


LEAVES = [
    *(int, float, bool, str, bytes, None, Any, Shade, Tree, pathlib.Path, decimal.Decimal, uuid.UUID),
    *(
        datetime.date,
        datetime.datetime,
        datetime.timedelta,
        pydantic.AnyUrl,
        pydantic.IPvAnyAddress,
        pydantic.SecretStr,
    ),
    Literal["on", 1, None],
    Annotated[int, Field(gt=-5, le=100, multiple_of=5)],
    Annotated[float, Field(ge=0, lt=1)],
    Annotated[str, Field(min_length=2, max_length=5)],
    Annotated[str, Field(pattern=r"^[A-Z]{2}\d$")],
    Annotated[str, Field(pattern=re.compile(r"^(?=.*\d)\w+$"))],
    Annotated[Cat | Dog, Field(discriminator="kind")],
    dict[Shade, bool],
    dict[Annotated[str, Field(pattern="^k[0-9]$")], bool],
]


def random_type(chance, depth):
    if depth == 0 or chance.random() < 0.5:
        return chance.choice(LEAVES)

    def inner():
        return random_type(chance, depth - 1)

    return chance.choice(
        [
            lambda: Annotated[list[inner()], Field(min_length=chance.randint(0, 2), max_length=3)],
            lambda: set[chance.choice([int, Shade])],
            lambda: tuple[inner(), inner()],
            lambda: Annotated[dict[str, inner()], Field(min_length=chance.randint(0, 1), max_length=2)],
            lambda: Annotated[list[inner()] | inner(), Field(description="Either.")],
            lambda: random_model(chance, depth - 1) | None,
            lambda: random_model(chance, depth - 1),
        ]
    )()


def random_model(chance, depth):
    fields = {f"p{n}": (random_type(chance, depth), chance.choice([..., None])) for n in range(chance.randint(1, 4))}
    config = pydantic.ConfigDict(extra=chance.choice(["ignore", "forbid"]))
    return pydantic.create_model(f"Model{chance.getrandbits(32)}", __config__=config, **fields)


def test_tools_from_pydantic_models_are_taken_and_their_calls_fit(caller, caplog):
    models, ended, loosened = int(os.environ.get("VINOSTREAM_TOOLS", 25)), 0, set()
    for seed in range(models):
        calls, unenforced = check_calls(caller, random_model(random.Random(seed), 2).model_json_schema(), caplog)
        ended, loosened = ended + len(calls), loosened | unenforced
    assert ended > 2 * models  # of three each; the rest ran out of tokens
    assert loosened <= {"format", "pattern", "uniqueItems"}


def one(schema):
    return {"type": "object", "properties": {"x": schema}, "required": ["x"]}


@pytest.mark.parametrize(
    ("schema", "unenforced"),
    [
        (one({"type": "string", "format": "strip", "maxLength": 3}), {"format"}),
        (one({"type": "string", "pattern": r"^(?!a)\w$", "maxLength": 1}), {"pattern"}),
        (one(SMALL | {"not": {"const": 3}, "if": {"const": 1}, "then": False}), {"not", "if"}),
        (one({"type": "array", "items": FLAG, "uniqueItems": True, "maxItems": 2}), {"uniqueItems"}),
        (one({"oneOf": [one(FLAG), {"type": "object", "properties": {"y": FLAG}}]}), {"oneOf"}),
        (one({"oneOf": [one({"const": 1}), one({"const": 2}), FLAG]}), set()),
        (
            one(FLAG) | {"properties": {"x": FLAG, "y": SMALL}, "anyOf": [{"required": ["y"]}, one({"const": True})]},
            set(),
        ),
        ({"allOf": [one(SMALL), one({"minimum": 7}), {"properties": {"y": FLAG}, "required": ["y"]}]}, set()),
        (one(SMALL | {"required": True}), None),
        (one({"type": "object", "patternProperties": {"^[ab]$": FLAG}, "additionalProperties": False}), set()),
        (one(FLAG) | {"patternProperties": {"^x$": FLAG}, "additionalProperties": False}, {"patternProperties"}),
        (one({"type": "string", "enum": []}), None),
        ({"type": "object", "properties": {"x": {"$ref": "https://example.org/x.json"}, "y=:>": FLAG}}, None),
        ({"type": "object", "properties": {f"p{n}": FLAG for n in range(700)}, "required": ["p350"]}, set()),
    ],
)
def test_a_tool_that_is_not_strict_is_held_to_what_can_be_enforced(caller, caplog, schema, unenforced):
    if unenforced is None:  # no validator takes it
        assert caller.calls(schema, 3) and "not enforced" in caplog.text
    else:
        calls, said = check_calls(caller, schema, caplog, 6)
        assert calls and said == unenforced


@pytest.mark.parametrize("keywords", [{"type": "string", "pattern": "^(?!a)"}, {"type": "array", "uniqueItems": True}])
def test_a_strict_tool_is_refused_for_what_cannot_be_enforced(caller, keywords):
    with pytest.raises(ValueError, match="at /properties/x"):
        caller.calls(one(keywords), 1, strict=True)


def test_optional_arguments_come_in_any_order_and_each_once(caller):
    inner = {"type": "object", "properties": dict.fromkeys("abc", SMALL), "required": ["b"]}
    for schema in inner, one(inner):
        orders = {"".join(call.get("x", call)) for call in caller.calls(schema, 150)}
        assert {"ab", "ba"} <= {order.replace("c", "") for order in orders} and all("b" in each for each in orders)
        assert any(order.index("c") < order.index("a") for order in orders if len(order) == 3)


def test_a_model_that_writes_python_may_use_single_quotes(babbler_folder, tmp_path):
    room = {"enum": ['John\'s "hall"']}
    schema = one({"type": "array", "items": one(room), "minItems": 1, "maxItems": 1})
    with vs.LLMPipeline(with_template(babbler_folder, "lfm2_2_5", tmp_path)) as llm:
        tokenizer = llm.get_tokenizer()
        bias = {token: -100.0 for token in range(tokenizer.get_vocab_size()) if '"' in tokenizer.decode(token)}
        result = llm.generate("Go.", tools=[{"name": "f", "parameters": schema}], logit_bias=bias, **ONE_CALL)
    assert tokenizer.decode(result.tokens) == r"""[f(x=[{'x': 'John\'s "hall"'}])]"""
    assert result.tool_calls[0].arguments == {"x": [{"x": room["enum"][0]}]}


@pytest.mark.large
def test_a_model_gives_optional_arguments_in_the_order_of_the_request(download):
    def set_light(room: str, color: str | None = None, brightness: int | None = None) -> str:
        """Sets a light."""

    with vs.LLMPipeline(download("HuggingFaceTB/SmolLM2-360M-Instruct")) as llm:
        question = "Set the kitchen light to brightness 40 and color red"
        [call] = llm.generate(question, tools=[set_light], **ONE_CALL | {"do_sample": False}).tool_calls
    assert call.arguments == {"room": "kitchen", "brightness": 40, "color": "red"}


def reluctant_to_close(llm, schema, seed):
    tokenizer = llm.get_tokenizer()
    bias = {token: -100.0 for token in range(tokenizer.get_vocab_size()) if "}" in tokenizer.decode(token)}
    return llm.generate("Go.", json_schema=schema, logit_bias=bias, do_sample=True, rng_seed=seed, max_new_tokens=3000)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {f"p{n}": FLAG for n in range(1000)}},
        {"properties": {"a": SMALL}, "patternProperties": {"^a$": {"minimum": 9}}, "additionalProperties": False},
        one({"type": "string", "format": "path", "maxLength": 3}),
    ],
)
def test_a_schema_that_is_taken_can_be_followed_to_its_end(llm, schema):
    for seed in range(2):
        jsonschema.validate(json.loads(reluctant_to_close(llm, {"type": "object"} | schema, seed).text), schema)


def layered(layers):
    return one({"allOf": [{"anyOf": [{"properties": {f"k{n}{c}": FLAG}} for c in "ab"]} for n in range(layers)]})


@pytest.mark.parametrize(
    ("schema", "limit"),
    [({"type": "object", "properties": {f"p{n}": FLAG for n in range(1001)}}, "1000"), (layered(12), "128")],
)
def test_a_schema_that_is_too_wide_is_refused_beforehand_with_the_limit(llm, schema, limit):
    for options in {"json_schema": schema}, {"tools": [{"name": "f", "parameters": schema}]}:
        with pytest.raises(ValueError, match=f"limit of {limit}$"):
            llm.submit("Go.", **options)
