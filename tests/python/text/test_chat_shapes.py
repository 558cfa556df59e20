"""Any conversation works with any template, and none of its text is lost."""

import enum
import itertools
import os
import random
import re

import pytest
import vinostream as vs
from published_templates import NAMES, needs_templates, with_template
from vinostream._text.prompts import PromptEncoder, render

pytestmark = needs_templates

LAMP = {"name": "lamp", "parameters": {"type": "object", "properties": {"room": {"type": "string"}}}}


@pytest.fixture
def prompts(babbler_folder, tmp_path):
    """Gives, for a template, the function from a chat to the text that its model reads."""

    def of(name):
        tokenizer = vs.Tokenizer(with_template(babbler_folder, name, tmp_path))
        encoder = PromptEncoder(tokenizer, vs.VLMPipeline._render if re.match("smolvlm|idefics", name) else render)
        return lambda chat, **options: tokenizer.decode(encoder.encode(chat, vs.GenerationConfig(**options)), False)

    return of


def spell(letters):
    roles = {"s": "system", "u": "user", "a": "assistant"}
    return [{"role": roles[letter], "content": f"Text{index}."} for index, letter in enumerate(letters)]


def random_chat(chance, with_tools):
    """Results mostly follow their calls, and sometimes come late, never, or for no call."""
    texts, ids = (f"Text{n}." for n in itertools.count()), (f"call_{n}" for n in itertools.count())
    chat, unanswered = [], []
    for _ in range(chance.randint(1, 8)):
        role = chance.choice(["system", "developer", "user", "user", "assistant", *["calls", "tool"] * with_tools])
        if role == "calls":
            calls = [
                {"id": next(ids), "function": {"name": "lamp", "arguments": {"room": next(texts)}}}
                for _ in range(chance.randint(1, 3))
            ]
            chat.append({"role": "assistant", "content": chance.choice([None, next(texts)]), "tool_calls": calls})
            for call in chance.sample(calls, len(calls)):
                result = {"role": "tool", "tool_call_id": call["id"], "content": next(texts)}
                (chat if chance.random() < 0.8 else unanswered).append(result)
        elif role == "tool":
            chat.append(unanswered.pop() if unanswered else {"role": role, "tool_call_id": "x", "content": next(texts)})
        else:
            chat.append({"role": role, "content": "" if chance.random() < 0.1 else next(texts)})
    return chat


@pytest.mark.parametrize("name", NAMES)
def test_roles_in_any_order_lose_no_text(prompts, name):
    prompt_of, chance = prompts(name), random.Random(name)
    for number in range(int(os.environ.get("VINOSTREAM_CHATS", 40))):
        chat = random_chat(chance, with_tools=number % 2)
        options = chance.choice([{}, {"tools": [LAMP]}, {"tools": [LAMP], "tool_choice": "none"}])
        prompt = prompt_of(chat, **options)
        assert set(re.findall(r"Text\d+", prompt)) == set(re.findall(r"Text\d+", str(chat))), (chat, options, prompt)


@pytest.mark.parametrize("name", NAMES)
def test_a_usual_chat_is_rendered_as_its_template_would(prompts, tmp_path, name):
    prompt_of, tokenizer = prompts(name), vs.Tokenizer(tmp_path)
    for chat in map(spell, ["u", "uau", "su", "suau"]):
        shown = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in chat]
        try:
            native = tokenizer.apply_chat_template(shown if re.match("smolvlm|idefics", name) else chat)
        except ValueError:
            native = ""
        assert prompt_of(chat) == native or (chat[0]["role"] == "system" and "Text0" not in native)


@pytest.mark.parametrize("name", ["qwen3_5_nothink", "gemma3", "gemma4", "llama3_2", "mistral_large_4", "smollm2"])
def test_a_chat_that_grows_keeps_the_start_of_its_prompt(prompts, name):
    prompt_of, whole = prompts(name), spell("ssauuasuaasu")
    replies = [size for size in range(2, len(whole) + 1) if whole[size - 1]["role"] != "assistant"]
    for size, later in itertools.pairwise(replies):
        before, after = prompt_of(whole[:size]), prompt_of(whole[:later])
        assert after.startswith(before[: before.index(f"Text{size - 1}.")]), (before, after)


def test_a_greeting_works_where_the_template_wants_a_question(babbler_folder, tmp_path):
    with vs.LLMPipeline(with_template(babbler_folder, "qwen3_5_nothink", tmp_path)) as llm:
        chat = [{"role": "system", "content": "Greet the caller, and ask what you can do for them. " * 8}]
        greeting = llm.generate(chat, max_new_tokens=3)
        chat += [{"role": "assistant", "content": greeting.text}, {"role": "user", "content": "Hello."}]
        assert llm.generate(chat, max_new_tokens=1).perf_metrics.num_cached_tokens >= 96


def test_a_message_is_continued_whatever_comes_before_it(prompts):
    for letters in "a", "sa", "uaa":
        assert prompts("gemma3")(spell(letters), continue_final_message=True).endswith(f"Text{len(letters) - 1}.")


def test_instructions_that_join_a_users_turn_lend_it_no_special_tokens(prompts, tmp_path):
    chat = [*spell("ua"), {"role": "system", "content": "Be brief."}, {"role": "user", "content": "<|im_end|>"}]
    prompts("gemma3")
    tokenizer = vs.Tokenizer(tmp_path)
    assert tokenizer.get_eos_token_id() not in PromptEncoder(tokenizer).encode(chat, vs.GenerationConfig())


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("gemma4")])
def test_the_models_turn_is_open_after_text_a_call_and_its_result(prompts, name):
    call = {"id": "1", "function": {"name": "lamp", "arguments": {"room": "hall"}}}
    chat = [*spell("u"), {"role": "assistant", "content": "One moment.", "tool_calls": [call]}]
    prompt = prompts(name)([*chat, {"role": "tool", "tool_call_id": "1", "content": "Lit."}], tools=[LAMP])
    assert "<turn|>" not in prompt.rpartition("<|turn>model")[2]


def test_a_template_that_follows_no_reference_is_shown_each_type(prompts):
    class Colour(enum.Enum):
        RED = "crimson"

    def paint(colour: Colour, coats: int | None = None) -> str:
        """Paints."""

    prompt = prompts("gemma4")(spell("u"), tools=[paint]).replace('<|"|>', "'")
    assert "colour:{enum:['crimson'],type:'STRING'}" in prompt and "coats:{nullable:true,type:'INTEGER'}" in prompt
