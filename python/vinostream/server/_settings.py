"""What the command line decides. It imports no web framework, so that `--help` works without the extra."""

from dataclasses import dataclass, field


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
    read_timeout: float = 60
    drain_timeout: int = 30


@dataclass(frozen=True)
class Access:
    api_key: str | None = field(default=None, repr=False)
    #: The names, besides localhost and addresses, by which the server may be reached. `None` allows any.
    hosts: frozenset[str] | None = frozenset()
