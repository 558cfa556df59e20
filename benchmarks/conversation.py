"""Measures a `VoiceAgent`.

latency        Asks questions in real time, each over the reply to the last. Times the last word to the first sound, and
               the first word to the interruption, and counts the gaps in the voice. With --work, faster-whisper,
               llama.cpp and Piper answer the same questions in between, and are granted a perfect detector of pauses.
interruptions  Interrupts at seeded random moments, and compares the history with what the recogniser hears in the
               sound that was played. Needs whisper-normalizer.
memory         The resident memory over many turns.
silence        The CPU time of a session in which nobody speaks.

The questions are spoken by the voice, or with --recorded they are the short sentences of talk/cv_* in --speech.
"""

import collections
import json
import os
import queue
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import vinostream as vs
from compare.environments import peers_python
from recordings import RATE, argument_parser, load

PAUSE, CHUNK, MAX_TOKENS = 0.5, RATE // 50, 100
SYSTEM = "You are a voice assistant. Answer in one or two short sentences."
QUESTIONS = [
    "What is the capital of France?",
    "Why is the sky blue?",
    "Can you suggest something quick to cook for dinner tonight?",
    "Tell me a fact about the moon.",
    "How many days are there in a leap year?",
    "I have a long train journey tomorrow, so what kind of book should I take with me?",
    "Who wrote Romeo and Juliet?",
    "Thanks.",
    "How do I get a coffee stain out of a white shirt?",
    "What do bees eat in winter?",
    "My plant has yellow leaves. Am I giving it too much water?",
    "Explain what a black hole is.",
]


def room_noise(samples: int, random=np.random.default_rng(0)) -> np.ndarray:  # noqa: B008
    return random.standard_normal(samples, np.float32) * np.float32(3e-4)


