"""Chat and plain completions, through the official client."""

import base64
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import vinostream as vs
from PIL import Image, ImageDraw
from serving import eventually, serving

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client on plain completions

QUESTION = [{"role": "user", "content": "Why is the sky blue?"}]


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


@pytest.fixture
def chat(server):
    def create(messages=QUESTION, **options):
        options = options if "max_completion_tokens" in options else {"max_tokens": 12} | options
        return server.client.chat.completions.create(**{"model": "gpt-4o-mini", "messages": messages} | options)

    return create


@pytest.fixture
def complete(server):
    return lambda prompt, **options: server.client.completions.create(model="", prompt=prompt, max_tokens=6, **options)


def text_of(reply):
    return reply.choices[0].message.content


def streamed_text(chunks, index=0):
    return "".join(c.delta.content or "" for chunk in chunks for c in chunk.choices if c.index == index)


def test_a_reply_is_the_librarys(chat, llm, smollm_folder):
    reply, expected = chat(), llm.generate(QUESTION, max_new_tokens=12)
    assert (text_of(reply), reply.choices[0].finish_reason) == (expected.text, "length")
    assert (reply.object, reply.model) == ("chat.completion", str(smollm_folder))
    prompt_tokens = expected.perf_metrics.num_input_tokens
    usage = reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (prompt_tokens, 12, prompt_tokens + 12)


def test_the_end_token_finishes_with_stop(chat):
    assert chat([{"role": "user", "content": "Hi"}], max_tokens=200).choices[0].finish_reason == "stop"


def test_a_stream_joins_to_the_reply(chat):
    chunks = list(chat(stream=True))
    assert streamed_text(chunks) == text_of(chat())
    assert chunks[0].choices[0].delta.role == "assistant"
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["length"]
    assert len({chunk.id for chunk in chunks}) == 1


def test_a_stream_ends_with_the_done_line(server):
    response = server.fetch("POST", "/v1/chat/completions", {"messages": QUESTION, "max_tokens": 1, "stream": True})
    assert response.getheader("Content-Type").startswith("text/event-stream")
    assert response.text.endswith("\n\ndata: [DONE]\n\n")


def test_w5_usage_in_a_stream_only_on_request(chat):
    assert all(chunk.usage is None for chunk in chat(stream=True))
    *chunks, last = chat(stream=True, stream_options={"include_usage": True})
    assert all(chunk.usage is None for chunk in chunks)
    assert (last.choices, last.usage.completion_tokens) == ([], 12)


def test_w5_content_parts_and_both_names_of_the_token_limit(chat):
    parts = [{"role": "user", "content": [{"type": "text", "text": QUESTION[0]["content"]}]}]
    assert text_of(chat(parts, max_completion_tokens=5)) == text_of(chat(max_tokens=5))


def test_developer_is_the_system_role(chat):
    developer, system = (
        chat([{"role": role, "content": "Be brief."}, *QUESTION], logprobs=True) for role in ("developer", "system")
    )
    assert (developer.usage.prompt_tokens, developer.choices) == (system.usage.prompt_tokens, system.choices)


@pytest.mark.parametrize("as_list", [False, True])
def test_w5_stop_is_a_string_or_a_list(chat, as_list):
    whole = text_of(chat())
    ending = whole[17:24]
    stop = ["never said", ending] if as_list else ending
    reply = chat(stop=stop)
    assert (text_of(reply), reply.choices[0].finish_reason) == (whole[: whole.index(ending)], "stop")
    assert streamed_text(chat(stop=stop, stream=True)) == text_of(reply)


def test_a_seed_repeats_n_different_choices(chat):
    options = {"n": 3, "temperature": 1.5, "seed": 7}
    reply, chunks = chat(**options), list(chat(stream=True, **options))
    texts = [choice.message.content for choice in reply.choices]
    assert [choice.index for choice in reply.choices] == [0, 1, 2]
    assert len(set(texts)) == 3
    assert [streamed_text(chunks, index) for index in range(3)] == texts
    assert sorted(c.index for chunk in chunks for c in chunk.choices if c.finish_reason) == [0, 1, 2]
    assert text_of(chat(**options | {"seed": 8})) != texts[0]


