"""What a Wyoming client is told of the models."""

import contextlib
from typing import Any

from wyoming.info import AsrModel, AsrProgram, Attribution, Info, TtsProgram, TtsVoice, TtsVoiceSpeaker

from .. import __version__, _core
from ._models import Model
from ._service import Service
from ._speech_options import takes


class Describer:
    """A model is loaded to be asked for its languages, but only once."""

    def __init__(self, service: Service) -> None:
        self._models = service.models
        self._entries: dict[Model, Any] = {}

    async def describe(self) -> Info:
        info, program = Info(), _artifact("vinostream", __version__)
        if recognisers := [await self._entry(model) for model in self._models.of("speech")]:
            info.asr.append(AsrProgram(**program, models=recognisers))
        if voices := [await self._entry(model) for model in self._models.of("voice")]:
            info.tts.append(TtsProgram(**program, voices=voices, supports_synthesize_streaming=True))
        return info

    async def _entry(self, model: Model) -> Any:
        if model not in self._entries:
            with contextlib.ExitStack() as holding:
                await self._models.hold(holding, model)
                self._entries[model] = _recogniser(model) if model.kind == "speech" else _voice(model)
        return self._entries[model]


def _recogniser(model: Model) -> AsrModel:
    languages = [code for code in _core.language_codes() if takes(model.pipeline, language=code)]
    return AsrModel(**_artifact(model.name), languages=languages)


def _voice(model: Model) -> TtsVoice:
    speakers = [TtsVoiceSpeaker(name) for name in model.pipeline.speakers] or None
    return TtsVoice(**_artifact(model.name), languages=[model.pipeline.language], speakers=speakers)


def _artifact(name: str, version: str | None = None) -> dict[str, Any]:
    attribution = Attribution(name, url="")
    return {"name": name, "description": name, "version": version, "installed": True, "attribution": attribution}
