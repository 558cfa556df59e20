"""Tools and structured replies through OpenAI's own clients."""

import asyncio
import json

import openai
import pydantic
import pytest
from serving import serving

MODEL = "gpt-4o"
ASK = [{"role": "user", "content": "What is the weather in Paris?"}]
WEATHER = {
    "name": "get_weather",
    "description": "Gives the weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string", "maxLength": 20}},
        "required": ["city"],
    },
}
# The client's streaming helper takes only strict tools.
CHAT_TOOLS = [{"type": "function", "function": WEATHER | {"strict": True}}]
RESPONSE_TOOLS = [{"type": "function", **WEATHER}]
FORECAST = "17 degrees and sunny"


class Capital(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)


@pytest.fixture(scope="module")
def large(download):
    with serving("--llm", download("HuggingFaceTB/SmolLM2-1.7B-Instruct")) as running:
        yield running


def complete(client, streamed, **request):
    if not streamed:
        return client.chat.completions.create(model=MODEL, temperature=0, **request).choices[0]
    with client.chat.completions.stream(model=MODEL, temperature=0, **request) as stream:
        return stream.get_final_completion().choices[0]


def respond(client, streamed, **request):
    if not streamed:
        return client.responses.create(model=MODEL, temperature=0, **request)
    with client.responses.stream(model=MODEL, temperature=0, **request) as stream:
        return stream.get_final_response()


@pytest.mark.parametrize("streamed", [False, True])
def test_a_required_call_comes_as_tool_calls(server, streamed):
    choice = complete(
        server.client, streamed, messages=ASK, tools=CHAT_TOOLS, tool_choice="required", parallel_tool_calls=False
    )
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "get_weather") and not choice.message.content
    assert set(json.loads(call.function.arguments)) == {"city"}


def test_parse_gives_an_instance_on_both_routes(server):
    question = "Name the capital of France as JSON."
    messages = [{"role": "user", "content": question}]
    chat = server.client.chat.completions.parse(model=MODEL, messages=messages, response_format=Capital, temperature=0)
    response = server.client.responses.parse(model=MODEL, input=question, text_format=Capital, temperature=0)
    assert chat.choices[0].message.parsed == response.output_parsed == Capital(city="Paris")


@pytest.mark.parametrize("streamed", [False, True])
def test_a_response_has_the_text_of_a_chat_completion(server, streamed):
    question = "What is the capital of France?"
    expected = complete(server.client, False, messages=[{"role": "user", "content": question}]).message.content
    response = respond(server.client, streamed, input=question)
    assert (response.output_text, response.status) == (expected, "completed") and response.usage.output_tokens > 0


def test_a_bad_schema_is_a_400_that_names_the_cause(server):
    format = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "integr"}}}
    with pytest.raises(openai.BadRequestError, match="integr"):
        server.client.chat.completions.create(model=MODEL, messages=ASK, response_format=format)


@pytest.mark.large
@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_its_result_and_the_answer(large, streamed):
    message = complete(large.client, streamed, messages=ASK, tools=CHAT_TOOLS).message
    [call] = message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Paris"}
    result = {"role": "tool", "tool_call_id": call.id, "content": FORECAST}
    answer = complete(large.client, streamed, messages=[*ASK, message, result], tools=CHAT_TOOLS)
    assert answer.finish_reason == "stop" and "17" in answer.message.content


@pytest.mark.large
@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_its_result_and_the_answer_as_responses(large, streamed):
    [call] = respond(large.client, streamed, input=ASK, tools=RESPONSE_TOOLS).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": FORECAST}
    assert "17" in respond(large.client, streamed, input=[*ASK, call, result], tools=RESPONSE_TOOLS).output_text


@pytest.mark.large
def test_an_agent_library_completes_a_tool_loop(large):
    import agents

    agents.set_tracing_disabled(True)
    asked = []

    @agents.function_tool
    def get_weather(city: str) -> str:
        """Gives the weather in a city."""
        asked.append(city)
        return FORECAST

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{large.url}/v1", api_key="none") as client:
            model, settings = agents.OpenAIResponsesModel(MODEL, client), agents.ModelSettings(temperature=0)
            agent = agents.Agent(name="assistant", model=model, model_settings=settings, tools=[get_weather])
            return await agents.Runner.run(agent, ASK[0]["content"])

    assert "17" in asyncio.run(run()).final_output and asked == ["Paris"]
