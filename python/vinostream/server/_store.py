"""What the server remembers between requests. It is in memory only."""

import asyncio

_ENTRY_BYTES = 512  # for its key and its timer


class Store:
    """An entry goes when its time is up, or earlier, the oldest first, to make room."""

    def __init__(self, megabytes: float) -> None:
        self._capacity, self._size = megabytes * 1e6, 0
        self._entries: dict[str, tuple[bytes, asyncio.TimerHandle]] = {}

    def put(self, key: str, value: bytes, seconds: float) -> None:
        if len(value) + _ENTRY_BYTES > self._capacity:
            return
        self._entries[key] = value, asyncio.get_running_loop().call_later(seconds, self.remove, key)
        self._size += len(value) + _ENTRY_BYTES
        while self._size > self._capacity:
            self.remove(next(iter(self._entries)))

    def get(self, key: str) -> bytes | None:
        return self._entries[key][0] if key in self._entries else None

    def remove(self, key: str) -> None:
        value, timer = self._entries.pop(key)
        timer.cancel()
        self._size -= len(value) + _ENTRY_BYTES

    def clear(self) -> None:
        for key in list(self._entries):
            self.remove(key)
