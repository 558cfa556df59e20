"""Announces the Wyoming port on the local network, which is where Home Assistant looks for it."""

import contextlib
import ipaddress
import socket

from zeroconf import Error, InterfaceChoice, ServiceInfo
from zeroconf.asyncio import AsyncZeroconf

from ._errors import log

_TYPE = "_wyoming._tcp.local."
_MDNS_GROUP = "224.0.0.251", 5353


async def announce(listener: socket.socket, until_closed: contextlib.AsyncExitStack) -> None:
    host, port = listener.getsockname()[:2]
    if (address := ipaddress.ip_address(host)).is_loopback:
        log.info("only this machine can reach the Wyoming port: for Home Assistant on another, add --host 0.0.0.0")
        return
    try:
        addresses = [_own_address() if address.is_unspecified else host]
        name = f"vinostream-{socket.gethostname().partition('.')[0][:32]}-{port}"
        service = ServiceInfo(_TYPE, f"{name}.{_TYPE}", port, parsed_addresses=addresses, server=f"{name}.local.")
        responder = AsyncZeroconf(InterfaceChoice.All if address.is_unspecified else addresses)
        await until_closed.enter_async_context(responder)
        await responder.async_register_service(service, allow_name_change=True)
    except (OSError, RuntimeError, Error) as error:
        log.warning("the Wyoming port is not announced, so give Home Assistant its address: %r", error)
    else:
        log.info("announced Wyoming as %s", name)


def _own_address() -> str:
    """That of the network which multicast goes to. Connecting a datagram socket sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_MDNS_GROUP)
        return str(probe.getsockname()[0])
