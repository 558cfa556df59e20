"""Drafts tokens from the prompt, which speeds up a reply that quotes or edits it. The text does not change."""

import argparse
import sys

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model)
result = llm.generate(
    arguments.prompt, max_new_tokens=64, prompt_lookup=True, streamer=lambda piece: print(piece, end="", flush=True)
)
print()
metrics = result.perf_metrics
print(f"Accepted {metrics.num_accepted_tokens} of {metrics.num_draft_tokens} drafted tokens", file=sys.stderr)
