"""Replies that must fit a schema, a pattern, a list or a grammar."""

import json
import re

import jsonschema
import pydantic
import pytest
import vinostream as vs

SHORT = {"type": "string", "maxLength": 12}
SCHEMAS = {
    "nesting": {
        "type": "object",
        "properties": {"who": {"type": "object", "properties": {"name": SHORT}, "required": ["name"]}},
        "required": ["who"],
    },
    "unions": {"type": "array", "items": {"anyOf": [{"type": "boolean"}, {"type": "null"}, SHORT]}, "maxItems": 3},
    "bounds": {
        "type": "array",
        "items": {"type": "integer", "minimum": -7, "exclusiveMaximum": 120},
        "minItems": 2,
        "maxItems": 4,
    },
    "definitions": {
        "$defs": {"pair": {"type": "array", "items": {"enum": [1, 2.5, "x"]}, "minItems": 2, "maxItems": 2}},
        "type": "object",
        "properties": {"from": {"$ref": "#/$defs/pair"}, "to": {"$ref": "#/$defs/pair"}},
        "required": ["from", "to"],
    },
    "unicode": {
        "type": "object",
        "properties": {"größe": {"enum": ["東京", "Zürich", "🦊", 'a "quote"']}},
        "required": ["größe"],
    },
}
HOT = {"do_sample": True, "temperature": 1.5, "max_new_tokens": 200}
PROMPT = "Describe Ada Lovelace as JSON."


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=20)
    age: int = pydantic.Field(ge=0, le=120)


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def exact(babbler_folder):
    with vs.LLMPipeline(babbler_folder, weights="f32") as pipeline:
        yield pipeline


@pytest.mark.parametrize("name", SCHEMAS)
def test_forty_hot_replies_all_end_and_fit_their_schema(llm, name):
    handles = [llm.submit(PROMPT, json_schema=SCHEMAS[name], rng_seed=seed, **HOT) for seed in range(40)]
    results = [handle.result() for handle in handles]
    for result in results:
        jsonschema.validate(json.loads(result.text), SCHEMAS[name])
        assert result.parsed == json.loads(result.text)
    assert len({result.text for result in results}) > 1


def test_a_pydantic_model_gives_an_instance(llm):
    result = llm.generate(PROMPT, json_schema=Person)
    assert isinstance(result.parsed, Person) and "Ada" in result.parsed.name


def test_a_reply_that_is_cut_short_says_so_and_is_not_parsed(llm):
    result = llm.generate(PROMPT, json_schema=Person, max_new_tokens=3)
    assert (result.parsed, result.finish_reason) == (None, vs.GenerationFinishReason.LENGTH)


@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        ({"regex": r"[0-9]{3}-[a-zé]{2,4}"}, r"[0-9]{3}-[a-zé]{2,4}"),
        ({"choices": ["yes", "yes, please", "não"]}, "yes|yes, please|não"),
        ({"grammar": 'start: "(" /[ab]{1,3}/ ")"'}, r"\([ab]{1,3}\)"),
        ({"grammar": 'root ::= "(" [ab]{1,3} ")"'}, r"\([ab]{1,3}\)"),
        ({"structured_output_config": vs.StructuredOutputConfig(regex="on|off")}, "on|off"),
    ],
)
@pytest.mark.parametrize(
    "way", [{}, {"do_sample": True, "num_return_sequences": 3}, {"num_beams": 3, "num_return_sequences": 2}]
)
def test_every_kind_of_constraint_holds_in_every_way_of_decoding(exact, constraint, pattern, way):
    texts = exact.generate(PROMPT, max_new_tokens=40, **constraint, **way).texts
    assert texts and all(re.fullmatch(pattern, text) for text in texts), texts


def test_drafts_and_a_small_cache_change_no_constrained_reply(exact, babbler_folder):
    prompts = [f"{PROMPT} {n}" * 3 for n in range(6)]
    options = {"json_schema": SCHEMAS["definitions"], "max_new_tokens": 100}
    expected = [result.text for result in exact.generate(prompts, **options)]
    tight = vs.SchedulerConfig(num_kv_blocks=12, block_size=16)
    for loading, asking in [
        ({"draft_model": babbler_folder}, {"num_assistant_tokens": 3}),
        ({}, {"num_assistant_tokens": 3, "max_ngram_size": 2}),
        ({"scheduler_config": tight}, {}),
    ]:
        with vs.LLMPipeline(babbler_folder, weights="f32", **loading) as other:
            assert [result.text for result in other.generate(prompts, **options, **asking)] == expected


def test_a_constraint_changes_nothing_for_its_neighbours(exact):
    alone = exact.generate(PROMPT, max_new_tokens=30).tokens
    handles = [exact.submit(PROMPT, max_new_tokens=30, **extra) for extra in ({"regex": "[a-f]{60}"}, {})]
    assert handles[1].result().tokens == alone


def test_forced_tokens_take_one_step(exact):
    sentence = "The grammar leaves the model no say in any of these many words, so they go through it together."
    before = exact.get_metrics().steps
    result = exact.generate(PROMPT, choices=[sentence])
    assert result.text == sentence and exact.get_metrics().steps - before <= 4 < len(result.tokens)


def test_whitespace_between_json_tokens_is_bounded(exact):
    blanks = {token: 100.0 for text in (" ", "\n", "  ") for token in exact.get_tokenizer().encode(text)}
    result = exact.generate(PROMPT, json_schema=SCHEMAS["bounds"], logit_bias=blanks, max_new_tokens=300)
    assert len(result.parsed) >= 2


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "null"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"json_schema": '{"type": '}, "json_schema"),
        ({"json_schema": {"properties": {"age": {"type": "integr"}}}}, "age.*integr"),
        ({"json_schema": {"type": "array", "uniqueItems": True}}, "uniqueItems"),
        ({"json_schema": {"type": "integer", "minimum": 5, "maximum": 4}}, "minimum"),
        ({"json_schema": {"$ref": "other.json"}}, r"\$ref"),
        ({"json_schema": {"$ref": "#/$defs/missing"}}, "missing"),
        ({"json_schema": nested(100)}, "64"),
        ({"json_schema": {"description": "x" * 300_000}}, "262144"),
        ({"regex": "(a"}, "regex"),
        ({"regex": "a" * 9000}, "8192"),
        ({"choices": []}, "choices"),
        ({"grammar": "start: missing"}, "missing"),
        ({"regex": "a", "choices": ["a"]}, "regex.*choices"),
    ],
)
def test_a_bad_constraint_is_refused_at_once_with_its_cause(exact, options, cause):
    with pytest.raises(ValueError, match=cause):
        exact.submit(PROMPT, **options)
