"""DoLa prefers the tokens whose probability grows between an early layer and the last."""

import argparse

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model)
for piece in llm.stream(arguments.prompt, max_new_tokens=64, dola_layers="high", repetition_penalty=1.2):
    print(piece, end="", flush=True)
print()
