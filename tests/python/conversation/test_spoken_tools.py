"""A voice agent's tools, which are slow, fail and have side effects."""

import threading

import pytest
import vinostream as vs
from actors import START, hear, kinds, pause, said, stop, until
from babbler import wait_until

CALL = vs.ToolCall("call_1", "switch", {"on": True})
AGAIN = vs.ToolCall("call_2", "switch", {"on": True})


@pytest.fixture
def switch():
    def switch(on: bool) -> str:
        switch.runs += 1
        assert switch.release.wait(60)
        return "It is on."

    switch.runs, switch.release = 0, threading.Event()
    yield switch
    switch.release.set()


def spoken(events):
    return "".join(event.text for event in events if event.speech).strip()


def test_a_tool_runs_after_the_turn_and_its_result_is_spoken(cast):
    def switch(on: bool) -> str:
        """Switches the light."""
        return "It is on." if on else "It is off."

    agent, llm = cast(("Wait.", CALL), "Done.", tools=[switch])
    hear(agent, START, pause(" Light!"), stop(" Light!"))
    events = until(agent, "reply_ended")
    assert [event.tool_call for event in events if event.tool_call] == [CALL] and events[-1].text == "Wait. Done."
    assert said(agent) == ["Light!", "Wait.", "It is on.", "Done."]
    assert llm.requests[1][0] == agent.history[:3] and agent.history[2]["tool_call_id"] == "call_1"


def test_a_failing_tool_is_told_to_the_model_and_rounds_are_limited(cast):
    async def switch(on: bool) -> str:
        raise OSError("no power")

    agent, llm = cast(CALL, vs.ToolCall("call_2", "switch", {"on": False}), "Sorry.", tools=[switch], max_tool_rounds=2)
    agent.send("Light!")
    until(agent, "reply_ended")
    assert [options.get("tool_choice", "auto") for _, options in llm.requests] == ["auto", "auto", "none"]
    assert "no power" in agent.history[2]["content"]


def test_a_slow_tool_gets_the_holding_phrase_runs_once_and_is_confirmed(cast, switch):
    agent, llm = cast(CALL, AGAIN, "I am here.", "Done.", tools=[switch])
    agent.send("Light!")
    wait_until(lambda: "One moment." in said(agent))
    until(agent, "audio")
    hear(agent, START, stop("Are you still there?"))
    until(agent, "turn")
    assert spoken(until(agent, "reply_ended")) == "I am here."
    messages, options = llm.requests[-1]
    assert messages[-2]["content"] == "The tool is still running." and options["tool_choice"] == "none"
    switch.release.set()
    assert spoken(until(agent, "reply_ended")) == "Done."
    assert llm.requests[-1][0][-1]["content"] == "It is on." and switch.runs == 1


def test_a_result_waits_until_the_user_has_finished(cast, switch):
    agent, _ = cast(CALL, "Done, and it is noon.", tools=[switch], holding_phrase=None)
    agent.send("Light!")
    until(agent, "tool_call")
    hear(agent, START, pause("What is the"))
    until(agent, "caption")
    switch.release.set()
    wait_until(lambda: "It is on." in said(agent))
    hear(agent, stop("What is the time?"))
    agent.finish()
    assert kinds(agent) == ["turn", "reply_started", "reply_ended"]
    assert said(agent) == ["Light!", "", "It is on.", "What is the time?", "Done, and it is noon."]


@pytest.mark.parametrize(("next_turn", "runs"), [("Okay, thanks.", 1), ("Once more.", 2)])
def test_a_call_is_repeated_only_if_the_user_asks_again(cast, switch, next_turn, runs):
    switch.release.set()
    agent, _ = cast(CALL, AGAIN, "Done.", vs.ToolCall("call_3", "switch", {"on": True}), "Fine.", tools=[switch])
    agent.send("Light!")
    assert spoken(until(agent, "reply_ended")) == "Done." and switch.runs == 1
    agent.send(next_turn)
    assert spoken(until(agent, "reply_ended")) == "Fine." and switch.runs == runs


def test_a_timeout_is_reported_and_so_is_the_result_that_comes_after_it(cast, switch):
    agent, llm = cast(CALL, "It is slow.", "Now it is on.", tools=[switch], tool_timeout=0.05)
    agent.send("Light!")
    assert spoken(until(agent, "reply_ended")) == "It is slow."
    assert "has not finished after 0.05 seconds" in llm.requests[-1][0][-1]["content"]
    switch.release.set()
    assert spoken(until(agent, "reply_ended")) == "Now it is on."
    assert llm.requests[-1][0][-1]["content"] == "It is on."


def test_after_the_close_the_history_has_the_calls_that_ran_and_their_results(cast, switch):
    agent, _ = cast((CALL, vs.ToolCall("call_2", "switch", {"on": False})), tools=[switch])
    agent.send("Light!")
    until(agent, "tool_call")
    agent.close()
    switch.release.set()
    wait_until(lambda: said(agent) == ["Light!", "", "It is on."])
