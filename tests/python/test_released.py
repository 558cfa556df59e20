"""What was written against the release, or stored with it, still works."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import vinostream as vs

ROOT = Path(__file__).parents[2]
RELEASE = "f1001cb"


@pytest.fixture
def released():
    folder = Path(os.environ.get("VINOSTREAM_RELEASED", ROOT.parent / "shared" / "released"))
    if not folder.is_dir():
        pytest.skip("needs the records of the release: set VINOSTREAM_RELEASED to their folder")
    return folder


def test_no_name_argument_or_flag_is_gone(released):
    command = [sys.executable, released / "surface.py", released / f"{RELEASE}.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("release", "further"), [("6942c4f", set()), (RELEASE, {vs.Speech})])
def test_its_pickles_open_whole(released, release, further):
    values = pickle.loads((released / f"results-{release}.pickle").read_bytes())
    by_type = {type(value): value for value in (values.values() if isinstance(values, dict) else values)}
    types = {vs.GenerationConfig, vs.WhisperGenerationConfig, vs.GenerationResult, vs.Transcript}
    assert by_type.keys() == types | further
    by_type[vs.GenerationConfig].validate()
    by_type[vs.WhisperGenerationConfig].validate()
    assert by_type[vs.GenerationResult].text and by_type[vs.GenerationResult].perf_metrics.num_generated_tokens
    transcript = by_type[vs.Transcript]
    assert "".join(segment.text for segment in transcript.segments) == transcript.text != ""
    assert by_type[vs.WhisperGenerationConfig].vad_threshold == 0.5 and transcript.segments[0].model is None
    assert json.loads(transcript.render("json"))["text"] == transcript.text
    assert all(len(by_type[kind].samples) > 0 for kind in further)


def test_its_transcript_opens_whole(released):
    path = released / f"transcript-{RELEASE}.json"
    assert vs.Transcript.load(path).to_dict() == json.loads(path.read_bytes())


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("_config", "GenerationConfig SchedulerConfig"),
        ("_core", "GenerationStatus GenerationFinishReason RequestStatus StreamingStatus"),
        ("_errors", "ImageError"),
        ("_live", "LiveEvent"),
        ("_results", "GenerationOutput GenerationResult PerfMetrics PipelineMetrics"),
        ("_tokenizer", "Tokenizer"),
        ("_transcript", "Segment Transcript Word"),
        ("_whisper", "WhisperGenerationConfig"),
    ],
)
def test_a_pickle_finds_each_class_where_the_release_had_it(module, names):
    for name in names.split():
        assert pickle.loads(f"cvinostream.{module}\n{name}\n.".encode()) is getattr(vs, name)


def test_the_samples_that_the_tests_build_and_run_are_those_of_the_release():
    command = ["git", "diff", "--name-only", "--diff-filter=a", RELEASE, "--", "samples/*.py", "samples/*.cpp"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip("needs the repository's history")
    assert done.stdout == "", "a released sample must go on working as it is: add a new one beside it"
