"""Who may use the server."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ._errors import ApiError
from ._settings import Access
from ._store import Store

# A browser can't set a WebSocket's headers, and a key in the address would end up in the logs of proxies.
KEY_PROTOCOL = "bearer."
_OPENAI_KEY_PROTOCOL = "openai-insecure-api-key."  # with the key as it is

SECRET_PREFIX = "ek_"
REALTIME_PATH = "/v1/realtime"


def check_access(connection: HTTPConnection, access: Access, secrets: Store) -> None:
    """For a client secret, the scope gets the "client_session" that it stands for."""
    _check_site(connection, access)
    path, tokens = connection.scope["path"], _tokens(connection)
    if path in ("/", "/health") or path.startswith("/page/"):
        return
    if access.api_key is not None and _has_key(connection, tokens, access.api_key.encode()):
        return
    secret = next((token.decode("latin-1") for token in tokens if token.startswith(SECRET_PREFIX.encode())), None)
    if secret and connection.scope["type"] == "websocket" and path == REALTIME_PATH:
        if (session := secrets.get(secret)) is None:
            raise ApiError(401, "the client secret has expired, or is wrong", code="invalid_api_key")
        connection.scope["client_session"] = session
    elif access.api_key is not None:
        raise ApiError(401, "the API key is missing or wrong", code="invalid_api_key")


def _check_site(connection: HTTPConnection, access: Access) -> None:
    """Keeps out the pages of other sites, which a browser lets open a WebSocket or post a form without asking."""
    host, origin = connection.headers.get("host", "localhost").lower(), connection.headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        is_foreign = origin is not None and urlsplit(origin.lower()).netloc != host
    except ValueError:
        raise ApiError(400, "the Host or Origin header is malformed") from None
    if is_foreign and not access.origins & {origin, "*"} and connection.scope.get("method") not in ("GET", "HEAD"):
        raise ApiError(403, "requests from another origin are refused, unless --allow-origin names it")
    # A site can point its own name at this machine, and then counts as the same origin.
    if access.hosts is not None and name not in access.hosts and name != "localhost" and not _is_address(name):
        raise ApiError(403, f"this server doesn't answer to {name!r}: start it with --allow-host or --api-key")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _tokens(connection: HTTPConnection) -> list[bytes]:
    """What the client offers as a key."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    protocols = (each for each in connection.scope.get("subprotocols", ()) if each.startswith(_OPENAI_KEY_PROTOCOL))
    tokens = [each.removeprefix(_OPENAI_KEY_PROTOCOL).encode(errors="replace") for each in protocols]
    return [token.encode("latin-1").strip(), *tokens] if scheme.lower() == "bearer" else tokens


def _has_key(connection: HTTPConnection, tokens: list[bytes], key: bytes) -> bool:
    protocol = KEY_PROTOCOL.encode() + base64.urlsafe_b64encode(key).rstrip(b"=")
    offered = [(each.encode(errors="replace"), protocol) for each in connection.scope.get("subprotocols", ())]
    return any(hmac.compare_digest(*pair) for pair in [*offered, *((token, key) for token in tokens)])
