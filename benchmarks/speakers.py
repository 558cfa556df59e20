"""Measures speaker labels, with the number of speakers not given.

accuracy  The share of words with the wrong speaker, of those spoken while one person speaks, and the diarization error
          rate. If sherpa-onnx is installed, the same for it with the same networks, and both times.
live      The same share in live captions. Audio is fed at four times its pace.
long      Time and memory for ten minutes and for three hours, which are the joined readers again and again.
"""

import collections
import io
import itertools
import os
import resource
import tempfile
import time
import warnings
import wave
from collections.abc import Callable, Iterable
from typing import Any

import corpora
import numpy as np
import vinostream as vs
from corpora import PARTS, Conversation
from recordings import RATE, argument_parser
from scipy.optimize import linear_sum_assignment
from vinostream._hub.networks import EMBEDDING, SEGMENTATION, fetch

Span = tuple[float, float, str]
COLLAR = 0.25
PYANNOTE = {  # which sherpa-onnx reads from the file
    "sample_rate": "16000",
    "window_size": "160000",
    "receptive_field_size": "991",
    "receptive_field_shift": "270",
    "num_speakers": "3",
    "powerset_max_classes": "2",
    "num_classes": "7",
}


def matched(pairs: Iterable[tuple[str, str]]) -> int:
    """How many agree, under the best mapping of labels to people."""
    counts = collections.Counter(pairs)
    labels, people = (sorted({pair[side] for pair in counts}) for side in (0, 1))
    table = np.array([[counts[label, person] for person in people] for label in labels], ndmin=2)
    return int(table[linear_sum_assignment(-table)].sum())


def speaking(turns: list[Span], seconds: float) -> set[str]:
    return {who for start, end, who in turns if start <= seconds <= end}


def wrong_words(words: list[Span], truth: list[Span]) -> tuple[int, int]:
    found = [(label, speaking(truth, (start + end) / 2)) for start, end, label in words]
    pairs = [(label, *people) for label, people in found if len(people) == 1]
    return len(pairs) - matched(pairs), len(pairs)


def wrong_time(turns: list[Span], truth: list[Span]) -> tuple[int, int]:
    """In steps of 50 ms, overlaps included, and without a collar around the edges of the true turns."""
    edges = np.array([edge for turn in truth for edge in turn[:2]])
    steps = [at for at in np.arange(0, edges.max() + 5, 0.05) if abs(edges - at).min() > COLLAR]
    both = [(speaking(turns, at), speaking(truth, at)) for at in steps]
    right = matched((label, person) for labels, people in both for label in labels for person in people)
    return sum(max(map(len, pair)) for pair in both) - right, sum(len(people) for _, people in both)


def sherpa(embedding: str) -> Callable[[np.ndarray], list[Span]] | None:
    try:
        import sherpa_onnx as peer
    except ImportError:
        return None
    threads = len(os.sched_getaffinity(0))
    import onnx

    onnx.helper.set_model_props(model := onnx.load(fetch(SEGMENTATION)), PYANNOTE)
    onnx.save(model, (file := tempfile.NamedTemporaryFile(suffix=".onnx")).name)  # noqa: SIM115
    pyannote = peer.OfflineSpeakerSegmentationPyannoteModelConfig(file.name)
    diarizer = peer.OfflineSpeakerDiarization(
        peer.OfflineSpeakerDiarizationConfig(
            peer.OfflineSpeakerSegmentationModelConfig(pyannote, num_threads=threads),
            peer.SpeakerEmbeddingExtractorConfig(embedding, num_threads=threads),
            peer.FastClusteringConfig(threshold=0.5),
        )
    )
    return lambda samples: [(s.start, s.end, str(s.speaker)) for s in diarizer.process(samples).sort_by_start_time()]


def nearest_labels(words: list[Span], turns: list[Span]) -> list[Span]:
    def label(start: float, end: float) -> str:
        return max(turns, key=lambda turn: min(end, turn[1]) - max(start, turn[0]), default=(0, 0, ""))[2]

    return [(start, end, label(start, end)) for start, end, _ in words]


