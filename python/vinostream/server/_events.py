"""Server-sent events."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi.responses import StreamingResponse

from ._errors import ApiError

Json = dict[str, Any]

_encode = json.JSONEncoder(separators=(",", ":")).encode  # ASCII only: some clients take U+2028 for a line break


def event_stream(events: AsyncIterator[Json], *, last_line: str = "") -> StreamingResponse:
    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield f"data: {_encode(event)}\n\n"
        except Exception as error:  # too late for a status
            yield f"data: {_encode(ApiError.of(error).body())}\n\n"
        if last_line:
            yield f"data: {last_line}\n\n"

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(lines(), media_type="text/event-stream", headers=headers)
