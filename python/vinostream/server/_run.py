"""Listens, serves and drains."""

import asyncio
import contextlib
import logging
import signal
import socket
import time

import uvicorn

from ._app import create_app
from ._errors import log
from ._service import Service

_MAX_SOCKET_MESSAGE = 4 << 20  # two minutes of samples at 16 kHz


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


def run(service: Service, listener: socket.socket) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    config = uvicorn.Config(
        create_app(service),
        lifespan="off",
        log_level="warning",  # below that, Uvicorn logs addresses with their queries
        access_log=False,
        ws_max_size=_MAX_SOCKET_MESSAGE,
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # the answer to a ping waits behind the audio that a client has sent ahead
        timeout_keep_alive=75,  # longer than clients keep a connection, or they send on one that is closing
        timeout_graceful_shutdown=service.limits.drain_timeout,
    )
    server = _Server(config, service)
    # Uvicorn raises the signal again once it has drained. A drain is a success, so that must not end the process.
    signal.signal(signal.SIGTERM, server.handle_exit_quietly)
    server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit_quietly(self, *_: object) -> None:
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            names = " and ".join(model.name for model in self._service.models)
            log.info("serving %s at http://%s:%d", names, f"[{host}]" if ":" in host else host, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("draining")
        for server in self.servers:
            server.close()
        # Uvicorn waits for HTTP requests but cuts WebSockets off, so live sessions send their last words first.
        self._service.draining.set()
        deadline = time.monotonic() + self._service.limits.drain_timeout
        while self._service.live_sessions.taken and time.monotonic() < deadline and not self.force_exit:
            await asyncio.sleep(0.05)
        self.config.timeout_graceful_shutdown = max(1, round(deadline - time.monotonic()))
        await super().shutdown(sockets)
