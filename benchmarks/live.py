"""Feeds recordings to `asr.live()` in real time, and compares what comes out with their transcripts as files.

A word's delay runs from its end, as timed in the file, to the event that commits it. A turn's delay runs from when
its closing pause has been fed to the event that ends it. The cost is the process's CPU time, over that for the
same audio as a file just before. Needs jiwer and whisper-normalizer.
"""

import difflib
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jiwer
import numpy as np
import vinostream as vs
from corpora import CORPORA, PARTS
from recordings import RATE, argument_parser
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


def print_delays(name, delays):
    median, late, latest = np.percentile(delays or [np.nan], [50, 90, 100])
    print(f"{name}: median {median:.2f} s, 90% within {late:.2f} s, latest {latest:.2f} s, of {len(delays)}")


def one_at_a_time(asr, cases):
    words, turns, texts = [], [], {"live": [], "file": []}
    file_cpu = file_seconds = live_cpu = 0
    for case in cases:
        start, start_cpu = time.perf_counter(), time.process_time()
        offline = asr.generate(case.samples, word_timestamps=True)
        file_seconds += time.perf_counter() - start
        file_cpu += (middle := time.process_time()) - start_cpu
        events = run_live(asr, case.samples)
        live_cpu += time.process_time() - middle
        words += word_delays(events, offline)
        turns += [when - event.end - PAUSE for when, event in events[:-1] if event.end_of_turn]
        texts["live"].append("".join(event.stable for _, event in events))
        texts["file"].append(offline.text)

    seconds = sum(len(case.samples) for case in cases) / RATE
    print(f"files: {seconds / file_seconds:.1f} times real time")
    print(f"live: {live_cpu / seconds:.2f} cores, {live_cpu / file_cpu:.1f} times the CPU of the files")
    print_delays("word stable after its end", words)
    print_delays("final text after the end of a turn", turns)
    normalise = EnglishTextNormalizer()
    for name, heard in texts.items():
        rate = jiwer.wer([normalise(case.text) for case in cases], [*map(normalise, heard)])
        print(f"WER, {name}: {100 * rate:.2f}")


def side_by_side(asr, cases, sessions, seconds):
    """Each session has its own part of the recordings."""
    audio = np.concatenate([case.samples for case in cases])
    starts = np.linspace(0, max(0, len(audio) - seconds * RATE), sessions).astype(int)
    parts = [audio[start:][: seconds * RATE] for start in starts]
    offline = [asr.generate(part, word_timestamps=True) for part in parts]
    with ThreadPoolExecutor(sessions) as pool:
        events = pool.map(lambda part: run_live(asr, part), parts)
        delays = [delay for pair in zip(events, offline, strict=True) for delay in word_delays(*pair)]
    print_delays(f"{sessions} sessions, word stable after its end", delays)


def main():
    parser = argument_parser(__doc__)
    parser.set_defaults(model=None)
    parser.add_argument("--corpus", choices=["long", "calls", "meeting"], default="long")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--sessions", type=int, nargs="+", default=[1], help="how many run at once")
    parser.add_argument("--seconds", type=int, default=45, help="of each, where there are several")
    arguments = parser.parse_args()
    asr = vs.ASRPipeline(arguments.model)
    cases = CORPORA[arguments.corpus](arguments.speech, arguments.part)
    asr.generate(cases[0].samples[: 10 * RATE])
    for sessions in arguments.sessions:
        if sessions == 1:
            one_at_a_time(asr, cases)
        else:
            side_by_side(asr, cases, sessions, arguments.seconds)


if __name__ == "__main__":
    main()
