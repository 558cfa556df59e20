"""Has Parakeet listen to a voice: to the first sentences of `short/`, to single words, and to times, sums and the like.

It needs jiwer and whisper-normalizer. With --against-piper it also times the voice in turns with piper-tts.
"""

import argparse
import csv
import re
import statistics
import time
from pathlib import Path

import jiwer
import vinostream as vs
from vinostream._hub.voices import resolve_voice
from whisper_normalizer.english import EnglishTextNormalizer

WORDS = (
    "Yes No Done Okay Sure Stop Right Hello Thanks Sorry Good Wait Please Maybe Ready Seven Left Next Correct Goodbye"
    " Cancel Help Five Nine Today Never Always Finished Saved Sent Great Again Later Open Closed Here Why Snow Both Two"
)
FORMS = Path(__file__).parents[1] / "tests" / "python" / "voice" / "data" / "readings_aside.txt"


def time_against_piper(ours: vs.Text2SpeechPipeline, voice: str, sentences: list[str]) -> None:
    import piper

    theirs = piper.PiperVoice.load(resolve_voice(voice))
    engines = {
        "vinostream": lambda text: len(ours.generate(text).samples),
        "Piper": lambda text: sum(len(chunk.audio_float_array) for chunk in theirs.synthesize(text)),
    }
    samples, seconds = dict.fromkeys(engines, 0), dict.fromkeys(engines, 0.0)
    for number, sentence in enumerate([sentences[0], *sentences]):
        for name, speak in engines.items():
            time.sleep(0.1)  # the other's threads stop spinning
            start = time.perf_counter()
            count = speak(sentence)
            if number > 0:
                samples[name] += count
                seconds[name] += time.perf_counter() - start
    for name in engines:
        print(f"{name}: {samples[name] / ours.sample_rate / seconds[name]:.1f} times real time")


def listen(voice: vs.Text2SpeechPipeline, sentences: list[str]) -> None:
    asr, normalise = vs.ASRPipeline("nvidia/parakeet-tdt-0.6b-v3"), EnglishTextNormalizer()

    def hear(speech: vs.Speech) -> vs.Transcript:
        return asr.generate(speech.samples, sample_rate=speech.sample_rate, language="en", word_timestamps=True)

    heard, offsets = [], []
    for speech in map(voice.generate, sentences):
        heard.append(transcript := hear(speech))
        if len(words := [word for segment in transcript.segments for word in segment.words]) == len(speech.words):
            offsets += [ours.start - theirs.start for ours, theirs in zip(speech.words, words, strict=True)]
    print(f"word error rate: {jiwer.wer([*map(normalise, sentences)], [normalise(each.text) for each in heard]):.1%}")
    print(f"words start {statistics.median(map(abs, offsets)):.3f} s from where Parakeet has them, at the median")

    alone = {word: hear(voice.generate(f"{word}.")).text.strip() for word in WORDS.split()}
    missed = {word: text for word, text in alone.items() if normalise(text) != normalise(word)}
    print(f"single words: {len(alone) - len(missed)} of {len(alone)} are heard, but for {missed}")

    for line in FORMS.read_text("utf-8").splitlines()[2::5]:
        text = re.sub(r"\{(.*?)\|.*?\}", r"\1", line)
        print(f"{text}\t{hear(voice.generate(text)).text.strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="kokoro")
    parser.add_argument("--speech", type=Path, required=True)
    parser.add_argument("--sentences", type=int, default=50)
    parser.add_argument("--against-piper", action="store_true")
    arguments = parser.parse_args()
    with open(arguments.speech / "short" / "manifest.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[: arguments.sentences]
    sentences = [row["reference"].capitalize() + "." for row in rows]

    voice = vs.Text2SpeechPipeline(arguments.voice)
    if arguments.against_piper:
        time_against_piper(voice, arguments.voice, sentences)
    listen(voice, sentences)


if __name__ == "__main__":
    main()
