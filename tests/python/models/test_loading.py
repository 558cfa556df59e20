"""Checkpoints that are damaged, the cache of packed weights, and what a process gets by default."""

import json
import os
import random
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import vinostream as vs

TOKENS = list(range(40, 80))
WIDTH, HIDDEN, VOCABULARY = 64, 96, 49152


def write_safetensors(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_safetensors(path):
    content = path.read_bytes()
    end = 8 + struct.unpack("<Q", content[:8])[0]
    return json.loads(content[8:end]), content[end:]


def write_weights(folder, seed):
    layer = {
        "input_layernorm": [WIDTH],
        "post_attention_layernorm": [WIDTH],
        **{f"self_attn.{name}_proj": [WIDTH, WIDTH] for name in "qkvo"},
        "mlp.gate_proj": [HIDDEN, WIDTH],
        "mlp.up_proj": [HIDDEN, WIDTH],
        "mlp.down_proj": [WIDTH, HIDDEN],
    }
    shapes = {"embed_tokens": [VOCABULARY, WIDTH], "norm": [WIDTH]} | {f"layers.0.{k}": v for k, v in layer.items()}
    generator, header, data = np.random.default_rng(seed), {}, b""
    for name, shape in shapes.items():
        values = generator.normal(0, 0.3, shape).astype(np.float16).tobytes()
        offsets = [len(data), len(data) + len(values)]
        header[f"model.{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += values
    write_safetensors(folder / "model.safetensors", header, data)


@pytest.fixture
def folder(tmp_path, smollm_folder):
    """A random Llama of one layer, just large enough for its weights to be cached."""
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(smollm_folder / name, folder / name)
    sizes = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = json.loads((smollm_folder / "config.json").read_text()) | sizes | heads
    (folder / "config.json").write_text(json.dumps(config))
    write_weights(folder, seed=1)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VINOSTREAM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def scores(folder, **options):
    with vs.LLMPipeline(folder, **options) as llm:
        return list(llm.score(TOKENS))


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", "import sys, vinostream as vs\n" + code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


NORM = "model.norm.weight"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header: header.pop(NORM), f"{NORM} is missing"),
        (lambda header: header[NORM].update(shape=[WIDTH // 2, 2]), "config.json implies"),
        (lambda header: header[NORM].update(dtype="I8"), "has the type I8"),
        (lambda header: header[NORM].update(dtype="F32"), "does not fit its shape"),
        (lambda header: header[NORM].update(data_offsets=[0, 2 * WIDTH]), "overlap"),
        (lambda header: header[NORM].update(data_offsets=[9, 1]), "a start and an end"),
        (lambda header: header[NORM].update(data_offsets=[0, 2**64 - 1]), "truncated"),
        (lambda header: header[NORM].update(data_offsets=[-8, 8]), "0 or more"),
    ],
)
def test_an_inconsistent_header_names_file_and_cause(folder, change, cause):
    header, data = read_safetensors(folder / "model.safetensors")
    change(header)
    write_safetensors(folder / "model.safetensors", header, data)
    with pytest.raises(vs.ModelError, match=f"model.safetensors.*{cause}"):
        vs.LLMPipeline(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "truncated"),
        (lambda content: content[:100], "truncated"),
        (lambda content: content[:-1], "truncated"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "not a safetensors file"),
        (lambda content: content[:-2] + b"\x00\x7e", "not finite"),
    ],
)
def test_a_damaged_file_names_file_and_cause(folder, change, cause):
    path = folder / "model.safetensors"
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(vs.ModelError, match=f"model.safetensors.*{cause}"):
        vs.LLMPipeline(folder)


