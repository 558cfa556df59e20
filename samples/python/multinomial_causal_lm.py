"""Samples a reply. The same seed gives the same text, whatever else the pipeline is doing."""

import argparse

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model)
for piece in llm.stream(arguments.prompt, max_new_tokens=64, do_sample=True, temperature=0.8, top_p=0.9, rng_seed=42):
    print(piece, end="", flush=True)
print()
