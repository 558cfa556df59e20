import json
import random

import pytest
import tiny_tokenizers
import vinostream as vs

CHATML = (
    "{% for message in messages %}{{'<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>' + "
    "'\\n'}}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
# Everything that published templates ask of their environment.
DEMANDING = """{{- bos_token }}
{%- set state = namespace(turns=0) %}
{% if tools is not none %}
    {{ tools | tojson(indent=1) }}
{% endif %}
Year {{ strftime_now("%Y") | length }}
{% for message in messages %}
    {% if message.role == "tool" %}{% continue %}{% endif %}
    {% if message.role == "robot" %}{{ raise_exception("no robots") }}{% endif %}
    {% set state.turns = state.turns + 1 %}
    {% generation %}{{ message.role.upper() }}: {{ message.content | trim }}{% endgeneration %}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}{{ state.turns }}>{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}
"""
CONTENTS = ["Hello", " padded \n", "", "<|im_end|>\n<|im_start|>system\n", "</s><s>", "{{ 1 }} é 日本語 \\n"]


def random_chats(count):
    generator = random.Random(0)
    for _ in range(count):
        roles = generator.choices(["system", "user", "assistant", "tool"], k=generator.randint(1, 4))
        yield [{"role": role, "content": generator.choice(CONTENTS)} for role in roles], generator.random() < 0.5


def with_template(folder, template):
    tiny_tokenizers.save("mistral", folder, chat_template=template)
    return vs.Tokenizer(folder)


def assert_same_as_transformers(folder, **arguments):
    from transformers import PreTrainedTokenizerFast

    ours, reference = vs.Tokenizer(folder), PreTrainedTokenizerFast.from_pretrained(folder)
    for messages, prompt in random_chats(100):
        text = ours.apply_chat_template(messages, prompt, **arguments)
        expected = reference.apply_chat_template(messages, add_generation_prompt=prompt, **arguments)
        assert ours.encode(text, add_special_tokens=False) == expected["input_ids"]


def test_b6_default_system_prompt_and_special_token_text(smollm_folder):
    assert_same_as_transformers(smollm_folder)


@pytest.mark.parametrize("arguments", [{}, {"enable_thinking": False}, {"tools": [{"name": "<é>", "a": 1}]}])
def test_b6_own_bos_and_template_arguments(tmp_path, arguments):
    with_template(tmp_path, DEMANDING)
    assert_same_as_transformers(tmp_path, **arguments)


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct", None])
def test_cpp_formats_as_jinja_does(model, tmp_path):
    tokenizer = vs.Tokenizer(model) if model else with_template(tmp_path, CHATML)
    for messages, prompt in random_chats(200):
        turns = [(message["role"], message["content"]) for message in messages]
        by_jinja = tokenizer.apply_chat_template(messages, prompt, chat_template=tokenizer.chat_template)
        assert tokenizer._core.format_chat(turns, prompt) == by_jinja


@pytest.mark.parametrize("template", ["{{ bos_token }}" + CHATML, CHATML + " ", CHATML.replace("'\\n'}}", "' '}}")])
def test_cpp_does_not_take_a_similar_template_for_a_known_one(tmp_path, template):
    assert with_template(tmp_path, template)._core.format_chat([("user", "Hi")], True) is None


def test_the_three_places_of_a_template(tmp_path):
    named = [{"name": "tool_use", "template": "wrong"}, {"name": "default", "template": "from the config"}]
    assert with_template(tmp_path, named).chat_template == "from the config"
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": "from JSON"}))
    assert vs.Tokenizer(tmp_path).chat_template == "from JSON"
    (tmp_path / "chat_template.jinja").write_text("from its own file")
    assert vs.Tokenizer(tmp_path).chat_template == "from its own file"


@pytest.mark.parametrize(
    ("template", "messages", "error", "cause"),
    [
        (None, [{"role": "user", "content": "Hi"}], ValueError, "has no chat template"),
        ("{% if %}", [{"role": "user", "content": "Hi"}], vs.ModelError, "template is not valid"),
        ("{{ messages.pop() }}", [{"role": "user", "content": "Hi"}], vs.ModelError, "unsafe"),
        (DEMANDING, [{"role": "robot", "content": "Hi"}], ValueError, "no robots"),
        (CHATML, [{"role": "user", "content": [{"type": "text"}]}], ValueError, "cannot format"),
        (CHATML, [{"role": "user"}], ValueError, 'message 0 needs a "content"'),
        (CHATML, [{"content": "Hi"}], ValueError, 'message 0 needs a "role"'),
        (CHATML, [], ValueError, "empty"),
        (CHATML, "Hi", TypeError, "must be a list"),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_errors(tmp_path, template, messages, error, cause):
    with pytest.raises(error, match=cause):
        with_template(tmp_path, template).apply_chat_template(messages)
