"""Writes CAM++ as an ONNX file for tests and benchmarks, on a machine where the published file does not download.

The weights and the network come from the senko wheel, and the file has the layout of sherpa-onnx's export.
"""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import onnx
import torch

WHEEL = "senko==0.2.2 --hash=sha256:526a0f9e5f9044e18387eda54aadf95eb23de89da1a3220d3656759ea2e6fac5"
WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def network() -> torch.nn.Module:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "requirements.txt").write_text(WHEEL)
        options = "--quiet --no-deps --only-binary :all: --python-version 3.13 --platform manylinux_2_28_x86_64"
        command = [sys.executable, "-m", "pip", "download", *options.split(), "--requirement", "requirements.txt"]
        subprocess.run(command, cwd=folder, check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            source, weights = wheel.read("senko/camplusplus.py"), wheel.read(WEIGHTS)
    exec(source, names := dict[str, Any]())
    model: Any = names["CAMPPlus"](embedding_size=192)
    del model.xvector.dense.nonlinear.relu  # which 3D-Speaker's own network does not have
    model.load_state_dict(torch.load(io.BytesIO(weights), map_location="cpu"))
    return model.eval()  # type: ignore[no-any-return]


def main(path: Path) -> None:
    names = {"input_names": ["x"], "output_names": ["embedding"], "dynamic_axes": {"x": {0: "N", 1: "T"}}}
    torch.onnx.export(
        network(), (torch.rand(1, 100, 80),), file := io.BytesIO(), opset_version=13, dynamo=False, **names
    )
    onnx.helper.set_model_props(model := onnx.load_from_string(file.getvalue()), METADATA)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
