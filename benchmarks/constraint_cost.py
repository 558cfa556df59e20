"""Times a token with and without a JSON schema, in turns.

The object holds one long string, so the grammar forces no token and has most of the vocabulary to allow.
"""

import argparse
import statistics

import vinostream as vs

SCHEMA = {"type": "object", "properties": {"story": {"type": "string", "minLength": 2000}}, "required": ["story"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    llm = vs.LLMPipeline(arguments.model)

    def tpot(**options) -> float:
        result = llm.generate("Tell a long story as JSON.", max_new_tokens=128, **options)
        return result.perf_metrics.get_tpot().mean

    pairs = [(tpot(ignore_eos=True), tpot(json_schema=SCHEMA)) for _ in range(arguments.rounds)]
    print(f"free {statistics.median(free for free, _ in pairs):.2f} ms a token")
    print(f"constrained {statistics.median(bound / free - 1 for free, bound in pairs):+.1%}")


if __name__ == "__main__":
    main()
