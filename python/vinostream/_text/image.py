"""Turns whatever a caller has of a picture into RGB bytes."""

from __future__ import annotations

import io
import os
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from .._core import MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE
from .._errors import ImageError

Pixels = NDArray[np.uint8]

# Pillow reads many more, one of them by starting Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")


def read_image(source: Any) -> Pixels:
    """`[height, width, 3]`, upright, with anything transparent laid over white."""
    if isinstance(source, str | os.PathLike):
        return _decode(source, os.fspath(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(io.BytesIO(source), "the picture")
    if isinstance(source, Image.Image):
        return _decode(source, getattr(source, "filename", None) or "the picture")
    if hasattr(source, "read"):
        return _decode(source, str(getattr(source, "name", "the picture")))
    if hasattr(source, "__array__"):
        return _decode(_from_array(np.asarray(source)), "the picture")
    raise TypeError(f"a picture is a path, bytes, a binary file, a PIL image or an array, not {type(source).__name__}")


def _decode(source: Image.Image | str | os.PathLike[str] | IO[bytes], name: str) -> Pixels:
    try:
        if isinstance(source, Image.Image):
            return _to_rgb(source, name)
        Image.init()
        with Image.open(source, formats=[format for format in _FORMATS if format in Image.OPEN]) as image:
            return _to_rgb(image, name)
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError(f"{name}: it is damaged, or not in one of the formats {', '.join(_FORMATS)}") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ImageError(f"{name}: it is too large: the limit is {MAX_IMAGE_PIXELS:,} pixels") from None
    except Exception as error:  # a decoder that meets damage may raise anything
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise ImageError(f"{name}: {cause}") from error


def _check_size(width: int, height: int, name: str) -> None:
    if not width or not height:
        raise ImageError(f"{name}: it is empty ({width} x {height})")
    if width * height > MAX_IMAGE_PIXELS or max(width, height) > MAX_IMAGE_SIDE:
        limits = f"{MAX_IMAGE_PIXELS:,} pixels, and {MAX_IMAGE_SIDE:,} on a side"
        raise ImageError(f"{name}: it is too large ({width} x {height}): the limits are {limits}")


def _to_rgb(image: Image.Image, name: str) -> Pixels:
    _check_size(*image.size, name)  # from the header, before any pixel is decoded
    image = ImageOps.exif_transpose(image) or image
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow's own conversion would clip these to white
        values = np.asarray(image)
        deep = image.mode != "F" and (image.mode != "I" or values.max() > 255)
        image = _from_array(values.clip(0, 65535).astype(np.uint16) if deep else values)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: NDArray[Any]) -> Image.Image:
    shape = array.shape
    if array.ndim == 4 and len(array) == 1:  # as OpenVINO GenAI's tensors are
        array = array[0]
    if array.ndim == 3 and array.shape[2] > 4 and len(array) in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise ImageError(f"the picture: an array must be [height, width] or [height, width, 1 to 4], not {list(shape)}")
    _check_size(array.shape[1], array.shape[0], "the picture")
    return Image.fromarray(_to_bytes(array[..., 0] if array.shape[2:] == (1,) else array))


def _to_bytes(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif":
        raise ImageError(f"the picture: an array must hold numbers, not {array.dtype}")
    if array.dtype.kind == "u" and array.itemsize == 2:
        white = 65535
    else:
        white = 1 if array.dtype.kind in "bf" and array.max() <= 1 else 255
    if not (array.min() >= 0 and array.max() <= white):
        raise ImageError("the picture: an array's values must lie between 0 and 255, or 0 and 1 for floats")
    return np.asarray(np.rint(array * np.float32(255 / white)), np.uint8)
