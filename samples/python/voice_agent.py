"""A voice assistant with a tool. Speak to interrupt it: its history keeps only the words that you heard.

It runs on the microphone and the speakers, which need the `voice` extra. With --wav it listens to a recording in real
time, and a clock stands in for the speakers.
"""

import argparse
import threading
import time
import wave
from collections.abc import Iterator
from datetime import datetime

import vinostream as vs

RATE = 16000
BLOCK = RATE // 50
SYSTEM = "You are a voice assistant. Answer in one or two short sentences."


def current_time() -> str:
    """Tells what time it is now."""
    return datetime.now().strftime("%H:%M")


def on_recording(agent: vs.VoiceAgent, file: wave.Wave_read) -> Iterator[vs.VoiceEvent]:
    """What `agent.talk()` does with sound devices: it feeds the agent, and tells it how much has been played."""
    playing_since: float | None = None

    def feed() -> None:
        while block := file.readframes(BLOCK):
            time.sleep(BLOCK / RATE)
            if since := playing_since:
                agent.played(time.monotonic() - since)
            agent.feed(block)
        agent.finish()

    agent.played(0)  # from now on, only what is reported counts as heard
    threading.Thread(target=feed, daemon=True).start()
    for event in agent:
        if event.type == "audio" and playing_since is None:
            playing_since = time.monotonic()
        elif event.type in ("reply_started", "interrupted"):
            playing_since = None
        yield event


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--asr", "--whisper", default="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--wav", type=wave.open, help="a mono 16-bit recording at 16 kHz")
    arguments = parser.parse_args()
    if arguments.wav and arguments.wav.getparams()[:3] != (1, 2, RATE):
        parser.error("the recording must be mono, with 16 bits at 16 kHz")

    models = vs.ASRPipeline(arguments.asr), vs.LLMPipeline(arguments.llm), vs.Text2SpeechPipeline(arguments.voice)
    with vs.VoiceAgent(*models, system=SYSTEM, tools=[current_time]) as agent:
        for event in on_recording(agent, arguments.wav) if arguments.wav else agent.talk():
            if event.type == "turn":
                print(f"You: {event.text}")
            elif event.type == "reply_ended":
                print(f"Assistant: {event.text}")
            elif event.type == "interrupted":
                print(f"[interrupted] It keeps: {event.text!r}")


if __name__ == "__main__":
    main()
