"""Measures what streaming and cancelling cost. Run it on an idle Linux machine."""

import argparse
import random
import statistics
import threading
import time
from pathlib import Path

import vinostream as vs

PROMPT = "Tell me a long story about a lighthouse."


def generate(llm, tokens, streamer=None):
    """Tokens a second, as the caller sees it."""
    start = time.perf_counter()
    llm.generate(PROMPT, max_new_tokens=tokens, ignore_eos=True, streamer=streamer)
    return tokens / (time.perf_counter() - start)


def compare(title, rounds, plain, other):
    """The two take turns, so that a drift in the machine's speed hits both."""
    plain()
    pairs = [(plain(), other()) for _ in range(rounds)]
    change = statistics.median(after / before for before, after in pairs) - 1
    before, after = map(statistics.median, zip(*pairs, strict=True))
    print(f"{title}: {before:.0f} -> {after:.0f} tokens/s; median change {change:+.1%}")


def streamer(llm, arguments):
    compare("A Python streamer", arguments.rounds, lambda: generate(llm, 64), lambda: generate(llm, 64, [].append))


def neighbour(llm, arguments):
    def beside(delay):
        started, done = threading.Event(), threading.Event()

        def take(piece):
            started.set()
            time.sleep(delay)
            return done.is_set()

        thread = threading.Thread(target=generate, args=(llm, 1000, take))
        thread.start()
        started.wait()
        speed = generate(llm, 64)
        done.set()
        thread.join()
        return speed

    title = "A request whose neighbour's streamer starts to sleep 50 ms a token"
    compare(title, arguments.rounds, lambda: beside(0), lambda: beside(0.05))


def cancel(llm, arguments):
    rng = random.Random(0)
    for phase, length in (("decoding", 8), ("prefill", 4000)):
        steps, times = [], []
        for _ in range(arguments.rounds):
            handle = llm.submit([rng.randrange(1000) for _ in range(length)], ignore_eos=True)
            time.sleep(rng.uniform(0.05, 0.15))
            handle.cancel()
            start, before = time.perf_counter(), llm.get_metrics().steps
            while llm.get_metrics().used_blocks:
                time.sleep(0.0005)
            times.append(1000 * (time.perf_counter() - start))
            steps.append(llm.get_metrics().steps - before)
        print(f"Cancelled in {phase}: blocks free after at most {max(steps)} further steps and {max(times):.0f} ms")


def soak(llm, arguments):
    """No request fills a new block, so that the prefix cache, which may grow to one context, hides no leak."""
    rng = random.Random(0)

    def prompt():
        return [1] * 32 + [rng.randrange(1000)]

    def answer(piece):
        return rng.choice([None, *vs.StreamingStatus])

    for done in range(20, arguments.requests + 1, 20):
        handles = [llm.submit(prompt(), max_new_tokens=4) for _ in range(5)]
        streams = [llm.stream(prompt(), max_new_tokens=4) for _ in range(5)]
        for request in rng.sample(handles + streams, 5):
            rng.choice([request.stop, request.cancel])()
        llm.generate([prompt() for _ in range(10)], max_new_tokens=3, streamer=[answer] * 10)
        if done % max(arguments.requests // 100 * 20, 20) == 0:
            status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
            megabytes = int(status["VmRSS"].split()[0]) / 1024
            print(f"After {done} requests: {megabytes:.1f} MB, {status['Threads'].strip()} threads", flush=True)


def main():
    parts = {part.__name__: part for part in (streamer, neighbour, cancel, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--requests", type=int, default=10_000)
    arguments = parser.parse_args()
    with vs.LLMPipeline(arguments.model) as llm:
        for name in arguments.only:
            parts[name](llm, arguments)


if __name__ == "__main__":
    main()