def accuracy(asr: vs.ASRPipeline, corpus: dict[str, list[Conversation]], peer: Any) -> None:
    seconds: collections.Counter[str] = collections.Counter()

    def timed(name: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start, result = time.perf_counter(), work(*arguments, **options)
        seconds[name] += time.perf_counter() - start
        return result

    for name, conversations in corpus.items():
        totals: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(5))
        for each in conversations:
            timed("plain", asr.generate, each.samples)
            segments = timed("labelled", asr.generate, each.samples, diarize=True, word_timestamps=True).segments
            words = [(word.start, word.end, word.speaker) for segment in segments for word in segment.words]
            results = {"vinostream": (words, [(segment.start, segment.end, segment.speaker) for segment in segments])}
            if peer:
                turns = timed("peer", peer, each.samples)
                results["sherpa-onnx"] = nearest_labels(words, turns), turns
            for who, (labelled, turns) in results.items():
                is_right = len({word[2] for word in labelled}) == len({turn[2] for turn in each.turns})
                totals[who] += (*wrong_words(labelled, each.turns), *wrong_time(turns, each.turns), is_right)
        for who, (wrong, count, lost, spoken, right) in totals.items():
            shares = f"{wrong / count:.1%} of {count:.0f} words, DER {lost / spoken:.1%}"
            print(f"{name}, {who}: {shares}, the right number in {right:.0f} of {len(conversations)}", flush=True)
    stage = seconds["labelled"] - seconds["plain"]
    print(f"Labels add {stage / seconds['plain']:.0%} to {seconds['plain']:.0f} s.", end=" ")
    print(f"sherpa-onnx takes {seconds['peer'] / stage:.1f} times as long as they do." if peer else "")


def live(asr: vs.ASRPipeline, corpus: dict[str, list[Conversation]]) -> None:
    """The text of an event is spread evenly over its time."""
    for name, conversations in corpus.items():
        totals = np.zeros(2)
        for each in conversations:
            words, waiting = [], []
            with asr.live(diarize=True) as captions:
                for at in range(0, len(each.samples), RATE):
                    captions.feed(each.samples[at : at + RATE])
                    time.sleep(0.25)
                captions.finish()
                for event in captions:
                    edges = np.linspace(event.start, event.end, event.stable.count(" ") + 1)
                    waiting += itertools.pairwise(edges)
                    if event.speaker:
                        words, waiting = words + [(*span, event.speaker) for span in waiting], []
            totals += wrong_words(words, each.turns)
        print(f"{name}: {totals[0] / totals[1]:.1%} of {totals[1]:.0f} words", flush=True)


class Repeated(io.RawIOBase):
    """A WAV file that takes no memory for its length."""

    def __init__(self, samples: np.ndarray, seconds: int) -> None:
        with wave.open(header := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
        self._pcm, self._left = (samples * 32767).astype("<i2").tobytes(), 2 * RATE * seconds
        self._part = io.BytesIO(header.getvalue()[:40] + self._left.to_bytes(4, "little"))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._part.readinto(buffer)) and self._left:
            self._part, self._left = io.BytesIO(self._pcm[: self._left]), max(self._left - len(self._pcm), 0)
            return self.readinto(buffer)
        return count


def long(asr: vs.ASRPipeline, joined: Conversation) -> None:
    length = len(joined.samples) / RATE
    for seconds in 600, 10800:
        start, segments = time.perf_counter(), asr.generate(Repeated(joined.samples, seconds), diarize=True).segments
        took, megabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        spans = [(each.start % length, each.start % length + each.end - each.start, each.speaker) for each in segments]
        wrong, count = wrong_words(spans, joined.turns)
        labels = f"{len({span[2] for span in spans})} speakers, {wrong} of {count} segments wrong"
        print(f"{seconds} s: {seconds / took:.1f} times real time, at most {megabytes:.0f} MB, {labels}", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(model="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("measure", choices=["accuracy", "live", "long"])
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--speaker-model")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    embedding = arguments.speaker_model or str(fetch(EMBEDDING))
    asr = vs.ASRPipeline(arguments.model, speaker_model=embedding)
    asr.set_generation_config(language="en")
    corpus = corpora.conversations(arguments.speech, arguments.part)
    asr.generate(corpus["calls"][0].samples, diarize=True)
    if arguments.measure == "accuracy":
        accuracy(asr, corpus, sherpa(embedding))
    elif arguments.measure == "live":
        live(asr, corpus)
    else:
        long(asr, corpus["joined"][-1])


if __name__ == "__main__":
    main()
