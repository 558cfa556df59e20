"""Starts the engines' processes and talks to them."""

import hashlib
import json
import os
import subprocess
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from .contenders import US, Contender
from .environments import PEERS
from .models import converted
from .rows import Generation, Row


class EngineFailed(Exception):
    pass


class Worker:
    """A process that runs `compare.worker`."""

    def __init__(self, python: str, log: Path, timed: bool = True) -> None:
        # An inherited OMP_WAIT_POLICY or OMP_NUM_THREADS could slow a peer down.
        environment = {name: value for name, value in os.environ.items() if not (timed and name[:4] == "OMP_")}
        self._log = log
        log.parent.mkdir(exist_ok=True)
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [python, "-m", "compare.worker"],
                cwd=Path(__file__).parents[1],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def ask(self, command: str, **arguments: object) -> dict:
        with suppress(BrokenPipeError):  # reported below, with the reason
            print(json.dumps([command, arguments]), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        status = self._process.wait()
        last_words = "".join(self._log.read_text(errors="replace").strip().splitlines()[-1:])
        raise EngineFailed(f"{self._log.stem} ended with status {status}: {last_words} (see {self._log})")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Session:
    """One contender with a row's model loaded. The process starts at the first question."""

    def __init__(self, settings: Namespace, row: Row, contender: Contender, timed: bool = True) -> None:
        self.name = contender.name
        self._work, self._timed = settings.work, timed
        self._worker: Worker | None = None
        path = converted(settings.work, row.model, contender.form, row.weights)
        self._options = {"engine": contender.engine, "path": str(path), "weights": row.weights, **contender.options}
        if isinstance(row, Generation):
            self._options |= {"streams": row.streams, "context": row.prompt_tokens + row.new_tokens}
        elif contender.engine.startswith("text"):
            self._options |= {"streams": 1, "context": 512}
        self._threads = settings.threads

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self) -> dict:
        """Starts a new process, and gives the time that it took to import and load."""
        self.close()
        python = os.environ["VINOSTREAM_BENCH_PYTHON"] if self.name == US else sys.executable
        self._worker = Worker(python, self._work / "logs" / f"{self.name}.log", self._timed)
        return self.ask("load", threads=self._threads, **self._options)

    def ask(self, command: str, **arguments: object) -> dict:
        if self._worker is None:
            self.start()
        return self._worker.ask(command, **arguments)

    def recall(self, command: str, **arguments: object) -> dict:
        """Like `ask`, but keeps a peer's answer on disk: it changes only with the peer's version."""
        if self.name == US:
            return self.ask(command, **arguments)
        key = hashlib.sha256(json.dumps([PEERS, self._options, command, arguments]).encode()).hexdigest()[:24]
        path = self._work / "answers-1" / f"{key}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".partial").write_text(json.dumps(self.ask(command, **arguments)))
            path.with_suffix(".partial").rename(path)
        return json.loads(path.read_text())

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None
