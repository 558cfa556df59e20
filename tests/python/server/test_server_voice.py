"""The voice through the `openai` client, and the voice and recognition through the `wyoming` client."""

import asyncio
import base64
import io
import json
import re
import signal
import socket

import av
import numpy as np
import openai
import pytest
from recordings import RATE, WEATHER_TEXT, weather, words_of
from serving import eventually, serving
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

TEXT = "Good morning, and welcome."
VOICE = "en_US-ljspeech-medium"


@pytest.fixture(scope="module")
def server(voice_file, whisper_folder):
    with serving("--voice", VOICE, "--asr", whisper_folder, "--wyoming-port", 0, key="secret") as running:
        running.wyoming_port = int(re.search(r"Wyoming on port (\d+)", running.log())[1])
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture(scope="module")
def spoken(tts):
    return tts.generate(TEXT)


def pcm16(samples):
    return np.rint(samples * 32767).astype("<i2").tobytes()


@pytest.mark.parametrize("format", [openai.omit, "opus", "aac", "flac", "wav"])
def test_each_format_holds_the_speech(server, spoken, format):
    audio = server.client.audio.speech.create(model="tts-1", voice="alloy", input=TEXT, response_format=format).content
    with av.open(io.BytesIO(audio)) as container:
        assert container.format.name == {openai.omit: "mp3", "opus": "ogg"}.get(format, format)
        seconds = sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))
    assert seconds == pytest.approx(spoken.duration, abs=0.12)
    heard = server.client.audio.transcriptions.create(model="whisper-1", file=("a", audio), language="en")
    assert words_of(heard.text) == words_of(TEXT)


def test_pcm_is_at_24_khz_and_events_hold_the_same_bytes(server, spoken):
    asked = {"model": "gpt-4o-mini-tts", "voice": {"id": VOICE}, "input": TEXT, "response_format": "pcm"}
    pcm = server.client.audio.speech.create(**asked).content
    assert len(pcm) / 48000 == pytest.approx(spoken.duration, abs=0.001)
    lines = server.client.audio.speech.create(**asked, stream_format="sse").text.split("\n\n")
    *deltas, done = [json.loads(line.removeprefix("data: ")) for line in lines if line]
    assert len(deltas) > 1 and b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == pcm
    assert done["type"] == "speech.audio.done" and [word["word"] for word in done["words"]] == TEXT.split()


def test_sound_comes_while_it_is_made_and_leaving_cancels_it(server):
    create = server.client.audio.speech.with_streaming_response.create
    with create(model="tts-1", voice="nova", input=WEATHER_TEXT * 20, speed=0.25) as response:
        chunks = response.iter_bytes(1000)
        assert next(chunks) and server.metric("unfinished_requests") == 1
        chunks.close()
    eventually(server.is_idle)


@pytest.mark.parametrize(
    "fields",
    [
        {"input": ""},
        {"input": "x" * 4097},
        {"voice": "nobody"},
        {"speed": 5},
        {"response_format": "midi"},
    ],
)
def test_a_refusal_names_its_field(server, fields):
    with pytest.raises(openai.BadRequestError) as caught:
        server.client.audio.speech.create(model="tts-1", voice="alloy", input="Hi", extra_body=fields)
    assert [caught.value.param] == list(fields)


def test_the_voice_is_listed_and_guarded(server):
    assert (VOICE, "voice") in [(model.id, model.kind) for model in server.client.models.list()]
    assert server.client.models.retrieve("tts-1").kind == "voice"
    assert server.fetch("POST", "/v1/audio/speech", {"input": "Hi"}, headers={}).status == 401
    assert server.fetch("POST", "/v1/audio/speech", {"input": "Hi", "model": "whisper-1"}).status == 404


def exchange(port, *script):
    """Sends the events, and at each string reads up to an event of that type."""

    async def run():
        events = []
        async with AsyncTcpClient("127.0.0.1", port) as client:
            for step in script:
                if not isinstance(step, str):
                    await client.write_event(step if isinstance(step, Event) else step.event())
                    continue
                events.append(await client.read_event())
                while events[-1].type != step:
                    events.append(await client.read_event())
        return events

    return asyncio.run(run())


