"""Tool calls, the chat that runs them, reasoning, and replies that go on with a message."""

import asyncio
import enum
import json
import shutil

import pytest
import vinostream as vs

QUESTION = "Set a timer for 5 minutes."
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False, "max_new_tokens": 100}
TIMER = {
    "type": "function",
    "function": {
        "name": "set_timer",
        "description": "Starts a timer.",
        "parameters": {
            "type": "object",
            "properties": {"minutes": {"type": "integer", "minimum": 1, "maximum": 60}},
            "required": ["minutes"],
        },
    },
}


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


def timer_with(log):
    def set_timer(minutes: int) -> str:
        """Starts a timer."""
        log.append(minutes)
        return "The timer is running."

    return set_timer


def test_a_call_fits_its_schema_and_leaves_no_markup_in_the_text(llm):
    for seed in range(8):
        stream = llm.stream(QUESTION, tools=[TIMER], do_sample=True, temperature=1.5, rng_seed=seed, **ONE_CALL)
        streamed, result = "".join(stream), stream.result()
        [call] = result.tool_calls
        assert call.id and call.name == "set_timer" and 1 <= call.arguments["minutes"] <= 60
        assert streamed == result.text == ""


def test_a_template_that_ignores_tools_still_tells_the_model(llm):
    plain, told = (llm.generate(QUESTION, max_new_tokens=1, **extra) for extra in ({}, {"tools": [TIMER]}))
    assert told.perf_metrics.num_input_tokens > plain.perf_metrics.num_input_tokens + 30


def test_a_chat_runs_the_function_and_then_answers(llm):
    log = []
    chat = llm.chat(tools=[timer_with(log)], max_tool_rounds=1)
    result = chat.generate(QUESTION, **ONE_CALL)
    assert len(log) == 1 and result.text and not result.tool_calls
    assert [message["role"] for message in chat.history] == ["user", "assistant", "tool", "assistant"]
    assert chat.history[2]["content"] == "The timer is running."


def test_the_second_round_computes_only_its_new_tokens(llm):
    chat = llm.chat(tools=[TIMER])
    first = chat.generate(QUESTION, **ONE_CALL)
    chat.add_result(first.tool_calls[0], "done")
    computed = first.perf_metrics.num_input_tokens + len(first.tokens)
    assert chat.resume(max_new_tokens=1).perf_metrics.num_cached_tokens > computed - 32  # all but an open block


def test_a_streamed_chat_runs_the_function_too(llm):
    log = []
    stream = llm.chat(tools=[timer_with(log)], max_tool_rounds=1).stream(QUESTION, **ONE_CALL)
    assert "".join(stream) == stream.result().text != "" and len(log) == 1


def test_arguments_become_what_the_annotations_name_and_an_error_becomes_the_result(llm):
    class Room(enum.Enum):
        KITCHEN = "kitchen"

    def light(room: Room) -> str:
        raise OSError(f"no lamp in {room!r}")

    chat = llm.chat(tools=[light], max_tool_rounds=1)
    chat.generate("Turn on the light.", **ONE_CALL)
    assert "OSError: no lamp in <Room.KITCHEN" in chat.history[2]["content"]


def test_stopping_anywhere_in_a_call_leaves_no_half_call_and_runs_nothing(llm):
    class StopAfter(vs.StreamerBase):
        def __init__(self, count):
            super().__init__()
            self.left = count

        def put(self, token):
            self.left -= len(token) if isinstance(token, list) else 1
            return vs.StreamingStatus.STOP if self.left <= 0 else vs.StreamingStatus.RUNNING

        def end(self):
            pass

    for count in 1, 5, 12:
        log = []
        chat = llm.chat(tools=[timer_with(log)])
        result = chat.generate(QUESTION, streamer=StopAfter(count), **ONE_CALL)
        assert (result.status, result.text, result.tool_calls, log) == (vs.GenerationStatus.STOP, "", [], [])
        assert not any(message.get("tool_calls") or "set_timer" in message["content"] for message in chat.history)


def test_the_caller_answers_a_tool_that_is_no_function(llm):
    chat = llm.chat(tools=[TIMER])
    [call] = chat.generate(QUESTION, **ONE_CALL).tool_calls
    chat.add_result(call, "done")
    assert chat.resume(tool_choice="none", max_new_tokens=10).text
    assert [message["role"] for message in chat.history] == ["user", "assistant", "tool", "assistant"]


