"""Measures `vinostream serve` under load, beside the library that it wraps.

Both get the same prompts, in alternating rounds. The clients run on this machine too, so they speak plain HTTP over
asyncio and parse nothing until the clock has stopped: a client library would take a large share of a small CPU.
"""

import argparse
import asyncio
import collections
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import vinostream as vs

TOPICS = ["rivers", "bread", "chess", "volcanoes", "bees", "trains", "glass", "sleep"]


def messages(number: int) -> list[dict]:
    return [{"role": "user", "content": f"{number}. Write a long essay about {TOPICS[number % len(TOPICS)]}."}]


class Call(asyncio.Protocol):
    """One HTTP request. It hangs up after `patience` seconds, if that is given."""

    def __init__(self, path: str, body: dict | None = None, patience: float | None = None) -> None:
        content = json.dumps(body) if body else ""
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close"
        self.request = f"{head}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()
        self.patience, self.answer, self.first_token = patience, bytearray(), None

    async def run(self, port: int) -> "Call":
        loop = asyncio.get_running_loop()
        self.start, self.ended = time.perf_counter(), loop.create_future()
        transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", port)
        transport.write(self.request)
        if self.patience is not None:
            loop.call_later(self.patience, transport.abort)
        await self.ended
        return self

    def data_received(self, data: bytes) -> None:
        self.answer += data
        if self.first_token is None and b'"delta":{"content"' in self.answer:
            self.first_token = time.perf_counter() - self.start

    def connection_lost(self, _: Exception | None) -> None:
        self.ended.set_result(None)

    def tokens(self) -> int:
        found = re.search(rb'"completion_tokens":(\d+)', self.answer)
        return int(found[1]) if found else 0


def chat(number: int, tokens: int, patience: float | None = None) -> Call:
    options = {"max_tokens": tokens, "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}}
    return Call("/v1/chat/completions", {"messages": messages(number), **options}, patience)


def run_all(calls: list[Call], port: int) -> list[Call]:
    async def together() -> list[Call]:
        return await asyncio.gather(*(call.run(port) for call in calls))

    return asyncio.run(together())


def compare_throughput(port: int, args: argparse.Namespace) -> None:
    library, server, first_tokens = [], [], []
    with vs.LLMPipeline(args.model) as llm:
        for round_number in range(args.rounds + 1):  # the first is a warm-up
            numbers = range(round_number * args.clients, (round_number + 1) * args.clients)
            tokens = args.tokens if round_number else 4
            start = time.perf_counter()
            results = llm.generate([messages(number) for number in numbers], max_new_tokens=tokens, ignore_eos=True)
            middle = time.perf_counter()
            calls = run_all([chat(number, tokens) for number in numbers], port)
            end = time.perf_counter()
            if round_number:
                library.append(sum(len(result.tokens) for result in results) / (middle - start))
                server.append(sum(call.tokens() for call in calls) / (end - middle))
                first_tokens += [1000 * call.first_token for call in calls]
    library_rate, server_rate = statistics.median(library), statistics.median(server)
    percentiles = statistics.quantiles(first_tokens, n=100, method="inclusive")
    print(f"{args.clients} streaming clients: {server_rate:.0f} tokens/s, {server_rate / library_rate:.0%}", end=" ")
    print(f"of the library's {library_rate:.0f}")
    print("time to first token:", ", ".join(f"p{p} {percentiles[p - 1]:.0f} ms" for p in (50, 90, 99)))


def survive_a_crowd(port: int, clients: int) -> bool:
    def metric(pattern: str) -> float:
        text = run_all([Call("/metrics")], port)[0].answer.decode()
        return sum(map(float, re.findall(rf"^vinostream_{pattern}\S* (\S+)$", text, re.MULTILINE)))

    chance = random.Random(0)
    # Those who leave ask for far more than the rest, so their work would outlast the run if it were not cancelled.
    calls = [chat(n, 4000, chance.uniform(0, 3)) if n % 3 == 0 else chat(n, 16) for n in range(clients)]
    staying = [call for call in run_all(calls, port) if call.patience is None]
    time.sleep(1)
    statuses = collections.Counter(call.answer[9:12].decode() for call in staying)
    complete = sum(call.tokens() == 16 for call in staying)
    failed, cache = metric(r'http_requests_total\S*status="500"'), metric("cache_usage_percent")
    print(f"{clients} clients, {clients - len(staying)} of them disconnecting: statuses {dict(statuses)},", end=" ")
    print(f"{complete} complete replies, {failed:.0f} errors 500, cache use afterwards {cache:g}%")
    return failed == cache == 0 and complete == statuses["200"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--crowd", type=int, default=200, help="clients in the second part; 0 skips it")
    args = parser.parse_args()

    command = [sys.executable, "-m", "vinostream", "serve", "--llm", args.model, "--port", "0"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while not (announced := re.search(r" at http://.*:(\d+)\n", Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            if args.rounds:
                compare_throughput(int(announced[1]), args)
            return int(args.crowd and not survive_a_crowd(int(announced[1]), args.crowd))
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
