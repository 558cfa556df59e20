"""Turns a row into one figure for each contender."""

import dataclasses
import math
import statistics
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import singledispatch

import jiwer
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

from . import rows
from .contenders import US, Contender
from .inputs import Recording, passages, recordings, snippets
from .session import Session

# After the first round, a peer that is this far behind the best peer can't be the one we are compared with.
OUT_OF_THE_RACE = 1.25


@dataclass
class Measurement:
    unit: str
    higher_is_better: bool
    samples: dict[str, list[float]]  # by contender, one a round
    details: dict = field(default_factory=dict)


def chosen(row: rows.Row, settings: Namespace) -> list[Contender]:
    return [each for each in row.contenders if not settings.only or any(text in each.name for text in settings.only)]


def _race(
    row: rows.Row, settings: Namespace, warm_up: Callable[[Session], object], lap: Callable[[Session, int], float]
) -> dict[str, list[float]]:
    """Gives the seconds of each lap. Contenders take turns, in an order that rotates, so that noise falls on all."""
    with ExitStack() as stack:
        sessions = [stack.enter_context(Session(settings, row, each)) for each in chosen(row, settings)]
        seconds: dict[str, list[float]] = {session.name: [] for session in sessions}
        for session in sessions:
            if session.name == US:
                session.start()  # fills the weight cache: the peers' conversion isn't measured either
                session.close()
            warm_up(session)
        for round_number in range(settings.rounds or row.rounds):
            for session in sessions:
                seconds[session.name].append(lap(session, round_number))
                print(f"  {session.name}: {seconds[session.name][-1]:.3f} s", file=sys.stderr)
            sessions = sessions[1:] + sessions[:1]
            if not settings.full:
                best = min((min(laps) for name, laps in seconds.items() if name != US), default=0)
                sessions = [s for s in sessions if s.name == US or min(seconds[s.name]) <= best * OUT_OF_THE_RACE]
    return seconds


def _rates(work: float, seconds: dict[str, list[float]]) -> dict[str, list[float]]:
    return {name: [work / lap for lap in laps] for name, laps in seconds.items()}


def word_errors(clips: list[Recording], texts: list[str]) -> dict[str, float]:
    """Gives all errors, and the deleted words alone, in percent of the words that were said."""
    english, other = EnglishTextNormalizer(), BasicTextNormalizer()
    said, heard = [], []
    for clip, text in zip(clips, texts, strict=True):
        normalise = english if clip.language == "en" else other
        said.append(normalise(clip.reference))
        heard.append(normalise(text))
    counts = jiwer.process_words(said, heard)
    words = counts.hits + counts.substitutions + counts.deletions
    return {"errors": 100 * counts.wer, "deleted": 100 * counts.deletions / words}


@singledispatch
def measure(row: rows.Row, settings: Namespace) -> Measurement:
    raise NotImplementedError(type(row))


_long_audio_done: dict[tuple[str, int], Measurement] = {}  # speed and peak memory come from the same laps


@measure.register
def _long_audio(row: rows.LongAudio, settings: Namespace) -> Measurement:
    if done := _long_audio_done.get((row.model, row.recordings)):
        return done
    files = recordings(settings.speech, settings.work, "long")[: None if settings.full else row.recordings]
    shortest = recordings(settings.speech, settings.work, "short")[0]
    details = {"audio_seconds": [file.seconds for file in files], "peak_megabytes": {}, "word_error_rate": {}}

    def lap(session: Session, _: int) -> float:
        answers = [session.ask("transcribe", samples=file.samples) for file in files]
        details["peak_megabytes"].setdefault(session.name, answers[-1]["peak_megabytes"])
        details["word_error_rate"][session.name] = word_errors(files, [each["text"] for each in answers])["errors"]
        return sum(answer["seconds"] for answer in answers)

    seconds = _race(row, settings, lambda session: session.ask("transcribe", samples=shortest.samples), lap)
    done = Measurement("× real time", True, _rates(sum(details["audio_seconds"]), seconds), details)
    _long_audio_done[row.model, row.recordings] = done
    return done


@measure.register
def _peak_memory(row: rows.PeakMemory, settings: Namespace) -> Measurement:
    peaks = _long_audio(row, settings).details["peak_megabytes"]
    return Measurement("MB", False, {name: [peak] for name, peak in peaks.items()})


@measure.register
def _clip(row: rows.Clip, settings: Namespace) -> Measurement:
    clip = min(recordings(settings.speech, settings.work, "short"), key=lambda each: abs(each.seconds - row.seconds))
    texts = {}

    def lap(session: Session, _: int = 0) -> float:
        answer = session.ask("transcribe", samples=clip.samples)
        texts[session.name] = answer["text"]
        return answer["seconds"]

    milliseconds = {name: [1000 * s for s in laps] for name, laps in _race(row, settings, lap, lap).items()}
    return Measurement("ms", False, milliseconds, {"audio_seconds": [clip.seconds], "texts": texts})


