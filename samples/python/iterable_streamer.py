"""A streamer that hands its text to another thread through a queue. `stream` does the same without the thread."""

import argparse
import queue
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()


class IterableStreamer(vs.TextStreamer):
    def __init__(self, tokenizer: vs.Tokenizer) -> None:
        self.pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        super().__init__(tokenizer, self.pieces.put)

    def end(self) -> None:
        super().end()
        self.pieces.put(None)  # end() comes on every path, so the reader never hangs

    def __iter__(self) -> Iterator[str]:
        return iter(self.pieces.get, None)


llm = vs.LLMPipeline(arguments.model)
streamer = IterableStreamer(llm.get_tokenizer())
with ThreadPoolExecutor() as pool:
    reply = pool.submit(llm.generate, arguments.prompt, max_new_tokens=64, streamer=streamer)
    for piece in streamer:
        print(piece, end="", flush=True)
    print()
    reply.result()
