"""What the command line decides. It imports no web framework, so that `--help` works without the extra."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Limits:
    max_requests: int = 256
    max_live_sessions: int = 8
    max_upload_mb: float = 500
    max_json_mb: float = 8
    max_prompt_chars: int = 500_000
    max_spoken_chars: int = 4096
    max_pictures: int = 8
    max_choices: int = 32
    max_stored_mb: float = 64
    store_timeout: float = 3600
    read_timeout: float = 60
    drain_timeout: int = 30


@dataclass(frozen=True)
class Access:
    api_key: str | None = field(default=None, repr=False)
    #: The names, besides localhost and addresses, by which the server may be reached. `None` allows any.
    hosts: frozenset[str] | None = frozenset()
    #: The other sites whose pages may use it. "*" is any.
    origins: frozenset[str] = frozenset()


def to_origin(written: str) -> str:
    """As a browser sends it."""
    if written == "*":
        return written
    parts = urlsplit(written.strip().lower())
    if (
        not parts.hostname
        or "*" in parts.netloc
        or written.strip().lower().rstrip("/") != f"{parts.scheme}://{parts.netloc}"
    ):
        raise ValueError(f"{written!r} is no origin, which is a scheme and a host with no path, as https://app.example")
    has_usual_port = (parts.scheme, parts.port) in (("http", 80), ("https", 443))
    host = parts.netloc.rpartition(":")[0] if has_usual_port else parts.netloc
    return f"{parts.scheme}://{host.encode('idna').decode()}"
