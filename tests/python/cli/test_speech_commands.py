"""`vinostream transcribe`, `vinostream listen` and the speech samples, run as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from recordings import RATE, WEATHER, WEATHER_TEXT, encode, encode_tracks, on_channels, silence, weather, words_of
from vinostream.cli._part_options import PartOptions
from vinostream.cli._recordings import find_recordings

SPEECH = weather()
WORDS = words_of(WEATHER_TEXT)
GREETING, FORECAST = SPEECH[: 3 * RATE], SPEECH[3 * RATE : 15 * RATE // 2]
SAMPLES = Path(__file__).resolve().parents[3] / "samples" / "python"


def run(*command, input=b"", **options):
    finished = subprocess.run([*map(str, command)], input=input, capture_output=True, timeout=200, **options)
    assert b"Traceback" not in finished.stderr
    return finished.returncode, finished.stdout.decode(), finished.stderr.decode()


@pytest.fixture
def command(whisper_folder):
    return lambda name, *arguments: [sys.executable, "-m", "vinostream", name, "-m", whisper_folder, *arguments]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else encode(content, "flac", "flac"))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_text_goes_to_standard_output_in_the_order_of_the_inputs(command):
    status, out, _ = run(*command("transcribe", WEATHER, "-"), input=encode(GREETING, "mp4", "aac"))
    assert status == 0
    assert [words_of(line) for line in out.splitlines()] == [WORDS[:7], WORDS[7:22], WORDS[22:], WORDS[:7]]


def test_a_folder_with_clashing_names_and_a_bad_file_and_then_again(command, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    contents = {"a.mp3": GREETING, "a.wav": FORECAST, "sub/a.flac": GREETING, "no_suffix": GREETING}
    for name, content in (contents | {"bad.mp3": b"text", "notes.txt": b"text", ".hidden.wav": b""}).items():
        write(source / name, content)
    transcribe = command("transcribe", source, "-o", out, "-f", "srt", "-f", "json", "--word-timestamps")

    status, printed, errors = run(*transcribe)
    assert (status, printed) == (1, "")
    assert errors.count("error") == 1 and "bad.mp3" in errors and "left" in errors
    assert files_in(out) == [
        f"{stem}.{f}" for stem in ("a.mp3", "a.wav", "no_suffix", "sub/a") for f in ("json", "srt")
    ]
    assert "morning" in (out / "a.mp3.srt").read_text()
    assert json.loads((out / "a.wav.json").read_text())["segments"][0]["words"][1]["text"] == " weather"

    (source / "bad.mp3").unlink()
    (out / "a.mp3.srt").write_text("edited")
    (out / "sub" / "a.srt").unlink()
    assert run(*transcribe)[0] == 0
    assert (out / "a.mp3.srt").read_text() == "edited" and (out / "sub" / "a.srt").exists()
    assert run(*transcribe, "--overwrite")[0] == 0
    assert "morning" in (out / "a.mp3.srt").read_text()


def test_every_recording_gets_a_name_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["x/talk.mp3", "y/talk.mp3", "z/x/talk.mp3", "x/B.wav", "x/b.mp3", "x/v1.2.ogg"]
    for name in names:
        write(tmp_path / name, b"")

    def stems(*inputs):
        return [str(recording.stem) for recording in find_recordings(inputs, pytest.fail)]

    assert stems(*names) == ["x/talk.mp3.1", "y/talk.mp3", "x/talk.mp3.2", "B.wav", "b.mp3", "v1.2"]
    assert stems("y", "z") == ["y/talk", "z/x/talk"]
    assert stems("y/talk.mp3", "./y/talk.mp3", "-") == ["talk", "stdin"]


def test_ctrl_c_keeps_what_is_finished(command, tmp_path):
    write(tmp_path / "a.flac", GREETING)
    arguments = command("transcribe", tmp_path / "a.flac", "-", "-o", tmp_path / "out")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"a.flac" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert files_in(tmp_path / "out") == ["a.txt"]


@pytest.mark.parametrize("arguments", [("transcribe", WEATHER, "-l", "Klingon"), ("listen", "talk.wav")])
def test_usage_errors(command, arguments):
    status, _, errors = run(*command(*arguments))
    assert status == 2 and arguments[-1] in errors


def test_listen_prints_a_line_for_each_turn(command):
    pcm = (np.concatenate([GREETING, silence(2), FORECAST]) * 32767).astype("<i2").tobytes()
    status, out, _ = run(*command("listen", "-"), input=pcm)
    assert (status, [words_of(line) for line in out.splitlines()]) == (0, [WORDS[:7], WORDS[7:22]])


@pytest.mark.parametrize(
    ("sounddevice", "advice"),
    [
        ("raise ModuleNotFoundError(name='sounddevice')", ".[mic]"),
        ("raise OSError('PortAudio library not found')", "libportaudio2"),
        ("class PortAudioError(Exception): pass\ndef query_devices(*_): raise PortAudioError(-1)", "none was found"),
    ],
)
def test_listen_without_a_microphone_says_what_is_missing(command, sounddevice, advice, tmp_path):
    (tmp_path / "sounddevice.py").write_text(sounddevice)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    status, _, errors = run(*command("listen"), env=os.environ | {"PYTHONPATH": path})
    assert status == 1 and advice in errors


@pytest.mark.parametrize("language", ["python", "cpp"])
def test_the_recognition_sample(language, whisper_folder, cpp_sample):
    name = "whisper_speech_recognition"
    program = [cpp_sample(name)] if language == "cpp" else [sys.executable, SAMPLES / f"{name}.py"]
    status, out, _ = run(*program, whisper_folder, WEATHER)
    streamed, _, *timed = out.splitlines()
    assert (status, words_of(streamed), len(timed)) == (0, WORDS, 3)


def test_the_voice_assistant_answers_each_turn(whisper_folder, smollm_folder, tmp_path):
    write(tmp_path / "user.wav", encode(np.concatenate([GREETING, silence(0.6), GREETING]), "wav", "pcm_s16le"))
    models = ["--whisper", whisper_folder, "--llm", smollm_folder]
    status, out, _ = run(sys.executable, SAMPLES / "voice_assistant.py", *models, "--wav", tmp_path / "user.wav")
    assert (status, out.count("You: Good morning"), out.count("[interrupted]")) == (0, 2, 1)


def test_one_input_goes_to_the_file_that_is_named(command, tmp_path):
    status, _, _ = run(*command("transcribe", WEATHER, "-o", tmp_path / "talk.srt", "--max-line-width", "20"))
    lines = [line for line in (tmp_path / "talk.srt").read_text().splitlines() if "-->" not in line]
    assert status == 0 and files_in(tmp_path) == ["talk.srt"] and 15 < max(map(len, lines)) <= 20


def test_repeated_hotwords_all_count(command):
    # Each fits the prompt alone, so only both together are refused.
    status, _, errors = run(*command("transcribe", WEATHER, "--hotwords", "a " * 120, "--hotwords", "b " * 120))
    assert status == 2 and "hotwords take 24" in errors


def test_a_range_of_a_tracks_channels_from_standard_input(command):
    call = on_channels([(0, GREETING), (8, GREETING)], [(3.5, FORECAST)])
    flags = "--track", "1", "--channels", "split", "--start", "0:03", "--end", "11"
    status, out, _ = run(*command("transcribe", "-", *flags), input=encode_tracks("matroska", "flac", silence(1), call))
    assert status == 0
    assert list(map(words_of, out.splitlines())) == [["speaker", "2", *WORDS[7:22]], ["speaker", "1", *WORDS[:7]]]


def test_times_are_seconds_or_a_clock():
    times = {"90": 90, ".5": 0.5, "1:30.5": 90.5, "75:00": 4500, "01:02:03,250": 3723.25}
    assert {time: PartOptions(start=time).keywords()["start"] for time in times} == times
    for time in ("", "-1", "1:75", "1:2:3:4", "1m", "nan"):
        with pytest.raises(ValueError, match="--end"):
            PartOptions(end=time).keywords()


def test_a_folder_that_cannot_be_written_fails_before_any_work():
    status, _, errors = run(sys.executable, "-m", "vinostream", "transcribe", WEATHER, "-m", "no-model", "-o", "/proc")
    assert status == 1 and errors.startswith("vinostream: error: /proc: ")


def test_languages_and_the_vads_threshold_are_flags(command):
    status, out, _ = run(*command("transcribe", WEATHER, "-l", "de", "-l", "English", "-f", "json"))
    assert (status, json.loads(out)["language"]) == (0, "en")
    status, out, errors = run(*command("transcribe", WEATHER, "--vad-threshold", "1"))
    assert (status, out) == (0, "") and "no speech was found" in errors
