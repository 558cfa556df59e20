"""A voice assistant is interrupted. Its chat keeps only the words that were spoken, and it answers again at once.

Printing stands in for the loudspeaker, which is given a sentence at a time and so lags behind the stream.
"""

import argparse
import re
import time
from collections.abc import Iterable, Iterator
from itertools import islice

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("--words", type=int, default=6, help="how many words are spoken before the listener cuts in")
arguments = parser.parse_args()


def sentences(pieces: Iterable[str]) -> Iterator[str]:
    sentence = ""
    for piece in pieces:
        sentence += piece
        if sentence.endswith((".", "!", "?")):
            yield sentence
            sentence = ""
    yield sentence


def speak(pieces: Iterable[str], words_until_interrupted: int | None = None) -> str:
    """Gives the text that the listener heard."""
    words = (word for sentence in sentences(pieces) for word in re.findall(r"\s*\S+", sentence))
    spoken = ""
    for word in islice(words, words_until_interrupted):
        print(word, end="", flush=True)
        spoken += word
        time.sleep(0.02)
    print()
    return spoken


chat = vs.LLMPipeline(arguments.model).chat("You are a voice assistant.")

reply = chat.stream("Tell me about the moon.", max_new_tokens=200)
heard = speak(reply, arguments.words)
reply.stop()  # the turn now ends with what the stream had yielded,
chat.keep(heard)  # and now with what was spoken

speak(chat.stream("Sorry, just tell me how far away it is.", max_new_tokens=24))
print(f"The chat remembers: {chat.history[2]['content']!r}")
