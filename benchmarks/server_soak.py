"""Starts `vinostream serve` on the loopback interface and holds it under well and badly behaved clients.

It fails if /health ever takes a second, if a reply is a 500, or if the server ends with more descriptors, threads or
memory than it had after a warm-up, in which its pools and caches fill. In between, only the clients that cause
slow work come, and a chat of one token beside them must take under a second.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from slow_hub import slow_hub

WAVE = (Path(__file__).resolve().parents[1] / "samples" / "audio" / "weather.wav").read_bytes()[:64_044]
READ_TIMEOUT = 2
JSON_LIMIT, UPLOAD_LIMIT = 8_000_000, 8_000_000
CHAT, COMPLETE, TRANSCRIBE = "/v1/chat/completions", "/v1/completions", "/v1/audio/transcriptions"


def post(path: str, body: bytes | dict, kind: str = "application/json") -> bytes:
    content = json.dumps(body).encode() if isinstance(body, dict) else body
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


def upload(content: bytes) -> bytes:
    part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    return post(TRANSCRIBE, part + content + b"\r\n--x--\r\n", "multipart/form-data; boundary=x")


def padded(body: str) -> bytes:
    return body.encode().ljust(JSON_LIMIT)


def empty_messages(count: int) -> bytes:
    return post(CHAT, padded(json.dumps({"messages": [{"role": "user", "content": ""}] * count})))


def frame(opcode: int, payload: bytes) -> bytes:
    """A client's WebSocket frame, with a mask of zeros."""
    size = bytes([0x80 | len(payload)]) if len(payload) < 126 else b"\xfe" + len(payload).to_bytes(2, "big")
    return bytes([0x80 | opcode]) + size + bytes(4) + payload


