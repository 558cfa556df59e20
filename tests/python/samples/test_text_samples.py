"""Runs each text sample in Python and in C++, which must print the same."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import llguidance
import pytest

SAMPLES = Path(__file__).resolve().parents[3] / "samples" / "python"
PROMPT = "What is the capital of France?"


def run(*command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def python_sample(name, *arguments, stdin=""):
    return run(sys.executable, SAMPLES / f"{name}.py", *arguments, stdin=stdin)


@pytest.mark.parametrize(
    ("name", "arguments", "stdin", "expected"),
    [
        ("greedy_causal_lm", [PROMPT], "", "Paris"),
        ("multinomial_causal_lm", [PROMPT], "", " "),
        ("beam_search_causal_lm", [PROMPT], "", "\tThe capital of France is Paris"),
        ("speculative_decoding_lm", [None, PROMPT], "", "Paris"),
        ("prompt_lookup_decoding_lm", [PROMPT], "", "Paris"),
        ("dola_decoding_lm", [PROMPT], "", " "),
        ("continuous_batching", ["Hello", PROMPT], "", f"{PROMPT} -> The capital"),
        ("chat_sample", [], f"!Hello\n{PROMPT}\n", "\n[0 messages]\nThe capital of France is Paris.\n[2 messages]"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_sample(name, arguments, stdin, expected, smollm_folder, cpp_sample):
    arguments = [smollm_folder, *(argument or smollm_folder for argument in arguments)]
    output = python_sample(name, *arguments, stdin=stdin)
    assert expected in output
    assert run(cpp_sample(name), *arguments, stdin=stdin) == output


def test_iterable_streamer(smollm_folder):
    assert "Paris" in python_sample("iterable_streamer", smollm_folder, PROMPT)


def test_interrupted_assistant_keeps_what_was_spoken(smollm_folder):
    lines = python_sample("interrupted_assistant", smollm_folder, "--words", "4").splitlines()
    assert len(lines[0].split()) == 4
    assert lines[-1] == f"The chat remembers: {lines[0]!r}"


def test_tools_and_json_fill_a_form_and_set_a_timer(smollm_folder):
    printed = python_sample("tools_and_json", smollm_folder)
    assert "Paris" in printed and "[a timer of" in printed


@pytest.mark.skipif(not sysconfig.get_config_var("Py_ENABLE_SHARED"), reason="needs a Python with a shared library")
def test_tools_and_json_do_the_same_in_cpp(smollm_folder, cpp_sample, monkeypatch):
    # The module in llguidance's wheel stands in for libllguidance.so. It refers to Python's symbols, but runs none.
    module = next(Path(llguidance.__file__).parent.glob("_lib*.so"))
    monkeypatch.setenv("LD_PRELOAD", f"{Path(*sysconfig.get_config_vars('LIBDIR', 'INSTSONAME'))} {module}")
    printed = run(cpp_sample("tools_and_json"), smollm_folder)
    assert "Paris" in printed and "[a timer of" in printed


def test_retrieval(minilm_folder, reranker_folder, cpp_sample):
    arguments = minilm_folder, reranker_folder, PROMPT, "Cats sleep.", "Paris is France's capital.", "Rain falls."
    printed = python_sample("retrieval", *arguments)
    assert printed.splitlines()[0].endswith("\tParis is France's capital.") and printed.count("\n") == 2
    assert run(cpp_sample("retrieval"), *arguments) == printed