@measure.register
def _json_object(row: rows.JsonObject, settings: Namespace) -> Measurement:
    fields = {
        "customer_name": {"type": "string", "maxLength": 20},
        "pizza_size": {"enum": ["small", "medium", "large"]},
        "number_of_pizzas": {"enum": [1, 2, 3, 4, 5]},
        "is_delivery": {"type": "boolean"},
        "payment_method": {"enum": ["cash", "credit card"]},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    values = {}

    def lap(session: Session, round_number: int = -1) -> float:
        # The number comes first, so that no prefix cache knows the order.
        order = f"Order {round_number + 2}: Maria wants two large pizzas delivered, and pays cash. Write it as JSON."
        answer = session.ask(
            "fill", prompt=f"<|im_start|>user\n{order}<|im_end|>\n<|im_start|>assistant\n", schema=schema
        )
        values[session.name] = answer["value"]
        return answer["seconds"]

    milliseconds = {name: [1000 * s for s in laps] for name, laps in _race(row, settings, lap, lap).items()}
    return Measurement("ms", False, milliseconds, {"values": values})


@measure.register
def _generation(row: rows.Generation, settings: Namespace) -> Measurement:
    rounds = settings.rounds or row.rounds
    prompts = passages(row.model, settings.text, row.prompt_tokens, row.streams * (rounds + 1))
    decoding_only = row.streams == 1 and row.new_tokens > 1
    openings = {}

    def warm_up(session: Session) -> None:
        session.ask("generate", prompts=[prompt[:512] for prompt in prompts[-row.streams :]], new_tokens=8)

    def lap(session: Session, round_number: int) -> float:
        # A prompt that is timed is new in each round, so that no prefix cache helps with it.
        first = 0 if decoding_only else round_number * row.streams
        answer = session.ask("generate", prompts=prompts[first : first + row.streams], new_tokens=row.new_tokens)
        openings.setdefault(session.name, answer["tokens"][:8])
        return answer["seconds"] - (answer["first_token_seconds"] if decoding_only else 0)

    if decoding_only:
        tokens = row.new_tokens - 1
    else:
        tokens = row.streams * (row.prompt_tokens if row.new_tokens == 1 else row.new_tokens)
    return Measurement("tokens/s", True, _rates(tokens, _race(row, settings, warm_up, lap)), {"openings": openings})


@measure.register
def _embedding(row: rows.Embedding, settings: Namespace) -> Measurement:
    texts = snippets(row.model, settings.text, row.words, row.texts * row.calls)
    calls, firsts = [texts[start : start + row.texts] for start in range(0, len(texts), row.texts)], {}

    def lap(session: Session, _: int = 0) -> float:
        answer = session.ask("embed", calls=calls)
        firsts[session.name] = answer["first"]
        return answer["seconds"]

    rates = _rates(len(texts), _race(row, settings, lap, lap))
    reference = next(iter(firsts.values()))
    cosines = {name: sum(a * b for a, b in zip(first, reference, strict=True)) for name, first in firsts.items()}
    return Measurement("texts/s", True, rates, {"cosine_to_the_first_contender": cosines})


@measure.register
def _load(row: rows.Load, settings: Namespace) -> Measurement:
    seconds = _race(row, settings, Session.start, lambda session, _: session.start()["seconds"])
    return Measurement("ms", False, {name: [1000 * lap for lap in laps] for name, laps in seconds.items()})


@measure.register
def _word_errors(row: rows.WordErrors, settings: Namespace) -> Measurement:
    groups = {group: recordings(settings.speech, settings.work, group) for group in row.groups}
    groups["all"] = [clip for clips in groups.values() for clip in clips]
    result = Measurement("% WER", False, {}, {"groups": {}})
    for contender in chosen(row, settings):
        with Session(settings, row, contender, timed=False) as session:
            texts = {
                clip: session.recall("transcribe", samples=clip.samples, language=clip.language)["text"]
                for clip in groups["all"]
            }
        scores = {group: word_errors(clips, [texts[clip] for clip in clips]) for group, clips in groups.items()}
        result.samples[contender.name] = [scores["all"]["errors"]]
        result.details["groups"][contender.name] = scores
        print(f"  {contender.name}: {result.samples[contender.name][0]:.2f}", file=sys.stderr)
    return result


_perplexities: dict[tuple[str, str, str], float] = {}  # so that f32 is scored once


@measure.register
def _perplexity(row: rows.Perplexity, settings: Namespace) -> Measurement:
    texts = passages(row.model, settings.text, length=512, count=8)

    def perplexity(contender: Contender, weights: str) -> float:
        key = row.model, contender.name, weights
        if key not in _perplexities:
            with Session(settings, dataclasses.replace(row, weights=weights), contender, timed=False) as session:
                sums = [session.recall("log_likelihood", tokens=tokens)["sum"] for tokens in texts]
            _perplexities[key] = math.exp(-statistics.mean(sums) / (len(texts[0]) - 1))
        return _perplexities[key]

    details = {each.name: {w: perplexity(each, w) for w in ("f32", row.weights)} for each in chosen(row, settings)}
    rises = {name: [100 * (values[row.weights] / values["f32"] - 1)] for name, values in details.items()}
    return Measurement("% higher", False, rises, details)
