"""What the speech benchmarks share: their common options and the reading of the reference recordings."""

import argparse
import os
from pathlib import Path

import av
import numpy as np

RATE = 16000


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument(
        "--speech",
        type=Path,
        default=os.environ.get("VINOSTREAM_SPEECH", Path(__file__).resolve().parents[2] / "shared" / "speech"),
        help="folder of recordings with references (VINOSTREAM_SPEECH)",
    )
    return parser


def load(path: Path, channel: int | None = None) -> np.ndarray:
    resampler = av.AudioResampler("fltp", "mono" if channel is None else "stereo", RATE)
    with av.open(str(path)) as container:
        frames = [out for frame in [*container.decode(audio=0), None] for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[channel or 0] for frame in frames])
