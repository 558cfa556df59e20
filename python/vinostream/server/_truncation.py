"""Drops the oldest turns of a chat that has outgrown the context."""

import bisect
import itertools
from collections.abc import Callable

from ._text_requests import Message


def truncated(messages: list[Message], fits: Callable[[list[Message]], bool]) -> list[Message]:
    """The instructions at its start stay, and so does its last turn."""
    if fits(messages):
        return messages
    head = list(itertools.takewhile(lambda message: message.role in ("system", "developer"), messages))
    starts = [len(head), *(i for i, message in enumerate(messages) if i > len(head) and message.role == "user")]
    fewest = bisect.bisect_left(starts, True, hi=len(starts) - 1, key=lambda start: fits(head + messages[start:]))
    # Up to half of the rest go too. Then the next turns of a chat that grows cut at the same place, and find their
    # start in the prefix cache.
    step = 1 << max(((len(starts) - fewest) // 2).bit_length() - 1, 0)
    return head + messages[starts[-(-fewest // step) * step] :]
