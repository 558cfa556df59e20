import contextlib
import os
import signal
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A shell's background job starts with SIGINT ignored, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _download(model):
    from huggingface_hub import snapshot_download

    patterns = {"allow_patterns": ["*.json", "model*.safetensors", "*.jinja", "merges.txt"], "ignore_patterns": ["*/*"]}
    return Path(snapshot_download(model, **patterns))


@pytest.fixture(scope="session")
def download():
    """Gives the folder of a published model."""
    return _download


@pytest.fixture(scope="session")
def smollm_folder():
    return _download("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def babbler_folder(tmp_path_factory, smollm_folder):
    from babbler import write_babbler

    return write_babbler(tmp_path_factory.mktemp("babbler"), smollm_folder)


@pytest.fixture(scope="session")
def whisper_folder():
    return _download("openai/whisper-tiny")


@pytest.fixture(scope="session")
def minilm_folder():
    from vinostream._hub import resolve_embedding_model

    return resolve_embedding_model("sentence-transformers/all-MiniLM-L6-v2", None)


@pytest.fixture(scope="session")
def reranker_folder():
    return _download("cross-encoder/ms-marco-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def voice_file():
    from vinostream._hub.voices import DEFAULT_VOICE, resolve_voice

    return resolve_voice(DEFAULT_VOICE)


@pytest.fixture(scope="session")
def tts(voice_file):
    import vinostream as vs

    with vs.Text2SpeechPipeline(voice_file) as pipeline:
        yield pipeline


@pytest.fixture(scope="session")
def speaker_model():
    if not (file := ROOT / "build" / "exported" / "campplus.onnx").exists():
        pytest.skip("needs the speaker model exported: scripts/test does that")
    return file


@pytest.fixture(scope="session")
def dialogue(tts):
    """Two voices take two turns each. `host` and `guest` are other words of theirs."""
    import numpy as np
    import vinostream as vs
    from recordings import spoken

    lines = [
        "Good morning, and welcome to our weekly meeting about the new garden.",
        "Thank you. I have ordered forty young trees, and they will arrive on Friday.",
        "That is good news. Who is going to dig the holes before then?",
        "I will ask the neighbours tomorrow, and I can bring two spades myself.",
    ]
    with vs.Text2SpeechPipeline("en_US-john-medium") as other:
        samples = np.concatenate([spoken((tts, other)[number % 2], line) for number, line in enumerate(lines)])
        host, guest = (
            spoken(voice, "The river was wide and slow, and small boats lay along it.") for voice in (tts, other)
        )
    return types.SimpleNamespace(samples=samples, host=host, guest=guest)


@pytest.fixture
def cast(babbler_folder, tts):
    """Makes voice agents whose recogniser and text model follow a script."""
    import vinostream as vs
    from actors import Ears, Script

    with contextlib.ExitStack() as agents:

        def make(*replies, voice=tts, **options):
            llm = Script(babbler_folder, *replies)
            return agents.enter_context(vs.VoiceAgent(Ears(), llm, voice, **options)), llm

        yield make


@pytest.fixture(scope="session")
def speech():
    """The folder of recordings with reference transcripts, which is not part of the repository."""
    folder = Path(os.environ.get("VINOSTREAM_SPEECH", ROOT.parent / "shared" / "speech"))
    if not folder.is_dir():
        pytest.skip("needs the reference recordings: set VINOSTREAM_SPEECH to their folder")
    return folder


@pytest.fixture(scope="session")
def cpp_sample():
    """Gives the path of a built C++ sample."""

    def find(name):
        path = Path(os.environ.get("VINOSTREAM_SAMPLES", ROOT / "build" / "samples" / "cpp")) / name
        if not path.exists():
            pytest.skip("needs the C++ samples built: scripts/test does that")
        return path

    return find


@pytest.fixture(scope="session")
def server(smollm_folder, whisper_folder):
    """A running `vinostream serve` with both models and the default limits."""
    from serving import serving

    with serving("--llm", smollm_folder, "--asr", whisper_folder) as running:
        yield running
        assert "Traceback" not in running.log()
        assert running.metric("http_requests_total", status="500") == 0


@pytest.fixture(scope="session")
def pixart_folder(tmp_path_factory):
    from tiny_pixart import write_pixart

    write_pixart(folder := tmp_path_factory.mktemp("pixart"))
    return folder


@pytest.fixture(scope="session")
def assistant(smollm_folder, whisper_folder, voice_file):
    """A running `vinostream serve` that listens, answers and speaks."""
    from serving import serving

    with serving("--llm", smollm_folder, "--asr", whisper_folder, "--voice", voice_file) as running:
        yield running
        assert "Traceback" not in running.log()
