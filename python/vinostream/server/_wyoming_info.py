"""What a Wyoming client is told of the loaded models."""

from typing import Any

from wyoming.info import AsrModel, AsrProgram, Attribution, Info, TtsProgram, TtsVoice, TtsVoiceSpeaker

from .. import __version__, _core
from ._service import Service
from ._speech_options import takes


def describe(service: Service) -> Info:
    info, program = Info(), _artifact("vinostream", __version__)
    if model := service.asr:
        languages = [code for code in _core.language_codes() if takes(model.pipeline, language=code)]
        info.asr.append(AsrProgram(**program, models=[AsrModel(**_artifact(model.name), languages=languages)]))
    if voice := service.voice:
        speakers = [TtsVoiceSpeaker(name) for name in voice.pipeline.speakers] or None
        voices = [TtsVoice(**_artifact(voice.name), languages=[voice.pipeline.language], speakers=speakers)]
        info.tts.append(TtsProgram(**program, voices=voices, supports_synthesize_streaming=True))
    return info


def _artifact(name: str, version: str | None = None) -> dict[str, Any]:
    attribution = Attribution(name, url="")
    return {"name": name, "description": name, "version": version, "installed": True, "attribution": attribution}
