"""Fuses the attention and norms of a published ONNX export with ONNX Runtime's optimiser, and quantises it."""

import shutil
import sys
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

folder, target = map(Path, sys.argv[1:3])
target.mkdir()
fused = optimize_model(hf_hub_download(sys.argv[3], "onnx/model.onnx"), "bert")
if not fused.get_fused_operator_statistics()["Attention"]:
    sys.exit("the attention was not fused, which would slow the peer down")
fused.save_model_to_file(str(target / "f32.onnx"))
options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
quantize_dynamic(target / "f32.onnx", target / "model.onnx", per_channel=True, extra_options=options)
shutil.copy(folder / "tokenizer.json", target)
