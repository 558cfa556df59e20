"""How near the first and last word of an utterance are timed to where its speech starts and ends.

The short recordings are joined with gaps of 0.3 to 2 s. Speech runs from the first to the last 30 ms that is within
25 dB of the utterance's loudest. Some recordings have a background that loud, so a second figure also asks for 10 dB
above the background, which is the level that a tenth of the utterance stays below.

For the peer's figures, run this with a Python that has faster-whisper, and give --faster-whisper with its converted
model as --model.
"""

import numpy as np
from recordings import RATE, argument_parser, load

THRESHOLD_DB = 25
TOLERANCE = 0.2
FRAME = RATE // 100


def speech_span(samples, above_background):
    power = np.mean(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME) ** 2, axis=1)
    power = np.convolve(power, np.ones(3), "same")
    background = np.percentile(power[power > 0], 10) if above_background else 0
    loud = np.flatnonzero(power > max(power.max() * 10 ** (-THRESHOLD_DB / 10), 10 * background))
    return loud[0] / 100, (loud[-1] + 1) / 100


def padded_utterances(paths):
    random = np.random.default_rng(0)
    return [np.pad(load(path), int(random.uniform(0.15, 1) * RATE)) for path in paths]


def errors_of(words, utterances, above_background):
    """Of each utterance's first word's start, and of its last word's end."""
    errors, time = [], 0.0
    for samples in utterances:
        start, end = np.add(time, speech_span(samples, above_background))
        own = [word for word in words if time <= np.mean(word) < time + len(samples) / RATE]
        errors.append((own[0][0] - start, own[-1][1] - end) if own else (np.inf, np.inf))
        time += len(samples) / RATE
    return np.abs(errors)


def timed_words(audio, arguments):
    if arguments.faster_whisper:
        from faster_whisper import WhisperModel

        model = WhisperModel(arguments.model, compute_type="int8")
        segments, _ = model.transcribe(audio, language="en", beam_size=1, word_timestamps=True, vad_filter=True)
    else:
        import vinostream as vs

        segments = vs.WhisperPipeline(arguments.model).generate(audio, language="en", word_timestamps=True).segments
    return [(word.start, word.end) for segment in segments for word in segment.words]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--faster-whisper", action="store_true", help="measure the peer")
    arguments = parser.parse_args()
    utterances = padded_utterances(sorted((arguments.speech / "short").glob("*.flac")))
    words = timed_words(np.concatenate(utterances), arguments)

    for name, above_background in [("by the peak alone", False), ("and above the background", True)]:
        errors = errors_of(words, utterances, above_background)
        first, last = np.mean(errors <= TOLERANCE, axis=0)
        print(
            f"{name}: {(first + last) / 2:.1%} within {TOLERANCE * 1000:.0f} ms (first words {first:.1%}, "
            f"last words {last:.1%}), median error {np.median(errors) * 1000:.0f} ms"
        )


if __name__ == "__main__":
    main()
