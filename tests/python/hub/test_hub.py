import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import vinostream as vs
from vinostream import _download
from vinostream._hub import resolve_model

SETTINGS = ["config.json", "generation_config.json", "tokenizer_config.json", "tokenizer.json"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Puts files of `owner/model` in an empty cache, and takes the network away."""

    def fail(model_id, weights):
        raise vs.ModelError("asked the Hub")

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(_download, "download", fail)
    repository = tmp_path / "models--owner--model"
    snapshot = repository / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")

    def put(*names, content="{}"):
        for name in names:
            (snapshot / name).write_text(content)
        return snapshot

    return put


def run_python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_a_cached_model_imports_nothing_slow(smollm_folder):
    done = run_python(
        "import sys, vinostream as vs\n"
        "vs.Tokenizer('HuggingFaceTB/SmolLM2-135M-Instruct').apply_chat_template([{'role': 'user', 'content': 'Hi'}])\n"
        "print({'huggingface_hub', 'jinja2', 'numpy', 'openvino'} & sys.modules.keys())"
    )
    assert done.stdout == "set()\n", done.stderr


def test_an_interrupted_download_is_resumed(cache):
    index = json.dumps({"weight_map": {"a": "model-1-of-2.safetensors", "b": "model-2-of-2.safetensors"}})
    cache("model.safetensors.index.json", content=index)
    snapshot = cache(*SETTINGS, "model-1-of-2.safetensors")
    assert resolve_model("owner/model", weights=False) == snapshot
    with pytest.raises(vs.ModelError, match="asked the Hub"):
        resolve_model("owner/model")
    assert cache("model-2-of-2.safetensors") == resolve_model("owner/model")


def test_a_usable_cache_serves_when_the_hub_cannot_be_reached(cache):
    assert cache("config.json", "tokenizer.json", "model.safetensors") == resolve_model("owner/model")


def test_offline_with_an_empty_cache(tmp_path):
    code = "import vinostream; vinostream.Tokenizer('owner/model')"
    done = run_python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "ModelError: owner/model: there is no such folder, the model is not in the cache" in done.stderr


def test_downloads_into_the_cache_where_it_is_found_next_time(tmp_path):
    code = "from vinostream._hub import resolve_model; print(resolve_model('openai/whisper-tiny', weights=False))"
    first = run_python(code, HF_HUB_CACHE=str(tmp_path))
    folder = Path(first.stdout.strip())
    assert (folder / "tokenizer.json").is_file(), first.stderr
    assert not (folder / "model.safetensors").exists()
    assert run_python(code, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1").stdout == first.stdout


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"model_type": "mamba"}, "not supported"), ({"model_type": "llama", "quantization_config": {}}, "quantised")],
)
def test_weights_that_cannot_be_used_are_not_fetched(tmp_path, monkeypatch, config, cause):
    def fetch(model_id, name, **options):
        (tmp_path / name).write_text(json.dumps(config))
        return tmp_path / name

    monkeypatch.setattr(_download.HfApi, "list_repo_files", lambda *_: [*SETTINGS, "model.safetensors"])
    monkeypatch.setattr(_download, "hf_hub_download", fetch)
    with pytest.raises(vs.ModelError, match=cause):
        _download.download("owner/model", weights=True)
    assert not (tmp_path / "model.safetensors").exists()


def test_only_the_needed_files_are_fetched():
    shards = ["model.safetensors.index.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    exported = ["openvino_model.xml", "openvino_model.bin"]
    others = ["consolidated.safetensors", "pytorch_model.bin", "vocab.json", "openvino_tokenizer.bin", "a/config.json"]
    assert _download.needed_files("m", others + exported + shards + SETTINGS, True) == SETTINGS + shards
    assert _download.needed_files("m", others + exported + SETTINGS, True) == SETTINGS + exported
    with pytest.raises(vs.ModelError, match="m: it has no safetensors weights"):
        _download.needed_files("m", [*SETTINGS, "model.gguf"], True)


@pytest.mark.parametrize(
    ("model", "error", "cause"),
    [
        ("./no/such/folder", vs.ModelError, "no such folder"),
        (Path("owner/model"), vs.ModelError, "no such folder"),
        ("a\0b", vs.ModelError, "no such folder"),
        (__file__, vs.ModelError, "not a single file"),
        ("", vs.ModelError, "empty"),
        (None, TypeError, "id or a folder"),
    ],
)
def test_bad_names(model, error, cause):
    with pytest.raises(error, match=cause):
        resolve_model(model)