def test_greedy_choices_are_alike_and_share_their_prompt(chat):
    one, two = chat(temperature=0, top_p=0.5), chat(n=2, temperature=0)
    assert [choice.message.content for choice in two.choices] == [text_of(one)] * 2
    assert (two.usage.prompt_tokens, two.usage.completion_tokens) == (one.usage.prompt_tokens, 24)


def test_logprobs_list_every_token_and_its_bytes(chat, llm):
    messages = [{"role": "user", "content": "Repeat this: 日本語🙂"}]
    options = {"logprobs": True, "top_logprobs": 3}
    reply = chat(messages, **options)
    entries = reply.choices[0].logprobs.content
    assert [entry.logprob for entry in entries] == pytest.approx(llm.generate(messages, max_new_tokens=12).log_probs)
    assert b"".join(bytes(entry.bytes) for entry in entries).decode(errors="replace") == text_of(reply)
    for entry in entries:
        assert len(entry.top_logprobs) == 3
        assert entry.top_logprobs[0].bytes == entry.bytes
        assert sum(math.exp(likely.logprob) for likely in entry.top_logprobs) <= 1.001
    choices = [chunk.choices[0] for chunk in chat(messages, stream=True, **options)]
    assert [entry for choice in choices if choice.logprobs for entry in choice.logprobs.content] == entries


def test_our_options_pass_as_extra_fields(chat, llm):
    for options in {"repetition_penalty": 1.8}, {"num_beams": 2}:
        assert text_of(chat(extra_body=options)) == llm.generate(QUESTION, max_new_tokens=12, **options).text


def test_logit_bias(chat, llm):
    (token,) = llm.get_tokenizer().encode(" cat")
    assert text_of(chat(logit_bias={str(token): 100}, max_tokens=2)) == " cat cat"


def test_fields_that_ask_for_nothing_are_accepted(chat):
    options = {"tools": [], "tool_choice": "none", "response_format": {"type": "text"}, "user": "u", "stop": None}
    assert text_of(chat(**options)) == text_of(chat())


TOOL = {"type": "function", "function": {"name": "f"}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [TOOL, TOOL]}, "tools"),
        ({"response_format": {"type": "json_schema"}}, "json_schema"),
        ({"response_format": {"type": "yaml"}}, "response_format"),
        ({"messages": [{"role": "narrator", "content": "3"}]}, "role"),
        ({"messages": [{"role": "user", "content": [PICTURE]}]}, "reads no pictures"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "messages.0.content.0.type"),
        ({"messages": [{"role": "user"}]}, "content"),
        ({"messages": []}, "messages"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": -0.5}, "top_p"),
        ({"temperature": 0, "top_p": 7}, "top_p"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": "many"}, "max_tokens"),
        ({"max_tokens": 10**30}, "max_new_tokens"),
        ({"n": 1000}, "limit"),
        ({"num_beams": 1000}, "limit"),
        ({"num_beams": "two"}, "num_beams"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"999999": 1}}, "logit_bias"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}, "template"),
    ],
)
def test_w4_what_cannot_be_done_is_a_400_that_says_so(chat, fields, named):
    with pytest.raises(openai.BadRequestError) as caught:
        chat(stream=True, extra_body=fields)
    assert named in caught.value.body["message"]
    assert caught.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b"[" * 5000, rb'{"prompt": "\ud800"}', b'{"prompt": "a", "temperature": NaN}']
)
def test_w4_a_malformed_body_is_a_400(server, body):
    response = server.fetch("POST", "/v1/completions", body)
    assert response.status == 400
    assert json.loads(response.text)["error"].keys() == {"message", "type", "param", "code"}


@pytest.mark.parametrize(("method", "path", "status"), [("GET", "/v1/nothing", 404), ("GET", "/v1/completions", 405)])
def test_w4_routing_errors_have_the_envelope(server, method, path, status):
    response = server.fetch(method, path)
    assert (response.status, list(json.loads(response.text))) == (status, ["error"])


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_beyond_the_context(chat, stream):
    with pytest.raises(openai.BadRequestError, match="8192") as caught:
        chat([{"role": "user", "content": "word " * 9000}], stream=stream)
    assert caught.value.code == "context_length_exceeded"


