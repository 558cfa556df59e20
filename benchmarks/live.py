"""Feeds the long recordings to `asr.live()` in real time, and compares what comes out with their offline transcripts.

A word's delay runs from its end, as timed offline, to the event that commits it. A turn's delay runs from the moment
that its closing pause has been fed to the event that ends it. Needs jiwer and whisper-normalizer.
"""

import difflib
import re
import threading
import time

import jiwer
import numpy as np
import vinostream as vs
from recordings import RATE, argument_parser, load
from whisper_normalizer.english import EnglishTextNormalizer

CHUNK = RATE // 50
PAUSE = 0.8


def run_live(asr, audio):
    """Gives each event with the time at which it was read, on the audio's own clock."""
    live = asr.live(end_of_turn_pause=PAUSE)
    start = time.perf_counter()

    def feed():
        for at in range(0, len(audio), CHUNK):
            time.sleep(max(0, start + (at + CHUNK) / RATE - time.perf_counter()))
            live.feed(audio[at : at + CHUNK])
        live.finish()

    threading.Thread(target=feed, daemon=True).start()
    return [(time.perf_counter() - start, event) for event in live]


def word_delays(events, offline):
    def letters(text):
        return re.sub(r"\W", "", text.lower())

    text = "".join(event.stable for _, event in events)
    arrivals = [when for when, event in events for _ in event.stable]
    committed = [(letters(word[0]), arrivals[word.end() - 1]) for word in re.finditer(r"\S*\w", text)]
    spoken = [(letters(word.text), word.end) for segment in offline.segments for word in segment.words]
    matcher = difflib.SequenceMatcher(None, [w for w, _ in committed], [w for w, _ in spoken], autojunk=False)
    return [committed[a + i][1] - spoken[b + i][1] for a, b, size in matcher.get_matching_blocks() for i in range(size)]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", default="", help="use the recordings whose names match this regular expression")
    arguments = parser.parse_args()
    asr = vs.ASRPipeline(arguments.model)

    words, turns, references, live_texts, file_texts = [], [], [], [], []
    for path in sorted((arguments.speech / "long").glob("*.flac")):
        if not re.search(arguments.only, path.name):
            continue
        audio = load(path)
        offline = asr.generate(audio, word_timestamps=True)
        events = run_live(asr, audio)
        words += word_delays(events, offline)
        turns += [when - event.end - PAUSE for when, event in events[:-1] if event.end_of_turn]
        references.append(path.with_suffix(".txt").read_text())
        live_texts.append("".join(event.stable for _, event in events))
        file_texts.append(offline.text)

    for name, delays in [("word stable after its end", words), ("final text after the end of a turn", turns)]:
        median, late, latest = np.percentile(delays or [np.nan], [50, 90, 100])
        print(f"{name}: median {median:.2f} s, 90% within {late:.2f} s, latest {latest:.2f} s, of {len(delays)}")
    normalise = EnglishTextNormalizer()
    for name, texts in [("live", live_texts), ("file", file_texts)]:
        print(f"WER, {name}: {100 * jiwer.wer([*map(normalise, references)], [*map(normalise, texts)]):.2f}")


if __name__ == "__main__":
    main()
