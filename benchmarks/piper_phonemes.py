"""Compares our phoneme ids with those of piper-tts, which it needs, in each language.

One voice's network serves for all. With VINOSTREAM_ESPEAK=libespeak-ng.so.1 ours come from the system's espeak-ng,
as they do without that package.
"""

import argparse
import difflib
import json
import tempfile
from pathlib import Path

import piper
import vinostream as vs
from vinostream._hub.voices import DEFAULT_VOICE, resolve_voice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", help="by default all")
    arguments = parser.parse_args()
    lines = Path(__file__).with_name("piper_languages.txt").read_text("utf-8").splitlines()[1:]
    texts = dict(line.split(" ", 1) for line in lines)
    network = resolve_voice(DEFAULT_VOICE)
    config, theirs = json.loads(Path(f"{network}.json").read_bytes()), piper.PiperVoice.load(network)

    for language in arguments.languages or texts:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "voice.onnx").symlink_to(network)
            changes = {"espeak": {"voice": language}, "language": {"code": language}}
            Path(folder, "voice.onnx.json").write_text(json.dumps(config | changes))
            try:
                with vs.Text2SpeechPipeline(folder) as ours:
                    phrases = ours.pronounce(texts[language])
            except vs.ModelError:
                print(f"{language}: refused")
                continue
        theirs.config.espeak_voice = language
        # We speak the first clause by itself, so the ids that begin and end an utterance are left out.
        expected = [
            id for sentence in theirs.phonemize(texts[language]) for id in theirs.phonemes_to_ids(sentence)[2:-1]
        ]
        found = [id for phrase in phrases for ids in phrase.ids for id in ids[2:-1]]
        same = difflib.SequenceMatcher(None, expected[::2], found[::2], autojunk=False).ratio()
        print(f"{language}: {'the same' if found == expected else f'{1 - same:.1%} differ'}")


if __name__ == "__main__":
    main()
