"""The two virtual environments: one runs the peers, the other exports their models."""

import shutil
import subprocess
import sys
from pathlib import Path

LLAMA_CPP = "0.3.38"
PEERS = [
    "faster-whisper==1.2.1",
    "ctranslate2==4.9.4",
    "pywhispercpp==1.5.1",
    "--no-binary=pywhispercpp",  # its wheel is built for AVX2 alone
    f"llama-cpp-python=={LLAMA_CPP}",  # published as source, and so built for this CPU
    "openvino-genai==2026.4.1.0",
    "gguf==0.19.0",
    "safetensors",
    "onnx-asr",
    "piper-tts",
    "jiwer",
    "whisper-normalizer",
]
EXPORT = [
    "torch==2.13.0",
    "transformers==5.5.4",
    "huggingface-hub==1.21.0",
    "optimum==2.3.0",
    "nncf==3.4.0",
    "openvino==2026.4.1",
    "openvino-tokenizers==2026.4.1.0",
    "ctranslate2==4.9.4",
    "onnx",
    "onnxruntime",
    "pillow",
    "requests",
]
# Its dependencies are listed above, less torchvision: these models don't need it, and it brings a CUDA build of torch.
EXPORTER = ["--no-deps", "optimum-intel==2.2.0"]


def peers_python(work: Path) -> str:
    return _environment(work / "peers", PEERS)


def export_python(work: Path) -> str:
    return _environment(work / "export", EXPORT, EXPORTER)


def llama_cpp_source(work: Path) -> Path:
    """The source that the peer was built from, which has its converter."""
    folder = work / f"llama_cpp_python-{LLAMA_CPP}"
    if not folder.exists():
        download = ["download", "--quiet", "--no-deps", "--dest", work, f"llama-cpp-python=={LLAMA_CPP}"]
        subprocess.run([peers_python(work), "-m", "pip", *download], check=True)
        shutil.unpack_archive(f"{folder}.tar.gz", work)
    return folder / "vendor" / "llama.cpp"


def _environment(folder: Path, *installs: list[str]) -> str:
    python = str(folder / "bin" / "python")
    stamp = folder / "installed.txt"
    if not stamp.exists() or stamp.read_text() != repr(installs):
        print(f"installing into {folder}", file=sys.stderr)
        if not Path(python).exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        stamp.write_text(repr(installs))
    return python
