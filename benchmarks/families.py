"""Times one stream and a 512-token prompt for each family of language models, on random weights at int8.

The shapes follow each family's smallest published model. Gemma 4 has half of E2B's layers and small per-layer tables,
and the mixture has four of Qwen3-30B-A3B's layers, to fit a small machine. Needs torch, transformers and gguf.
"""

import argparse
import os
import random
import statistics
from pathlib import Path

import vinostream as vs
from compare.limits import measure_limits
from compare.models import checkpoint


def sizes(vocabulary: int, width: int, inner: int, layers: int, heads: int, kv_heads: int, **more) -> dict:
    names = [
        "vocab_size",
        "hidden_size",
        "intermediate_size",
        "num_hidden_layers",
        "num_attention_heads",
        "num_key_value_heads",
    ]
    return dict(zip(names, (vocabulary, width, inner, layers, heads, kv_heads), strict=True), **more)


SHAPES = {
    "llama": sizes(49152, 960, 2560, 32, 15, 5),
    "qwen3_5_text": sizes(248320, 1024, 3584, 24, 8, 2, head_dim=256, linear_num_value_heads=16),
    "lfm2": sizes(65536, 1024, 6656, 16, 16, 8, full_attn_idxs=[2, 5, 8, 10, 12, 14]),
    "gemma4_text": sizes(262144, 1536, 6144, 18, 8, 1, hidden_size_per_layer_input=32),
    "qwen3_moe": sizes(151936, 2048, 6144, 4, 32, 4, head_dim=128),
}
PROMPT = 512


def write_model(family: str, folder: Path) -> tuple[float, int]:
    """Gives the weights that a token is multiplied by: those of the layers, and those of the output."""
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(family, tie_word_embeddings=True, **SHAPES[family])
    with torch.device("meta" if folder.exists() else "cpu"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    if not folder.exists():
        model.save_pretrained(folder)
        (folder / "tokenizer.json").symlink_to(checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct") / "tokenizer.json")
    body = sum(
        weights.numel() * (config.num_experts_per_tok / config.num_experts if ".experts." in name else 1)
        for name, weights in model.named_parameters()
        if "embed" not in name
    )
    return body, config.vocab_size * config.hidden_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build-benchmarks/families"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    weights = {family: write_model(family, arguments.work / family) for family in SHAPES}
    pipelines = {family: vs.LLMPipeline(arguments.work / family) for family in SHAPES}

    runs: dict[str, list[vs.PerfMetrics]] = {family: [] for family in SHAPES}
    for round_number in range(arguments.rounds + 1):
        prompt = random.Random(round_number).choices(range(100, 40000), k=PROMPT)
        for family, llm in pipelines.items():
            runs[family].append(llm.generate(prompt, max_new_tokens=32, ignore_eos=True).perf_metrics)
    limits = measure_limits(arguments.work, len(os.sched_getaffinity(0)))
    if limits:
        print(f"Memory is read at {limits.bytes_per_second / 1e9:.0f} GB/s.")

    print("| Family | Tokens/s | GB/s of weights | Prompt tokens/s | GOP/s |\n|---|---|---|---|---|")
    for family, (body, head) in weights.items():
        decoding = 1000 / statistics.median(run.tpot for run in runs[family][1:])
        reading = 1000 * PROMPT / statistics.median(run.ttft for run in runs[family][1:])
        read, computed = decoding * (body + head) / 1e9, 2 * reading * body / 1e9
        print(f"| {family} | {decoding:.1f} | {read:.1f} | {reading:.0f} | {computed:.0f} |")


if __name__ == "__main__":
    main()
