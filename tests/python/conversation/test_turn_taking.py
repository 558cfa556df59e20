"""A voice agent whose recogniser and text model follow a script."""

import asyncio
import random
import threading

import pytest
import vinostream as vs
from actors import ENDLESS, GOES_ON, START, Ears, Recorded, Script, hear, kinds, pause, said, stop, until
from babbler import wait_until

STORY = "Yes, the boat leaves at 9, and a ticket costs $3.50. Bring a **warm** coat."
CALL = vs.ToolCall("call_1", "switch", {"on": True})


@pytest.fixture(scope="module")
def story(tts):
    return list(tts.stream(STORY))


def test_the_reply_starts_in_the_pause_and_is_let_out_when_the_turn_ends(cast):
    agent, llm = cast("Hello.", system="Be brief.")
    hear(agent, START, pause(" Hi."))
    wait_until(lambda: llm.streams and llm.streams[0].is_closed)
    assert said(agent) == ["Be brief."]
    hear(agent, stop(" Hi."))
    events = until(agent, "reply_ended")
    assert kinds(events) == ["speech_started", "turn", "reply_started", "reply_ended"]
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


@pytest.mark.parametrize("sound", ["", " Okay.", " Mm-hmm.", " Yeah, right.", " Uh-huh, I see."])
def test_after_a_noise_or_a_listeners_word_the_reply_goes_on_from_where_it_was(cast, story, sound):
    agent, llm = cast(STORY, voice=Recorded(story))
    whole = vs.Speech.join(story)
    agent.send("When?")
    until(agent, "reply_ended")
    agent.played(whole.words[2].end + 0.01)
    hear(agent, START, stop(sound))
    events = until(agent, "reply_ended")
    assert kinds(events) == ["interrupted", "speech_started", "resumed", "reply_started", "reply_ended"]
    rest = vs.Speech.join(event.speech for event in events if event.speech)
    assert events[0].text + rest.text == STORY == events[-1].text
    assert rest.duration == pytest.approx(whole.duration - whole.words[2].end, abs=0.001)
    assert said(agent) == ["When?", STORY] and len(llm.requests) == 1

    agent.played(whole.words[4].end - whole.words[2].end + 0.01)  # the player counts anew
    agent.send("Stop.")
    assert until(agent, "interrupted")[-1].text == "Yes, the boat leaves at"


@pytest.mark.parametrize(
    ("reply", "heard", "sound"),
    [
        (STORY, 1, "Stop."),
        (STORY, 1, "No."),
        (STORY, 1, "Okay, but why?"),
        (STORY, 60, "Okay."),
        ("Shall I book it? It leaves at nine from the north pier.", 1, "Yes."),
    ],
)
def test_a_stop_an_answer_and_a_word_after_the_reply_are_turns(cast, reply, heard, sound):
    agent, _ = cast(reply, "Fine.")
    agent.send("When?")
    until(agent, "reply_ended")
    agent.played(heard)
    hear(agent, START, stop(sound))
    assert "resumed" not in kinds(until(agent, "reply_ended"))
    assert said(agent)[-2:] == [sound, "Fine."]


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
        ({"tool_timeout": 0}, "tool_timeout must be above 0"),
        ({"holding_phrase": True}, "holding_phrase must be a str"),
    ],
)
def test_bad_options_are_refused_at_once(cast, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cast("", **options)
