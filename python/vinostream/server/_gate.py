"""What every request passes through: access, limits, cancelling on a disconnect, the error envelope and the log."""

import asyncio
import contextlib
import time

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._access import check_access
from ._errors import ApiError, log
from ._service import Service

CLIENT_LEFT = 499  # nginx's status for it; it appears only in the log and the metrics

_SAFETY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
]


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve_http(scope, receive, send)
        else:
            await self._serve_websocket(scope, receive, send)

    async def _serve_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            check_access(HTTPConnection(scope), self._service.access)
        except ApiError as error:
            await error.response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, limits = time.monotonic(), self._service.limits
        is_audio = scope["path"].startswith("/v1/audio/")
        megabytes = limits.max_upload_mb if is_audio else limits.max_json_mb
        exchange = _Exchange(receive, send, megabytes, limits.read_timeout)
        try:
            connection = HTTPConnection(scope)
            check_access(connection, self._service.access)
            exchange.check_size(int(connection.headers.get("content-length", 0)))
            queue = self._service.speech_queue if is_audio else self._service.text_queue
            # A place is taken before the body is read, so the queue also bounds the memory and disk that bodies take.
            with queue.place() if scope["method"] == "POST" else contextlib.nullcontext():
                await exchange.run(self._app, scope)
        except ClientDisconnect:
            exchange.status = CLIENT_LEFT
        except Exception as error:
            response = ApiError.of(error).response()
            if exchange.status is None:
                await response(scope, receive, exchange.send)
        # Only the route is recorded: the rest of an address is the client's own text.
        route, seconds = getattr(scope.get("route"), "path", "other"), time.monotonic() - start
        self._service.metrics.count_request(route, exchange.status or CLIENT_LEFT, seconds)
        if scope["method"] == "POST" or (exchange.status or 0) >= 400:
            log.info("%s %s %d ms", route, exchange.status, seconds * 1000)


class _Exchange:
    """One HTTP request and its response. Once the body is read, all that can arrive is a disconnect."""

    def __init__(self, receive: Receive, send: Send, max_megabytes: float, read_timeout: float) -> None:
        self._receive, self._send = receive, send
        self._max_megabytes, self._read_timeout = max_megabytes, read_timeout
        self._size = 0
        self._body_read = asyncio.Event()
        self._answered = False
        self.status: int | None = None

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        work = asyncio.ensure_future(app(scope, self._receive_body, self.send))
        watcher = asyncio.ensure_future(self._cancel_on_disconnect(work))
        try:
            await work
        except asyncio.CancelledError:
            if not watcher.done():  # it is the server that is giving up
                raise
            raise ClientDisconnect from None
        finally:
            watcher.cancel()

    def check_size(self, size: int) -> None:
        if size > self._max_megabytes * 1e6:
            raise ApiError(
                413, f"the request is over the limit of {self._max_megabytes:g} MB", code="request_too_large"
            )

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
        elif not message.get("more_body"):
            self._answered = True
        await self._send(message)

    async def _receive_body(self) -> Message:
        if self._body_read.is_set():
            await asyncio.Event().wait()  # the watcher has taken over
        try:
            message = await asyncio.wait_for(self._receive(), self._read_timeout)
        except asyncio.TimeoutError:
            raise ApiError(408, f"no part of the request arrived for {self._read_timeout:g} s") from None
        self._size += len(message.get("body", b""))
        self.check_size(self._size)
        if message["type"] == "http.request" and not message.get("more_body"):
            self._body_read.set()
        return message

    async def _cancel_on_disconnect(self, work: "asyncio.Future[None]") -> None:
        await self._body_read.wait()
        await self._receive()
        if not self._answered:
            work.cancel()
