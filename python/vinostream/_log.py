"""The log, for what is served only in part. Python prints its warnings unless the program has set up logging."""

import functools

NAME = "vinostream"


def log_once(message: str) -> None:
    """Clients send the same request again and again."""
    _log(message[:4000])


@functools.lru_cache(maxsize=1024)
def _log(message: str) -> None:
    import logging

    logging.getLogger(NAME).warning("%s", message)
