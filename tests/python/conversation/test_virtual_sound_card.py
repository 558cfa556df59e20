"""`vinostream talk` on a null sink of PulseAudio. The sink is the room: the microphone hears all that is played."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from babbler import wait_until
from recordings import words_of

pytestmark = pytest.mark.skipif(not shutil.which("pulseaudio"), reason="needs PulseAudio: scripts/test installs it")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def room(tmp_path):
    """The environment in which programs use a sound server of the test's own."""
    socket, alsa = tmp_path / "socket", tmp_path / "alsa.conf"
    alsa.write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
    environment = os.environ | {"PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": str(alsa)}
    modules = "module-null-sink norewinds=1", f"module-native-protocol-unix auth-anonymous=1 socket={socket}"
    private = environment | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    private.pop("DBUS_SESSION_BUS_ADDRESS", None)
    with running("pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={each}" for each in modules), env=private):
        wait_until(socket.exists)
        yield environment


def test_it_does_not_answer_its_echo_and_can_be_interrupted(room, whisper_folder, smollm_folder, tts, tmp_path):
    def say(text):
        tts.generate(text, rng_seed=1).save(tmp_path / "user.wav")
        subprocess.run(["paplay", "--latency-msec=100", tmp_path / "user.wav"], env=room, check=True)

    def lines(start):
        return [line for line in log.read_text().splitlines() if line.startswith(start)]

    log = tmp_path / "log"
    options = "--asr", whisper_folder, "--llm", smollm_folder, "-l", "en", "--system", "You tell long stories."
    with (
        log.open("w") as file,
        running(sys.executable, "-m", "vinostream", "talk", *options, env=room, stdout=file, stderr=file) as talk,
    ):
        wait_until(lambda: lines("Listening"))
        time.sleep(1)
        say("Tell me a long story about the sea.")
        wait_until(lambda: len(log.read_text().split()) > 100)
        time.sleep(10)
        assert len(lines("You:")) == 1 and "story" in lines("You:")[0], log.read_text()
        say("Stop, please. I would rather hear about the mountains.")
        wait_until(lambda: "mountains" in words_of(" ".join(lines("You:"))))
        talk.send_signal(signal.SIGINT)
        assert talk.wait(60) == 130
    assert lines("(interrupted after") and "Traceback" not in log.read_text()
