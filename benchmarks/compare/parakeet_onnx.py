"""Exports a Parakeet TDT checkpoint as the int8 files that onnx-asr reads: `parakeet_onnx.py CHECKPOINT TARGET`.

It runs in the export environment. Every product is quantised, the pointwise convolutions too, with a scale for each
output. The convolutions that remain stay in f32, where ONNX Runtime runs them faster.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import load_file
from torch import nn
from transformers import ParakeetEncoder, ParakeetEncoderConfig


class Pointwise(nn.Module):
    """A convolution of width 1, as the MatMul that the quantiser knows."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(convolution.weight[..., 0]), convolution.bias

    def forward(self, x):
        return nn.functional.linear(x.transpose(1, 2), self.weight, self.bias).transpose(1, 2)


class Encoder(nn.Module):
    """For one clip at a time, so it spends nothing on masks."""

    def __init__(self, config: dict, weights: dict) -> None:
        super().__init__()
        sizes = ParakeetEncoderConfig(**config["encoder_config"], attn_implementation="eager")
        self.encoder = ParakeetEncoder(sizes)
        self.encoder_projector = nn.Linear(sizes.hidden_size, config["decoder_hidden_size"])
        self.load_state_dict({name: weights[name] for name in self.state_dict()}, assign=True)
        for layer in self.encoder.layers:
            layer.conv.pointwise_conv1 = Pointwise(layer.conv.pointwise_conv1)
            layer.conv.pointwise_conv2 = Pointwise(layer.conv.pointwise_conv2)
        self.factor = sizes.subsampling_factor

    def forward(self, audio_signal, length):
        frames = self.encoder(audio_signal.transpose(1, 2)).last_hidden_state
        return self.encoder_projector(frames).transpose(1, 2), (length + self.factor - 1) // self.factor


class DecoderJoint(nn.Module):
    def __init__(self, config: dict, weights: dict) -> None:
        super().__init__()
        width, vocabulary = config["decoder_hidden_size"], config["vocab_size"]
        self.decoder = nn.Module()
        self.decoder.embedding = nn.Embedding(vocabulary, width)
        self.decoder.lstm = nn.LSTM(width, width, config["num_decoder_layers"], batch_first=True)
        self.decoder.decoder_projector = nn.Linear(width, width)
        self.joint = nn.ModuleDict({"head": nn.Linear(width, vocabulary + len(config["durations"]))})
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, encoder_outputs, targets, target_length, hidden, cell):
        predicted, (hidden, cell) = self.decoder.lstm(self.decoder.embedding(targets), (hidden, cell))
        joined = torch.relu(encoder_outputs.transpose(1, 2) + self.decoder.decoder_projector(predicted))
        return self.joint.head(joined), target_length + 0, hidden, cell


def export(module: nn.Module, inputs: dict, outputs: list[str], target: Path, axes: dict | None = None) -> None:
    # Without VNNI, ONNX Runtime's sums of full bytes overflow and the text is nonsense.
    seven_bits = "vnni" not in Path("/proc/cpuinfo").read_text()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, torch.no_grad():
        exact = f"{scratch}/f32.onnx"
        names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
        torch.onnx.export(module.eval(), tuple(inputs.values()), exact, opset_version=17, dynamo=False, **names)
        quantize_dynamic(exact, target, ["MatMul", "LSTM"], True, seven_bits, QuantType.QInt8)


def main(checkpoint: Path, target: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    weights, bins = load_file(checkpoint / "model.safetensors"), config["encoder_config"]["num_mel_bins"]
    target.mkdir()

    width, one = config["decoder_hidden_size"], torch.ones(1, dtype=torch.int64)
    step = {"encoder_outputs": torch.zeros(1, width, 1), "targets": one[None], "target_length": one}
    step |= {f"input_states_{n}": torch.zeros(config["num_decoder_layers"], 1, width) for n in (1, 2)}
    outputs = ["outputs", "prednet_lengths", "output_states_1", "output_states_2"]
    export(DecoderJoint(config, weights), step, outputs, target / "decoder_joint-model.int8.onnx")

    clip = {"audio_signal": torch.randn(1, bins, 100), "length": 100 * one}
    axes = {"audio_signal": {2: "time"}, "outputs": {2: "frames"}}
    export(Encoder(config, weights), clip, ["outputs", "encoded_lengths"], target / "encoder-model.int8.onnx", axes)

    tokenizer = json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    pieces = {index: piece for piece, index in tokenizer["model"]["vocab"].items()}
    pieces[config["blank_token_id"]] = "<blk>"
    (target / "vocab.txt").write_text("".join(f"{pieces[i]} {i}\n" for i in sorted(pieces)), encoding="utf-8")
    (target / "config.json").write_text(json.dumps({"model_type": "nemo-conformer-tdt", "features_size": bins}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
