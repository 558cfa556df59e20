import os
import subprocess
import sys

import pytest
import vinostream as vs
from recordings import RATE, WEATHER_TEXT, weather, words_of

GREETING, WORDS = weather()[: 3 * RATE], words_of(WEATHER_TEXT)


@pytest.fixture
def asr(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        yield pipeline


def test_cancel_and_close_do_not_wait_for_a_pipe(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as asr:
        pipes = [os.pipe(), os.pipe()]
        first, second = (asr.submit(open(end, "rb", buffering=0)) for end, _ in pipes)  # noqa: SIM115
        assert asr.get_metrics().requests == 2
        first.cancel()
    assert first.result().status is second.result().status is vs.GenerationStatus.CANCEL
    with pytest.raises(vs.Error, match="closed"):
        asr.generate(GREETING)
    for _, end in pipes:
        os.close(end)


def test_quiet_pipes_that_were_cancelled_hold_up_nothing_and_lose_no_bytes(asr):
    pipes = [os.pipe() for _ in range(40)]
    files = [open(end, "rb") for end, _ in pipes]  # noqa: SIM115
    for handle in [asr.submit(file) for file in files]:
        handle.cancel()
    assert words_of(asr.submit(GREETING).result(timeout=100).text) == WORDS[:7]
    for file, (_, end) in zip(files, pipes, strict=True):
        os.write(end, b"later")
        os.close(end)
        with file:
            assert file.read() == b"later"


@pytest.mark.parametrize("file", ["contextlib.nullcontext(sys.stdin.buffer)", "open(0, 'rb')"])
def test_ctrl_c_while_a_buffered_pipe_is_quiet(whisper_folder, file):
    program = f"""
import contextlib, os, signal, sys, threading, time
import vinostream as vs
asr = vs.WhisperPipeline({str(whisper_folder)!r})
def interrupt():
    while not asr.get_metrics().requests:
        time.sleep(0.01)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    with {file} as pipe:
        asr.generate(pipe)
except KeyboardInterrupt:
    print("interrupted")
"""
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb"):
        done = subprocess.run([sys.executable, "-c", program], stdin=stdin, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"interrupted\n", b"")
