"""Listens, serves and drains."""

import asyncio
import contextlib
import ctypes
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import anyio.to_thread
import av  # noqa: F401  (these two now, or the first live session would import them on the event loop)
import numpy  # noqa: F401
import uvicorn

from ._app import create_app
from ._connections import PINGS_PER_TIMEOUT, HttpConnection, WebSocketConnection, limit_stalled_writes
from ._errors import log
from ._models import give_back_memory
from ._service import Service

if TYPE_CHECKING:
    from ._wyoming import WyomingServer

_M_ARENA_MAX = -8
_MAX_SOCKET_MESSAGE = 4 << 20  # two minutes of samples at 16 kHz


def share_heaps() -> None:
    """Or glibc leaves megabytes behind for each of many short-lived threads. It decides once, so call this first."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def bind(host: str, port: int) -> socket.socket:
    """Apart from `run`, so that a port in use is reported before the models load."""
    with contextlib.ExitStack() as on_failure:
        try:
            family, kind, protocol, _, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
            listener = on_failure.enter_context(socket.socket(family, kind, protocol))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError as error:
            raise OSError(f"can't listen on {host}, port {port}: {error.strerror}") from None
        on_failure.pop_all()
    return listener


def run(service: Service, listener: socket.socket, wyoming: "WyomingServer | None" = None) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    HttpConnection.read_timeout = timeout = service.limits.read_timeout
    limit_stalled_writes(listener, timeout)
    config = uvicorn.Config(
        create_app(service),
        http=HttpConnection,
        ws=WebSocketConnection,
        lifespan="off",
        log_level="warning",  # below that, Uvicorn logs addresses with their queries
        access_log=False,
        ws_max_size=_MAX_SOCKET_MESSAGE,
        ws_per_message_deflate=False,
        ws_ping_interval=timeout / PINGS_PER_TIMEOUT,
        ws_ping_timeout=None,
        timeout_keep_alive=75,  # longer than clients keep a connection, or they send on one that is closing
    )
    server = _Server(config, service, wyoming)
    # Uvicorn raises the signal again once it has drained. A drain is a success, so that must not end the process.
    signal.signal(signal.SIGTERM, server.handle_exit_quietly)
    gc.freeze()  # so that a full collection, which stops the event loop, skips all that was imported
    # The event loop gives up the GIL at each read and write. Beside a thread that renders a long chat, it would wait
    # 5 ms to get it back every time.
    sys.setswitchinterval(0.0002)
    server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, wyoming: "WyomingServer | None") -> None:
        super().__init__(config)
        self._service, self._wyoming = service, wyoming
        self._requests_at_last_trim = 0

    def handle_exit_quietly(self, *_: object) -> None:
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # For quick work alone. More threads would only take the cores from the engines and from the event loop.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(3))
        anyio.to_thread.current_default_thread_limiter().total_tokens = 1  # Starlette's, for files
        await super().startup(sockets)
        if self._wyoming:
            await self._wyoming.start()
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            names = " and ".join(model.name for model in self._service.models)
            log.info("serving %s at http://%s:%d", names, f"[{host}]" if ":" in host else host, port)

    async def on_tick(self, counter: int) -> bool:
        self._service.models.tidy()
        state = self.server_state
        if state.tasks:
            self._requests_at_last_trim = -1
        elif counter % 10 == 0 and self._requests_at_last_trim != state.total_requests:
            self._requests_at_last_trim = state.total_requests
            give_back_memory()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Replaces Uvicorn's, which cuts WebSockets off at once, and requests at the deadline without a word."""
        log.info("draining")
        for server in self.servers:
            server.close()
        if self._wyoming:
            await self._wyoming.close()
        for connection in list(self.server_state.connections):
            if isinstance(connection, HttpConnection):
                connection.shutdown()  # at once if it is idle, and otherwise after its response
        self._service.draining.set()
        await self._wait(self._service.limits.drain_timeout, lambda: self.force_exit)
        self._service.out_of_time.set()
        await self._wait(1)
        for connection in list(self.server_state.connections):  # they do not even read the error
            connection.transport.abort()
        await self._wait(1)

    def _is_busy(self) -> bool:
        state = self.server_state
        return bool(state.connections or state.tasks or (self._wyoming and self._wyoming.is_busy()))

    async def _wait(self, seconds: float, give_up: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while self._is_busy() and time.monotonic() < deadline and not give_up():
            await asyncio.sleep(0.05)
