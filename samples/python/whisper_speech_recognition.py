"""Transcribes a recording, printing the text as it is made and then each sentence with its times."""

import argparse

import vinostream as vs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face id such as openai/whisper-base, or a folder")
    parser.add_argument("audio", help="any audio or video file")
    arguments = parser.parse_args()

    with vs.WhisperPipeline(arguments.model) as asr:
        transcript = asr.generate(arguments.audio, streamer=lambda piece: print(piece, end="", flush=True))

    print("\n")
    for segment in transcript.segments:
        print(f"[{segment.start:.2f} - {segment.end:.2f}]{segment.text}")


if __name__ == "__main__":
    main()
