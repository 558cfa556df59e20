"""Uvicorn's protocols, with the timeouts that they lack: a peer that goes quiet must not keep its place."""

import asyncio
import http
import socket
from typing import ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from ._errors import ApiError

PINGS_PER_TIMEOUT = 4


def limit_stalled_writes(listener: socket.socket, seconds: float) -> None:
    """The kernel drops a connection whose peer has taken none of what waits for it, for this long."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(min(seconds * 1000, 2**31 - 1)))


class HttpConnection(H11Protocol):
    """Limits the time outside a request, as nginx's `client_header_timeout` and `lingering_time` do."""

    read_timeout: ClassVar[float]
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self.read_timeout, self._time_out)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._is_serving():
            self._stop_timer()
        elif self._timer is None:  # never restarted, or a byte now and then would do
            self._timer = self.loop.call_later(self.read_timeout, self._time_out)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        self._refuse(ApiError(400, "the request is not valid HTTP/1.1, or its header is too long"))

    def _is_serving(self) -> bool:
        is_upgraded = self.transport.get_protocol() is not self
        return is_upgraded or (self.cycle is not None and not self.cycle.response_complete)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _time_out(self) -> None:
        if self.conn.trailing_data[0]:
            self._refuse(ApiError(408, f"the request's header did not arrive within {self.read_timeout:g} s"))
        self.transport.close()

    def _refuse(self, error: ApiError) -> None:
        if not (self._is_serving() and self.cycle.response_started):
            body = error.response().body
            head = f"HTTP/1.1 {error.status} {http.HTTPStatus(error.status).phrase}\r\nconnection: close\r\n"
            head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            self.transport.write(head.encode() + body)
        self.transport.close()


class WebSocketConnection(WebSocketsSansIOProtocol):
    """Any byte is a sign of life. Uvicorn's timeout wants the pong, which waits behind audio sent ahead."""

    _unanswered_pings = 0

    def data_received(self, data: bytes) -> None:
        self._unanswered_pings = 0
        super().data_received(data)

    def send_keepalive_ping(self) -> None:
        if self._unanswered_pings >= PINGS_PER_TIMEOUT:
            self.keepalive_timeout()
            return
        self._unanswered_pings += self.transport.is_reading()  # otherwise it is we who do not listen
        super().send_keepalive_ping()
