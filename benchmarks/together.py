"""How a recogniser and a language model share the cores, and how long a short clip takes beside a long recording.

The first part transcribes a recording and writes replies, one after the other and then at once, in one process and in
two. The second gives the slowest of 20 clips, alone and while the same pipeline transcribes the recording.
"""

import multiprocessing
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import vinostream as vs
from recordings import RATE, argument_parser, load

loaded = {}


def load_speech(model, audio):
    loaded["asr"], loaded["audio"] = vs.WhisperPipeline(model), audio
    loaded["asr"].generate(audio[: 40 * RATE], language="en")


def load_text(model):
    loaded["llm"] = vs.LLMPipeline(model)
    loaded["llm"].generate("Hello", max_new_tokens=8)


def transcribe():
    loaded["asr"].generate(loaded["audio"], language="en")


def write():
    for _ in range(3):
        loaded["llm"].generate("Tell me a story.", max_new_tokens=128, ignore_eos=True)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def share_cores(arguments, audio):
    def at_once(first, second):
        for future in [first.submit(transcribe), second.submit(write)]:
            future.result()

    spawn = multiprocessing.get_context("spawn")
    with (
        ThreadPoolExecutor(2) as threads,
        ProcessPoolExecutor(1, spawn, load_speech, (arguments.model, audio)) as speech,
        ProcessPoolExecutor(1, spawn, load_text, (arguments.llm,)) as text,
    ):
        for process in (speech, text):
            process.submit(int).result()
        ways = {
            "one after the other": lambda: (transcribe(), write()),
            "at once, in one process": lambda: at_once(threads, threads),
            "at once, in two processes": lambda: at_once(speech, text),
        }
        rounds = [[seconds(way) for way in ways.values()] for _ in range(arguments.rounds)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(ways, medians, strict=True):
        print(f"{name}: {median:.2f} s ({median / medians[0]:.2f})")


def clips_beside_a_recording(clip):
    asr, pauses = loaded["asr"], random.Random(0)

    def twenty():
        times = []
        for _ in range(20):
            time.sleep(pauses.uniform(0, 0.4))  # so that clips arrive in every phase of the recording's work
            times.append(1000 * seconds(lambda: asr.generate(clip, language="en")))
        return times

    alone = statistics.median(twenty())
    recording = asr.submit(loaded["audio"].reshape(1, -1).repeat(20, 0).ravel(), language="en")
    beside = twenty()
    assert not recording.is_finished()
    recording.stop()
    print(f"a clip of {len(clip) / RATE:.1f} s alone: median {alone:.0f} ms")
    print(f"beside a recording: median {statistics.median(beside):.0f} ms, slowest {max(beside):.0f} ms", end=" ")
    print(f"({max(beside) / alone:.2f} times the median alone)")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    audio = load(min((arguments.speech / "long").glob("*.flac")))[: 180 * RATE]
    load_speech(arguments.model, audio)
    load_text(arguments.llm)
    if arguments.rounds:
        share_cores(arguments, audio)
    clips_beside_a_recording(audio[: 6 * RATE])


if __name__ == "__main__":
    main()
