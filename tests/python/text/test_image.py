import io
import random
import struct
import zlib

import numpy as np
import pytest
import vinostream as vs
from PIL import Image
from vinostream._text.image import read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
GREY = PIXELS[..., 0]


def encoded(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def test_every_kind_of_source(tmp_path):
    image = Image.fromarray(PIXELS)
    image.save(tmp_path / "wrong-suffix.jpg", "PNG")
    png = encoded(image, "PNG")
    arrays = [
        PIXELS,
        PIXELS[None],
        PIXELS.transpose(2, 0, 1),
        PIXELS / 255,
        PIXELS.astype(int),
        PIXELS * np.uint16(257),
    ]
    files = [tmp_path / "wrong-suffix.jpg", str(tmp_path / "wrong-suffix.jpg"), png, io.BytesIO(png)]
    for source in (image, *files, *arrays, np.asfortranarray(PIXELS), encoded(image.convert("CMYK"), "TIFF")):
        assert np.array_equal(read_image(source), PIXELS)


def test_grey_of_8_and_16_bits():
    deep = Image.fromarray(GREY * np.uint16(257))
    for source in (GREY, GREY[..., None], encoded(Image.fromarray(GREY), "PNG"), encoded(deep, "PNG")):
        assert np.array_equal(read_image(source), np.dstack([GREY] * 3))


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    file = encoded(Image.fromarray(PIXELS), "PNG", exif=exif)
    for source in (file, Image.open(io.BytesIO(file))):
        assert np.array_equal(read_image(source), np.rot90(PIXELS, -1))


def test_what_is_transparent_becomes_white():
    palette = Image.new("P", (2, 1))
    palette.putpalette([0, 0, 0, 0, 0, 0])
    palette.putpixel((1, 0), 1)
    rgba = np.array([[[0, 0, 0, 0], [0, 0, 0, 255]]], np.uint8)
    for source in (rgba, rgba[..., 2:], encoded(palette, "PNG", transparency=0)):
        assert read_image(source).tolist() == [[[255, 255, 255], [0, 0, 0]]]


def png_claiming(width, height):
    png = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("no-such.png", "no-such.png: No such file"),
        (__file__, "test_image.py: it is damaged, or not in one of the formats"),
        (b"", "damaged"),
        (encoded(Image.fromarray(PIXELS), "PNG")[:100], "cut short"),
        (png_claiming(9000, 9000), "too large"),
        (png_claiming(10**6, 10**6), "too large"),
        (png_claiming(70000, 1), "too large"),
        (np.zeros((0, 5, 3)), "empty"),
        (np.zeros(5), r"not \[5\]"),
        (np.full((2, 2), np.nan), "between 0 and"),
        (np.full((2, 2), -1), "between 0 and"),
        (np.array([["a"]]), "must hold numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_pictures(source, cause):
    with pytest.raises(vs.ImageError, match=cause) as caught:
        read_image(source)
    assert isinstance(caught.value, vs.Error) and isinstance(caught.value, ValueError)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP"])
def test_damage_gives_a_picture_or_an_image_error(format):
    whole, generator = encoded(Image.fromarray(PIXELS), format), random.Random(0)
    for _ in range(50):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(3)
        try:
            assert read_image(damaged).shape[2] == 3
        except vs.ImageError as error:
            assert str(error).startswith("the picture: ")
