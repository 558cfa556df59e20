import pathlib

import pydantic
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scenarios import BRIEF, QUESTION, run

MODELS = ChatOpenAI(), ChatOpenAI(use_responses_api=True), ChatOpenAI(use_previous_response_id=True)


class Capital(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)


@tool
def set_timer(minutes: int, sounds: set[pathlib.Path] | None = None) -> str:
    """Starts a timer."""


async def replies_whole_and_streamed():
    for model in MODELS:
        chat = [SystemMessage(BRIEF), HumanMessage(QUESTION)]
        assert "Paris" in model.invoke(chat).text and "Paris" in "".join(piece.text for piece in model.stream(chat))


async def structured_output():
    for model in MODELS:
        assert "Paris" in model.with_structured_output(Capital).invoke(QUESTION).city


async def a_call_and_its_result():
    for model in MODELS:
        chat = [HumanMessage("Set a timer for 5 minutes.")]
        chat.append(model.bind_tools([set_timer], tool_choice="any", parallel_tool_calls=False).invoke(chat))
        [call] = chat[-1].tool_calls
        assert call["args"]["minutes"] == 5
        chat.append(ToolMessage("It is running.", tool_call_id=call["id"]))
        assert model.invoke(chat, max_tokens=20).text


run(["langchain-openai"], replies_whole_and_streamed, structured_output, a_call_and_its_result)
