"""Every failure as OpenAI's `{"error": {...}}` envelope."""

import contextlib
import logging
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from .._core import AudioError, ModelError
from .._log import NAME

log = logging.getLogger(NAME)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(Exception):
    def __init__(self, status: int, message: str, *, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code
        self.headers = dict(_HEADERS.get(status, {}))

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, AudioError):  # never a 500, which clients retry
            return cls(400, str(error), param="file", code="invalid_audio")
        if isinstance(error, ModelError):  # one that is loaded on demand
            log.error("%s", error)
            return cls(503, str(error), code="model_unavailable")
        if isinstance(error, HTTPException):
            converted = cls(error.status_code, error.detail)
            converted.headers.update(error.headers or {})
            return converted
        if isinstance(error, ValidationError):
            # Of the ways in which a value failed to fit a union, the one that got furthest says most.
            problems = error.errors(include_url=False, include_input=False)
            problem = max(problems, key=lambda each: (len(each["loc"]), not each["type"].endswith("_type")))
            field, *inside = map(str, problem["loc"] or ["the request"])
            place = [field, *(part for part in inside if "[" not in part and part != "str")]  # not a union's labels
            cause = "there is no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
            return cls(400, f"{'.'.join(place)}: {cause}", param=field if problem["loc"] else None)
        # The exception's message stays out of the log, because it may quote a prompt.
        log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return cls(500, f"the server failed with {type(error).__name__}")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        param = self.param and self.param[:100]
        return {"error": {"message": str(self)[:1000], "type": kind, "param": param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self.headers)


def unsupported(param: str, reason: str) -> ApiError:
    return ApiError(400, f"{param} is not supported: {reason}", param=param, code="unsupported_parameter")


def shutting_down() -> ApiError:
    return ApiError(503, "the server shut down before this request had ended", code="shutting_down")


@contextlib.contextmanager
def checking_input(fields: Mapping[str, str]) -> Iterator[None]:
    """For calls in which the library checks a client's input: what it refuses is the client's fault.

    `fields` leads from the names that the library's messages use to those of the request.
    """
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        message = str(error)[:1000]
        words = re.findall(r"\w+", message)
        field = next((fields[word] for word in words if word in fields), None)
        raise ApiError(400, message if field in (None, *words) else f"{field}: {message}", param=field) from None
