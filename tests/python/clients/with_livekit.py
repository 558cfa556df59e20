import asyncio
import logging

from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool, llm, stt, utils
from livekit.agents.voice import io
from livekit.plugins import openai
from scenarios import BRIEF, QUESTION, RATE, SOCKETS, URL, heard, run, spoken, words


class Complaints(logging.Handler):
    """It retries and goes on, so a refusal shows only in its log."""

    seen = ()

    def emit(self, record):
        if record.levelno >= logging.ERROR or "retry" in record.getMessage():
            Complaints.seen += (self.format(record),)


logging.getLogger("livekit").addHandler(Complaints())


def frames_of(pcm):
    return [rtc.AudioFrame(pcm[at : at + 960], RATE, 1, 480) for at in range(0, len(pcm) - 959, 960)]


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")
        self.frames = asyncio.Queue()

    async def __anext__(self):
        return await self.frames.get()


class Speakers(io.AudioOutput):
    def __init__(self):
        super().__init__(label="speakers", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self.sound, self._played = b"", 0

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.sound += bytes(frame.data)

    def flush(self):
        super().flush()
        if unplayed := len(self.sound) - self._played:
            self._played = len(self.sound)
            self.on_playback_finished(playback_position=unplayed / 2 / RATE, interrupted=False)

    def clear_buffer(self):
        pass


def replies(session):
    return [item.text_content for item in session.history.items if getattr(item, "role", None) == "assistant"]


async def speech_to_text():
    async with utils.http_context.open():
        event = await openai.STT(base_url=URL).recognize(frames_of(spoken(QUESTION)))
        assert words(event.alternatives[0].text) == words(QUESTION)
        async with openai.STT(base_url=URL, use_realtime=True).stream() as stream:
            for frame in frames_of(spoken(QUESTION, 2.5)):
                stream.push_frame(frame)
            event = await anext(each async for each in stream if each.type == stt.SpeechEventType.FINAL_TRANSCRIPT)
        assert words(event.alternatives[0].text) == words(QUESTION)


async def text_to_speech():
    frame = await openai.TTS(base_url=URL, instructions="Be cheerful.").synthesize(QUESTION).collect()
    assert words(heard(bytes(frame.data))) == words(QUESTION)


async def an_agent_greets_and_answers():
    async with utils.http_context.open():
        for model in openai.LLM(base_url=URL), openai.responses.LLM(base_url=f"{SOCKETS}/responses"):
            async with AgentSession(llm=model) as session:
                await session.start(Agent(instructions=BRIEF))
                await session.generate_reply(instructions="Greet the user.")
                for question in QUESTION, "Thank you.":
                    await session.run(user_input=question)
                assert len(replies(session)) == 3 and "Paris" in replies(session)[1], replies(session)
            await model.aclose()


async def a_tool_is_called():
    @function_tool
    async def set_timer(minutes: int, silent: bool | None = None) -> str:
        """Starts a timer."""

    chat = llm.ChatContext()
    chat.add_message(role="user", content="Set a timer for 5 minutes.")
    async with utils.http_context.open():
        for model in openai.LLM(base_url=URL), openai.responses.LLM(base_url=f"{SOCKETS}/responses"):
            reply = await model.chat(chat_ctx=chat, tools=[set_timer], tool_choice="required").collect()
            assert reply.tool_calls[0].name == "set_timer" and '"minutes": 5' in reply.tool_calls[0].arguments
            await model.aclose()


async def realtime():
    async with utils.http_context.open(), AgentSession(llm=openai.realtime.RealtimeModel(base_url=URL)) as session:
        session.input.audio, session.output.audio = microphone, speakers = Microphone(), Speakers()
        await session.start(Agent(instructions=BRIEF))
        await session.generate_reply(instructions="Greet the user.")
        for frame in frames_of(spoken(QUESTION, 2.5)):
            microphone.frames.put_nowait(frame)
        while len(replies(session)) < 2:
            await asyncio.sleep(0.05)
        assert "Paris" in replies(session)[1] and speakers.sound, replies(session)


run(["livekit-agents"], speech_to_text, text_to_speech, an_agent_greets_and_answers, a_tool_is_called, realtime)
assert not Complaints.seen, Complaints.seen
