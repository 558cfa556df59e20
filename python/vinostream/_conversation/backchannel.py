"""Tells a listener's "okay" from a speaker who wants the floor."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._speech.live import LiveEvent

_LISTENING = re.compile(
    r"""\b(?: [mh]+ | [aeiou]h+ | [aeu]+[hm]+ | aha | uh?huh | huh | ok(?:ay|ey)? | m?kay | ye(?:s|ah?|p) | yup | yah?
    | (?:all\ |al)?right | sure | i\ see | got\ it | gotcha | cool | good | great | nice | fine | wow | perfect | true
    | exactly | indeed | thanks | thank\ you
    | ja | genau | gut | oui | ouais | d'accord | s[iíì]m? | vale | claro | certo | tak | да | ага | угу | так | [мх]+
    )\b | はい | うん | ええ | 嗯 | 对 | 好的? | 네""",
    re.VERBOSE,
)
_STOPPING = re.compile(r"\b(?:stop|no|wait)\b")
_MOST_WORDS = 4


def is_backchannel(text: str) -> bool:
    """Also true of a sound without words."""
    rest, count = _LISTENING.subn(" ", text.lower())
    return count <= _MOST_WORDS and not re.search(r"\w", rest)


@dataclass(frozen=True)
class Overlap:
    """A sound from the user while the assistant has the floor."""

    onset: LiveEvent
    follows_question: bool

    def takes_floor(self, text: str, is_whole: bool) -> bool:
        """A guess at half a word may be any word, so until the sound pauses it takes two, or one that says "stop"."""
        if is_backchannel(text):
            return self.follows_question and is_whole and bool(re.search(r"\w", text))
        return is_whole or bool(_STOPPING.search(text.lower())) or len(text.split()) > 1
