"""Transcriptions through the official client, and live captions over the WebSocket."""

import json
import wave

import openai
import pytest
import vinostream as vs
from recordings import RATE, encode_tracks, on_channels, weather
from serving import WEATHER, eventually
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client, on translations

FINISH = json.dumps({"type": "finish"})


@pytest.fixture(scope="module")
def expected(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        return pipeline.generate(WEATHER, word_timestamps=True)


@pytest.fixture
def transcribe(server):
    return lambda file=WEATHER, **options: server.client.audio.transcriptions.create(
        model="whisper-1", file=file, **options
    )


@pytest.fixture(scope="module")
def samples():
    with wave.open(str(WEATHER)) as file:
        return file.readframes(file.getnframes())


@pytest.mark.parametrize("name", ["weather.mp3", "no suffix", "../list.m3u8"])
def test_w6_the_name_of_an_upload_says_nothing(transcribe, expected, name):
    assert "cold and clear" in expected.text
    assert transcribe((name, WEATHER.read_bytes(), "audio/mpeg")).text == expected.text.strip()


def test_w2_text_srt_and_vtt_are_raw_bodies(transcribe, expected):
    assert transcribe(response_format="text") == expected.text.strip() + "\n"
    assert transcribe(response_format="srt") == expected.render("srt")
    assert transcribe(response_format="vtt") == expected.render("vtt")


def test_w1_w2_verbose_json_with_word_times(transcribe, expected):
    result = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"], stream=False)
    openai.types.audio.TranscriptionVerbose.model_validate(result.to_dict())  # every field is there
    assert (result.language, result.duration) == ("english", expected.duration)
    assert [(s.id, s.start, s.end, s.text, s.tokens) for s in result.segments] == [
        (number, s.start, s.end, s.text, s.tokens) for number, s in enumerate(expected.segments)
    ]
    words = [(word.text.strip(), word.start, word.end) for segment in expected.segments for word in segment.words]
    assert [(word.word, word.start, word.end) for word in result.words] == words


def test_w1_w3_a_streamed_transcription(transcribe, expected):
    *deltas, done = transcribe(stream=True)
    assert [event.type for event in deltas] == ["transcript.text.delta"] * len(expected.segments)
    assert done.type == "transcript.text.done"
    assert "".join(event.delta for event in deltas) == done.text == expected.text.strip()


def test_translation(server, speech, whisper_folder):
    clip = speech / "multilingual" / "fleurs-de-005.ogg"
    result = server.client.audio.translations.create(model="whisper-1", file=clip, response_format="verbose_json")
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        assert result.text == pipeline.generate(clip, task="translate").text.strip()
    assert (result.task, result.language) == ("translate", "english")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("content", [b"", b"This is no sound.", f"#EXTM3U\n#EXTINF:9,\n{WEATHER}\n".encode()])
def test_w4_bad_audio_is_a_400(transcribe, content, stream):
    with pytest.raises(openai.BadRequestError) as caught:
        transcribe(("list.m3u8", content), stream=stream)
    assert (caught.value.param, caught.value.code) == ("file", "invalid_audio")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"language": "klingon"}, "klingon"),
        ({"response_format": "docx"}, "response_format"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"include": ["pictures"]}, "include"),
        ({"temperature": -1}, "temperature"),
        ({"known_speaker_names": ["Ada"]}, "known_speaker_names"),
    ],
)
def test_a_bad_option_is_named(transcribe, options, named):
    with pytest.raises(openai.BadRequestError, match=named):
        transcribe(**options)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/x-www-form-urlencoded", f"file={WEATHER}"),
        ("application/json", json.dumps({"file": str(WEATHER)})),
        ("multipart/form-data; boundary=x", "not a form"),
    ],
)
def test_the_file_must_be_an_upload(server, kind, body):
    assert server.fetch("POST", "/v1/audio/transcriptions", body, {"Content-Type": kind}).status == 400


def test_live_captions_from_messages_of_any_size(server, samples):
    with connect(f"{server.live_url}?language=en") as socket:
        for start in range(0, len(samples), 3333):
            socket.send(samples[start : start + 3333])
        socket.send(FINISH)
        events = [json.loads(message) for message in socket]
    assert socket.close_code == 1000
    assert events[-1].keys() >= {"stable", "tentative", "start", "end", "end_of_turn"}
    text = "".join(event["stable"] for event in events)
    assert "welcome to the coast" in text
    assert "before dark" in text


@pytest.mark.parametrize(
    ("query", "named"),
    [("sample_rate=5", "sample_rate"), ("rate=8000", "rate"), ("model=other", "other"), ("", "finish")],
)
def test_a_live_error_arrives_in_the_envelope(server, query, named):
    with connect(f"{server.live_url}?{query}") as socket:
        if not query:
            socket.send("hello")
        assert named in json.loads(socket.recv())["error"]["message"]
        with pytest.raises(ConnectionClosedError):
            socket.recv()
    assert socket.close_code == 1008


def test_a_live_client_that_leaves_ends_its_work(server, samples):
    with connect(server.live_url) as socket:
        socket.send(samples * 8)
        socket.recv()
    eventually(server.is_idle)


def test_a_range_of_split_channels_with_narrow_subtitles(transcribe):
    greeting = weather()[: 3 * RATE]
    call = encode_tracks("wav", "pcm_s16le", on_channels([(0, greeting), (7, greeting)], [(4, greeting)]))
    fields = {"channels": "split", "start": 3.5, "max_line_width": 20, "include[]": "vtt"}
    reply = transcribe(call, response_format="verbose_json", extra_body=fields)
    assert [(segment.speaker, round(segment.start)) for segment in reply.segments] == [("2", 4), ("1", 7)]
    assert reply.usage.seconds == 6.5 and "<v 2>Good morning" in reply.vtt and "and welcome to the" not in reply.vtt
    events = transcribe(call, stream=True, extra_body=fields)
    assert [event.speaker for event in events if event.type == "transcript.text.delta"] == ["2", "1"]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("channels", "1", "has 1 channel"),
        ("channels", "left", "split"),
        ("track", "1", "has 1 audio track"),
        ("start", "60", "lasts 13.54 s"),
        ("max_lines", "0", "at least 1"),
    ],
)
def test_a_part_that_is_not_there_is_refused_by_name(transcribe, field, value, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as refused:
        transcribe(extra_body={field: value})
    assert refused.value.param == field
