"""Prints how the speed grows with the threads on this machine. It needs only vinostream. Run it on an idle machine.

"Alone" is the share of the time in which only one thread has work, sampled every millisecond. No number of cores can
shorten that part (Amdahl's law).
"""

import argparse
import itertools
import statistics
import threading
import time
from pathlib import Path

import numpy as np
import vinostream as vs
from recordings import RATE, load
from vinostream._core import has_work_for_several_threads, usable_cores

SAMPLE = Path(__file__).parents[1] / "samples" / "audio" / "weather.wav"


def share_alone(work):
    samples = []
    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        samples.append(not has_work_for_several_threads())
    return statistics.mean(samples)


def jobs(arguments, threads):
    """Each with its unit, and a function that does it and says how many of those that was."""
    audio = load(arguments.audio) if arguments.audio else np.resize(load(SAMPLE), 60 * RATE * max(2, threads // 2))
    asr = vs.ASRPipeline(arguments.asr, threads=threads)
    llm = vs.LLMPipeline(arguments.llm, threads=threads)
    first_tokens = itertools.count(100)  # no prompt is in the prefix cache

    def transcribe():
        asr.generate(audio)
        return len(audio) / RATE

    def generate(streams, prompt, new):
        options = {"max_new_tokens": new, "ignore_eos": True, "do_sample": False, "prompt_lookup": False}
        handles = [llm.submit([next(first_tokens), *range(101, 100 + prompt)], **options) for _ in range(streams)]
        for handle in handles:
            handle.result()
        return streams * max(prompt, new)

    return {
        "A long file, times real time": transcribe,
        "One stream, tokens/s": lambda: generate(1, 16, 96),
        "16 streams, tokens/s": lambda: generate(16, 16, 96),
        "A 1,024-token prompt, tokens/s": lambda: generate(1, 1024, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cores = usable_cores()
    doublings = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    parser.add_argument("--threads", type=int, nargs="+", default=doublings)
    parser.add_argument("--asr", help="by default, what ASRPipeline() chooses")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--audio", type=Path, help="by default, the sample, repeated for some minutes")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    print("| Threads | Work | Speed | Gain | Alone |\n|---|---|---|---|---|")
    first = {}
    for threads in arguments.threads:
        for name, work in jobs(arguments, threads).items():
            work()
            speeds = []
            for _ in range(arguments.rounds):
                start = time.perf_counter()
                speeds.append(work() / (time.perf_counter() - start))
            speed = statistics.median(speeds)
            gain, alone = speed / first.setdefault(name, speed), f"{share_alone(work):.1%}" if threads > 1 else ""
            print(f"| {threads} | {name} | {speed:.1f} | {gain:.2f} | {alone} |", flush=True)


if __name__ == "__main__":
    main()
