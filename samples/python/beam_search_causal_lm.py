"""Prints the three best replies that beam search finds, with their scores."""

import argparse

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model)
for beam in llm.generate(arguments.prompt, max_new_tokens=24, num_beams=4, num_return_sequences=3).sequences:
    print(f"{beam.score:g}\t{beam.text}")
