"""Locales, encodings and closed streams."""

import os
import subprocess
import sys

import pytest
import vinostream as vs

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
PROMPT = "Un café,\n日本"


def run(*arguments, input=b"", redirections="", **environment):
    command = ["sh", "-c", f'exec "$@" {redirections}', "sh", sys.executable, "-m", "vinostream", *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, env=os.environ | environment)


@pytest.fixture(scope="module")
def expected(babbler_folder):
    """Options that mix Japanese into the reply, and that reply."""
    with vs.LLMPipeline(babbler_folder) as llm:
        (token,) = llm.get_tokenizer().encode("の")
        options = {"logit_bias": {token: 100}, "no_repeat_ngram_size": 2, "max_new_tokens": 8}
        text = llm.generate(PROMPT, **options).text
    assert "の" in text
    return ["--logit-bias", f"{token}=100", "--no-repeat-ngram-size", 2, "--max-new-tokens", 8], f"{text}\n".encode()


@pytest.mark.parametrize(
    ("argument", "input", "environment"),
    [
        (PROMPT, b"", ASCII),
        ("-", PROMPT.encode(), ASCII),
        ("-", PROMPT.replace("\n", "\r\n").encode("utf-8-sig"), {"PYTHONIOENCODING": "latin-1"}),
    ],
    ids=["argument", "standard input", "as Windows saves it"],
)
def test_text_in_and_out_is_utf8(babbler_folder, tmp_path, expected, argument, input, environment):
    (tmp_path / "modèle").symlink_to(babbler_folder)
    done = run("generate", argument, "-m", tmp_path / "modèle", *expected[0], input=input, **environment)
    assert (done.stdout, done.stderr) == (expected[1], b"")


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", b"UTF-16"), ("latin-1", b"character 4")])
def test_another_encoding_is_named(babbler_folder, encoding, cause):
    done = run("generate", "-", "-m", babbler_folder, input="café".encode(encoding))
    assert (done.returncode, b"standard input is not UTF-8" in done.stderr, cause in done.stderr) == (1, True, True)


def test_closed_streams_fail_nothing_and_keep_errors_out_of_the_output(whisper_folder):
    weather = os.path.join(os.path.dirname(__file__), "../../../samples/audio/weather.wav")
    done = run("transcribe", weather, "-m", whisper_folder, redirections="2>&- <&-")
    assert (done.returncode, b"cold and clear" in done.stdout) == (0, True)
    done = run("pull", "./nothing", redirections="2>&-")
    assert (done.returncode, done.stdout) == (1, b"")
    assert run("--version", redirections=">&-").returncode == 0
