"""The command `speak`, and long texts."""

import os
import pty
import subprocess
import sys
import time

import pytest
import vinostream as vs
from vinostream._hub.voices import DEFAULT_VOICE
from vinostream.cli._reading import Reading, Source, read_pronunciations

SHORT = "Yes, the ticket costs $3.50 today."


def speak(*arguments, **options):
    command = [sys.executable, "-m", "vinostream", "speak", "--voice", DEFAULT_VOICE, *map(str, arguments)]
    return subprocess.run(command, timeout=250, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def test_the_command_writes_a_file_or_a_pipe(tts, tmp_path):
    assert speak(SHORT, "-o", tmp_path / "a.wav").returncode == 0
    tts.generate(SHORT).save(tmp_path / "b.wav")
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "b.wav").read_bytes()
    piped = speak("-", "-o", "-", input=f"{SHORT}\r\n".encode("utf-8-sig"))
    assert piped.stdout[44:] == (tmp_path / "b.wav").read_bytes()[44:]


@pytest.mark.parametrize(
    ("text", "cause"), [(b"", b"is empty"), (b"---\n", b"no words"), (SHORT.encode("utf-16"), b"UTF-16")]
)
def test_without_words_to_speak_the_file_stays(tmp_path, text, cause):
    (kept := tmp_path / "keep.wav").write_bytes(b"mine")
    done = speak("-", "-o", kept, input=text)
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count(b"\n") == 1
    assert kept.read_bytes() == b"mine" and os.listdir(tmp_path) == ["keep.wav"]


def test_a_full_disk_is_one_error(tts, capfd):
    with pytest.raises(OSError, match="No space left"):
        tts.generate(SHORT).save("/dev/full")
    assert capfd.readouterr().err == ""


def test_a_missing_espeak_gives_the_command_that_installs_it(tmp_path):
    done = speak("Hi", "-o", tmp_path / "a.wav", env=os.environ | {"VINOSTREAM_ESPEAK": str(tmp_path / "none.so")})
    assert done.returncode == 1 and b"apt install espeak-ng" in done.stderr


def test_a_chapter_gets_a_progress_bar_and_subtitles(tts, tmp_path):
    text = "# One\n\nDr. Ng paid **$5** - for [tea](http://a.org/b). It was cold.\n"
    (tmp_path / "a.md").write_text(text, "utf-8-sig", newline="\r\n")
    (tmp_path / "own.txt").write_text("Ng = ing\n")
    screen, terminal = pty.openpty()
    options = ["-i", "a.md", "-o", "a.flac", "--subtitles", "a.json", "--pronunciations", "own.txt"]
    path = {"PYTHONPATH": os.path.abspath(os.path.dirname(vs.__path__[0])), "TERM": "xterm"}
    assert speak(*options, cwd=tmp_path, stderr=terminal, env=os.environ | path).returncode == 0
    assert b"Speaking" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    segments = vs.Transcript.load(tmp_path / "a.json").segments
    assert [segment.text for segment in segments] == [" One", " Dr. Ng paid $5 - for tea.", " It was cold."]
    assert segments[-1].end == pytest.approx(tts.generate(text, pronunciations={"Ng": "ing"}).words[-1].end, abs=1e-3)
    assert b"named twice" in speak("-i", tmp_path / "a.md", "-o", tmp_path / "a.md", "-f", "wav").stderr


def test_a_slow_listener_holds_the_text_back_and_no_sound_is_kept(tts):
    taken = []

    def pieces():
        for number in range(40):
            taken.append(number)
            yield "Go." + " " * 1021

    reading = Reading(tts, Source(pieces(), None), vs.SpeechGenerationConfig(speed=4))
    items = reading.items(lambda _: None)
    seconds = next(items).duration
    time.sleep(0.5)
    assert len(taken) < 10
    seconds += sum(item.duration for item in items)
    assert len(reading.result().words) == 40 and len(reading.result().samples) == 0 and seconds > 2


@pytest.mark.parametrize(
    "content",
    ["# names\nNg = ing\n\nC# = see sharp", "\ufeffNg\ting\r\nC#\tsee sharp\r\n", '{"Ng": "ing", "C#": "see sharp"}'],
)
def test_pronunciations_are_lines_or_json(tmp_path, content):
    (file := tmp_path / "own").write_bytes(content.encode())
    assert read_pronunciations(file) == {"Ng": "ing", "C#": "see sharp"}


@pytest.mark.parametrize(
    ("content", "cause"), [("a = b\nNg ing", "line 2"), ("a=b\na=c", "two sounds"), ("{a", "JSON")]
)
def test_a_bad_file_of_pronunciations_is_named(tmp_path, content, cause):
    (file := tmp_path / "own").write_text(content)
    with pytest.raises(ValueError, match=cause):
        read_pronunciations(file)
