"""Times one stream and a 512-token prompt for each family of language models, on random weights at int8.

The shapes follow each family's smallest published model. Gemma 4 has half of E2B's layers and small per-layer tables,
and the mixture has four of Qwen3-30B-A3B's layers, to fit a small machine. llama.cpp runs each at Q8_0, with
and without flash attention, and the faster counts. Needs torch, transformers and gguf, and 20 GB of memory and of disk.
"""

import argparse
import collections
import json
import math
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from compare.contenders import US
from compare.environments import llama_cpp_source, peers_python
from compare.limits import measure_limits
from compare.models import checkpoint
from compare.session import Worker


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
PROMPT, REPLY = 512, 32


def write_tokenizer(folder: Path, size: int) -> None:
    """Filled up, since llama.cpp's converter cuts Gemma's embeddings to the tokenizer's size."""
    tokenizer = json.loads((checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct") / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary |= {f"filler{token}": token for token in range(len(vocabulary), size)}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def cache_bytes(config: Any, parameters: dict) -> int:
    """What a token reads of the prompt's keys and values, at 16 bits, and of the delta rule's state, at 32."""
    keys = sum(len(weights) for name, weights in parameters.items() if name.endswith("k_proj.weight"))
    heads = sum(len(rates) for name, rates in parameters.items() if name.endswith("A_log"))
    state = heads and heads * config.linear_key_head_dim * config.linear_value_head_dim
    return 2 * 2 * keys * PROMPT + 4 * state


def write_model(family: str, folder: Path) -> tuple[float, float]:
    """Gives the layers' weights that a token is multiplied by, and all bytes that a token of the reply needs."""
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(family, tie_word_embeddings=True, **SHAPES[family])
    with torch.device("meta" if folder.exists() else "cpu"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    if not folder.exists():
        model.save_pretrained(folder)
        write_tokenizer(folder, config.vocab_size)
    body = sum(
        weights.numel() * (config.num_experts_per_tok / config.num_experts if ".experts." in name else 1)
        for name, weights in model.named_parameters()
        if "embed" not in name
    )
    return body, body + config.vocab_size * config.hidden_size + cache_bytes(config, dict(model.named_parameters()))


def write_gguf(work: Path, folder: Path) -> Path:
    target, partial = folder / "q8_0.gguf", folder / "partial.gguf"
    if not target.exists():
        script = Path(__file__).parent / "compare" / "llama_converter.py"
        subprocess.run([sys.executable, script, llama_cpp_source(work), folder, partial], check=True)
        partial.rename(target)
    return target


def start_engines(work: Path, folder: Path, threads: int) -> dict[str, Worker]:
    peer = {"engine": "text_engines.LlamaCpp", "path": str(write_gguf(work, folder))}
    engines = {
        US: (sys.executable, {"engine": "text_engines.Vinostream", "path": str(folder)}),
        "llama.cpp": (peers_python(work), peer),
        "llama.cpp-flash": (peers_python(work), peer | {"flash": True}),
    }
    workers = {}
    for name, (python, options) in engines.items():
        workers[name] = Worker(python, work / "logs" / f"{folder.name}-{name}.log")
        workers[name].ask("load", weights="int8", threads=threads, streams=1, context=PROMPT + REPLY, **options)
    return workers


def rates(runs: list[dict]) -> tuple[float, float]:
    """Tokens a second in the reply, and in the prompt."""
    replying = statistics.median(run["seconds"] - run["first_token_seconds"] for run in runs)
    return (REPLY - 1) / replying, PROMPT / statistics.median(run["first_token_seconds"] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build-benchmarks"), help="as for benchmarks/run")
    parser.add_argument("--rounds", type=int, default=5, help="0 only writes the models")
    arguments = parser.parse_args()
    work, threads = arguments.work.resolve(), len(os.sched_getaffinity(0))
    folders = {family: work / "families" / family for family in SHAPES}
    weights = {family: write_model(family, folder) for family, folder in folders.items()}
    workers = {family: start_engines(work, folder, threads) for family, folder in folders.items()}
    if not arguments.rounds:
        return

    runs: dict[tuple[str, str], list[dict]] = collections.defaultdict(list)
    memory_rates: dict[str, list[float]] = collections.defaultdict(list)
    for round_number in range(arguments.rounds + 1):  # the first warms up
        prompt = random.Random(round_number).choices(range(100, 40000), k=PROMPT)
        for family in SHAPES:
            # On a shared machine the memory's rate moves by half within minutes, so each run has its own reading.
            limits = measure_limits(work, threads)
            memory_rates[family].append(limits.bytes_per_second if limits else math.nan)
            time.sleep(4)  # 2 s after it is freed, a virtual machine stalls to hand that gigabyte back to its host
            for name, worker in workers[family].items():
                runs[family, name].append(worker.ask("generate", prompts=[prompt], new_tokens=REPLY))
                time.sleep(0.3)  # until its threads are idle

    print("| Family | Tokens/s | GB/s | Of the memory's rate | To llama.cpp | Prompt tokens/s | GOP/s | To llama.cpp |")
    print("|---" * 8 + "|")
    for family, (body, needed) in weights.items():
        (replying, reading), *peers = (rates(runs[family, name][1:]) for name in workers[family])
        peer_replying, peer_reading = map(max, *peers)
        rounds = zip(runs[family, US][1:], memory_rates[family][1:], strict=True)
        share = statistics.median(rates([run])[0] * needed / memory_rate for run, memory_rate in rounds)
        print(
            f"| {family} | {replying:.1f} | {replying * needed / 1e9:.1f} | {share:.0%} "
            f"| {replying / peer_replying:.2f} "
            f"| {reading:.0f} | {2 * reading * body / 1e9:.0f} | {reading / peer_reading:.2f} |"
        )


if __name__ == "__main__":
    main()
