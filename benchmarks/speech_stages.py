"""What the stages around a recogniser cost and save, on the long recordings. The cases take turns in each round."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import vinostream as vs
from recordings import RATE, argument_parser, load
from vinostream._core import Vad

OFF = dict.fromkeys(f"{guard}_threshold" for guard in ("no_speech", "compression_ratio", "missed_speech", "logprob"))


def half_noise(speech: np.ndarray, noises: list[np.ndarray]) -> np.ndarray:
    """As long as `speech`, with every other ten seconds replaced by two noises."""
    mixed, size = speech.copy(), 10 * RATE
    for number, at in enumerate(range(size, len(speech) - size, 2 * size)):
        mixed[at : at + size] = np.resize(np.concatenate(noises[2 * number :][:2]), size)
    return mixed


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    asr = vs.ASRPipeline(arguments.model)
    speech = np.concatenate([load(path) for path in sorted((arguments.speech / "long").glob("*.flac"))])
    noises = [load(path) for path in sorted((arguments.speech / "noise").glob("*.ogg"))]
    mixed = half_noise(speech, [noises[i] for i in np.random.default_rng(0).permutation(len(noises))])
    blocks = [speech[at : at + 3 * RATE].tobytes() for at in range(0, len(speech), 3 * RATE)]

    cases: dict[str, Callable[[], object]] = {
        "speech": lambda: asr.generate(speech),
        "without the guards": lambda: asr.generate(speech, **OFF),
        "half noise": lambda: asr.generate(mixed),
        "the VAD alone": lambda: list(map(Vad().probabilities, blocks)),
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    for _ in range(arguments.rounds):
        for name, run in cases.items():
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    medians = {name: [statistics.median(each) for each in zip(*rounds, strict=True)] for name, rounds in times.items()}
    print(f"{len(speech) / RATE:.0f} s of audio")
    for name, (wall, cpu) in medians.items():
        shares = f"{wall / medians['speech'][0]:6.1%} of the time, {cpu / medians['speech'][1]:6.1%} of the CPU time"
        print(f"{name:20}{wall:7.2f} s: {shares}")


if __name__ == "__main__":
    main()