def test_more_messages_than_the_context_has_tokens_are_not_rendered(chat):
    with pytest.raises(openai.BadRequestError, match=r"8193 messages.*8192 tokens") as caught:
        chat([{"role": "user", "content": ""}] * 8193)
    assert caught.value.code == "context_length_exceeded"


def test_a_request_cannot_name_a_model_to_load(server, chat, smollm_folder, whisper_folder):
    assert [model.id for model in server.client.models.list()] == [str(smollm_folder), str(whisper_folder)]
    assert server.client.models.retrieve(smollm_folder.name).id == smollm_folder.name
    for name in "openai-community/gpt2", str(whisper_folder), "whisper-1":
        with pytest.raises(openai.NotFoundError) as caught:
            chat(model=name)
        assert caught.value.code == "model_not_found"


def test_a_completion_has_no_chat_template(complete, llm):
    prompt = "The capital of France is"
    expected = llm.generate(prompt, max_new_tokens=6, apply_chat_template=False).text
    assert complete(prompt).choices[0].text == expected
    assert complete(llm.get_tokenizer().encode(prompt)).choices[0].text == expected
    assert complete(prompt, echo=True).choices[0].text == prompt + expected
    assert "".join(chunk.choices[0].text for chunk in complete(prompt, stream=True, echo=True)) == prompt + expected


def test_several_prompts_give_choices_prompt_by_prompt(complete):
    prompts = ["One, two,", "Monday, Tuesday,"]
    first, second = (complete(prompt).choices[0].text for prompt in prompts)
    choices = complete(prompts, n=2, temperature=0).choices
    assert [(choice.index, choice.text) for choice in choices] == list(enumerate([first, first, second, second]))


def test_logprobs_of_a_completion(complete):
    choice = complete("One, two,", logprobs=2).choices[0]
    tokens = choice.logprobs.tokens
    assert "".join(tokens) == choice.text
    assert choice.logprobs.text_offset == [len("".join(tokens[:i])) for i in range(6)]
    assert [max(likely.values()) for likely in choice.logprobs.top_logprobs] == choice.logprobs.token_logprobs


@pytest.mark.parametrize("prompt", ["", [], [10**6], [-1], ["fine", ""]])
def test_a_bad_prompt_leaves_nothing_running(server, prompt):
    assert server.fetch("POST", "/v1/completions", {"prompt": prompt, "ignore_eos": True}).status == 400
    eventually(server.is_idle)


def test_concurrent_clients_get_what_they_would_alone(chat, llm):
    chats = [[{"role": "user", "content": f"Name {count} fruits."}] for count in range(2, 10)]
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda messages: streamed_text(chat(messages, stream=True)), chats))
    assert texts == [result.text for result in llm.generate(chats, max_new_tokens=12)]


def test_pictures_come_as_data_addresses_and_nothing_else(download, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in download("HuggingFaceTB/SmolVLM-256M-Instruct").iterdir():
        if path.name == "preprocessor_config.json":  # one tile, not seventeen
            (folder / path.name).write_text(json.dumps(json.loads(path.read_text()) | {"size": {"longest_edge": 512}}))
        else:
            (folder / path.name).symlink_to(path)
    picture, png = Image.new("RGB", (400, 300), "white"), io.BytesIO()
    ImageDraw.Draw(picture).ellipse((100, 50, 300, 250), fill="red")
    picture.save(png, "png")
    picture.save(tmp_path / "red.png")
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"

    with serving("--llm", folder, "--max-pictures", 1) as seeing:

        def ask(*urls):
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            messages = [{"role": "user", "content": [*parts, {"type": "text", "text": "What colour is this?"}]}]
            return text_of(seeing.client.chat.completions.create(model="model", messages=messages, max_tokens=12))

        assert "red" in ask(address).lower()
        for urls, named in [
            ([str(tmp_path / "red.png")], "nothing is fetched"),
            ([f"{seeing.url}/page/icon.svg"], "nothing is fetched"),
            (["data:image/png;base64,A"], "base64"),
            (["data:image/png;base64,AAAA"], "picture|image"),
            ([address] * 2, "limit"),
        ]:
            with pytest.raises(openai.BadRequestError, match=named):
                ask(*urls)
