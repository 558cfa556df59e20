"""How near the first and last word of an utterance are timed to where its speech starts and ends.

The short recordings are joined with gaps of 0.3 to 2 s. Speech starts with the first 30 ms that is within 25 dB of the
utterance's loudest 30 ms, and ends with the last. For the peer's figure, run this with a Python that has
faster-whisper, and give --faster-whisper with its converted model as --model.
"""

import numpy as np
from recordings import RATE, argument_parser, load

THRESHOLD_DB = 25
TOLERANCE = 0.2
FRAME = RATE // 100


def speech_span(samples):
    power = np.mean(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME) ** 2, axis=1)
    power = np.convolve(power, np.ones(3), "same")
    loud = np.flatnonzero(power > power.max() * 10 ** (-THRESHOLD_DB / 10))
    return loud[0] / 100, (loud[-1] + 1) / 100


def join(paths):
    """Gives the audio, and for each utterance the stretch that is its own and the span of its speech."""
    random = np.random.default_rng(0)
    parts, utterances, time = [], [], 0.0
    for path in paths:
        half_gap = np.zeros(int(random.uniform(0.15, 1) * RATE), np.float32)
        samples = np.concatenate([half_gap, load(path), half_gap])
        start, end = speech_span(samples)
        parts.append(samples)
        utterances.append(((time, time + len(samples) / RATE), (time + start, time + end)))
        time += len(samples) / RATE
    return np.concatenate(parts), utterances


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
    audio, utterances = join(sorted((arguments.speech / "short").glob("*.flac")))
    words = timed_words(audio, arguments)

    errors = []
    for (begin, end), (speech_start, speech_end) in utterances:
        own = [word for word in words if begin <= (word[0] + word[1]) / 2 < end]
        errors.append((own[0][0] - speech_start, own[-1][1] - speech_end) if own else (np.inf, np.inf))
    errors = np.abs(errors)
    print(f"{len(utterances)} utterances, {len(audio) / RATE / 60:.1f} minutes")
    for name, values in [("first words", errors[:, 0]), ("last words", errors[:, 1]), ("both", errors)]:
        share, median = np.mean(values <= TOLERANCE), np.median(values) * 1000
        print(f"{name}: {share:.1%} within {TOLERANCE * 1000:.0f} ms, median error {median:.0f} ms")


if __name__ == "__main__":
    main()
