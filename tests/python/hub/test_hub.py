import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import vinostream as vs
from fake_hub import fake_hub
from huggingface_hub import constants
from recordings import WEATHER
from typer.testing import CliRunner
from vinostream import cli
from vinostream._hub import download as _download
from vinostream._hub import resolve_model
from vinostream._hub.networks import EMBEDDING, FILES, SEGMENTATION, fetch

SETTINGS = ["config.json", "generation_config.json", "tokenizer_config.json", "tokenizer.json"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Puts files of `owner/model` in an empty cache, and takes the network away."""

    def fail(model_id, revision, weights):
        raise vs.ModelError("asked the Hub")

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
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
        "print({'huggingface_hub.utils', 'jinja2', 'numpy', 'openvino'} & sys.modules.keys())"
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


def test_a_tokenizer_alone_serves_when_the_hub_cannot_be_reached(cache):
    assert cache("tokenizer.json") == resolve_model("owner/model", weights=False)


OLD, NEW = "1" * 40, "2" * 40


@pytest.fixture
def hub(tmp_path):
    """Two versions of a model that has no generation_config.json."""
    files = {"config.json": b'{"model_type": "llama"}', "tokenizer.json": b"{}"}
    commits = {OLD: files | {"model.safetensors": b"old"}, NEW: files | {"model.safetensors": b"new"}}
    with fake_hub(commits, {"main": NEW, "v1": OLD}) as hub:
        environment = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        hub.run = lambda code, **more: run_python(code, **environment, **more)
        yield hub


def test_each_revision_is_downloaded_once_and_then_needs_no_request(hub):
    code = f"""
from vinostream._hub import resolve_model
for revision in "v1", None, "{OLD}":
    print((resolve_model("owner/model", revision) / "model.safetensors").read_text())
resolve_model("owner/model", weights=False)
"""
    done = hub.run(code + "resolve_model('owner/model', 'v9')")
    assert done.stdout.split() == ["old", "new", "old"]
    assert "ModelError: owner/model: it has no revision 'v9'" in done.stderr
    hub.requests.clear()
    hub.is_silent = True
    assert (hub.run(code).stdout, hub.requests) == (done.stdout, [])


def test_an_embedding_model_gets_the_files_that_another_library_left_out(hub):
    modules = b'[{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]'
    code = "from vinostream._hub import *; print(*(resolve_embedding_model('owner/model', None).glob('1_*/*')))"
    hub.run("from vinostream._hub import *; resolve_model('owner/model')")
    hub.commits[NEW] |= {"modules.json": modules, "1_Pooling/config.json": b"{}", "onnx/config.json": b"{}"}
    assert hub.run(code).stdout.endswith("1_Pooling/config.json\n") and not any("onnx" in each for each in hub.requests)
    hub.requests.clear()
    assert hub.run(code).stdout.endswith("1_Pooling/config.json\n") and not hub.requests


def test_an_adapter_is_pulled_and_then_needs_no_request(hub):
    hub.commits[NEW] = {"adapter_config.json": b"{}", "adapter_model.safetensors": b"lora", "tokenizer.json": b"{}"}
    pulled = hub.run("from vinostream._hub.networks import fetch; print(fetch('owner/model'))").stdout
    hub.requests.clear()
    assert hub.run("from vinostream._hub import *; print(resolve_adapter('owner/model'))").stdout == pulled
    assert (Path(pulled.strip(), "adapter_model.safetensors").read_text(), hub.requests) == ("lora", [])


def test_shards_are_fetched_by_the_names_that_the_index_gives(hub):
    index = json.dumps({"weight_map": {"a": "model.safetensors-00001-of-00002.safetensors", "b": "rest.safetensors"}})
    files = hub.commits[NEW]
    del files["model.safetensors"]
    files |= {name: name.encode() for name in [*json.loads(index)["weight_map"].values(), "consolidated.safetensors"]}
    files["model.safetensors.index.json"] = index.encode()
    code = "from vinostream._hub import resolve_model; print(*resolve_model('owner/model').glob('*.safetensors'))"
    fetched = sorted(Path(path).name for path in hub.run(code).stdout.split())
    assert fetched == ["model.safetensors-00001-of-00002.safetensors", "rest.safetensors"]


@pytest.mark.parametrize("code", [{}, {"X-Error-Code": "GatedRepo"}])
def test_a_refusal_gives_the_hubs_reason(hub, code):
    hub.refusal = {"X-Error-Message": "This token may not read gated repositories."} | code
    error = hub.run("import vinostream; vinostream.Tokenizer('owner/model')").stderr.splitlines()[-1]
    assert "This token may not read gated repositories." in error and "connection" not in error


def test_a_repository_with_only_a_nemo_file_says_what_to_load(hub):
    hub.commits[NEW] = {"model.nemo": b""}
    error = hub.run("import vinostream; vinostream.ASRPipeline('owner/model')").stderr.splitlines()[-1]
    assert "nvidia/parakeet-tdt-0.6b-v3" in error and "save_pretrained" not in error


def test_a_download_in_a_child_process_gives_the_model_or_the_cause(hub):
    code = "from vinostream._hub import child_process, is_cached\n"
    code += "child_process.download_interruptibly('{0}'); print(is_cached('{0}'))"
    assert hub.run(code.format("owner/model")).stdout == "True\n"
    assert "ModelError: owner/other: " in hub.run(code.format("owner/other")).stderr


def test_a_hub_that_does_not_answer_is_given_up(hub):
    hub.is_silent = True
    done = hub.run("import vinostream; vinostream.Tokenizer('owner/model')", HF_HUB_ETAG_TIMEOUT="1")
    assert "downloading it failed" in done.stderr


@pytest.mark.parametrize(
    "load", [vs.Tokenizer, vs.LLMPipeline, vs.ContinuousBatchingPipeline, vs.VLMPipeline, vs.WhisperPipeline]
)
def test_no_other_version_stands_in_for_a_revision(cache, load):
    folder = cache(*SETTINGS, "model.safetensors")
    with pytest.raises(vs.ModelError, match="asked the Hub"):
        load("owner/model", revision="v1")
    with pytest.raises(ValueError, match="is a folder"):
        load(folder, revision="v1")
    for revision in "", "../snapshots", "/abc", "a b", 1:
        with pytest.raises(ValueError, match="revision must name"):
            load("owner/model", revision=revision)


@pytest.mark.parametrize(
    "command",
    [
        "pull owner/model --revision v1",
        "generate Hi -m owner/model --revision v1",
        "chat -m owner/model --revision v1",
        "listen - -m owner/model --revision v1",
        "transcribe - -m owner/model --revision v1",
        "serve --port 0 --llm owner/model --revision v1",
        "serve --port 0 --asr owner/model --asr-revision v1",
    ],
)
def test_every_command_takes_a_revision(cache, command):
    cache(*SETTINGS, "model.safetensors")
    result = CliRunner().invoke(cli.app, command.split())
    assert "asked the Hub" in f"{result.exception}{result.output}"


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

    files = [SimpleNamespace(rfilename=name) for name in [*SETTINGS, "model.safetensors"]]
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: SimpleNamespace(siblings=files))
    monkeypatch.setattr(_download, "hf_hub_download", fetch)
    with pytest.raises(vs.ModelError, match=cause):
        _download.download("owner/model", None, weights=True)
    assert not (tmp_path / "model.safetensors").exists()


def test_only_the_needed_files_are_fetched():
    shards = ["model.safetensors.index.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    exported = ["openvino_model.xml", "openvino_model.bin"]
    others = ["consolidated.safetensors", "pytorch_model.bin", "vocab.json", "openvino_tokenizer.bin", "a/config.json"]
    assert _download.needed_files("m", others + exported + shards + SETTINGS, True) == SETTINGS + shards[:1]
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


def test_the_speaker_models_are_downloaded_on_first_use_and_only_then(hub, whisper_folder, speaker_model):
    files = {FILES[SEGMENTATION]: fetch(SEGMENTATION).read_bytes(), FILES[EMBEDDING]: speaker_model.read_bytes()}
    hub.commits[NEW] |= files
    code = f"""
import vinostream as vs
asr = vs.ASRPipeline({str(whisper_folder)!r})
print(asr.generate({str(WEATHER)!r}, end=3, diarize=True).speakers)
"""
    hub.refusal = {"X-Error-Message": "Not today."}
    assert "Not today. It is needed to tell speakers apart" in hub.run(code).stderr
    hub.refusal = None
    first = hub.run(code)
    assert first.stdout == "['1']\n" and f"vinostream: downloading {EMBEDDING} (28 MB) for speakers" in first.stderr
    assert f"/{EMBEDDING}/resolve/main/{FILES[EMBEDDING]}" in hub.requests
    hub.requests.clear()
    assert (hub.run(code).stderr, hub.requests) == ("", [])