def sound_of(events):
    return b"".join(event.payload for event in events if event.type == "audio-chunk")


def test_wyoming_describes_both_models(server):
    info = Info.from_event(*exchange(server.wyoming_port, Describe(), "info"))
    assert {"en", "de", "ja"} <= set(info.asr[0].models[0].languages)
    assert [(voice.name, voice.languages) for voice in info.tts[0].voices] == [(VOICE, ["en_US"])]


@pytest.mark.parametrize(("width", "channels"), [(2, 1), (4, 2)])
def test_wyoming_transcribes(server, width, channels):
    audio = (weather()[: 3 * RATE].repeat(channels) * 2.0 ** (8 * width - 1)).astype(f"<i{width}").tobytes()
    chunks = [AudioChunk(RATE, width, channels, audio[at : at + 2047]) for at in range(0, len(audio), 2047)]
    script = Transcribe(language="en-GB"), AudioStart(RATE, width, channels), *chunks, AudioStop(), "transcript"
    (transcript,) = exchange(server.wyoming_port, *script)
    assert words_of(transcript.data["text"]) == words_of(WEATHER_TEXT)[:7]


def test_wyoming_speaks_whole_and_streamed_text_once(server, spoken):
    whole = exchange(server.wyoming_port, Synthesize(TEXT, SynthesizeVoice(VOICE)), "audio-stop")
    start = SynthesizeStart(), SynthesizeChunk(TEXT[:16]), "audio-chunk"
    rest = SynthesizeChunk(TEXT[16:]), Synthesize(TEXT), SynthesizeStop(), "synthesize-stopped"
    assert (whole[0].type, whole[0].data["rate"]) == ("audio-start", 22050)
    assert sound_of(whole) == sound_of(exchange(server.wyoming_port, *start, *rest)) == pcm16(spoken.samples)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([Event("synthesize")], "lacks the field 'text'"),
        ([Event("synthesize", {"text": 3})], "malformed"),
        ([Synthesize("x" * 4097)], "the limit is 4096"),
        ([Synthesize("<speak/>", text_format="ssml")], "text_format"),
        ([SynthesizeStart(SynthesizeVoice("x")), SynthesizeChunk("Hi"), Synthesize("Hi"), SynthesizeStop()], "voice"),
        ([AudioStart(7, 2, 1), AudioChunk(7, 2, 1, b"ab"), AudioStop()], "sample_rate"),
        ([Transcribe(language="xx"), AudioChunk(RATE, 2, 1, b"ab"), AudioStop()], "xx"),
        ([AudioStop()], "before audio-start"),
    ],
)
def test_a_bad_wyoming_request_gets_one_error_and_the_connection_goes_on(server, script, cause):
    error, _ = exchange(server.wyoming_port, *script, Event("unknown"), Ping(), "pong")
    assert error.type == "error" and cause in error.data["text"]
    eventually(server.is_idle)


@pytest.mark.parametrize(
    ("line", "cause"), [(b"GET / HTTP/1.1\r\nHost: a\r\n", b"JSON"), (b'{"payload_length": 9999999999}\n', b"limit")]
)
def test_what_is_no_wyoming_event_ends_the_connection(server, line, cause):
    with socket.create_connection(("127.0.0.1", server.wyoming_port)) as connection:
        connection.sendall(line)
        assert cause in connection.makefile("rb").read()


def test_sigterm_lets_a_wyoming_request_finish(voice_file, spoken):
    with serving("--voice", voice_file, "--wyoming-port", 0) as server:

        class Terminate:
            def event(self):
                server.process.send_signal(signal.SIGTERM)
                eventually(lambda: "draining" in server.log())
                return SynthesizeChunk(TEXT[16:]).event()

        port = int(re.search(r"Wyoming on port (\d+)", server.log())[1])
        start = SynthesizeStart(), SynthesizeChunk(TEXT[:16]), "audio-chunk"
        events = exchange(port, *start, Terminate(), SynthesizeStop(), "synthesize-stopped")
        assert sound_of(events) == pcm16(spoken.samples)
        assert server.process.wait(200) == 0 and "Traceback" not in server.log()
