"""The machine's limits, and the best figure that they allow for a row."""

import json
import math
import os
import subprocess
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

from . import rows
from .models import checkpoint

TOKENS_PER_AUDIO_SECOND = 3.3  # of read English
WEIGHT_BYTES = {"int8": 1, "int4": 0.5}


@dataclass
class Limits:
    bytes_per_second: float
    operations_per_second: float  # of 8-bit multiply and add

    def seconds(self, bytes_read: float, products: float) -> float:
        return max(bytes_read / self.bytes_per_second, 2 * products / self.operations_per_second)


def measure_limits(work: Path, threads: int) -> Limits | None:
    program = work / "limits"
    build = ["cc", "-O2", "-march=native", "-fopenmp", Path(__file__).with_name("limits.c"), "-o", program]
    if subprocess.run(build, capture_output=True).returncode:
        print("the machine's limits are not measured: that needs AVX2 and a compiler with OpenMP", file=sys.stderr)
        return None
    environment = {"PATH": os.defpath, "OMP_NUM_THREADS": str(threads)}
    return Limits(*map(float, subprocess.check_output([program], env=environment).split()))


def best_of(*readings: Limits) -> Limits:
    return Limits(*map(max, *map(astuple, readings)))


def share_of_limit(row: rows.Row, figure: float, details: dict, limits: Limits) -> float | None:
    """Counts only matrix products, as if all were 8-bit, and the bytes of weights and 16-bit caches."""
    config = json.loads((checkpoint(row.model) / "config.json").read_text())
    if isinstance(row, rows.Generation):
        return figure / _best_token_rate(row, config, limits)
    seconds_for = _parakeet_seconds if row.model == rows.PARAKEET else _whisper_seconds
    if isinstance(row, rows.Clip):
        return 1000 * seconds_for(config, details["audio_seconds"][0], limits) / figure
    if type(row) is rows.LongAudio:
        audio = details["audio_seconds"]
        return figure * sum(seconds_for(config, seconds, limits) for seconds in audio) / sum(audio)
    return None


def _best_token_rate(row: rows.Generation, config: dict, limits: Limits) -> float:
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    kv_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    body = layers * width * (2 * width + 2 * kv_width + 3 * config["intermediate_size"])
    head = width * config["vocab_size"]
    weight_bytes = (body + head) * WEIGHT_BYTES[row.weights]

    prompt_products = row.prompt_tokens * (body + layers * width * row.prompt_tokens) + head
    prompt = limits.seconds(weight_bytes, row.streams * prompt_products)
    if row.new_tokens == 1:
        return row.prompt_tokens / prompt
    cached = row.streams * layers * 2 * (row.prompt_tokens + row.new_tokens / 2)
    step = limits.seconds(weight_bytes + cached * kv_width * 2, row.streams * (body + head) + cached * width)
    return 1 / step if row.streams == 1 else row.streams * row.new_tokens / (prompt + (row.new_tokens - 1) * step)


def _parakeet_seconds(config: dict, audio_seconds: float, limits: Limits) -> float:
    """The conformer's products alone, at 12.5 frames a second."""
    encoder = config["encoder_config"]
    width = encoder["hidden_size"]
    weights = encoder["num_hidden_layers"] * width * (4 * encoder["intermediate_size"] + 7 * width)
    return limits.seconds(weights, 12.5 * audio_seconds * weights)


def _whisper_seconds(config: dict, audio_seconds: float, limits: Limits) -> float:
    """For full windows decoded as one batch, with no padding."""
    width, layers = config["d_model"], config["decoder_layers"]
    windows = math.ceil(audio_seconds / 30)
    frames = 50 * audio_seconds / windows
    per_frame = config["encoder_layers"] * (12 * width + 2 * frames) + 2 * layers * width
    per_frame += 6 * config["num_mel_bins"] + 3 * width
    encoder = limits.seconds(0, windows * frames * width * per_frame)
    weights, cross_cache = width * (14 * layers * width + config["vocab_size"]), 2 * layers * frames * width
    step = limits.seconds(weights + windows * cross_cache * 2, windows * (weights + cross_cache))
    return encoder + step * TOKENS_PER_AUDIO_SECOND * audio_seconds / windows
