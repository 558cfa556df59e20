"""One engine in a process of its own, which answers each line of JSON on standard input with one on standard output."""

import importlib
import json
import os
import sys
import time


def peak_megabytes() -> float:
    # Not getrusage: its peak starts from that of the parent.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


class Commands:
    def load(self, engine: str, **options) -> dict:
        module, name = engine.split(".")
        build = getattr(importlib.import_module(f"compare.{module}"), name)
        start = time.perf_counter()
        self.engine = build(**options)
        return {"seconds": time.perf_counter() - start}

    def transcribe(self, samples: str, language: str = "en") -> dict:
        import numpy as np

        audio = np.load(samples)
        start = time.perf_counter()
        text = self.engine.transcribe(audio, language)
        return {"seconds": time.perf_counter() - start, "text": text, "peak_megabytes": peak_megabytes()}

    def generate(self, prompts: list[list[int]], new_tokens: int) -> dict:
        start = time.perf_counter()
        first, replies = self.engine.generate(prompts, new_tokens)
        seconds = time.perf_counter() - start
        if [len(reply) for reply in replies] != [new_tokens] * len(prompts):
            raise RuntimeError(f"asked for {new_tokens} tokens each, but got {[len(reply) for reply in replies]}")
        return {"seconds": seconds, "first_token_seconds": first, "tokens": list(replies[0])}

    def embed(self, calls: list[list[str]]) -> dict:
        start = time.perf_counter()
        vectors = [self.engine.embed(texts) for texts in calls]
        seconds = time.perf_counter() - start
        time.sleep(0.2)  # until its threads have stopped spinning, which would slow the next contender down
        return {"seconds": seconds, "first": list(map(float, vectors[0][0]))}

    def fill(self, prompt: str, schema: dict) -> dict:
        start = time.perf_counter()
        text = self.engine.fill(prompt, schema)
        return {"seconds": time.perf_counter() - start, "value": json.loads(text)}

    def log_likelihood(self, tokens: list[int]) -> dict:
        return {"sum": self.engine.log_likelihood(tokens)}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what an engine prints goes to the log
    commands = Commands()
    for line in sys.stdin:
        command, arguments = json.loads(line)
        print(json.dumps(getattr(commands, command)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
