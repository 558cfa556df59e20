"""What Whisper's guards cost: each long recording with and without them, in turn."""

import statistics
import time

import vinostream as vs
from recordings import argument_parser, load

OFF = dict.fromkeys(f"{guard}_threshold" for guard in ("no_speech", "compression_ratio", "missed_speech", "logprob"))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    asr = vs.WhisperPipeline(arguments.model)

    def seconds(audio, options):
        start = time.perf_counter()
        asr.generate(audio, **options)
        return time.perf_counter() - start

    guarded = unguarded = 0
    for path in sorted((arguments.speech / "long").glob("*.flac")):
        audio = load(path)
        pairs = [(seconds(audio, {}), seconds(audio, OFF)) for _ in range(arguments.rounds)]
        guarded += statistics.median(on for on, _ in pairs)
        unguarded += statistics.median(off for _, off in pairs)
    print(f"with guards {guarded:.1f} s, without {unguarded:.1f} s: {guarded / unguarded - 1:+.1%}")


if __name__ == "__main__":
    main()
