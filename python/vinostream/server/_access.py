"""Who may use the server."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ._errors import ApiError
from ._settings import Access

# A browser can't set a WebSocket's headers, and a key in the address would end up in the logs of proxies.
KEY_PROTOCOL = "bearer."
_OPENAI_KEY_PROTOCOL = b"openai-insecure-api-key."  # with the key as it is


def check_access(connection: HTTPConnection, access: Access) -> None:
    _check_site(connection, access)
    path = connection.scope["path"]
    is_open = path in ("/", "/health") or path.startswith("/page/")
    if access.api_key is not None and not is_open and not _has_key(connection, access.api_key.encode()):
        raise ApiError(401, "the API key is missing or wrong", code="invalid_api_key")


def _check_site(connection: HTTPConnection, access: Access) -> None:
    """Keeps out the pages of other sites, which a browser lets open a WebSocket or post a form without asking."""
    host, origin = connection.headers.get("host", "localhost").lower(), connection.headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        is_foreign = origin is not None and urlsplit(origin.lower()).netloc != host
    except ValueError:
        raise ApiError(400, "the Host or Origin header is malformed") from None
    if is_foreign and connection.scope.get("method") not in ("GET", "HEAD"):
        raise ApiError(403, "requests from another origin are refused")
    # A site can point its own name at this machine, and then counts as the same origin.
    if access.hosts is not None and name not in access.hosts and name != "localhost" and not _is_address(name):
        raise ApiError(403, f"this server doesn't answer to {name!r}: start it with --allow-host or --api-key")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _has_key(connection: HTTPConnection, key: bytes) -> bool:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(token.encode("latin-1").strip(), key):
        return True
    accepted = KEY_PROTOCOL.encode() + base64.urlsafe_b64encode(key).rstrip(b"="), _OPENAI_KEY_PROTOCOL + key
    offered = [each.encode(errors="replace") for each in connection.scope.get("subprotocols", ())]
    return any(hmac.compare_digest(each, protocol) for each in offered for protocol in accepted)
