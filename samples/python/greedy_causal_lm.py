"""Answers a prompt with the likeliest token at each step, and prints the reply as it is made."""

import argparse

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model)
for piece in llm.stream(arguments.prompt, max_new_tokens=64, do_sample=False):
    print(piece, end="", flush=True)
print()
