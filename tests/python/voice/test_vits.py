"""Our network against the voice's own graph, on ONNX Runtime and on OpenVINO's ops."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import vinostream as vs
from onnx import helper, numpy_helper

TEXT, PHONEMES = "Good morning.", "ɡˈʊd mˈɔːnɪŋ."


def with_speakers(model, count=3, width=8):
    """Conditions the layers that Piper conditions, on random embeddings."""
    graph, random = model.graph, np.random.default_rng(0)
    sizes = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}

    def constant(name, value):
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def drawn(name, *shape):
        return constant(name, random.normal(0, 0.15, shape).astype(np.float32))

    # Where nobody used that name, the exporter gave it to the table of symbols.
    next(tensor for tensor in graph.initializer if tensor.name == "sid").name = "symbols"
    next(node for node in graph.node if "sid" in node.input).input[0] = "symbols"
    graph.input.append(helper.make_tensor_value_info("sid", onnx.TensorProto.INT64, [1]))
    nodes = [
        helper.make_node("Gather", [drawn("emb_g.weight", count, width), "sid"], ["speaker"]),
        helper.make_node("Unsqueeze", ["speaker", constant("last", [2])], ["g"]),
    ]
    targets = {"dp.cond": ["dp.pre"], "dec.cond": ["dec.conv_pre"]}
    for flow in (f"flow.flows.{number}.enc" for number in (0, 2, 4, 6)):
        targets[f"{flow}.cond_layer"] = [f"{flow}.in_layers.{layer}" for layer in range(4)]
    for name, layers in targets.items():
        outputs = sum(sizes[f"{layer}.bias"] for layer in layers)
        inputs = ["g", drawn(f"{name}.weight", outputs, width, 1), drawn(f"{name}.bias", outputs)]
        nodes += [
            helper.make_node("Conv", inputs, [name]),
            helper.make_node("Split", [name], [f"{layer}.bias.g" for layer in layers], axis=1),
        ]
    conditioned = {f"{layer}.bias" for layers in targets.values() for layer in layers}
    for node in graph.node:
        nodes.append(copy := onnx.NodeProto.FromString(node.SerializeToString()))
        if node.op_type == "Conv" and node.input[-1] in conditioned:
            copy.output[0] += ".plain"
            nodes.append(helper.make_node("Add", [copy.output[0], f"{node.input[-1]}.g"], node.output))
    del graph.node[:]
    graph.node.extend(nodes)
    return model


@pytest.mark.parametrize("speaker", [None, "Bo"])
def test_without_noise_it_sounds_as_on_onnx_runtime(voice_file, tmp_path, speaker):
    config, file = json.loads(voice_file.with_suffix(".onnx.json").read_bytes()), tmp_path / "voice.onnx"
    config["inference"] = {"noise_scale": 0, "length_scale": 1.1, "noise_w": 0}
    if speaker:
        config["speaker_id_map"] = {"Al": 0, "Bo": 2, "Cy": 1}
        config["default_speaker_id"] = 2
        onnx.save(with_speakers(onnx.load(voice_file)), file)
    else:
        file.symlink_to(voice_file)
    file.with_suffix(".onnx.json").write_text(json.dumps(config))

    ids = [id for each in "_".join(f"^{PHONEMES}$") for id in config["phoneme_id_map"][each]]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.float32([0, 1.1, 0])}
    expected = onnxruntime.InferenceSession(file).run(None, inputs | ({"sid": [2]} if speaker else {}))[0].ravel()
    with vs.Text2SpeechPipeline(file) as tts:
        np.testing.assert_allclose(tts.generate(TEXT, speaker=speaker).samples, expected, atol=2e-4)
        np.testing.assert_allclose(tts.generate(TEXT).samples, expected, atol=2e-4)
        assert tts.speakers == (["Al", "Cy", "Bo"] if speaker else [])


def test_with_noise_both_kinds_of_kernels_agree(tts, voice_file):
    text = "The weather today will be cold and clear with a light wind from the north and some rain."
    with vs.Text2SpeechPipeline(voice_file, kernels="openvino") as stock:
        ours, theirs = tts.generate(text, rng_seed=3), stock.generate(text, rng_seed=3)
    assert ours.words == theirs.words
    np.testing.assert_allclose(ours.samples, theirs.samples, atol=2e-3)
