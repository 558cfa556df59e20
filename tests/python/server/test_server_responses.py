"""The Responses API: what it remembers, and its WebSocket."""

import json
import time

import openai
import pytest
from serving import eventually, serving
from websockets.sync.client import connect

SHORT = {"model": "gpt-4.1", "max_output_tokens": 12, "temperature": 0}
NAME, ASK = "My name is Ada.", "What is my name?"


def user(text):
    return {"role": "user", "content": text}


def is_forgotten(server, id):
    try:
        server.client.responses.create(input=ASK, previous_response_id=id, store=False, **SHORT)
    except openai.BadRequestError as error:
        assert (error.code, error.param) == ("previous_response_not_found", "previous_response_id")
        return True
    return False


def test_a_previous_response_stands_for_its_history_but_not_for_its_instructions(server):
    create = server.client.responses.create
    first = create(input=NAME, instructions="Speak like a pirate. " * 5, **SHORT)
    second = create(input=ASK, previous_response_id=first.id, **SHORT)
    whole = create(input=[user(NAME), *first.output, user(ASK)], **SHORT)
    by_reference = create(input=[user(NAME), {"type": "item_reference", "id": first.output[0].id}, user(ASK)], **SHORT)
    assert second.output_text == whole.output_text and second.previous_response_id == first.id
    assert second.usage.input_tokens == whole.usage.input_tokens == by_reference.usage.input_tokens


def test_a_stored_response_can_be_read_and_deleted(server):
    responses = server.client.responses
    with responses.stream(input=NAME, **SHORT) as stream:
        id = next(iter(stream)).response.id
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    assert responses.retrieve(id).output_text == text and not is_forgotten(server, id)
    responses.delete(id)
    assert is_forgotten(server, id)
    with pytest.raises(openai.NotFoundError):
        responses.retrieve(id)


def test_a_response_that_asks_not_to_be_stored_is_not(server):
    assert is_forgotten(server, server.client.responses.create(input=NAME, store=False, **SHORT).id)


def test_the_store_forgets_the_oldest_when_it_is_full_and_any_when_its_time_is_up(babbler_folder):
    with serving("--llm", babbler_folder, "--max-stored-mb", 0.01, "--store-timeout", 4) as server:
        start = time.monotonic()
        ids = [server.client.responses.create(input="word " * 500, **SHORT).id for _ in range(4)]
        assert is_forgotten(server, ids[0]) and not is_forgotten(server, ids[-1])
        eventually(lambda: is_forgotten(server, ids[-1]))
        assert time.monotonic() - start > 4


def test_truncation_drops_the_oldest_turns_and_keeps_the_prefix_cache(babbler_folder):
    with serving("--llm", babbler_folder, "--cache-size", 0.0005) as server:
        chat, cached = [{"role": "system", "content": "Be brief."}], []
        for turn in range(80):
            chat += [user(f"Question {turn}: " + "why " * 20), {"role": "assistant", "content": "Because."}]
            usage = server.client.responses.create(input=chat[:-1], truncation="auto", **SHORT).usage
            cached.append(usage.input_tokens_details.cached_tokens / usage.input_tokens)
        assert sum(share > 0.5 for share in cached[-20:]) >= 14 and usage.input_tokens > 300
        with pytest.raises(openai.BadRequestError, match="needs room"):
            server.client.responses.create(input=chat[:-1], **SHORT)


def exchange(socket, *requests):
    """Gives the last event of each, in the order in which they end."""
    for request in requests:
        socket.send(json.dumps({"type": "response.create", **SHORT, **request}))
    ends, events = ("response.completed", "response.incomplete", "error"), map(json.loads, socket)
    return [next(event for event in events if event["type"] in ends) for _ in requests]


def test_a_socket_remembers_what_is_not_stored_and_shares_it_with_nobody(server):
    with connect(server.realtime_url.replace("realtime", "responses")) as socket:
        [first] = exchange(socket, {"input": NAME, "store": False, "generate": False})
        id = first["response"]["id"]
        assert first["type"] == "response.completed" and first["response"]["output"] == []
        [second] = exchange(socket, {"input": ASK, "previous_response_id": id, "stream_id": "b"})
        assert second["stream_id"] == "b" and is_forgotten(server, id)
        assert second["response"]["usage"]["input_tokens"] > first["response"]["usage"]["input_tokens"] + 4


def test_a_socket_serves_each_lane_in_turn_and_outlives_an_error(server):
    long = {"input": "Count.", "max_output_tokens": 150, "ignore_eos": True, "stream_id": "a"}
    with connect(server.realtime_url.replace("realtime", "responses")) as socket:
        ends = exchange(socket, long, {"input": ASK, "stream_id": "a"}, {"input": ASK, "stream_id": "b"})
        assert [end["stream_id"] for end in ends] == ["b", "a", "a"]
        assert ends[1]["response"]["usage"]["output_tokens"] == 150
        [error] = exchange(socket, {"input": ASK, "previous_response_id": "resp_gone", "stream_id": "a"})
        assert (error["status"], error["error"]["code"], error["stream_id"]) == (
            400,
            "previous_response_not_found",
            "a",
        )
        assert exchange(socket, {"type": "response.steer"})[0]["error"]["param"] == "type"
        socket.send(json.dumps({"type": "response.create", **long, "max_output_tokens": 4000}))
        socket.recv()
    eventually(server.is_idle, 10)
