import pytest
import vinostream as vs
from babbler import ENDLESS

SHORT = {"max_new_tokens": 12}


@pytest.fixture(scope="module")
def llm(babbler_folder):
    with vs.LLMPipeline(babbler_folder) as pipeline:
        yield pipeline


def test_keep_acts_on_the_turn_that_was_interrupted_or_refuses(llm):
    chat = llm.chat()
    earlier = chat.generate("first", **SHORT).text
    for _ in chat.stream("second", **ENDLESS):
        break
    chat.keep("")
    with pytest.raises(ZeroDivisionError):
        chat.generate("third", streamer=lambda piece: 1 / 0, **SHORT)
    with pytest.raises(ValueError, match="last turn has no reply"):
        chat.keep("")
    stream = chat.stream("fourth", **ENDLESS)
    heard, _ = next(stream), next(stream)
    chat.keep(heard)
    assert [message["content"] for message in chat.history] == ["first", earlier, "second", "", "fourth", heard]


def test_the_history_may_be_edited_between_turns(llm):
    chat = llm.chat()
    first = chat.generate("x", **SHORT)
    chat.history.clear()
    assert chat.generate("x", **SHORT) == first
    chat.history[0] |= {"content": "y", "name": "Ada"}
    expected = llm.generate([*chat.history, {"role": "user", "content": "z"}], **SHORT)
    assert chat.generate("z", **SHORT) == expected
    assert (len(chat.history), chat.history[0]) == (4, {"role": "user", "content": "y", "name": "Ada"})
    chat.history = []
    assert chat.generate("x", **SHORT) == first
