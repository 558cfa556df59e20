"""Times a token with and without a constraint, in turns: a JSON schema, and a tool with optional arguments.

The object holds one long string, so the grammar forces no token and has most of the vocabulary to allow.
"""

import argparse
import itertools
import statistics
import time

import vinostream as vs

SCHEMA = {"type": "object", "properties": {"story": {"type": "string", "minLength": 2000}}, "required": ["story"]}
OPTIONAL = {f"option_{number}": {"type": "string"} for number in range(10)}
TOOL = {"name": "tell", "parameters": SCHEMA | {"properties": SCHEMA["properties"] | OPTIONAL}}


def pace(handle: vs.GenerationHandle) -> float:
    """The median time between two steps, which leaves out those that take in forced tokens."""
    times = [time.perf_counter() for _ in iter(handle.read, [])]
    return statistics.median(after - before for before, after in itertools.pairwise(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    llm = vs.LLMPipeline(arguments.model)

    for name, options in {"schema": {"json_schema": SCHEMA}, "tool": {"tools": [TOOL], "tool_choice": "tell"}}.items():
        ratios = []
        for _ in range(arguments.rounds):
            handle = llm.submit("Tell a long story as JSON.", max_new_tokens=192, **options)
            bound, size = pace(handle), handle.result().perf_metrics.num_input_tokens
            free = pace(llm.submit([100] * size, max_new_tokens=192, ignore_eos=True))  # as long, for attention's sake
            ratios.append(bound / free - 1)
        print(f"{name}: {statistics.median(ratios):+.1%} on {free * 1000:.2f} ms a token")


if __name__ == "__main__":
    main()
