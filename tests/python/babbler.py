"""A random one-layer Llama with SmolLM2's tokenizer, and streamers that take notes: the engine's quick test rig."""

import json
import shutil
import time

import numpy as np
import vinostream as vs
from safetensors.numpy import save_file

ENDLESS = {"ignore_eos": True, "max_new_tokens": 30_000}


def write_babbler(folder, tokenizer_folder):
    width, vocabulary = 64, 49152
    random = np.random.default_rng(0)
    square = ("self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down")
    shapes = {f"model.layers.0.{name}_proj": (width, width) for name in square}
    shapes |= {"model.embed_tokens": (vocabulary, width), "lm_head": (vocabulary, width)}
    tensors = {f"{name}.weight": random.standard_normal(shape, np.float32) / 5 for name, shape in shapes.items()}
    for name in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        tensors[f"model.{name}.weight"] = np.ones(width, np.float32)
    save_file(tensors, folder / "model.safetensors")

    config = json.loads((tokenizer_folder / "config.json").read_text())
    config |= {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": 1, "tie_word_embeddings": False}
    config |= {"num_attention_heads": 1, "num_key_value_heads": 1, "max_position_embeddings": 32768}
    (folder / "config.json").write_text(json.dumps(config))
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        shutil.copy(tokenizer_folder / name, folder)
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


class Recorder(vs.StreamerBase):
    def __init__(self, answer=lambda count: None):
        self.answer, self.deliveries, self.ends = answer, [], 0

    @property
    def tokens(self):
        return [token for each in self.deliveries for token in (each if isinstance(each, list) else [each])]

    def put(self, token):
        self.deliveries.append(token)
        return self.answer(len(self.deliveries))

    def end(self):
        self.ends += 1
