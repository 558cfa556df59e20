import signal
import subprocess
import sys

import pytest
import vinostream as vs
from typer.testing import CliRunner
from vinostream import cli
from vinostream._extras import needs_extra

PROGRAM = [sys.executable, "-m", "vinostream"]


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


@pytest.fixture
def command(smollm_folder):
    """Runs `generate` or `chat` in this process."""
    return lambda *arguments, input=None: CliRunner().invoke(cli.app, [*arguments, "-m", str(smollm_folder)], input)


def start(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*PROGRAM, *arguments], **pipes)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--raw --stop the --stop ,", {"apply_chat_template": False, "stop_strings": ["the", ","]}),
        ("--temperature 1.5 --seed 3", {"do_sample": True, "temperature": 1.5, "rng_seed": 3}),
        ("--num-beams 2 --logit-bias 504=-9", {"num_beams": 2, "logit_bias": {504: -9}}),
        ("--dola-layers 2,8 --repetition-penalty 1.2", {"dola_layers": [2, 8], "repetition_penalty": 1.2}),
    ],
)
def test_generate_prints_what_the_library_gives(command, llm, arguments, options):
    result = command("generate", "Why is the sky blue?", "--max-new-tokens", "10", *arguments.split())
    assert result.stdout == llm.generate("Why is the sky blue?", max_new_tokens=10, **options).text + "\n"
    assert result.exit_code == 0


def test_standard_input_several_replies_and_stats(command, llm):
    arguments = "generate - --system Rhyme. -n 2 --num-beams 2 --max-new-tokens 5 --stats"
    result = command(*arguments.split(), input="Hi")
    messages = [{"role": "system", "content": "Rhyme."}, {"role": "user", "content": "Hi"}]
    expected = llm.generate(messages, num_beams=2, num_return_sequences=2, max_new_tokens=5)
    assert result.stdout == "\n\n".join(expected.texts) + "\n"
    assert f"{expected.perf_metrics.num_input_tokens} tokens in" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["Hi", "--temperature", "-1"], "temperature"),
        (["Hi", "--logit-bias", "x"], "--logit-bias"),
        (["Hi", "--dola-layers", "middle"], "dola_layers"),
        (["Hi", "--num-beams", "2", "--dola-layers", "low"], "dola_layers"),
        (["Hi", "--weights", "int3"], "int3"),
        (["Hi", "--raw", "--system", "x"], "--system"),
        ([""], "empty"),
    ],
)
def test_usage_errors(command, arguments, named):
    result = command("generate", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["-m", "./nowhere"], "./nowhere: there is no such folder"), (["--image", "no.png"], "no.png: No such file")],
)
def test_a_failure_is_one_line(arguments, cause):
    done = subprocess.run([*PROGRAM, "generate", "Hi", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith(f"vinostream: error: {cause}")


def test_pull_prints_the_folder(smollm_folder):
    assert CliRunner().invoke(cli.app, ["pull", "HuggingFaceTB/SmolLM2-135M-Instruct"]).stdout == f"{smollm_folder}\n"


def test_chat_remembers_until_it_is_cleared(command, llm):
    result = command("chat", "--max-new-tokens", "8", input="I am Ada.\n\nWho am I?\n/clear\nWho am I?\n/exit\nNo\n")
    chat = llm.chat()
    turns = [(chat, "I am Ada."), (chat, "Who am I?"), (llm.chat(), "Who am I?")]
    assert result.stdout == "".join(each.generate(line, max_new_tokens=8).text + "\n" for each, line in turns)


def test_chat_goes_on_after_a_turn_that_does_not_fit(command, llm):
    result = command("chat", "--max-new-tokens", "4", input="word " * 9000 + "\nHi\n")
    assert (result.exit_code, result.stdout) == (1, llm.generate("Hi", max_new_tokens=4).text + "\n")
    assert "8192" in result.stderr


def test_ctrl_c_ends_generate(smollm_folder):
    with start("generate", "Hi", "--ignore-eos", "-m", smollm_folder) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_ctrl_c_in_chat_ends_only_the_reply(smollm_folder):
    with start("chat", "--ignore-eos", "--stats", "-m", smollm_folder) as process:
        process.stdin.write(b"Hi\n")
        process.stdin.flush()
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert b"tokens in" in process.stderr.readline()
        assert (process.communicate(b"/exit\n")[1], process.returncode) == (b"", 0)


def test_a_reader_that_leaves_causes_no_message(smollm_folder):
    with start("generate", "Hi", "--ignore-eos", "-m", smollm_folder) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_missing_extra_names_the_command():
    with pytest.raises(ImportError, match=r'pip install "\.\[mic\]"'), needs_extra("mic", "listen"):
        import not_installed  # noqa: F401


def test_every_command_has_help_and_refuses_an_unknown_option():
    names = [each.callback.__name__ for each in cli.app.registered_commands]
    for words in [[], *([name] for name in names), *(["models", name] for name in ("list", "remove", "prune"))]:
        shown, refused = (CliRunner().invoke(cli.app, [*words, flag]) for flag in ("--help", "--nothing"))
        assert (shown.exit_code, "Usage" in shown.stdout, refused.exit_code) == (0, True, 2)


def test_a_flag_is_suggested_only_for_a_near_miss(command):
    assert "--stop" not in command("generate", "Hi", "--tools", "x").stderr
    assert "--temperature" in command("generate", "Hi", "--temprature", "1").stderr
