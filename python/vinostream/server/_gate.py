"""What every request passes through: access, limits, cancelling on a disconnect, the error envelope and the log."""

import asyncio
import contextlib
import time
import traceback

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._access import check_access
from ._errors import ApiError, log, shutting_down
from ._service import Service
from ._voice import PATH as VOICE_PATH

CLIENT_LEFT = 499  # nginx's status for it; it appears only in the log and the metrics

_SLOWEST_BODY = 500  # bytes a second, as in Apache's mod_reqtimeout

_COMMON_HEADERS = [
    (b"cache-control", b"no-cache"),  # or a browser may mix the page's scripts from two versions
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
            check_access(HTTPConnection(scope), self._service.access, self._service.client_secrets)
        except ApiError as error:
            await error.response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, limits = time.monotonic(), self._service.limits
        is_voice = scope["path"] == VOICE_PATH
        is_audio = scope["path"].startswith("/v1/audio/") and not is_voice
        megabytes = limits.max_upload_mb if is_audio else limits.max_json_mb
        exchange = _Exchange(receive, send, megabytes, limits.read_timeout)
        connection = HTTPConnection(scope)
        try:
            check_access(connection, self._service.access, self._service.client_secrets)
            exchange.check_size(int(connection.headers.get("content-length", 0)))
            queue = self._service.speech_queue if is_audio else self._service.text_queue
            queue = self._service.voice_queue if is_voice else queue
            # A place is taken before the body is read, so the queue also bounds the memory and disk that bodies take.
            with queue.place() if scope["method"] == "POST" else contextlib.nullcontext():
                await exchange.run(self._app, scope, self._service.out_of_time)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # a cycle through them would keep the body until a collection
            if isinstance(error, ClientDisconnect):
                exchange.status = CLIENT_LEFT
            else:
                await exchange.fail(ApiError.of(error), scope)
        # Only the route is recorded: the rest of an address is the client's own text.
        route, seconds = getattr(scope.get("route"), "path", "other"), time.monotonic() - start
        self._service.metrics.count_request(route, exchange.status or CLIENT_LEFT, seconds)
        is_waiting_page = scope["path"] == "/v1/models" and "authorization" not in connection.headers
        if scope["method"] == "POST" or ((exchange.status or 0) >= 400 and not is_waiting_page):
            log.info("%s %s %d ms", route, exchange.status, seconds * 1000)


class _Exchange:
    """One HTTP request and its response. Once the body is read, all that can arrive is a disconnect."""

    def __init__(self, receive: Receive, send: Send, max_megabytes: float, read_timeout: float) -> None:
        self._receive, self._send = receive, send
        self._max_megabytes, self._read_timeout = max_megabytes, read_timeout
        self._size = 0
        self._patience = read_timeout
        self._body_read = asyncio.Event()
        self._answered = False
        self.status: int | None = None

    async def run(self, app: ASGIApp, scope: Scope, out_of_time: asyncio.Event) -> None:
        work = asyncio.ensure_future(app(scope, self._receive_body, self.send))
        left, late = asyncio.ensure_future(self._disconnect()), asyncio.ensure_future(out_of_time.wait())
        try:
            done, _ = await asyncio.wait([work, left, late], return_when=asyncio.FIRST_COMPLETED)
        finally:
            left.cancel()
            late.cancel()
            if not self._answered:
                work.cancel()
        try:
            await work  # which unwinds, and so cancels its requests to the engine
        except asyncio.CancelledError:
            raise (shutting_down() if late in done else ClientDisconnect()) from None

    async def fail(self, error: ApiError, scope: Scope) -> None:
        if self.status is None:
            await error.response()(scope, self._receive, self.send)
        elif not self._answered and (stream := scope.get("event_stream")):
            await self.send({"type": "http.response.body", "body": stream.failure(error)})

    def check_size(self, size: int) -> None:
        if size > self._max_megabytes * 1e6:
            raise ApiError(
                413, f"the request is over the limit of {self._max_megabytes:g} MB", code="request_too_large"
            )

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            await self._send({**message, "headers": [*message.get("headers", ()), *_COMMON_HEADERS]})
            self.status = message["status"]
        else:
            await self._send(message)
            self._answered = not message.get("more_body")

    async def _receive_body(self) -> Message:
        if self._body_read.is_set():
            await asyncio.Event().wait()  # the watcher has taken over
        start = time.monotonic()
        try:
            message = await asyncio.wait_for(self._receive(), self._patience)
        except asyncio.TimeoutError:
            cause = f"paused for {self._read_timeout:g} s, or came at under {_SLOWEST_BODY} bytes a second"
            raise ApiError(408, f"the request's body {cause}") from None
        size = len(message.get("body", b""))
        # A leaky bucket: waiting drains it, and bytes fill it.
        self._patience = min(self._patience - (time.monotonic() - start) + size / _SLOWEST_BODY, self._read_timeout)
        self._size += size
        self.check_size(self._size)
        if message["type"] == "http.request" and not message.get("more_body"):
            self._body_read.set()
        return message

    async def _disconnect(self) -> None:
        await self._body_read.wait()
        await self._receive()
