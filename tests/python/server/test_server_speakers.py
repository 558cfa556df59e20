"""OpenAI's `diarized_json`, through the `openai` package and by its types."""

import base64

import openai
import pytest
from openai.types.audio import TranscriptionDiarized, TranscriptionStreamEvent
from pydantic import TypeAdapter
from recordings import encode
from serving import serving


@pytest.fixture(scope="module")
def transcribe(whisper_folder, speaker_model, dialogue):
    file = "talk.wav", encode(dialogue.samples, "wav", "pcm_s16le")
    options = {"model": "gpt-4o-transcribe-diarize", "response_format": "diarized_json", "chunking_strategy": "auto"}
    with serving("--asr", whisper_folder, "--speaker-model", speaker_model) as server:
        yield lambda **more: server.client.audio.transcriptions.create(file=file, **options | more)
        assert "Traceback" not in server.log()


def address(data):
    return f"data:audio/wav;base64,{base64.b64encode(data).decode()}"


def test_speakers_get_letters_and_a_stream_has_the_same_segments(transcribe):
    whole = TranscriptionDiarized.model_validate(transcribe().to_dict())
    assert list(dict.fromkeys(segment.speaker for segment in whole.segments)) == ["A", "B"]
    events = [TypeAdapter(TranscriptionStreamEvent).validate_python(each.to_dict()) for each in transcribe(stream=True)]
    segments, deltas = ([e for e in events if e.type == f"transcript.text.{kind}"] for kind in ("segment", "delta"))
    assert [each.model_dump() for each in segments] == [each.model_dump() for each in whole.segments]
    assert [each.segment_id for each in deltas] == [each.id for each in segments]
    assert "".join(each.delta for each in deltas) == events[-1].text == whole.text


def test_a_known_speaker_keeps_a_name_that_is_a_letter(transcribe, dialogue):
    reference = address(encode(dialogue.guest, "wav", "pcm_s16le", rate=48000, layout="stereo"))
    named = transcribe(known_speaker_names=["A"], known_speaker_references=[reference])
    assert list(dict.fromkeys(segment.speaker for segment in named.segments)) == ["B", "A"]


@pytest.mark.parametrize("reference", ["/etc/hostname", address(b"no audio"), address(b"")])
def test_a_reference_that_is_no_audio_is_a_400(transcribe, reference):
    with pytest.raises(openai.BadRequestError, match="known_speaker"):
        transcribe(known_speaker_names=["Guest"], known_speaker_references=[reference])
