"""How near the first and last word of an utterance are timed to where its speech starts and ends.

The short recordings are joined with gaps of 0.3 to 2 s. Speech runs from the first to the last 30 ms that is within
25 dB of the utterance's loudest, in the band above 200 Hz. A second figure takes the whole band, where the rumble in
some recordings passes for speech.

For the peer's figures, run this with a Python that has faster-whisper, and give --faster-whisper with its converted
model as --model.
"""

import numpy as np
from recordings import RATE, argument_parser, load

THRESHOLD_DB = 25
TOLERANCE = 0.2
FRAME = RATE // 100


def speech_span(samples, lowest_hertz):
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(samples, size) * (np.fft.rfftfreq(size, 1 / RATE) >= lowest_hertz)
    frames = np.fft.irfft(spectrum)[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    power = np.convolve(np.mean(frames**2, axis=1), np.ones(3), "same")
    loud = np.flatnonzero(power > power.max() * 10 ** (-THRESHOLD_DB / 10))
    return loud[0] / 100, (loud[-1] + 1) / 100


def padded_utterances(paths):
    random = np.random.default_rng(0)
    return [np.pad(load(path), int(random.uniform(0.15, 1) * RATE)) for path in paths]


def errors_of(words, utterances, lowest_hertz):
    """Of each utterance's first word's start, and of its last word's end."""
    errors, time = [], 0.0
    for samples in utterances:
        start, end = np.add(time, speech_span(samples, lowest_hertz))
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

    for name, lowest_hertz in [("above 200 Hz", 200), ("whole band", 0)]:
        errors = errors_of(words, utterances, lowest_hertz)
        first, last = np.mean(errors <= TOLERANCE, axis=0)
        print(
            f"{name}: {(first + last) / 2:.1%} within {TOLERANCE * 1000:.0f} ms (first words {first:.1%}, "
            f"last words {last:.1%}), median error {np.median(errors) * 1000:.0f} ms"
        )


if __name__ == "__main__":
    main()
