"""The Beam handlers and samples, on real runners."""

import gzip
import json
import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import wave
from functools import cache
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
import vinostream as vs
from apache_beam.ml.inference.base import PredictionResult, RunInference
from apache_beam.testing.util import assert_that, equal_to
from beam_job import TWO_WORKERS
from recordings import on_channels, weather
from vinostream.beam import LLMModelHandler, SplitFailures, WhisperModelHandler

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[1] / "samples"
WEATHER = SAMPLES / "audio" / "weather.wav"
OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@cache
def isolation():
    """Beam's workers listen on every interface, so they get a network of their own wherever that is allowed."""
    is_allowed = shutil.which("unshare") and subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode == 0
    return OWN_NETWORK if is_allowed else []


def run_python(*arguments):
    command = [*isolation(), sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        # Beam imports PyTorch wherever it finds it, which takes seconds in each process. Users don't need to have it.
        Path(folder, "torch.py").write_text("raise ModuleNotFoundError('hidden', name='torch')")
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path}
        done = subprocess.run(command, capture_output=True, text=True, timeout=280, env=environment)
    assert done.returncode == 0, done.stderr[-4000:]


def run_job(folder, *job):
    (folder / "job").write_bytes(pickle.dumps(job))
    run_python(HERE / "beam_job.py", folder)
    kinds = "success", "failure", "batch", "counters"
    successes, failures, batches, (counters,) = (
        [pickle.loads(path.read_bytes()) for path in folder.glob(f"*.{kind}")] for kind in kinds
    )
    return *({key: result.inference for key, result in each} for each in (successes, failures)), batches, counters


def weigher(handler):
    return handler.batch_elements_kwargs()["element_size_fn"]


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def samples():
    with wave.open(str(WEATHER)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


def test_prompts_on_two_workers_in_batches_by_weight(tmp_path, smollm_folder, llm):
    good = [f"Count to {n}." + " Please." * (n % 5 * 4) for n in range(10)]
    good += ["Say it. " * 50, [{"role": "user", "content": "Hello"}], [504, 3575, 282]]
    overlong = "word " * 9000
    options = {"min_batch_size": 100, "max_batch_weight": 150, "env_vars": {"SET_BY_BEAM": "yes"}}
    job = "LLMModelHandler", smollm_folder, options, {"max_new_tokens": 5}, [*good, overlong, "", None]
    successes, failures, batches, counters = run_job(tmp_path, *job)

    expected = llm.generate(good, max_new_tokens=5)
    assert successes == dict(enumerate(expected))
    assert {key: type(error) for key, error in failures.items()} == {13: ValueError, 14: ValueError, 15: TypeError}
    assert "8192" in str(failures[13])

    tokens = {repr(prompt): result.perf_metrics.num_input_tokens for prompt, result in zip(good, expected, strict=True)}
    weights = [[tokens.get(repr(prompt), 9000 if prompt else 1) for prompt in seen["batch"]] for seen in batches]
    assert all(sum(batch) <= 150 or len(batch) == 1 for batch in weights)
    assert any(len(batch) > 2 for batch in weights)
    assert [tokens[repr(good[10])]] in weights
    assert {(seen["threads"], seen["variable"]) for seen in batches} == {(1, "yes")}
    assert counters["prompt_tokens"] == sum(tokens.values())
    assert counters["generated_tokens"] == sum(len(result.tokens) for result in expected)
    assert counters["failed_elements"] == 3


def test_audio_on_two_workers_through_the_proxy_of_a_large_model(tmp_path, whisper_folder, asr, samples):
    packed, corrupt = tmp_path / "weather.wav.gz", tmp_path / "corrupt.wav"
    packed.write_bytes(gzip.compress(WEATHER.read_bytes()))
    corrupt.write_text("This is no sound.")
    elements = [str(WEATHER), WEATHER.read_bytes(), str(packed), samples[:48000], str(corrupt), "missing.wav.gz"]
    options = {"large_model": True, "min_batch_size": 100, "max_batch_weight": 30}
    job = "WhisperModelHandler", whisper_folder, options, {"language": "en"}, elements
    successes, failures, batches, counters = run_job(tmp_path, *job)

    whole, opening = asr.generate([WEATHER, samples[:48000]], language="en")
    assert successes == {0: whole, 1: whole, 2: whole, 3: opening}
    assert {key: type(error) for key, error in failures.items()} == {4: vs.AudioError, 5: vs.AudioError}
    assert "corrupt.wav" in str(failures[4])
    assert "missing.wav.gz" in str(failures[5])
    assert {seen["threads"] for seen in batches} == {asr.describe()["threads"]}
    assert 3 * whole.duration + 3 - 2 < counters["audio_seconds"] <= 3 * whole.duration + 3


def test_beams_own_options_reach_beam():
    sizes = {"min_batch_size": 2, "max_batch_size": 9, "max_batch_duration_secs": 3}
    handler = LLMModelHandler("unused", **sizes, max_batch_weight=50, element_size_fn=len, model_copies=2)
    assert handler.batch_elements_kwargs() == sizes | {"max_batch_weight": 50, "element_size_fn": len}
    assert (handler.share_model_across_processes(), handler.model_copies()) == (True, 2)
    assert LLMModelHandler("unused").batch_elements_kwargs() == {}


def test_length_buckets_go_by_tokens_unless_told_otherwise(smollm_folder):
    options = {"batch_bucket_boundaries": [8, 64], "max_batch_duration_secs": 1}
    batching = LLMModelHandler(smollm_folder, **options).batch_elements_kwargs()
    assert (batching["bucket_boundaries"], batching["length_fn"]([1, 2, 3])) == ([8, 64], 3)
    assert LLMModelHandler("unused", **options, batch_length_fn=len).batch_elements_kwargs()["length_fn"] is len


def test_audio_weighs_its_seconds(samples):
    handler = WhisperModelHandler("unused", max_batch_weight=60)
    seconds = math.ceil(len(samples) / 16000)
    assert [weigher(handler)(each) for each in (WEATHER, WEATHER.read_bytes(), samples, b"junk")] == [seconds] * 3 + [1]
    handler.validate_inference_args({"sample_rate": 8000})
    assert weigher(handler)(samples[:80000]) == 10


def test_copies_of_a_model_share_the_cores(whisper_folder, asr):
    model = WhisperModelHandler(whisper_folder, model_copies=2).load_model()
    assert model.describe()["threads"] == max(1, asr.describe()["threads"] // 2)


@pytest.mark.parametrize(
    ("handler", "inference_args", "error", "named"),
    [
        (LLMModelHandler, {"max_new_token": 5}, TypeError, "max_new_tokens"),
        (LLMModelHandler, {"top_p": 0}, ValueError, "top_p"),
        (WhisperModelHandler, {"language": "klingon"}, ValueError, "klingon"),
        (WhisperModelHandler, {"sample_rate": 0}, ValueError, "sample_rate"),
    ],
)
def test_options_are_checked_when_the_pipeline_is_built(handler, inference_args, error, named):
    with pytest.raises(error, match=named):
        (
            beam.Pipeline("FnApiRunner")
            | beam.Create([""])
            | RunInference(handler("unused"), inference_args=inference_args)
        )


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"max_batch_wieght": 5}, TypeError, "max_batch_weight"),
        ({"scheduler_config": {}}, TypeError, "SchedulerConfig"),
        ({"generation_config": vs.WhisperGenerationConfig()}, TypeError, "GenerationConfig"),
    ],
)
def test_a_handlers_own_arguments_are_checked_at_once(options, error, named):
    with pytest.raises(error, match=named):
        LLMModelHandler("unused", **options)


