"""Speaks a language model's reply while it is being written, and saves the sound."""

import argparse

import vinostream as vs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--output", default="reply.wav")
    arguments = parser.parse_args()

    with vs.LLMPipeline(arguments.llm) as llm, vs.Text2SpeechPipeline(arguments.voice) as tts:
        stream = tts.stream(llm.stream(arguments.prompt, max_new_tokens=60))
        for item in stream:  # here a program would play item.samples
            print(item.text, end="", flush=True)
        print()
        stream.result().save(arguments.output)


if __name__ == "__main__":
    main()
