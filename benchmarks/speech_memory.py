"""Peak memory, and the time to the first text, for recordings of several lengths, each in a process of its own.

The recordings are the long ones, repeated.
"""

import itertools
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

from recordings import RATE, argument_parser, load

MEASURE = """
import re, sys, time
import vinostream as vs

asr = vs.ASRPipeline(sys.argv[1])
start = time.perf_counter()
stream = asr.stream(sys.argv[2])
next(stream)
first = time.perf_counter() - start
speed = stream.result().duration / (time.perf_counter() - start)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(f"peak {peak:.0f} MB, first text after {first:.1f} s, {speed:.0f} times real time")
"""


def write_recording(path, parts, minutes):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for part in itertools.cycle(parts):
            if (missing := round(minutes * 60 * RATE) - file.getnframes()) == 0:
                return
            file.writeframes((part[:missing] * 32767).astype("<i2").tobytes())


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[6, 60])
    arguments = parser.parse_args()
    parts = [load(path) for path in sorted((arguments.speech / "long").glob("*.flac"))]
    with tempfile.TemporaryDirectory() as folder:
        for minutes in arguments.minutes:
            path = Path(folder) / "recording.wav"
            write_recording(path, parts, minutes)
            print(f"{minutes:g} minutes: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", MEASURE, arguments.model, path], check=True)


if __name__ == "__main__":
    main()
