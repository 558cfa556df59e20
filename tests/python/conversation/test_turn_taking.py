"""A voice agent whose recogniser and text model follow a script."""

import asyncio
import random
import threading

import pytest
import vinostream as vs
from actors import ENDLESS, GOES_ON, START, Ears, Recorded, Script, pause, stop, until
from babbler import wait_until

STORY = "Yes, the boat leaves at 9, and a ticket costs $3.50. Bring a **warm** coat."
CALL = vs.ToolCall("call_1", "switch", {"on": True})


@pytest.fixture(scope="module")
def story(tts):
    return list(tts.stream(STORY))


@pytest.fixture
def cast(babbler_folder, tts):
    agents = []

    def make(*replies, voice=tts, **options):
        llm = Script(babbler_folder, *replies)
        agents.append(vs.VoiceAgent(Ears(), llm, voice, **options))
        return agents[-1], llm

    yield make
    for agent in agents:
        agent.close()


def hear(agent, *events):
    for event in events:
        agent.feed(event)


def said(agent):
    return [message["content"] for message in agent.history]


def test_the_reply_starts_in_the_pause_and_is_let_out_when_the_turn_ends(cast):
    agent, llm = cast("Hello.", system="Be brief.")
    hear(agent, START, pause(" Hi."))
    wait_until(lambda: llm.streams and llm.streams[0].is_closed)
    assert said(agent) == ["Be brief."]
    hear(agent, stop(" Hi."))
    events = until(agent, "reply_ended")
    kinds = [event.type for event in events if event.type != "caption"]
    assert kinds[:4] == ["speech_started", "turn", "reply_started", "audio"]
    assert "".join(event.text for event in events if event.speech) == events[-1].text == "Hello."
    assert said(agent) == ["Be brief.", "Hi.", "Hello."] and len(llm.requests) == 1


def test_a_speaker_who_goes_on_leaves_no_trace_of_the_draft(cast, tts):
    def switch(on: bool) -> str:
        ran.append(on)

    ran = []
    agent, llm = cast(("Switching. ", CALL), ("Drafted, ", ENDLESS), "Fine.", tools=[switch])
    for count, text in enumerate([" Light on", " Light on, no"], 1):
        hear(agent, START if count == 1 else GOES_ON, pause(text))
        wait_until(lambda count=count: len(llm.streams) == count and llm.streams[-1].was_read)
    hear(agent, GOES_ON, stop(" Light on, no, leave it."))
    events = until(agent, "reply_ended")
    assert "".join(event.text for event in events if event.speech) == "Fine."
    assert said(agent) == ["Light on, no, leave it.", "Fine."] and ran == []
    assert llm.streams[1].is_closed
    wait_until(lambda: tts.get_metrics().requests == 0)


def test_over_100_interruptions_the_history_ends_at_the_last_word_that_was_played(cast, story):
    whole, seeded = vs.Speech.join(story), random.Random(17)
    agent, _ = cast(STORY, voice=Recorded(story), max_history_tokens=200)
    hear(agent, START)
    for turn in range(100):
        hear(agent, stop(f"Question {turn}."))
        until(agent, "reply_started")
        moment, read = seeded.uniform(0, whole.words[-1].end), 0
        ahead = min(moment + seeded.uniform(0, 3), whole.duration - 0.001)  # a player's buffer
        while read < ahead:
            read += next(agent).speech.duration
        agent.played(moment)
        hear(agent, START)
        cut = until(agent, "interrupted")[-1].text
        assert next(agent).type == "speech_started"
        heard = [word.text for word in whole.words if word.end <= moment]
        assert STORY.startswith(cut) and cut.split() == heard
        assert said(agent)[-1] == cut if heard else said(agent)[-1].endswith(f"Question {turn}.")
    assert len(agent.history) < 20 and agent.history[0]["role"] == "user"


