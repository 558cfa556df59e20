"""Times one denoising step at 512 by 512, on random weights of PixArt's real shape, beside diffusers and OpenVINO.

A step has guidance, a prompt of 30 tokens and an empty negative prompt. The peers' time is that of the transformer
alone, on the 120 padded tokens that diffusers gives it. Ours runs from `stream` to its first item, with a text encoder
of one thin block. The engines take turns, each in its own process. The first run writes the models, for which it needs
torch, diffusers and nncf, and 6 GB of memory.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import string
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

PROMPT_TOKENS, PADDED_TOKENS = 30, 120


def write_pipeline(folder: Path) -> None:
    import diffusers
    import torch
    import transformers

    torch.manual_seed(0)
    pieces = [(name, 0.0) for name in ("<pad>", "</s>", "<unk>", *(f"▁{letter}" for letter in string.ascii_lowercase))]
    text = transformers.T5Config(vocab_size=len(pieces), d_model=4096, d_ff=64, num_layers=1, num_heads=1)
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    diffusers.PixArtAlphaPipeline(
        tokenizer=transformers.T5Tokenizer(vocab=pieces, extra_ids=0),
        text_encoder=transformers.T5EncoderModel(text),
        vae=diffusers.AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks),
        transformer=diffusers.PixArtTransformer2DModel(sample_size=64, caption_channels=4096).half(),
        scheduler=diffusers.DPMSolverMultistepScheduler(),
    ).save_pretrained(folder)


def peer_inputs() -> dict[str, Any]:
    chance = np.random.default_rng(0)
    return {
        "hidden_states": chance.standard_normal((2, 4, 64, 64), np.float32),
        "encoder_hidden_states": chance.standard_normal((2, PADDED_TOKENS, 4096), np.float32),
        "timestep": np.full(2, 999, np.float32),
        "encoder_attention_mask": (np.arange(PADDED_TOKENS) < [[1], [PROMPT_TOKENS]]).astype(np.float32),
    }


def load_transformer(work: Path, dtype: str) -> Any:
    import diffusers
    import torch

    model = diffusers.PixArtTransformer2DModel.from_pretrained(
        work / "pixart" / "transformer", torch_dtype=getattr(torch, dtype)
    )
    return model.requires_grad_(False)


def export(work: Path) -> None:
    import openvino
    import torch

    inputs = {name: torch.from_numpy(value) for name, value in peer_inputs().items()}
    transformer = load_transformer(work, "float32")
    transformer.forward = partial(transformer.forward, return_dict=False)

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.transformer = transformer

        def forward(self, *values: Any) -> Any:
            return self.transformer(**dict(zip(inputs, values, strict=True)))

    traced = torch.jit.trace(Positional(), tuple(inputs.values()), check_trace=False)
    model = openvino.convert_model(
        traced, example_input=tuple(inputs.values()), input=[each.shape for each in inputs.values()]
    )
    openvino.save_model(model, work / "f16.xml")


def quantize(work: Path, name: str) -> None:
    """The weights alone, as `optimum-cli export --weight-format int8` does, or the activations too."""
    import nncf
    import openvino

    model = openvino.Core().read_model(work / "f16.xml")
    if name == "w8":
        model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
    else:
        # Smoothing and bias correction would change no shape, and so no time.
        smoothing = nncf.AdvancedSmoothQuantParameters(convolution=-1, matmul=-1)
        advanced = nncf.AdvancedQuantizationParameters(smooth_quant_alphas=smoothing, disable_bias_correction=True)
        samples = nncf.Dataset([list(peer_inputs().values())])
        model = nncf.quantize(
            model, samples, subset_size=1, model_type=nncf.ModelType.TRANSFORMER, advanced_parameters=advanced
        )
    openvino.save_model(model, work / f"{name}.xml", compress_to_fp16=False)


def vinostream_step(work: Path, threads: int) -> Callable[[], object]:
    import vinostream as vs

    pipeline = vs.Text2ImagePipeline(work / "pixart", threads=threads)
    return lambda: next(pipeline.stream("a " * (PROMPT_TOKENS - 1)))


def torch_step(dtype: str, work: Path, threads: int) -> Callable[[], object]:
    import torch

    torch.set_num_threads(threads)
    model = load_transformer(work, dtype)
    inputs = {name: torch.from_numpy(value).to(model.dtype) for name, value in peer_inputs().items()}
    return torch.inference_mode()(lambda: model(**inputs))


def openvino_step(name: str, settings: dict[str, str], work: Path, threads: int) -> Callable[[], object]:
    import openvino

    model = openvino.Core().compile_model(work / f"{name}.xml", "CPU", {"INFERENCE_NUM_THREADS": threads, **settings})
    return partial(model, list(peer_inputs().values()))


ENGINES: dict[str, Callable[[Path, int], Callable[[], object]]] = {
    "vinostream": vinostream_step,
    "torch-f32": partial(torch_step, "float32"),
    "torch-bf16": partial(torch_step, "bfloat16"),
    "openvino-w8": partial(openvino_step, "w8", {}),
    "openvino-w8-f32": partial(openvino_step, "w8", {"INFERENCE_PRECISION_HINT": "f32"}),  # which quantises dynamically
    "openvino-w8a8": partial(openvino_step, "w8a8", {}),
}


@cache
def loaded(name: str, work: Path, threads: int) -> Callable[[], object]:
    return ENGINES[name](work, threads)


def measure(name: str, work: Path, threads: int) -> tuple[float, float]:
    """The seconds of a step, and the peak of this process in GB."""
    step = loaded(name, work, threads)
    start = time.perf_counter()
    step()
    seconds = time.perf_counter() - start
    time.sleep(0.3)  # until its threads are idle
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def prepare(work: Path, engines: list[str]) -> None:
    jobs: dict[str, Callable[[], None]] = {"pixart/model_index.json": partial(write_pipeline, work / "pixart")}
    for name in sorted({engine.split("-")[1] for engine in engines if engine.startswith("openvino")}):
        jobs |= {"f16.xml": partial(export, work), f"{name}.xml": partial(quantize, work, name)}
    for file, job in jobs.items():
        if not (work / file).exists():
            with new_process() as process:
                process.submit(job).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build-benchmarks/text-to-image"))
    parser.add_argument("--peers", nargs="*", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3, help="0 only writes the models")
    arguments = parser.parse_args()

    names = ["vinostream", *arguments.peers]
    prepare(arguments.work, names)
    processes = {name: new_process() for name in names}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for turn in range(arguments.rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            results[name].append(processes[name].submit(measure, name, arguments.work, arguments.threads).result())
            print(f"{name}: {results[name][-1][0]:.2f} s", flush=True)
    medians = {name: statistics.median(seconds for seconds, _ in each) for name, each in results.items() if each}
    for name, seconds in medians.items():
        ratio, peak = seconds / medians["vinostream"], results[name][-1][1]
        print(f"{name:16} median {seconds:6.2f} s, {ratio:.2f} times ours, peak {peak:.2f} GB")


if __name__ == "__main__":
    main()
