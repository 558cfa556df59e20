"""Measures how turns are taken, on real people's turns. Audio is fed as fast as it goes, so all times are in the audio.

endpointing  How many speakers are cut off, and how many turns end within 0.7 s, which leaves time to answer within
             0.75 s. Beside a plain timer, and beside pipecat if scripts/install-clients has been run.
barge-in     Plays listeners' words, other short turns and noises into a reply, and counts those that get an answer.
background   Puts another talker 20 dB below the user, and counts the wrong words and the turns.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import corpora
import numpy as np
import vinostream as vs
from corpora import PARTS, Case, Turn
from recordings import RATE, argument_parser
from vinostream._conversation.judge import end_probability

SYSTEM = "You are a voice assistant. Answer in one or two short sentences."
CLIENTS = Path(__file__).resolve().parents[1] / "build" / "clients" / "bin" / "python"
PROMPTLY = 0.7
LISTENERS_WORDS = re.compile(r"((okay|ok|yeah|yep|yes|right|alright|sure|mm|hmm|mhm|uh|huh|oh|ah)\W*)+", re.IGNORECASE)


def silence(seconds: float) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32) * np.float32(1e-4)


def speech_span(samples: np.ndarray) -> tuple[float, float] | None:
    speech = np.flatnonzero(np.array(vs._core.Vad().probabilities(samples.tobytes())) >= 0.35)
    return (speech[0] * 512 / RATE, (speech[-1] + 1) * 512 / RATE) if len(speech) else None


def live_events(asr: vs.ASRPipeline, samples: np.ndarray, **options: Any) -> list[vs.LiveEvent]:
    with asr.live(language="en", **options) as live:
        live.feed(samples)
        live.finish()
        return list(live)


def ours(asr: vs.ASRPipeline, turn: Turn, **options: Any) -> tuple[bool, bool]:
    """Whether the speaker is cut off, and whether the turn has ended when they speak again after 0.7 s."""
    padded = np.concatenate([turn.samples, silence(1)])
    start, end = speech_span(padded)
    again = np.concatenate([padded[: round((end + PROMPTLY) * RATE)], padded[round(start * RATE) :][:RATE]])
    onsets = [event.start for event in live_events(asr, again, **options) if event.speech_started]
    return sum(onset < end for onset in onsets) > 1, any(onset > end for onset in onsets)


def pipecat(turns: list[Turn]) -> list[tuple[bool, bool]]:
    padded = [np.concatenate([silence(0.5), turn.samples, silence(1)]) for turn in turns]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *padded)
        command = [CLIENTS, Path(__file__).with_name("pipecat_turns.py"), file.name]
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "LOGURU_LEVEL": "ERROR"}
        found = json.loads(subprocess.check_output(command, env=environment))
    lasts = [speech_span(samples)[1] for samples in padded]
    return [
        (any(at < last for at in ends), any(last <= at <= last + PROMPTLY for at in ends))
        for ends, last in zip(found, lasts, strict=True)
    ]


def endpointing(asr: vs.ASRPipeline, llm: vs.LLMPipeline, corpus: dict[str, list[Turn]]) -> None:
    def judge(turn: Turn, factor: float) -> Callable[[str], float]:
        said = [{"role": "system", "content": SYSTEM}, {"role": "assistant", "content": turn.question}]
        return lambda text: min(
            factor * end_probability(llm, [*said, {"role": "user", "content": text.strip()}], {}), 0.999
        )

    semantic = {"end_of_turn_pause": 0.5, "max_turn_pause": 2.0}
    for name, turns in corpus.items():
        turns = [turn for turn in turns if speech_span(turn.samples) and not LISTENERS_WORDS.fullmatch(turn.text)]
        ways = {f"timer, {s} s": lambda turn, s=s: {"end_of_turn_pause": s} for s in (0.5, 2.0)}
        ways["without a text model"] = lambda turn: semantic
        for label, factor in {"more patient": 0.4, "the agent's defaults": 1, "more eager": 2.5}.items():
            ways[label] = lambda turn, factor=factor: semantic | {"turn_judge": judge(turn, factor)}
        results = {label: [ours(asr, turn, **options(turn)) for turn in turns] for label, options in ways.items()}
        for label, outcomes in (results | ({"pipecat": pipecat(turns)} if CLIENTS.exists() else {})).items():
            cut, prompt = np.sum(outcomes, 0)
            print(f"{name}, {label}: {cut} of {len(turns)} are cut off, {prompt} end within {PROMPTLY} s", flush=True)


def during_a_reply(models: tuple[Any, ...], case: Case) -> list[vs.VoiceEvent]:
    with vs.VoiceAgent(*models, language="en", max_new_tokens=10, min_new_tokens=10) as agent:
        agent.played(0)
        agent.send("Name the planets.")
        next(event for event in agent if event.type == "reply_ended")
        agent.feed(np.concatenate([silence(0.3), case.samples, silence(0.8)]))
        agent.finish()
        events = []
        for event in agent:
            events.append(event)
            if event.type == "turn":
                break
        return events


def barge_in(models: tuple[Any, ...], turns: list[Turn], noises: list[Case]) -> None:
    short = [turn for turn in turns if len(turn.samples) < 3 * RATE]
    kinds = {
        "listeners' words": [turn for turn in short if LISTENERS_WORDS.fullmatch(turn.text)],
        "other short turns": [turn for turn in short if not LISTENERS_WORDS.fullmatch(turn.text)],
    }
    for name, cases in kinds.items():
        answered = 0
        for case in cases:
            events = during_a_reply(models, case)
            answered += (is_answered := any(event.type == "turn" for event in events))
            if is_answered == (name == "listeners' words"):
                print(f"  {case.name}: {case.text!r} gave {[(e.type, e.text) for e in events if not e.speech][-2:]}")
        print(f"{name}: {answered} of {len(cases)} are answered", flush=True)
    heard = [live_events(models[0], np.concatenate([case.samples, silence(1)])) for case in noises]
    started = [any(event.speech_started for event in events) for events in heard]
    print(f"noises: {sum(started)} of {len(noises)} start a turn")


def background(asr: vs.ASRPipeline, users: list[Case], others: list[Case]) -> None:
    """The other talker begins during the user's sentence, and goes on for 6 s after it."""
    import jiwer
    from whisper_normalizer.english import EnglishTextNormalizer

    normalise, talk = EnglishTextNormalizer(), np.concatenate([case.samples for case in others])
    for decibels, one_speaker in (None, False), (None, True), (20, False), (20, True):
        texts, turns = [], 0
        for number, user in enumerate(users):
            start, end = (round(seconds * RATE) for seconds in speech_span(user.samples))
            samples = np.concatenate([user.samples[:end], silence(6)])
            if decibels:
                behind = talk[number * 10 * RATE :][: len(samples) - (start + end) // 2]
                samples[-len(behind) :] += behind * (
                    user.samples[start:end].std() / behind.std() / 10 ** (decibels / 20)
                )
            events = live_events(asr, samples, one_speaker=one_speaker)
            texts.append("".join(event.stable for event in events))
            turns += sum(event.speech_started for event in events)
        errors = jiwer.wer([normalise(user.text) for user in users], [*map(normalise, texts)])
        behind = f"a talker {decibels} dB below" if decibels else "alone"
        print(f"{behind}, {one_speaker=}: WER {100 * errors:.1f}, {turns} turns for {len(users)}", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(model="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("measure", choices=["endpointing", "barge-in", "background"])
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    arguments = parser.parse_args()
    asr, share = vs.ASRPipeline(arguments.model), (arguments.speech, arguments.part)
    if arguments.measure == "background":
        return background(asr, corpora.CORPORA["accents"](*share), corpora.short(*share))
    llm, turns = (
        vs.LLMPipeline(arguments.llm),
        {"calls": corpora.call_turns(*share), "meetings": corpora.meeting_turns(*share)},
    )
    if arguments.measure == "endpointing":
        return endpointing(asr, llm, turns)
    barge_in(
        (asr, llm, vs.Text2SpeechPipeline(arguments.voice)), turns["calls"] + turns["meetings"], corpora.noise(*share)
    )


if __name__ == "__main__":
    main()