def test_a_late_report_of_the_player_corrects_the_cut(cast, story):
    agent, _ = cast(STORY, voice=Recorded(story))
    words = vs.Speech.join(story).words
    agent.send("When?")
    until(agent, "reply_ended")
    agent.played(words[1].end)
    hear(agent, START)
    assert until(agent, "interrupted")[-1].text == "Yes, the"
    agent.played(words[2].end)
    assert said(agent) == ["When?", "Yes, the boat"]


def test_without_reports_what_was_read_counts_as_heard(cast, story):
    agent, _ = cast(STORY, voice=Recorded(story))
    agent.send("When?")
    until(agent, "reply_started")
    read = "".join(next(agent).text for _ in range(4))
    agent.send("Where?")
    assert next(agent).type == "interrupted"
    until(agent, "reply_ended")
    agent.send("Thanks.")
    assert next(agent).type == "reply_started"
    assert said(agent)[:5] == ["When?", read.rstrip(), "Where?", STORY, "Thanks."]


def test_after_a_sound_without_words_the_reply_goes_on(cast):
    agent, llm = cast("One, two, three.", " two, three.")
    agent.send("Count.")
    first = vs.Speech.join(event.speech for event in until(agent, "reply_ended") if event.speech).words[0]
    agent.played(first.end)
    hear(agent, START, stop())
    assert "turn" not in [event.type for event in until(agent, "reply_ended")]
    messages, options = llm.requests[-1]
    assert messages[-1]["content"] == "One," and options["continue_final_message"]
    assert said(agent) == ["Count.", "One, two, three."]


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


def test_a_tool_that_outlasts_an_interruption_keeps_its_result(cast):
    def switch(on: bool) -> str:
        assert release.wait(60)
        return "It is on."

    release = threading.Event()
    agent, _ = cast(CALL, "Noon.", tools=[switch])
    agent.send("Light!")
    until(agent, "tool_call")
    hear(agent, START, stop("The time?"))
    until(agent, "reply_ended")
    release.set()
    wait_until(lambda: said(agent)[:5] == ["Light!", "", "It is on.", "The time?", "Noon."])


def test_a_failed_reply_is_raised_and_the_agent_goes_on(cast):
    agent, _ = cast(RuntimeError("broken"), "Here.")
    agent.send("One.")
    with pytest.raises(RuntimeError, match="broken"):
        until(agent, "reply_ended")
    agent.send("Two.")
    until(agent, "reply_ended")
    assert said(agent) == ["One. Two.", "Here."]


def test_async_for_ends_after_the_reply_to_the_last_turn(cast):
    async def main():
        return [event async for event in agent]

    agent, _ = cast("Bye.")
    hear(agent, START, stop("Bye."))
    agent.finish()
    assert asyncio.run(main())[-1] == vs.VoiceEvent("reply_ended", "Bye.")


@pytest.mark.parametrize("how", ["close", "drop"])
def test_the_end_of_an_agent_frees_its_thread_and_its_requests(babbler_folder, tts, how):
    llm = Script(babbler_folder, ("Well, then ", ENDLESS))
    agent = vs.VoiceAgent(Ears(), llm, tts)
    agent.send("Talk.")
    until(agent, "audio")
    if how == "close":
        agent.played(0)
        agent.close()
        assert [event.type for event in agent] == ["interrupted"] and said(agent) == ["Talk."]
        with pytest.raises(vs.Error, match="closed"):
            agent.send("More.")
    del agent
    assert llm.streams[0].is_closed and "vinostream-agent" not in [thread.name for thread in threading.enumerate()]
    wait_until(lambda: tts.get_metrics().requests == 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tools": [{"name": "switch"}]}, "must be a function"),
        ({"voice": "en_US-ljspeech-medium"}, "tts must be an instance of Text2SpeechPipeline"),
        ({"voice_options": {"speed": 9}}, "speed"),
        ({"temperatur": 1}, "temperatur"),
        ({"max_history_tokens": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused_at_once(cast, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cast("", **options)
