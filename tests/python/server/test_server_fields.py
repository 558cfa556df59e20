"""Every field of OpenAI's client, absurd values, and bodies that are large for what they say."""

import json
import random
import re
import shutil
from pathlib import Path

import openai
import pytest
import vinostream as vs
from openai.types import CompletionCreateParams
from openai.types.audio.transcription_create_params import TranscriptionCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsBase as ChatParams
from published_templates import needs_templates, with_template
from serving import WEATHER, serving
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

CHAT, COMPLETE = "/v1/chat/completions", "/v1/completions"
BASES = {CHAT: {"messages": [{"role": "user", "content": "Hi"}]}, COMPLETE: {"prompt": "Hi"}}
CLIP = ("clip.wav", WEATHER.read_bytes()[:96_044])


@pytest.fixture(scope="module")
def thinker(babbler_folder, tmp_path_factory):
    """A server whose model's template writes more when it may think."""
    folder = shutil.copytree(babbler_folder, tmp_path_factory.mktemp("thinker") / "model")
    template = "{% for m in messages %}{{ m.content }}{% endfor %}{% if enable_thinking %} think{% endif %}"
    (folder / "chat_template.jinja").write_text(template)
    with serving("--llm", folder) as running:
        yield running
        assert "Traceback" not in running.log()


def ask(server, path=CHAT, **fields):
    response = server.fetch("POST", path, BASES[path] | {"max_tokens": 4} | fields)
    return response.status, json.loads(response.text)


def test_every_text_field_of_the_client_is_known(thinker):
    for path, fields in (CHAT, ChatParams), (COMPLETE, CompletionCreateParams.__args__[0]):
        for name in fields.__annotations__:
            status, body = ask(thinker, path, **{name: {"odd": "value"}})
            if status != 200:
                assert (status, body["error"]["param"]) == (400, name)
            assert f"the field {name} is ignored" not in thinker.log()


def test_every_speech_field_of_the_client_is_known(server):
    for name in TranscriptionCreateParamsBase.__annotations__.keys() - {"file", "model"}:
        with pytest.raises(openai.BadRequestError) as caught:
            server.client.audio.transcriptions.create(model="", file=("a", b""), **{name: "en"})
        assert caught.value.param in (name, "file")
        assert f"the field {name} is ignored" not in server.log()


def test_a_strangers_field_is_ignored_with_one_line_in_the_log(thinker):
    strangers = {"keep_alive": "5m", "temprature": 9, "draft_model": "some/folder", "images": ["picture.png"]}
    for _ in range(2):
        assert ask(thinker, **strangers)[1]["choices"] == ask(thinker)[1]["choices"]
    assert [thinker.log().count(f"the field {name} is ignored") for name in strangers] == [1, 1, 1, 1]
    assert "may stand for temperature" in thinker.log()


def test_hints_for_speech_and_the_voice_are_taken(assistant):
    audio, tuning = assistant.client.audio, {"type": "server_vad", "prefix_padding_ms": 9}
    speech = audio.speech.create(model="gpt-4o-mini-tts", voice="ash", input="Good morning.", instructions="Whisper.")
    options = {"chunking_strategy": tuning, "include": ["logprobs"], "extra_body": {"stranger": 1}}
    heard = audio.transcriptions.create(model="gpt-realtime-whisper", file=("a", speech.content), **options)
    assert "".join(each.token for each in heard.logprobs).strip() == heard.text != ""
    assert all(f"{name} is ignored" in assistant.log() for name in ("instructions field", "padding_ms]", "stranger"))


@needs_templates
def test_an_effort_that_the_template_lacks_becomes_its_nearest(babbler_folder, tmp_path):
    with serving("--llm", with_template(babbler_folder, "qwen3_8", tmp_path)) as server:
        efforts = "none", "minimal", "low", "medium", "high", "xhigh", "max"
        sizes = [ask(server, reasoning_effort=effort)[1]["usage"]["prompt_tokens"] for effort in efforts]
        assert sizes[0] == sizes[1] != sizes[-1] == sizes[-2] and "max is ignored" in server.log()


def test_every_role_and_choice_of_tools_that_openai_takes_is_taken(server):
    messages = [
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "function_call": {"name": "a", "arguments": "{}"}},
        {"role": "function", "name": "a", "content": None},
        {"role": "developer", "content": [{"type": "text", "text": "Go on."}]},
    ]
    tools = [{"type": "function", "function": {"name": name}} for name in "abc"]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": tools[2:]}}
    reply = server.client.chat.completions.create(model="o4-mini", messages=messages, tools=tools, tool_choice=choice)
    assert {call.function.name for call in reply.choices[0].message.tool_calls} == {"c"}


def test_hints_that_a_model_cannot_take_change_no_reply(thinker):
    hints = {"verbosity": "low", "prompt_cache_options": {"mode": "explicit"}, "reasoning_effort": "none"}
    assert ask(thinker, **hints)[1]["choices"] == ask(thinker)[1]["choices"]


def test_reasoning_effort_reaches_the_template(thinker):
    sizes = [ask(thinker, reasoning_effort=effort)[1]["usage"]["prompt_tokens"] for effort in ("none", "high")]
    assert sizes == [1, 2]


