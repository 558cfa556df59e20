"""Listens, replies, and lets itself be interrupted. The chat remembers only the part of a reply that was spoken.

Printing at the pace of speech stands in for a voice. The microphone needs the `mic` extra.
"""

import argparse
import asyncio
import wave
from collections.abc import AsyncIterator

import vinostream as vs

RATE = 16000
BLOCK = RATE // 20
SECONDS_PER_CHARACTER = 0.05


async def microphone() -> AsyncIterator[bytes]:
    import sounddevice

    with sounddevice.RawInputStream(RATE, channels=1, dtype="int16") as stream:
        while True:
            data, _ = await asyncio.to_thread(stream.read, BLOCK)
            yield bytes(data)


async def recording(path: str) -> AsyncIterator[bytes]:
    with wave.open(path) as file:
        while data := file.readframes(BLOCK):
            yield data
            await asyncio.sleep(BLOCK / RATE)


async def feed(live: vs.LiveTranscriber, blocks: AsyncIterator[bytes]) -> None:
    try:
        async for block in blocks:
            live.feed(block)
    finally:
        live.finish()


async def reply(chat: vs.Chat, question: str, interrupted: asyncio.Event) -> None:
    print(f"You:{question}\nAssistant: ", end="", flush=True)
    stream = chat.stream(question.strip(), max_new_tokens=60)
    spoken = ""
    async for piece in stream:
        if interrupted.is_set():
            stream.stop()
            chat.keep(spoken)
            print(" [interrupted]")
            return
        print(piece, end="", flush=True)
        spoken += piece
        await asyncio.sleep(len(piece) * SECONDS_PER_CHARACTER)
    print()


async def converse(live: vs.LiveTranscriber, chat: vs.Chat) -> None:
    question = ""
    speaking = None
    interrupted = asyncio.Event()
    async for event in live:
        if speaking and (event.stable or event.tentative):  # the user is talking again
            interrupted.set()
            await speaking
            speaking = None
        question += event.stable
        if event.end_of_turn:
            interrupted.clear()
            speaking = asyncio.create_task(reply(chat, question, interrupted))
            question = ""
    if speaking:
        await speaking


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--wav", help="a mono 16-bit file at 16 kHz to play in place of the microphone")
    parser.add_argument("--pause", type=float, default=0.8, help="the seconds of silence that end your turn")
    arguments = parser.parse_args()

    with vs.WhisperPipeline(arguments.whisper) as asr, vs.LLMPipeline(arguments.llm) as llm:
        live = asr.live(RATE, end_of_turn_pause=arguments.pause)
        chat = llm.chat(system="You are a voice assistant. Answer in one or two short sentences.")
        blocks = recording(arguments.wav) if arguments.wav else microphone()
        await asyncio.gather(feed(live, blocks), converse(live, chat))


if __name__ == "__main__":
    asyncio.run(main())
