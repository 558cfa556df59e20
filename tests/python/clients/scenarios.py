"""What the clients' programs share."""

import asyncio
import importlib.metadata
import io
import os
import re
import sys
import wave

import openai

URL = os.environ["OPENAI_BASE_URL"]
SOCKETS = URL.replace("http", "ws", 1)
QUESTION = "What is the capital of France?"
BRIEF = "Answer in one short sentence."
RATE = 24000


def _only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"the client looked for {arguments[0]}")


sys.addaudithook(_only_loopback)


def spoken(text, pause=0.0):
    """As 16-bit samples."""
    speech = openai.OpenAI().audio.speech.create(model="tts-1", voice="alloy", input=text, response_format="pcm")
    return speech.content + bytes(2 * round(RATE * pause))


def heard(pcm):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(pcm)
    return openai.OpenAI().audio.transcriptions.create(model="whisper-1", file=("a.wav", file.getvalue())).text


def words(text):
    return re.findall(r"\w+", text.lower())


def run(packages, *scenarios):
    print(*(f"{name} {importlib.metadata.version(name)}" for name in packages), sep=", ")

    async def each_in_turn():
        for scenario in scenarios:
            await asyncio.wait_for(scenario(), 120)
            print(scenario.__name__, "works")

    asyncio.run(each_in_turn())
