"""Each engine's form of a model, converted on first use."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from huggingface_hub import snapshot_download

from . import ggml
from .environments import export_python, llama_cpp_source


@cache
def checkpoint(model: str) -> Path:
    wanted = ["*.json", "model*.safetensors", "*.jinja", "merges.txt"]
    return Path(snapshot_download(model, allow_patterns=wanted, ignore_patterns=["onnx/*", "openvino/*", "runs/*"]))


def converted(work: Path, model: str, form: str, weights: str) -> Path:
    """Gives `model` in one of the forms of `_CONVERTERS`, or as published."""
    if form == "published":
        return checkpoint(model)
    target = work / "models" / f"{model.split('/')[-1]}-{form}-{weights}"
    if not target.exists():
        print(f"converting to {target}", file=sys.stderr)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(target.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        _CONVERTERS[form](work, model, partial, weights)
        partial.rename(target)
    return target


def _export_tool(work: Path, tool: str, *arguments: object) -> None:
    command = [str(Path(export_python(work)).with_name(tool)), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}")


def _to_ctranslate2(work: Path, model: str, target: Path, weights: str) -> None:
    options = ["--quantization", weights, "--copy_files", "tokenizer.json", "preprocessor_config.json"]
    _export_tool(work, "ct2-transformers-converter", "--model", checkpoint(model), "--output_dir", target, *options)


def _to_openvino(work: Path, model: str, target: Path, weights: str) -> None:
    task = "automatic-speech-recognition-with-past" if "whisper" in model else "text-generation-with-past"
    task = "feature-extraction" if model.startswith("sentence-transformers/") else task
    options = ["--task", task, "--library", "transformers", "--weight-format", weights]
    if weights == "int4":
        options += ["--group-size", "64", "--ratio", "1"]  # the default group, 128, doesn't divide SmolLM2's width
    _export_tool(work, "optimum-cli", "export", "openvino", "--model", checkpoint(model), *options, target)


def _to_gguf(work: Path, model: str, target: Path, weights: str) -> None:
    if weights == "f32":
        ggml.write_llama(checkpoint(model), target)
    else:
        ggml.quantise_llama(converted(work, model, "gguf", "f32"), target, weights)


def _to_whisper_ggml(work: Path, model: str, target: Path, weights: str) -> None:
    ggml.write_whisper_q8(checkpoint(model), target)


def _to_onnx(work: Path, model: str, target: Path, weights: str) -> None:
    _export_tool(work, "python", Path(__file__).with_name("parakeet_onnx.py"), checkpoint(model), target)


def _to_encoder_onnx(work: Path, model: str, target: Path, weights: str) -> None:
    export = f"Xenova/{model.split('/')[-1]}"
    _export_tool(work, "python", Path(__file__).with_name("encoder_onnx.py"), checkpoint(model), target, export)


def _to_encoder_gguf(work: Path, model: str, target: Path, weights: str) -> None:
    converter = llama_cpp_source(work) / "convert_hf_to_gguf.py"
    _export_tool(work, "python", converter, checkpoint(model), "--outtype", "q8_0", "--outfile", target)


_CONVERTERS = {
    "encoder-onnx": _to_encoder_onnx,
    "encoder-gguf": _to_encoder_gguf,
    "onnx": _to_onnx,
    "ct2": _to_ctranslate2,
    "openvino": _to_openvino,
    "gguf": _to_gguf,
    "ggml": _to_whisper_ggml,
}
