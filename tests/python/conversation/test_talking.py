"""A voice agent on real models and real sound."""

import subprocess
import sys

import numpy as np
import pytest
import vinostream as vs
from actors import Recorded, Room, Script, kinds, said, until
from recordings import RATE, click, cough, noise, samples_of, silence, weather, words_of

GREETING = weather()[: 3 * RATE]
STORY = "The old man walked down to the river, and there he found a small red boat with two long oars."


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.ASRPipeline(whisper_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def story(tts):
    return list(tts.stream(STORY))


@pytest.fixture
def teller(asr, babbler_folder, story):
    with vs.VoiceAgent(asr, Script(babbler_folder, STORY), Recorded(story), language="en") as agent:
        yield agent


def test_a_spoken_turn_gets_the_spoken_reply_that_a_chat_would_write(asr, smollm_folder, tts):
    llm, options = vs.LLMPipeline(smollm_folder), {"max_new_tokens": 12, "do_sample": False}
    with vs.VoiceAgent(asr, llm, tts, "Be brief.", **options) as agent:
        agent.feed((np.concatenate([GREETING, silence(1)]) * 32767).astype("<i2").tobytes())
        speech = vs.Speech.join(event.speech for event in until(agent, "reply_ended") if event.speech)
        _, question, reply = agent.history
    assert words_of(question["content"]) == words_of("Good morning and welcome to the coast")
    assert reply["content"] == speech.text == llm.chat("Be brief.").generate(question["content"], **options).text


def test_speech_cuts_the_history_to_what_a_recogniser_hears_and_a_cough_does_not(teller, asr, story):
    whole = vs.Speech.join(story)
    teller.send("A story.")
    for moment in np.random.default_rng(3).uniform(1.5, whole.duration - 0.5, 3):
        until(teller, "reply_ended")
        teller.played(0.1)
        sounds = np.concatenate([silence(1), cough(int(moment * 9)), silence(0.7), click(), silence(0.7)])
        teller.feed(sounds + noise(len(sounds) / RATE, 1e-3))
        teller.played(moment)
        teller.feed(np.concatenate([GREETING, silence(1)]) + noise(4, 1e-3))
        events = until(teller, "turn")
        assert [event.type for event in events if event.type != "caption"] == ["interrupted", "speech_started", "turn"]
        kept = events[0].text
        heard = asr.generate(whole.samples[: int(moment * whole.sample_rate)], sample_rate=whole.sample_rate).text
        assert STORY.startswith(kept) and abs(len(words_of(kept)) - len(words_of(heard))) <= 1
        assert {"role": "assistant", "content": kept} in teller.history


def test_on_speakers_it_ignores_its_echo_and_stops_for_the_user(teller, story, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", room := Room(pace=4))
    teller.send("A story.")
    events = teller.talk()
    until(events, "reply_ended")
    room.wait(vs.Speech.join(story).duration + 1)
    teller.send("Again.")
    assert [event.type for event in until(events, "reply_ended") if not event.speech] == [
        "reply_started",
        "reply_ended",
    ]
    room.wait(1.5)
    room.say(GREETING)
    heard = until(events, "interrupted")[-1].text
    assert "coast" in until(events, "turn")[-1].text
    *before, kept = [message["content"] for message in teller.history[:4]]
    assert before == ["A story.", STORY, "Again."]
    # What is in the card's buffer still sounds after the event, and may finish a word.
    assert heard.split() in (kept.split(), kept.split()[:-1])
    assert STORY.startswith(kept) and 2 < len(kept.split()) < len(STORY.split())
    room.close()
    with pytest.raises(vs.AudioError, match="unplugged"):
        list(events)


def test_without_the_canceller_that_room_does_interrupt_it(teller, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", Room(pace=4))
    teller.send("A story.")
    assert until(teller.talk(cancel_echo=False), "speech_started")


FORKING = """
import os, sys
import vinostream as vs

agent = vs.VoiceAgent(vs.ASRPipeline(sys.argv[1]), vs.LLMPipeline(sys.argv[2]), vs.Text2SpeechPipeline(sys.argv[3]))
if (child := os.fork()) == 0:
    calls = [lambda: agent.send("Hi."), lambda: agent.feed(b"00"), lambda: agent.history, agent.finish, agent.__next__]
    for call in calls:
        try:
            call()
        except vs.Error as error:
            print(error)
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
agent.send("Hi.")
print(next(agent).type)
"""


def test_a_forked_child_gets_errors_and_can_exit(whisper_folder, babbler_folder, voice_file):
    command = [sys.executable, "-c", FORKING, whisper_folder, babbler_folder, voice_file]
    *errors, status, event = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert len(errors) == 5 and all("fork" in error for error in errors) and (status, event) == ("7", "reply_started")


@pytest.mark.large
def test_a_real_listeners_okay_does_not_end_the_reply(speech, babbler_folder, story):
    okay = samples_of(speech / "talk" / "hvb_262998bbb58c4aa4.flac")[int(13.3 * RATE) : 14 * RATE]
    with vs.VoiceAgent(vs.ASRPipeline(), Script(babbler_folder, STORY), Recorded(story), language="en") as agent:
        agent.send("A story.")
        until(agent, "reply_ended")
        agent.played(1)
        agent.feed(np.concatenate([silence(0.3), okay, silence(0.7)]))
        assert kinds(until(agent, "reply_started")) == ["interrupted", "speech_started", "resumed", "reply_started"]
        assert said(agent) == ["A story.", STORY]
