"""JSON bodies, at a cost that is bounded and shared fairly. Parsing holds the GIL, so a thread would not help."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from pydantic_core import from_json

from ._errors import ApiError
from ._events import Json

Checked = TypeVar("Checked")

_LARGE = 32_000  # bytes; a smaller body takes a few milliseconds at worst
# A request takes about six passes of the event loop, and must not meet a large body in each. So the next one waits for
# a multiple of the time that the last took.
_REST, _LONGEST_REST = 2, 0.5
_MAX_FIELDS = 256
_NESTED = 3  # what a list, an object or a key costs beside a number
_SPARE_VALUES = 200_000  # for all that is not the prompt


class JsonBodies:
    def __init__(self, max_prompt_length: int) -> None:
        self._max_values = max_prompt_length + _SPARE_VALUES
        self._turn = asyncio.Lock()

    async def read(self, body: bytes, check: Callable[[Json], Checked]) -> Checked:
        """Large ones take turns, and small ones never wait."""
        if len(body) < _LARGE:
            return check(self._parse(body))
        await self._turn.acquire()
        start = time.monotonic()
        try:
            return check(self._parse(body))
        finally:
            rest = min(_REST * (time.monotonic() - start), _LONGEST_REST)
            asyncio.get_running_loop().call_later(rest, self._turn.release)

    def _parse(self, body: bytes) -> Json:
        # Three bytes can become an object of eighty, so values are counted before any is made.
        if body.count(b",") + _NESTED * sum(map(body.count, (b"[", b"{", b":"))) > self._max_values:
            counting = f"each comma as one, and each colon or opening bracket as {_NESTED}"
            message = f"the request is too long: it has over {self._max_values} values, counting {counting}"
            raise ApiError(400, message, code="context_length_exceeded")
        try:
            fields = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)  # Windows writes that mark
        except ValueError as error:
            raise ApiError(400, f"the body is not valid JSON in UTF-8: {error}") from None
        if not isinstance(fields, dict):
            raise ApiError(400, "the body must be a JSON object")
        if len(fields) > _MAX_FIELDS:
            raise ApiError(400, f"the request has {len(fields)} fields, and the limit is {_MAX_FIELDS}")
        return fields
