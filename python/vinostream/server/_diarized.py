"""OpenAI's `diarized_json`, and the voices that a request names."""

import base64
import itertools
import string

from .. import Segment
from ._errors import ApiError
from ._events import Json

_NAMES, _REFERENCES = "known_speaker_names", "known_speaker_references"


def known_speakers(names: list[str], references: list[str]) -> dict[str, bytes]:
    if len(names) != len(references) or len(set(names)) != len(names):
        given = _NAMES if names else _REFERENCES
        raise ApiError(400, f"{_NAMES} needs a different name for each of the {_REFERENCES}", param=given)
    return dict(zip(names, map(_decode, references), strict=True))


def _decode(reference: str) -> bytes:
    header, _, data = reference.partition(",")
    try:
        if header.startswith("data:") and header.endswith(";base64"):
            return base64.b64decode(data)
    except ValueError:
        pass
    raise ApiError(400, f"each of the {_REFERENCES} must be a base64 data: address", param=_REFERENCES)


class DiarizedSegments:
    """OpenAI calls unknown speakers A, B and so on."""

    def __init__(self, names: list[str]) -> None:
        self._labels: dict[str | None, str] = {name: name for name in names}
        spellings = (itertools.product(string.ascii_uppercase, repeat=length) for length in itertools.count(1))
        self._letters = (
            label for label in map("".join, itertools.chain.from_iterable(spellings)) if label not in names
        )
        self._numbers = itertools.count()

    def next(self, segment: Segment) -> Json:
        if segment.speaker not in self._labels:
            self._labels[segment.speaker] = next(self._letters)
        body = {"type": "transcript.text.segment", "id": f"seg_{next(self._numbers)}", "text": segment.text.strip()}
        return {**body, "start": segment.start, "end": segment.end, "speaker": self._labels[segment.speaker]}
