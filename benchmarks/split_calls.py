"""Word error rate of telephone calls with `channels="split"`, each side against its own speaker."""

import json

import jiwer
import vinostream as vs
from recordings import argument_parser
from whisper_normalizer.english import EnglishTextNormalizer

SIDES = {"1": "caller", "2": "agent"}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(model="openai/whisper-small")
    arguments = parser.parse_args()
    calls = sorted((arguments.speech / "talk").glob("hvb_*.flac"))
    transcripts = vs.WhisperPipeline(arguments.model).generate(calls, channels="split")

    normalise, said, heard = EnglishTextNormalizer(), [], []
    for call, transcript in zip(calls, transcripts, strict=True):
        turns = json.loads(call.with_suffix(".json").read_text())
        for speaker, side in SIDES.items():
            said.append(normalise(" ".join(turn["text"] for turn in turns if turn["speaker"] == side)))
            heard.append(normalise("".join(each.text for each in transcript.segments if each.speaker == speaker)))
    print(f"{len(calls)} calls: word error rate {jiwer.wer(said, heard):.1%}")


if __name__ == "__main__":
    main()
