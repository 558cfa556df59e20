"""Clients ask four models at random, of a server whose budget fits two.

It fails if a request gets no answer, or if the server's memory ever passes the budget.
"""

import argparse
import collections
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai

ROOT = Path(__file__).resolve().parents[1]
TEXT = "The committee met on Friday, and agreed to plant forty young trees along the river. "
LLM, ASR = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-base"
EMBEDDERS = "sentence-transformers/all-mpnet-base-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def requests_to(client: openai.OpenAI) -> dict[str, Callable[[int], object]]:
    """Each takes a size from 1 to 20."""
    audio = ("weather.wav", (ROOT / "samples" / "audio" / "weather.wav").read_bytes())
    return {
        LLM: lambda size: client.completions.create(
            model=LLM, prompt=f"{random.random()} {TEXT * size}", max_tokens=size
        ),
        ASR: lambda _: client.audio.transcriptions.create(model=ASR, file=audio),
        **{
            name: lambda size, name=name: client.embeddings.create(model=name, input=[TEXT] * size)
            for name in EMBEDDERS
        },
    }


def measure(server: subprocess.Popen, log: Path, settings: argparse.Namespace) -> bool:
    while not (address := re.search(r" at (http://\S+)", log.read_text())):
        if server.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.1)
    client = openai.OpenAI(base_url=f"{address[1]}/v1", api_key="unused", max_retries=0)
    requests, loaded_together = requests_to(client), collections.Counter()
    for request in requests.values():  # a first load packs the weights
        request(1)

    def ask(seed: int, end: float) -> list[float]:
        chance, seconds = random.Random(seed), []
        while (start := time.monotonic()) < end:
            chance.choice(list(requests.values()))(chance.randint(1, 20))
            seconds.append(time.monotonic() - start)
            loaded_together[sum(model.loaded for model in client.models.list())] += 1
        return seconds

    with ThreadPoolExecutor(settings.clients) as pool:
        ends = [time.monotonic() + settings.seconds] * settings.clients
        waits = [each for seconds in pool.map(ask, range(settings.clients), ends) for each in seconds]
    print(f"{len(waits)} answers: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")
    print(
        f"{log.read_text().count('unloaded ')} unloads; models loaded at once: {dict(sorted(loaded_together.items()))}"
    )

    for name, request in requests.items():
        while client.models.retrieve(name).loaded:
            random.choice([other for other in requests.values() if other is not request])(1)
        start = time.monotonic()
        request(1)
        print(f"{name}, unloaded, answers after {time.monotonic() - start:.2f} s")
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024 / 1e9
    print(f"peak memory {peak:.3f} GB, in a budget of {settings.budget} GB")
    return peak <= settings.budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--budget", type=float, default=0.68, help="in GB")
    settings = parser.parse_args()
    models = ["--llm", LLM, "--asr", ASR, *(part for name in EMBEDDERS for part in ("--embedding", name))]
    command = [sys.executable, "-m", "vinostream", "serve", "--port", "0", "--max-memory-gb", str(settings.budget)]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen([*command, *models], stderr=log) as server:
        try:
            sys.exit(not measure(server, Path(log.name), settings))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