def trimmed(samples: np.ndarray) -> np.ndarray:
    """From the first 10 ms that are within 30 dB of the loudest, to the last."""
    power = (samples[: len(samples) // 160 * 160].reshape(-1, 160) ** 2).mean(1)
    loud = np.flatnonzero(power > power.max() / 1000)
    return samples[loud[0] * 160 : (loud[-1] + 1) * 160]


def questions(arguments, tts, folder: Path) -> list[np.ndarray]:
    if arguments.recorded:
        return [trimmed(load(path)) for path in sorted((arguments.speech / "talk").glob("cv_*.mp3"))]
    for number, text in enumerate(QUESTIONS):
        tts.generate(text, rng_seed=1).save(folder / f"{number}.wav")
    return [trimmed(load(folder / f"{number}.wav")) for number in range(len(QUESTIONS))]


class Microphone:
    """Feeds the agent in real time: a chunk arrives when its last sample has sounded."""

    def __init__(self, agent):
        self._agent, self._waiting, self._spans = agent, queue.SimpleQueue(), queue.SimpleQueue()
        self._is_open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def say(self, samples) -> tuple[float, float]:
        """Gives the times at which the speech begins and will end."""
        self._waiting.put(samples)
        return self._spans.get()

    def close(self):
        self._is_open = False
        self._thread.join()

    def _run(self):
        clock, speech = time.perf_counter(), np.zeros(0, np.float32)
        while self._is_open:
            if not self._waiting.empty():
                speech = self._waiting.get()
                self._spans.put((clock, clock + len(speech) / RATE))
            chunk = room_noise(CHUNK)
            chunk[: len(speech)] += speech[:CHUNK]
            speech, clock = speech[CHUNK:], clock + CHUNK / RATE
            time.sleep(max(0, clock - time.perf_counter()))
            self._agent.feed(chunk)


def converse(agent, spoken, figures, histories):
    """A question begins a second into the reply before it, or once all of that reply has arrived."""
    microphone, playing = Microphone(agent), None
    time.sleep(1)
    for samples in spoken:
        begins, ends = microphone.say(samples)
        if playing:
            agent.played(begins - playing[0])
        histories.append(agent.history)
        first = None
        for event in agent:
            now = time.perf_counter()
            if event.type == "speech_started" and playing and now < playing[1]:
                figures["first word to the voice's stop"].append(now - begins)
                playing = None
            elif event.type == "reply_started":
                first = None
            elif event.speech and now > ends:
                if first is None:
                    first = runs_dry = now
                    gaps = 0.0
                gaps += max(0, now - runs_dry)
                runs_dry = max(runs_dry, now) + event.speech.duration
            elif event.type == "reply_ended" and first:
                break
        figures["last word to first sound"].append(first - ends)
        figures["gaps in a reply"].append(gaps)
        playing = first, runs_dry
        time.sleep(max(0, first + 1 - time.perf_counter()))
    microphone.close()


def latency(agent, spoken, arguments, folder):
    peer = None
    if arguments.work:
        from vinostream._hub.voices import resolve_voice

        models = [arguments.work, arguments.llm, resolve_voice(arguments.voice), len(os.sched_getaffinity(0))]
        command = [peers_python(arguments.work), "-m", "compare.plain_assistant", *map(str, models), *arguments.whisper]
        peer = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd=Path(__file__).parent)

    def ask_peer(samples, history):
        np.save(folder / "question.npy", np.pad(samples, RATE // 4) + room_noise(len(samples) + RATE // 2))
        print(json.dumps([str(folder / "question.npy"), history, MAX_TOKENS]), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())

    if peer:
        ask_peer(spoken[0], agent.history)
    converse(agent, spoken[:1], collections.defaultdict(list), [])
    figures, turns = collections.defaultdict(list), [spoken[i % len(spoken)] for i in range(arguments.turns or 12)]
    for at in range(0, len(turns), 6):
        converse(agent, turns[at : at + 6], figures, histories := [])
        for samples, history in zip(turns[at : at + 6], histories, strict=True) if peer else ():
            for name, seconds in ask_peer(samples, history).items():
                figures[f"peers, {name}"].append(PAUSE + seconds)
    for name, values in figures.items():
        median, late, latest = np.percentile(values, [50, 90, 100])
        print(f"{name}: median {median:.2f} s, 90% within {late:.2f} s, worst {latest:.2f} s, of {len(values)}")


def one_turn(agent, samples) -> tuple[str | None, vs.Speech | None]:
    """As fast as it goes. Gives what the question left of the reply before it, and the new reply."""
    samples = np.pad(samples, (RATE // 4, RATE))
    agent.feed(samples + room_noise(len(samples)))
    kept, items = None, []
    for event in agent:
        if event.type == "interrupted" and kept is None:
            kept = event.text
        elif event.type == "reply_started":
            items = []
        elif event.speech:
            items.append(event.speech)
        elif event.type == "reply_ended":
            return kept, vs.Speech.join(items)


def interruptions(agent, asr, spoken, turns):
    from whisper_normalizer.english import EnglishTextNormalizer

    normalise, random, prefixes = EnglishTextNormalizer(), np.random.default_rng(17), 0
    differences = collections.defaultdict(collections.Counter)
    _, reply = one_turn(agent, spoken[0])
    for turn in range(1, turns + 1):
        moment = random.uniform(0, reply.words[-1].end)
        agent.played(moment)
        kept, following = one_turn(agent, spoken[turn % len(spoken)])
        assert not kept or agent.history[-3]["content"].strip() == kept
        prefixes += reply.text.lstrip().startswith(kept)
        played = np.pad(reply.samples[: int(moment * reply.sample_rate)], (0, reply.sample_rate // 2))
        heard = asr.generate(played, sample_rate=reply.sample_rate, language="en", word_timestamps=True)
        # A recogniser may finish a sentence that breaks off, and it times those words in the silence after the cut.
        begun = "".join(word.text for segment in heard.segments for word in segment.words if word.start < moment)
        for name, text in {"All words heard": heard.text, "Those that begin before the cut": begun}.items():
            differences[name][difference := len(normalise(text).split()) - len(normalise(kept).split())] += 1
            if abs(difference) > 1:
                print(f"kept {kept!r}. {name}: {text!r}")
        reply = following
    print(f"{prefixes} of {turns} are a prefix of the reply.")
    for name, counts in differences.items():
        print(f"{name}, less the words kept: {dict(sorted(counts.items()))}")


def memory(agent, spoken, turns):
    for turn in range(1, turns + 1):
        _, reply = one_turn(agent, spoken[turn % len(spoken)])
        agent.played(reply.duration / 2 if turn % 3 == 0 else reply.duration)
        if turn % 20 == 0:
            megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
            threads = len(os.listdir("/proc/self/task"))
            print(f"turn {turn}: {megabytes:.0f} MB, {threads} threads, {len(agent.history)} messages", flush=True)


def silence(agent, spoken):
    one_turn(agent, spoken[0])
    microphone = Microphone(agent)
    time.sleep(2)
    cpu, start = time.process_time(), time.perf_counter()
    time.sleep(20)
    print(f"{100 * (time.process_time() - cpu) / (time.perf_counter() - start):.1f}% of a core, the feeding included")
    microphone.close()


def main():
    parser = argument_parser(__doc__)
    parser.set_defaults(model="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("measure", choices=["latency", "interruptions", "memory", "silence"])
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--turns", type=int, help="default: 12 for latency, 100 interruptions, 200 for memory")
    parser.add_argument("--recorded", action="store_true")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--work", type=Path, help="the peers' folder, as for benchmarks/run")
    parser.add_argument("--whisper", nargs="+", default=["openai/whisper-base", "openai/whisper-small"], help="theirs")
    arguments = parser.parse_args()
    threads = {"threads": arguments.threads}
    asr, tts = vs.ASRPipeline(arguments.model, **threads), vs.Text2SpeechPipeline(arguments.voice, **threads)
    llm, options = vs.LLMPipeline(arguments.llm, **threads), {"max_new_tokens": MAX_TOKENS, "do_sample": False}

    with tempfile.TemporaryDirectory() as folder, vs.VoiceAgent(asr, llm, tts, SYSTEM, None, PAUSE, **options) as agent:
        spoken = questions(arguments, tts, Path(folder))
        if arguments.measure == "latency":
            latency(agent, spoken, arguments, Path(folder))
        elif arguments.measure == "interruptions":
            interruptions(agent, asr, spoken, arguments.turns or 100)
        elif arguments.measure == "memory":
            memory(agent, spoken, arguments.turns or 200)
        else:
            silence(agent, spoken)


if __name__ == "__main__":
    main()