def test_any_number_in_the_config_runs_or_is_a_model_error(folder):
    config, generator = json.loads((folder / "config.json").read_text()), random.Random(0)
    sizes = [key for key in config if key.startswith(("num_", "max_")) or key.endswith("_size")]
    for key in [*sizes, "head_dim", "rope_theta", "rms_norm_eps"] * 2:
        value = generator.choice([0, -1, 3, 2**24, 2**62, 0.5, "8", [], 1e300])
        (folder / "config.json").write_text(json.dumps(config | {key: value}))
        try:
            with vs.LLMPipeline(folder) as llm:
                assert np.isfinite(llm.score(TOKENS[:2])).all(), (key, value)
        except vs.ModelError as error:
            assert str(folder) in str(error)


@pytest.mark.parametrize("option", [{"weights": "fp8"}, {"kernels": "mine"}, {"threads": 0}, {"device": "TOASTER"}])
def test_a_bad_option_is_named(folder, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        vs.LLMPipeline(folder, **option)


def test_the_second_load_maps_the_packed_weights(folder, cache):
    first = scores(folder)
    (packed,) = cache.glob("*.weights")
    written = packed.stat().st_ino, packed.stat().st_mtime_ns
    copy = shutil.copytree(folder, folder.with_name("copy"))
    with vs.LLMPipeline(copy) as llm, open("/proc/self/maps") as maps:
        assert str(packed) in maps.read()
        assert list(llm.score(TOKENS)) == first
    assert (packed.stat().st_ino, packed.stat().st_mtime_ns) == written


def test_changed_weights_are_packed_anew_even_with_the_old_size_and_time(folder):
    first, before = scores(folder), (folder / "model.safetensors").stat()
    write_weights(folder, seed=2)
    os.utime(folder / "model.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scores(folder) != first
    assert scores(folder) == pytest.approx(scores(folder, weights="f32"), abs=0.2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
        lambda content: struct.pack("<Q", 999) + content[8:],
        lambda content: content[:16] + b"\xff" * 8 + content[24:],
    ],
    ids=["empty", "truncated", "one bit", "another version", "a wild length"],
)
def test_a_damaged_cache_is_rebuilt(folder, cache, damage):
    first = scores(folder)
    (packed,) = cache.glob("*.weights")
    intact = packed.read_bytes()
    packed.write_bytes(damage(intact))
    assert scores(folder) == first
    assert packed.read_bytes() == intact


def test_a_cache_that_cannot_be_written_only_costs_time(folder, cache, monkeypatch):
    first = scores(folder)
    monkeypatch.setenv("VINOSTREAM_CACHE", str(folder / "config.json" / "below a file"))
    assert scores(folder) == first


def test_threads_change_no_bit(folder):
    assert scores(folder, threads=1) == scores(folder, threads=16)


def test_a_lower_instruction_set_can_be_forced(folder):
    code = f"llm = vs.LLMPipeline(sys.argv[1]); print(llm.describe()['instruction_set'], *llm.score({TOKENS}))"
    name, *values = python(code, folder, VINOSTREAM_ISA="portable").stdout.split()
    assert name == "portable"
    # The CPU's own instruction set may round in another way, so each is held against f32.
    exact = pytest.approx(scores(folder, weights="f32"), abs=0.1)
    assert list(map(float, values)) == exact
    assert scores(folder) == exact
    assert "VINOSTREAM_ISA must be" in python(code, folder, VINOSTREAM_ISA="mmx").stderr


def test_a_process_keeps_to_its_cores_and_imports_nothing_heavy(folder):
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
llm = vs.LLMPipeline(sys.argv[1])
llm.generate([1, 2], max_new_tokens=1)
print(llm.describe()["threads"], *{"openvino", "openvino_telemetry", "torch", "huggingface_hub"} & set(sys.modules))
"""
    assert python(code, folder).stdout.split() == ["1"]


def test_the_cache_takes_memory_only_as_it_is_used(folder):
    code = """
llm = vs.LLMPipeline(sys.argv[1], scheduler_config=vs.SchedulerConfig(cache_size=2))
llm.generate([1, 2], max_new_tokens=20)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    assert int(python(code, folder).stdout) < 400_000  # kB
