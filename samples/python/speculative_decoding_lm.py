"""A small model drafts tokens and the large one checks several in a step. The reply is the large model's own."""

import argparse
import sys

import vinostream as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face id or a folder")
parser.add_argument("draft_model", help="a smaller model with the same vocabulary")
parser.add_argument("prompt")
arguments = parser.parse_args()

llm = vs.LLMPipeline(arguments.model, draft_model=arguments.draft_model)
result = llm.generate(arguments.prompt, max_new_tokens=64, streamer=lambda piece: print(piece, end="", flush=True))
print()
metrics = result.perf_metrics
print(f"Accepted {metrics.num_accepted_tokens} of {metrics.num_draft_tokens} drafted tokens", file=sys.stderr)
