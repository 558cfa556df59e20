"""Transcripts in other formats and styles, through the server."""

import json

import openai
import pytest
from serving import WEATHER
from subtitles import spoken

TALK = spoken("When the storm had passed at last, the boats went out again")


def test_a_transcript_is_converted_as_the_library_does_it(server):
    response = server.fetch("POST", "/v1/transcripts/convert?format=ass&fps=25&max_lines=1", TALK.render("json"))
    assert response.text == TALK.render("ass", fps=25, max_lines=1)


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [("format=doc", "", "format"), ("format=srt", "{", "damaged"), ("format=srt&fps=0", TALK.render("vtt"), "fps")],
    ids=["format", "body", "option"],
)
def test_a_bad_conversion_names_its_cause(server, query, body, cause):
    response = server.fetch("POST", f"/v1/transcripts/convert?{query}", body)
    assert response.status == 400 and cause in json.loads(response.text)["error"]["message"]


def test_style_and_frames_are_fields_of_a_transcription(server):
    def transcribe(**fields):
        create = server.client.audio.transcriptions.create
        return create(model="whisper-1", file=WEATHER, response_format="srt", extra_body=fields)

    times = [line for line in transcribe(style="clean", fps=10).splitlines() if "-->" in line]
    assert times and all(time.endswith("00") for line in times for time in line.split(" --> "))
    with pytest.raises(openai.BadRequestError, match="style"):
        transcribe(style="tidy")
