"""Writes the model files of llama.cpp and whisper.cpp, without PyTorch, which their own converters need."""

import ctypes
import json
import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
import safetensors

_WHISPER_NAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}


def _read_json(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8"))


def _tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    for name, tensor in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        if tensor["dtype"] == "BF16":
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = np.frombuffer(tensor["data"], {"F32": "<f4", "F16": "<f2"}[tensor["dtype"]]).astype(np.float32)
        yield name, values.reshape(tensor["shape"])


def write_llama(folder: Path, target: Path) -> None:
    """Writes a SmolLM2 checkpoint as GGUF at f32."""
    config = _read_json(folder / "config.json")
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokenizer = _read_json(folder / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in _tensors(folder):
        if rotated_heads := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring channels; the checkpoint pairs each with the one half a head later.
            values = values.reshape(rotated_heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise_llama(source: Path, target: Path, weights: str) -> None:
    """Uses llama.cpp's quantiser, so that each tensor gets the type that it has in a published Q8_0 or Q4_0 file."""
    import llama_cpp

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)  # or it lists every tensor
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = {"int8": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, "int4": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0}[weights]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)):
        raise RuntimeError(f"llama.cpp could not quantise {source}")


def _token_bytes(folder: Path) -> list[bytes]:
    """Undoes byte-level BPE's spelling, in which unprintable bytes are moved to the code points from 256 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(moved)}
    vocabulary = _read_json(folder / "vocab.json")
    return [bytes(byte_of[letter] for letter in token) for token in sorted(vocabulary, key=vocabulary.get)]


def write_whisper_q8(folder: Path, target: Path) -> None:
    """Writes a Whisper checkpoint in whisper.cpp's format, with Q8_0 matrices."""
    from faster_whisper.feature_extractor import FeatureExtractor

    config = _read_json(folder / "config.json")
    magic, mostly_q8_version_2 = 0x67676D6C, 2007
    sizes = ["vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"]
    sizes += ["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins"]
    filters = FeatureExtractor(feature_size=config["num_mel_bins"]).mel_filters.astype("<f4")
    tokens = _token_bytes(folder)

    def integers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}i", *values)

    with target.open("wb") as file:
        file.write(integers(magic, *(config[size] for size in sizes), mostly_q8_version_2))
        file.write(integers(*filters.shape) + filters.tobytes())
        file.write(integers(len(tokens)) + b"".join(integers(len(token)) + token for token in tokens))
        for name, values in _tensors(folder):
            for pattern, replacement in _WHISPER_NAMES.items():
                name = re.sub(pattern, replacement, name)
            kind = gguf.GGMLQuantizationType.F32
            if values.ndim == 3:
                kind = gguf.GGMLQuantizationType.F16
            elif values.ndim == 2 and "positional" not in name:
                kind = gguf.GGMLQuantizationType.Q8_0
            elif "conv" in name:
                values = values[:, None]
            file.write(integers(values.ndim, len(name), kind, *reversed(values.shape)) + name.encode())
            file.write(gguf.quantize(values, kind).tobytes())
