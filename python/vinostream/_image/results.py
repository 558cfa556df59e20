"""What a request for pictures gives: an item for each step, and a result."""

from __future__ import annotations

import io
import operator
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from .. import _core
from .._core import GenerationStatus
from .._files import write_atomically
from .._streaming.results import PerfMetrics

if TYPE_CHECKING:
    from .._text.image import Pixels

_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}


def format_of(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _FORMATS:
        raise ValueError(f"{os.fspath(path)}: a picture's name must end in one of {', '.join(_FORMATS)}")
    return _FORMATS[suffix]


def _pixels(image: _core.Image) -> Pixels:
    import numpy as np

    return np.frombuffer(image.rgb, np.uint8).reshape(image.height, image.width, 3)


@dataclass(frozen=True, eq=False)
class DenoisingStep:
    """What a streamer or a stream gets after each step."""

    step: int
    """How many steps are done, from 1 to `steps`."""
    steps: int
    _core: _core.DenoisingStep = field(repr=False)
    _pipeline: object = field(repr=False)  # keeps the decoder alive

    def preview(self, index: int = 0) -> Pixels:
        """The model's estimate of the finished picture at this step. The first call waits for it to be decoded."""
        if operator.index(index) < 0:
            raise IndexError(f"there is no picture {index}: they are numbered from 0")
        return _pixels(self._core.preview(index))


@dataclass(eq=False)
class ImageResult:
    images: list[Pixels] = field(repr=False)
    """`[height, width, 3]` each. After STOP, the previews of the last step that was delivered. After CANCEL, none."""
    steps: int
    """The steps that were delivered."""
    status: GenerationStatus
    warnings: list[str]
    perf_metrics: PerfMetrics = field(repr=False)

    @classmethod
    def _from_core(cls, core: _core.ImageResult) -> ImageResult:
        images = [_pixels(image) for image in core.images]
        return cls(images, core.steps, core.status, core.warnings, PerfMetrics._from_core(core.perf_metrics))

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Writes the first picture to `path`, as in `out.png`, and any others beside it: `out-2.png` and so on."""
        from PIL import Image

        first, format = Path(path), format_of(path)
        if not self.images:
            cause = "was cancelled" if self.status is GenerationStatus.CANCEL else "was stopped before its first step"
            raise ValueError(f"there is no picture to save: the request {cause}")
        paths = [first, *(first.with_stem(f"{first.stem}-{number}") for number in range(2, len(self.images) + 1))]
        for each, pixels in zip(paths, self.images, strict=True):
            encoded = io.BytesIO()
            Image.fromarray(pixels).save(encoded, format, **({"quality": 95} if format in ("JPEG", "WEBP") else {}))
            write_atomically(each, encoded.getvalue())
        return paths
