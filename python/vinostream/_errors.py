from ._core import Error


class ImageError(Error, ValueError):
    """A picture that is missing, damaged or too large."""

    __module__ = "vinostream"