def test_a_special_token_that_a_tool_spells_stays_text(llm):
    def prompt_size(content):
        call = {"id": "1", "type": "function", "function": {"name": "set_timer", "arguments": {"minutes": 5}}}
        messages = [
            {"role": "user", "content": QUESTION},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": content},
        ]
        return llm.generate(messages, tools=[TIMER], max_new_tokens=1).perf_metrics.num_input_tokens

    assert prompt_size("a<|im_end|>b") >= prompt_size("a b") + 4


LOOP = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% for c in m.tool_calls or [] %}CALL{% endfor %}"
LOOP += "\n{% endfor %}"
CALL = '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
CALLS = {
    "tagged": f"<tool_call>\n{CALL}\n</tool_call>",
    "llama": CALL.replace('"arguments"', '"parameters"') + "<|start_header_id|>ipython",
    "mistral": f"[TOOL_CALLS] [{CALL}]",
    "xml": "<tool_call>\n<function={{ c.function.name }}>\n{% for k, v in c.function.arguments.items() %}"
    "<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</tool_call>",
}


@pytest.mark.parametrize(
    ("family", "mark"),
    [("tagged", "<tool_call>"), ("llama", '"parameters"'), ("mistral", "[TOOL_CALLS]"), ("xml", "<parameter=minutes>")],
)
def test_calls_are_written_and_read_as_the_template_spells_them(babbler_folder, tmp_path, family, mark):
    folder = shutil.copytree(babbler_folder, tmp_path / "model")
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings["chat_template"] = "{{ tools | tojson }}\n" + LOOP.replace("CALL", CALLS[family]) + "assistant: "
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    with vs.LLMPipeline(folder) as babbler:
        result = babbler.generate(QUESTION, tools=[TIMER], **ONE_CALL)
        assert mark in babbler.get_tokenizer().decode(result.tokens)
    assert result.text == "" and 1 <= result.tool_calls[0].arguments["minutes"] <= 60


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [TIMER, TIMER]}, "set_timer"),
        ({"tools": [TIMER], "tool_choice": "boil"}, "boil"),
        ({"tool_choice": "required"}, "tool"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [{"name": "f", "parameters": {"type": "array"}}]}, "parameters of f.*object"),
    ],
)
def test_bad_tools_are_refused_with_the_cause(llm, options, cause):
    with pytest.raises(ValueError, match=cause):
        llm.submit(QUESTION, **options)


def test_a_reply_continues_the_last_message(llm):
    messages = [{"role": "user", "content": "Count to five."}, {"role": "assistant", "content": "One, two, three,"}]
    assert llm.generate(messages, continue_final_message=True, max_new_tokens=2).text.startswith(" four")


def test_thinking_is_moved_from_the_text_only_on_request(llm):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "<think>"}]
    assert llm.generate(messages, continue_final_message=True, max_new_tokens=5).reasoning == ""
    stream = llm.stream(messages, continue_final_message=True, max_new_tokens=5, parse_reasoning=True)
    assert "".join(stream) == stream.result().text == "" != stream.result().reasoning


@pytest.mark.parametrize("way", ["generate", "for", "async for"])
def test_an_async_tool_runs_under_a_running_loop_as_in_a_notebook(llm, way):
    async def set_timer(minutes: int) -> str:
        await asyncio.sleep(0.01)
        return "The timer is running."

    async def cell():
        if way == "generate":
            return chat.generate(QUESTION, **ONE_CALL).text
        stream = chat.stream(QUESTION, **ONE_CALL)
        return "".join(stream if way == "for" else [piece async for piece in stream])

    chat = llm.chat(tools=[set_timer], max_tool_rounds=1)
    assert asyncio.run(cell()) == chat.history[3]["content"] and chat.history[2]["content"] == "The timer is running."


@pytest.mark.parametrize(("end", "roles"), [("stop", ["user", "assistant", "tool"]), ("cancel", [])])
def test_a_turn_that_is_ended_while_its_tool_runs_gets_no_further_reply(llm, end, roles):
    def set_timer(minutes: int) -> str:
        getattr(stream, end)()
        return "The timer is running."

    chat = llm.chat(tools=[set_timer])
    stream = chat.stream(QUESTION, **ONE_CALL)
    assert list(stream) == [] and stream.result().status.name == end.upper()
    assert [message["role"] for message in chat.history] == roles
