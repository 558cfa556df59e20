"""Downloads a model in another process. The hub's library offers no way to stop a download, and a process can end."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading

from .. import _core
from .networks import fetch


def download_interruptibly(model_id: str) -> None:
    # The child finds this very package, lives for as long as its standard input is open, and hears no Ctrl-C.
    program = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as child; child.main(sys.argv[1])"
    command = [sys.executable, "-c", program, model_id, *sys.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        assert child.stdout is not None
        while child.returncode is None:
            _core.check_interrupt()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.05)
        if child.returncode != 0:
            cause = child.stdout.read().decode(errors="replace")
            raise _core.ModelError(cause or f"{model_id}: its download ended with the status {child.returncode}")


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main(model_id: str) -> None:
    os.nice(10)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        fetch(model_id)
    except _core.ModelError as error:
        sys.stdout.buffer.write(str(error)[:4000].encode())  # less than a pipe holds
        sys.exit(1)
