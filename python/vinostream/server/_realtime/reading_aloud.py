"""Clients that use a Realtime session as their voice. The protocol has no field for that, so they ask in words.

Only the client's own instructions are read, and only typed text is read out. The model is not asked, since a small one
would answer the text.
"""

import re

from ..._conversation.history import Item

_LONGEST = 2000  # characters; a persona that mentions reading further on asks for no more than a persona
_START = r"(?:^|[.!?\n])\s*(?:please\s+)?"
_VERB = r"(?:read|say|speak|repeat|recite)"
_EXACTLY = r"\b(?:verbatim|exactly|word[ -]for[ -]word)\b"
_THE_INPUT = r"(?:the\s+)?(?:user(?:['’]s)?|input|following|given|provided)\s+(?:text|message|input)\b"
_ADVERBS = r"(?:\s+(?:back|aloud|out\s+loud|out))*,?\s+"

# An order, with no condition before it, whose object is the whole input.
_READ_INPUT = re.compile(rf"{_START}{_VERB}{_ADVERBS}{_THE_INPUT}{_ADVERBS}{_EXACTLY}", re.IGNORECASE)
# The text is the rest of the instructions, as in OpenAI's guide.
_SAY_THIS = re.compile(
    rf"\s*{_VERB}\s+(?:{_EXACTLY}\s+(?:the\s+following|this)|(?:the\s+following|this)\s+{_EXACTLY}):", re.IGNORECASE
)


def text_to_read(instructions: str, items: list[Item], is_given: bool) -> str | None:
    """`is_given` says that the items are the response's own input, and not the conversation."""
    if asked := _SAY_THIS.match(instructions[:_LONGEST]):
        return instructions[asked.end() :].strip() or None
    items = items if is_given else items[-1:]
    if all(item.role == "user" and not item.is_spoken for item in items) and _READ_INPUT.search(
        instructions[:_LONGEST]
    ):
        return "\n".join(item.text for item in items) or None
    return None