QUESTION = {"messages": [{"role": "user", "content": "Why is the sky blue?"}], "max_tokens": 8}
ENDLESS = QUESTION | {"max_tokens": 4000, "ignore_eos": True, "stream": True}
HANDSHAKE = (
    b"GET /v1/audio/live HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
SPEECH, FINISH = frame(2, WAVE[44:]), frame(1, b'{"type": "finish"}')

# Japanese needs a model that the server has to download, and each of these numbers a grammar of its own.
WAIT_FOR_MODEL = {"type": "session.update", "session": {"audio": {"input": {"transcription": {"language": "ja"}}}}}
NUMBERS = {f"n{n}": {"type": "number", "multipleOf": n + 0.007, "minimum": 1e10, "maximum": 1e15} for n in range(1000)}
SLOW_TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": NUMBERS}}}]
SLOW_CLIENTS: dict[str, tuple[int, list[bytes], bool]] = {
    "captions, downloading": (1, [HANDSHAKE.replace(b"live", b"live?language=ja"), *[b""] * 12], True),
    "Realtime, downloading": (
        1,
        [HANDSHAKE.replace(b"audio/live", b"realtime"), frame(1, json.dumps(WAIT_FOR_MODEL).encode()), *[b""] * 12],
        True,
    ),
    "vanishing slow schema": (2, [post(CHAT, QUESTION | {"tools": SLOW_TOOLS}), *[b""] * 6], True),
}

# Each kind of client: how common it is, what it sends with pauses between, and whether it vanishes.
CLIENTS: dict[str, tuple[int, list[bytes], bool]] = {
    "chat": (20, [post(CHAT, QUESTION)], False),
    "stream": (20, [post(CHAT, QUESTION | {"stream": True})], False),
    "transcription": (1, [upload(WAVE)], False),
    "captions": (1, [HANDSHAKE, SPEECH, FINISH], False),
    "slow request": (10, re.findall(b"(?s).{1,60}", post(CHAT, QUESTION)), False),
    "nothing": (5, [], False),
    "half a header": (5, [post(CHAT, QUESTION)[:40]], False),
    "half a body": (5, [post(CHAT, QUESTION)[:-9]], False),
    "silent WebSocket": (3, [HANDSHAKE], False),
    "vanishing stream": (10, [post(CHAT, ENDLESS)], True),
    "vanishing upload": (2, [upload(bytes(3_000_000))[:-9]], True),
    "vanishing transcription": (1, [upload(WAVE)], True),
    "vanishing captions": (1, [HANDSHAKE, SPEECH], True),
    "not HTTP": (5, [b"\x16\x03\x01 hello\r\n\r\n"], False),
    "not JSON": (5, [post(CHAT, b'{"messages": [')], False),
    "not audio": (3, [upload(b"no sound")], False),
    "not a frame": (2, [HANDSHAKE, b"\xff" * 20], False),
    "floats at the limit": (1, [post(COMPLETE, padded(f'{{"prompt": [{"1.0," * 499_999}1.0]}}'))], False),
    "arrays at the limit": (1, [post(COMPLETE, padded(f'{{"prompt": [{"[]," * 2_600_000}[]]}}'))], False),
    "messages at the limit": (1, [empty_messages(16_000)], False),
    "messages to render": (1, [empty_messages(8_000)], False),  # few enough for the default model's context
    "upload at the limit": (1, [upload(bytes(UPLOAD_LIMIT - 100))], False),
    "over the limit": (1, [post(CHAT, bytes(JSON_LIMIT + 1))], False),
    **SLOW_CLIENTS,
}


async def visit(port: int, pieces: list[bytes], vanishes: bool, chance: random.Random) -> str:
    """Gives the status, or how the connection ended without one."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answer = b""
    with contextlib.suppress(ConnectionError, TimeoutError):
        for piece in pieces:
            for start in range(0, len(piece), 1 << 18):
                writer.write(piece[start : start + (1 << 18)])
                await writer.drain()
            if vanishes or len(pieces) > 1:
                await asyncio.sleep(chance.uniform(0, 0.5))
        while not vanishes and (more := await reader.read(1 << 16)):
            answer += more
    writer.transport.abort()
    if b'"server_error"' in answer:  # in a stream too
        return "500"
    return answer[9:12].decode() or ("left" if vanishes else "closed")


async def crowd(
    port: int, kinds: list[str], clients: int, seconds: float, seed: int
) -> collections.Counter[tuple[str, str]]:
    outcomes: collections.Counter[tuple[str, str]] = collections.Counter()
    end, weights = time.monotonic() + seconds, [CLIENTS[kind][0] for kind in kinds]

    async def client(number: int) -> None:
        chance = random.Random(f"{seed} {number}")
        kind = kinds[number] if number < len(kinds) else chance.choices(kinds, weights)[0]  # each at least once
        await asyncio.sleep(chance.uniform(0, 1))
        while True:
            outcomes[kind, await visit(port, *CLIENTS[kind][1:], chance)] += 1
            await asyncio.sleep(chance.uniform(0, 2))
            if time.monotonic() > end:
                return
            (kind,) = chance.choices(kinds, weights)

    await asyncio.gather(*map(client, range(clients)))
    return outcomes


def watch(port: int, path: str, body: dict | None, delays: list[float], stop: threading.Event) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while not stop.wait(0.1):
        start = time.monotonic()
        try:
            opener.open(f"http://127.0.0.1:{port}{path}", body and json.dumps(body).encode(), timeout=30).close()
            delays.append(time.monotonic() - start)
        except OSError:
            delays.append(float("inf"))


def resources_at_rest(pid: int) -> dict[str, int]:
    def read() -> dict[str, int]:
        status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
        descriptors = len(os.listdir(f"/proc/{pid}/fd"))
        return {"descriptors": descriptors, "threads": int(status["Threads"]), "MB": int(status["RssAnon"]) // 1000}

    earlier, now = None, read()
    while now != earlier:
        time.sleep(1)
        earlier, now = now, read()
    return now


def soak(server: subprocess.Popen[bytes], log: Path, arguments: argparse.Namespace) -> list[str]:
    while not (address := re.search(r" at http://127\.0\.0\.1:(\d+)", log.read_text())):
        if server.poll() is not None:
            return [f"the server did not start: {log.read_text()}"]
        time.sleep(0.1)
    port, delays, readings = int(address[1]), [], {"at the start": resources_at_rest(server.pid)}
    outcomes: collections.Counter[tuple[str, str]] = collections.Counter()
    chats: list[float] = []
    everybody = list(CLIENTS), arguments.clients
    phases = {
        "warmed up": (*everybody, arguments.warm_up),
        "after slow work": (list(SLOW_CLIENTS), 24, arguments.seconds / 10),
        "at the end": (*everybody, arguments.seconds),
    }
    for seed, (phase, visitors) in enumerate(phases.items()):
        stop = threading.Event()
        probes = [("/health", None, delays), *[(CHAT, QUESTION | {"max_tokens": 1}, chats)] * (seed == 1)]
        watchers = [threading.Thread(target=watch, args=(port, *probe, stop), daemon=True) for probe in probes]
        for watcher in watchers:
            watcher.start()
        outcomes += asyncio.run(crowd(port, *visitors, seed))
        stop.set()
        for watcher in watchers:
            watcher.join()
        readings[phase] = resources_at_rest(server.pid)

    for kind in CLIENTS:
        print(f"{kind:24}", ", ".join(f"{status}: {n}" for (each, status), n in outcomes.items() if each == kind))
    print(f"/health: {len(delays)} answers, the slowest in {max(delays) * 1000:.0f} ms")
    print(f"beside slow work: {len(chats)} chats of one token, the slowest in {max(chats) * 1000:.0f} ms")
    for phase, reading in readings.items():
        print(f"{phase}:", ", ".join(f"{amount} {name}" for name, amount in reading.items()))
    before, after = readings["warmed up"], readings["at the end"]
    failed = {
        "/health took a second": max(delays) >= 1,
        "a chat beside slow work took a second": max(chats) >= 1,
        "nothing was downloaded": "downloading" not in log.read_text(),
        "a reply was a 500": any(status == "500" for _, status in outcomes),
        "a good request was not served": any(kind in ("chat", "stream") and got != "200" for kind, got in outcomes),
        f"the log has a traceback: {log.read_text().partition('Traceback')[2][:3000]}": "Traceback" in log.read_text(),
        "descriptors were left open": after["descriptors"] > before["descriptors"],
        # Starlette starts its one thread for files when an upload first spills to disk, which may be after the warm-up.
        "threads were left running": after["threads"] > before["threads"] + 1,
        "memory grew": after["MB"] > before["MB"] * (1 + arguments.memory_slack),
    }
    return [problem for problem, happened in failed.items() if happened]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--warm-up", type=float, default=30, metavar="SECONDS")
    parser.add_argument("--memory-slack", type=float, default=0.1, help="the share by which memory may grow")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--asr", default="openai/whisper-tiny", help="it stands in for the default models")
    arguments = parser.parse_args()
    program = [sys.executable, "-m", "vinostream"]
    llm, asr = (
        subprocess.check_output([*program, "pull", name], text=True).strip() for name in (arguments.llm, arguments.asr)
    )
    command = [*program, "serve", "--port", "0", "--llm", llm, "--asr", "auto"]
    command += ["--read-timeout", str(READ_TIMEOUT), "--cache-size", "0.2"]
    command += ["--max-json-mb", str(JSON_LIMIT / 1e6), "--max-upload-mb", str(UPLOAD_LIMIT / 1e6)]
    environment = {name: value for name, value in os.environ.items() if name != "VINOSTREAM_API_KEY"}
    with (
        slow_hub(dict.fromkeys(["openai/whisper-tiny", "nvidia/parakeet-tdt-0.6b-v3"], Path(asr))) as with_hub,
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stderr=log, env=environment | with_hub) as server,
    ):
        try:
            problems = soak(server, Path(log.name), arguments)
        finally:
            server.kill()
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
