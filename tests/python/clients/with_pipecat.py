import asyncio
import sys

from loguru import logger
from pipecat.adapters.schemas.function_schema import FunctionSchema
from pipecat.adapters.schemas.tools_schema import ToolsSchema
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.openai import stt, tts
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.services.openai.responses.llm import OpenAIResponsesHttpLLMService, OpenAIResponsesLLMService
from pipecat.workers.runner import WorkerRunner
from scenarios import BRIEF, QUESTION, RATE, SOCKETS, URL, heard, run, spoken, words

logger.remove()
logger.add(sys.stderr, level="WARNING")


class Tap(FrameProcessor):
    def __init__(self, seen):
        super().__init__()
        self._seen = seen

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        self._seen.put_nowait(frame)
        await self.push_frame(frame, direction)


class Running:
    """A pipeline of one service."""

    def __init__(self, service):
        self._seen = asyncio.Queue()
        rates = PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=RATE)
        pipeline = Pipeline([Tap(self._seen), service, Tap(self._seen)])
        self._worker = PipelineWorker(pipeline, params=rates, enable_rtvi=False)

    async def __aenter__(self):
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(self._worker)
        self._running = asyncio.ensure_future(runner.run())
        await asyncio.sleep(0.5)  # its sockets drop what is sent before they are set up
        return self

    async def __aexit__(self, *_):
        await self._worker.cancel()
        await self._running

    async def send(self, *sent, until):
        await self._worker.queue_frames(sent)
        seen = []
        while not (seen and isinstance(seen[-1], until)):
            seen.append(await self._seen.get())
            assert not isinstance(seen[-1], frames.ErrorFrame), seen[-1]
        return seen


def microphone(pcm):
    return [frames.InputAudioRawFrame(pcm[at : at + 960], RATE, 1) for at in range(0, len(pcm), 960)]


def text_of(seen, kind=frames.LLMTextFrame):
    return "".join(frame.text for frame in seen if isinstance(frame, kind))


def sound_of(seen):
    return b"".join(frame.audio for frame in seen if isinstance(frame, frames.TTSAudioRawFrame))


async def speech_to_text():
    turn = frames.VADUserStartedSpeakingFrame, frames.VADUserStoppedSpeakingFrame
    for service in (
        stt.OpenAISTTService(api_key="unused", base_url=URL),
        stt.OpenAIRealtimeSTTService(api_key="unused", base_url=f"{SOCKETS}/realtime"),
    ):
        async with Running(service) as running:
            sound = microphone(spoken(QUESTION, 0.3))
            seen = await running.send(turn[0](), *sound, until=frames.InputAudioRawFrame)
            await asyncio.sleep(0.3)
            seen = await running.send(turn[1](), until=frames.TranscriptionFrame)
        assert words(seen[-1].text) == words(QUESTION), seen[-1]


async def text_to_speech():
    services = [tts.OpenAITTSService(api_key="unused", base_url=URL)]
    if hasattr(tts, "OpenAIRealtimeTTSService"):  # from 1.18
        services.append(tts.OpenAIRealtimeTTSService(api_key="unused", base_url=f"{SOCKETS}/realtime"))
    for service in services:
        async with Running(service) as running:
            seen = await running.send(frames.TTSSpeakFrame(QUESTION), until=frames.TTSStoppedFrame)
        assert words(heard(sound_of(seen))) == words(QUESTION)
        print(type(service).__name__, "reads a question aloud")


async def a_greeting_a_question_and_a_tool():
    lamp = FunctionSchema("lamp", "Lights a lamp.", {"room": {"type": "string", "enum": ["hall"]}}, ["room"])
    for service in (
        OpenAILLMService(api_key="unused", base_url=URL),
        OpenAIResponsesLLMService(api_key="unused", base_url=URL, ws_url=f"{SOCKETS}/responses"),
        OpenAIResponsesHttpLLMService(api_key="unused", base_url=URL),
    ):
        context = LLMContext([{"role": "developer", "content": BRIEF}, {"role": "user", "content": "Hello."}])
        async with Running(service) as running:
            seen = await running.send(frames.LLMContextFrame(context), until=frames.LLMFullResponseEndFrame)
            context.add_messages(
                [{"role": "assistant", "content": text_of(seen)}, {"role": "user", "content": QUESTION}]
            )
            seen = await running.send(frames.LLMContextFrame(context), until=frames.LLMFullResponseEndFrame)
            assert "Paris" in text_of(seen), text_of(seen)
            if isinstance(service, OpenAILLMService):  # the others have no way to require a call
                service.register_function("lamp", lambda call: call.result_callback("Lit."))
                context = LLMContext([{"role": "user", "content": "Light the hall."}], ToolsSchema([lamp]), "required")
                seen = await running.send(frames.LLMContextFrame(context), until=frames.FunctionCallResultFrame)
                assert seen[-1].arguments == {"room": "hall"}


async def realtime():
    async with Running(OpenAIRealtimeLLMService(api_key="unused", base_url=f"{SOCKETS}/realtime")) as running:
        context = LLMContext([{"role": "system", "content": BRIEF}, {"role": "user", "content": "Hello."}])
        assert sound_of(await running.send(frames.LLMContextFrame(context), until=frames.LLMFullResponseEndFrame))
        seen = await running.send(*microphone(spoken(QUESTION, 2.5)), until=frames.LLMFullResponseEndFrame)
    assert "Paris" in text_of(seen, frames.TTSTextFrame) and sound_of(seen)


run(["pipecat-ai"], speech_to_text, text_to_speech, a_greeting_a_question_and_a_tool, realtime)
