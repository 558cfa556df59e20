"""Slow work holds up only those who need it, and ends when they have left."""

import contextlib
import json
import os
import re
import sys
from pathlib import Path

import pytest
from published_templates import needs_templates, with_template
from serving import eventually, serving
from websockets.sync.client import connect

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))
from server_soak import SLOW_TOOLS, WAIT_FOR_MODEL
from slow_hub import slow_hub

CHAT = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}


def threads(server):
    return list(Path(f"/proc/{server.process.pid}/task").iterdir())


def downloads(server):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has just ended
        processes = (path.read_text() for path in Path("/proc").glob("[0-9]*/stat"))
        return [stat.split()[0] for stat in processes if stat.rpartition(")")[2].split()[1] == str(server.process.pid)]


def seconds_of_work(server):
    ticks = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def test_a_download_holds_up_only_its_clients_and_ends_with_the_last(babbler_folder, whisper_folder, monkeypatch):
    with slow_hub(dict.fromkeys(["openai/whisper-tiny", "nvidia/parakeet-tdt-0.6b-v3"], whisper_folder)) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        with serving("--llm", babbler_folder, "--asr", "auto") as server, contextlib.ExitStack() as sockets:
            first = sockets.enter_context(connect(f"{server.live_url}?language=ja"))
            [download] = eventually(lambda: downloads(server))
            before, others = (
                len(threads(server)),
                [sockets.enter_context(connect(server.realtime_url)) for _ in range(4)],
            )
            for socket in others:
                socket.send(json.dumps(WAIT_FOR_MODEL))
            eventually(lambda: len(threads(server)) >= before + 4)
            first.close()

            assert server.fetch("POST", "/v1/chat/completions", CHAT).status == 200
            with connect(f"{server.live_url}?language=en") as socket:
                socket.send(json.dumps({"type": "finish"}))
                assert list(socket) == []
            assert eventually(lambda: downloads(server)) == [download]
            for socket in others:
                socket.close()
            eventually(lambda: downloads(server) == [] and len(threads(server)) < before)
            assert "Traceback" not in server.log()


@needs_templates
@pytest.mark.parametrize(
    "slow",
    [{"tools": SLOW_TOOLS}, {"messages": [{"role": role, "content": "a"} for role in ("user", "assistant")] * 3000}],
)
def test_compiling_and_rendering_end_when_their_client_leaves(babbler_folder, tmp_path, slow):
    with serving("--llm", with_template(babbler_folder, "gemma4", tmp_path)) as server:
        assert server.fetch("POST", "/v1/chat/completions", CHAT | {"regex": "a"}).status == 200
        at_rest = len(threads(server))
        clients = [server.send("POST", "/v1/chat/completions", CHAT | slow) for _ in range(12)]
        eventually(lambda: len(threads(server)) >= at_rest + 12)
        assert server.fetch("POST", "/v1/chat/completions", CHAT | {"regex": "a"}).status == 200
        assert len(re.findall("completions", server.log())) <= 2, "the quick one has overtaken them all"

        before = seconds_of_work(server)
        for client in clients:
            client.close()
        eventually(lambda: server.metric("http_requests_total", status="499") == 12 and len(threads(server)) <= at_rest)
        assert seconds_of_work(server) - before < 5  # each of the twelve had that much to do