def test_top_p_0_is_greedy_and_seed_minus_1_is_random(thinker):
    assert ask(thinker, top_p=0, temperature=2)[1]["choices"] == ask(thinker, temperature=0)[1]["choices"]
    assert ask(thinker, seed=-1)[1]["choices"] != ask(thinker, seed=-1)[1]["choices"]


def test_languages_keywords_and_chunking(server):
    def transcribe(**fields):
        create = server.client.audio.transcriptions.create
        return create(model="gpt-transcribe", file=CLIP, response_format="verbose_json", **fields)

    theirs = transcribe(languages=["en"], keywords=["Coast", "Morning"], chunking_strategy={"type": "server_vad"})
    assert theirs == transcribe(language="en", extra_body={"hotwords": "Coast, Morning"})
    assert theirs.segments != transcribe(language="en").segments
    assert theirs.warnings[0].startswith("clip.wav: the file is cut short")
    assert theirs.segments[0].model == server.client.models.list().data[1].id
    assert transcribe(languages=["en", "de"]).language == "english"
    assert transcribe(languages=["nl", "de"]).language in ("dutch", "german")
    assert transcribe(chunking_strategy={"type": "server_vad", "threshold": 1}).text == ""
    assert transcribe(extra_body={"vad_threshold": 1}).text == ""
    for fields, param in [
        ({"languages": ["klingon"]}, "languages"),
        ({"extra_body": {"vad_threshold": 2}}, "vad_threshold"),
    ]:
        with pytest.raises(openai.BadRequestError) as caught:
            transcribe(**fields)
        assert caught.value.param == param


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"repetition_penalty": 1e-44}, "from 1e-6 to 1e6"),
        ({"prompt": []}, "empty"),
        ({"prompt": [[]]}, "empty"),
        ({"prompt": [1, 2.5]}, "prompt.1: .* integer"),
        ({"stop": ["a"] * 65}, "at most 64"),
        ({"stop": [""]}, "empty"),
        ({"stop": "a" * 5000}, "limit is 4096"),
        ({"stop_strings": ["a"] * 2000}, "limit is 1024"),
        ({"max_tokens": 10**30}, "max_tokens"),
        ({"logit_bias": {"cat": 1}}, "token ids"),
        ({"chat_template_kwargs": 5}, "dictionary"),
        ({"top_k": -2}, "top_k"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(thinker, fields, cause):
    status, body = ask(thinker, COMPLETE, **fields)
    assert (status, body["error"]["param"]) == (400, *fields)
    assert re.search(cause, body["error"]["message"]), body


def test_no_value_of_any_option_is_a_500(thinker):
    chance = random.Random(0)
    numbers = [1e-44, 1e-320, 1e-6, 1e6, 1e39, 1e308, -1e308, 0, -1, 2, 2**31, 2**63, 10**400]
    values = [*numbers, True, "", "\0", [], [[]], [-1], [2**63], {}, {"1": -1e29}, {"1": 1e29}, {"messages": 1}]
    names = [*vars(vs.GenerationConfig()), "n", "seed", "stop", "top_logprobs"]
    names.remove("max_new_tokens")  # or a reply would take its time
    for name in names:
        for value in values:
            mode = chance.choice([{}, {"do_sample": True, "logprobs": True}, {"num_beams": 2}])
            status, body = ask(thinker, max_tokens=2, **mode | {name: value})
            assert status in (200, 400), (name, value, mode, body)


def test_an_unknown_route_is_named(thinker):
    for method, path, cause in [
        ("POST", "/v1/moderations", "POST /v1/moderations is no route"),
        ("GET", "/v1/audio/live", "is a WebSocket"),
        ("GET", COMPLETE, "takes POST"),
    ]:
        assert cause in json.loads(thinker.fetch(method, path).text)["error"]["message"]
    for path in "/v1/other", "/page/main.js", "/":
        with pytest.raises(InvalidStatus) as caught, connect(f"ws://127.0.0.1:{thinker.port}{path}"):
            pass
        assert caught.value.response.status_code == 404
        assert f"no WebSocket at {path}" in json.loads(caught.value.response.body)["error"]["message"]


def test_json_with_a_byte_order_mark(thinker):
    assert thinker.fetch("POST", COMPLETE, '{"prompt": "é", "max_tokens": 1}'.encode("utf-8-sig")).status == 200


def test_a_body_of_many_bad_values_takes_little_memory(thinker):
    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{thinker.process.pid}/status").read_text())[1]) * 1024

    before, empty = peak(), {"role": "user", "content": ""}
    for path, fields in [
        (COMPLETE, {"prompt": [1.0] * 500_000}),
        (COMPLETE, {"prompt": [[]] * 1_000_000}),
        (COMPLETE, {"prompt": [[1.0]] * 150_000}),
        (COMPLETE, {"stop": [1] * 500_000}),
        (COMPLETE, {"logit_bias": {f"a{number}": "" for number in range(150_000)}}),
        (COMPLETE, {f"a{number}": 1 for number in range(150_000)}),
        (CHAT, {"messages": [empty] * 60_000}),
        (CHAT, {"messages": [{}] * 16_000}),
        (CHAT, {"messages": [empty | {"content": [{}] * 150_000}]}),
    ]:
        assert ask(thinker, path, **fields)[0] == 400
        assert peak() - before < 150e6, list(fields)[:1]