def test_split_failures_without_keys():
    results = [PredictionResult("a", "fine"), PredictionResult("b", ValueError("bad"))]
    with beam.Pipeline("FnApiRunner") as pipeline:
        split = pipeline | beam.Create(results, reshuffle=False) | SplitFailures()
        for name, example in ("successes", "a"), ("failures", "b"):
            examples = getattr(split, name) | name >> beam.Map(lambda result: result.example)
            assert_that(examples, equal_to([example]), label=f"check {name}")


def test_the_prompts_sample(tmp_path, smollm_folder, llm):
    lines = [json.dumps({"id": 1, "prompt": "Hi"}), "", "not JSON", json.dumps({"id": "empty", "prompt": ""})]
    (tmp_path / "prompts.jsonl").write_text("\n".join(lines))
    options = "--model", smollm_folder, "--max-new-tokens", 4, *TWO_WORKERS
    run_python(SAMPLES / "python" / "beam_prompts.py", tmp_path / "prompts.jsonl", tmp_path / "out", *options)

    def read(name):
        return [json.loads(line) for path in tmp_path.glob(f"out/{name}-*") for line in path.read_text().splitlines()]

    text = llm.generate("Hi", max_new_tokens=4).text
    assert read("replies") == [{"version": 1, "id": 1, "text": text, "finish_reason": "length"}]
    assert {failure.get("id") or failure["line"] for failure in read("failures")} == {"not JSON", "empty"}


ON_DASK = """
import subprocess, sys
from distributed import LocalCluster

with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
    runner = "apache_beam.runners.dask.dask_runner.DaskRunner"
    options = ["--runner", runner, "--dask_client_address", cluster.scheduler_address]
    subprocess.run([sys.executable, *sys.argv[1:], *options], check=True)
"""


def test_the_subtitles_sample_on_dask(tmp_path, whisper_folder, asr):
    for name in "a/talk.wav", "b/talk.wav":
        (tmp_path / name).parent.mkdir()
        shutil.copy(WEATHER, tmp_path / name)
    (tmp_path / "b" / "corrupt.wav").write_text("This is no sound.")
    out, sample = tmp_path / "out", SAMPLES / "python" / "beam_subtitles.py"
    run_python("-c", ON_DASK, sample, os.path.join(tmp_path, "*", "*.wav"), out, "--model", whisper_folder)

    expected = asr.generate(WEATHER).render("srt")
    written = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*.srt")}
    assert written == {"a/talk.wav.srt": expected, "b/talk.wav.srt": expected}
    assert list(out.rglob("*.txt")) == [out / "b" / "corrupt.wav.error.txt"]
    assert "not audio" in (out / "b" / "corrupt.wav.error.txt").read_text()


def test_a_range_and_channels_reach_each_element_and_its_weight(whisper_folder, asr):
    call, mono = on_channels([(0, weather())], [(1, weather())]), weather()[:16000]
    options = {"start": 3, "end": 7.5, "channels": "split"}
    handler = WhisperModelHandler(whisper_folder, max_batch_weight=100)
    handler.validate_inference_args(options)
    assert weigher(handler)(call) == 9
    split, too_short = handler.run_inference([call, mono], handler.load_model(), options)
    assert split.inference == asr.generate(call, **options)
    assert {segment.speaker for segment in split.inference.segments} == {"1", "2"}
    assert "past the end" in str(pickle.loads(pickle.dumps(too_short.inference)))
    with pytest.raises(ValueError, match="empty"):
        handler.validate_inference_args({"start": 2, "end": 1})
