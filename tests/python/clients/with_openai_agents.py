import numpy as np
from agents import Agent, ModelSettings, Runner, function_tool
from agents.voice import AudioInput, SingleAgentVoiceWorkflow, StreamedAudioInput, VoicePipeline, VoiceWorkflowBase
from scenarios import BRIEF, QUESTION, heard, run, spoken, words


class Echo(VoiceWorkflowBase):
    async def run(self, transcription):
        yield transcription


async def sound_of(result):
    sound = b""
    async for event in result.stream():
        if event.type == "voice_stream_event_audio":
            sound += event.data.tobytes()
        assert event.type != "voice_stream_event_error", event
    return sound


async def a_question_is_read_aloud_and_not_answered():
    result = await VoicePipeline(workflow=Echo()).run(AudioInput(np.frombuffer(spoken(QUESTION), np.int16)))
    assert words(heard(await sound_of(result))) == words(QUESTION)


async def a_voice_pipeline_answers_a_stream():
    microphone = StreamedAudioInput()
    result = await VoicePipeline(workflow=SingleAgentVoiceWorkflow(Agent("guide", instructions=BRIEF))).run(microphone)
    await microphone.add_audio(np.frombuffer(spoken(QUESTION, 2.5), np.int16))
    await microphone.add_audio(None)
    assert "paris" in words(heard(await sound_of(result)))


async def a_tool_runs_and_the_conversation_goes_on_by_id():
    timers = []

    @function_tool
    def set_timer(minutes: int) -> str:
        """Starts a timer."""
        timers.append(minutes)
        return "It is running."

    settings = ModelSettings(tool_choice="required", parallel_tool_calls=False, truncation="auto")
    agent = Agent("clock", tools=[set_timer], model_settings=settings, tool_use_behavior="stop_on_first_tool")
    await Runner.run(agent, "Set a timer for 5 minutes.")
    assert timers == [5]
    guide = Agent("guide", instructions=BRIEF)
    first = await Runner.run(guide, QUESTION)
    second = await Runner.run(guide, "Say that again.", previous_response_id=first.last_response_id)
    assert second.raw_responses[0].usage.input_tokens > first.raw_responses[0].usage.total_tokens


run(
    ["openai-agents"],
    a_question_is_read_aloud_and_not_answered,
    a_voice_pipeline_answers_a_stream,
    a_tool_runs_and_the_conversation_goes_on_by_id,
)
