"""A chat about pictures. Each line is a turn; the pictures go with the first that is kept.

A line that starts with "/stop " or "/cancel " is interrupted after five pieces.
"""

import argparse
import sys

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="such as HuggingFaceTB/SmolVLM-256M-Instruct")
parser.add_argument("pictures", nargs="+")
arguments = parser.parse_args()

pictures = arguments.pictures
with vs.VLMPipeline(arguments.model) as vlm:
    chat = vlm.chat()
    for line in filter(None, map(str.strip, sys.stdin)):
        question = line.removeprefix("/stop ").removeprefix("/cancel ")
        reply = chat.stream(question, images=pictures, max_new_tokens=100)
        for count, piece in enumerate(reply, start=1):
            print(piece, end="", flush=True)
            if count == 5 and line.startswith("/stop "):
                reply.stop()  # the turn stays, as far as it was printed
            if count == 5 and line.startswith("/cancel "):
                reply.cancel()  # the turn is forgotten, with its pictures
        if reply.result().status is not vs.GenerationStatus.CANCEL:
            pictures = []
        print(f"\n[{len(chat.history)} messages]")
