"""A chat on standard input. A reply is stopped after its first sentence, and the chat keeps exactly that.

A reply to a line that starts with '!' is cancelled there instead, and the chat forgets the turn.
"""

import argparse
import sys
from functools import partial

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")

arguments = parser.parse_args()


def print_one_sentence(then: vs.StreamingStatus, piece: str) -> vs.StreamingStatus:
    print(piece, end="", flush=True)
    return then if set(piece) & set(".!?") else vs.StreamingStatus.RUNNING


chat = vs.LLMPipeline(arguments.model).chat()
while line := sys.stdin.readline().strip():
    then = vs.StreamingStatus.CANCEL if line.startswith("!") else vs.StreamingStatus.STOP
    chat.generate(line.removeprefix("!"), max_new_tokens=64, streamer=partial(print_one_sentence, then))
    print(f"\n[{len(chat.history)} messages]")
