"""Several models in one budget: the rules on fake models, and then a real server."""

import asyncio
import contextlib
import json
import random
import shutil
import subprocess
import sys
import threading
import types
from pathlib import Path

import openai
import pytest
from serving import eventually, serving
from vinostream import ModelError
from vinostream.server._errors import ApiError
from vinostream.server._models import Models
from vinostream.server._served import Served
from websockets.sync.client import connect

GIGABYTE = 1e9


class Fakes:
    """Models of 100 GB each, in a budget for two."""

    def __init__(self, count=4):
        self.open, self.most_open, self.gates = set(), 0, {}
        self.all = [
            Served(str(n), "embedding", lambda: 100 * GIGABYTE, lambda _, n=n: self._load(n), cache_size=0)
            for n in range(count)
        ]
        self.models = Models(self.all, 250 * GIGABYTE, None)

    def _load(self, number):
        self.gates.get(number, lambda: None)()
        self.open.add(number)
        self.most_open = max(self.most_open, len(self.open))
        return types.SimpleNamespace(describe=dict, close=lambda: self.open.remove(number))

    async def hold(self, *numbers, **options):
        await self.models.hold(stack := contextlib.ExitStack(), *(self.all[n] for n in numbers), **options)
        return stack


@pytest.fixture(autouse=True)
def without_collections(monkeypatch):
    monkeypatch.setattr("vinostream.server._models.give_back_memory", lambda: None)  # slow, beside PyTorch


def test_the_least_recently_used_idle_model_goes_and_one_in_use_never():
    async def scenario():
        fakes = Fakes()
        for number in 0, 1, 0, 2:
            (await fakes.hold(number)).close()
        assert fakes.open == {0, 2}
        first, _ = await fakes.hold(0), await fakes.hold(2)
        waiting = asyncio.ensure_future(fakes.hold(3))
        await asyncio.sleep(0.05)
        latecomer = asyncio.ensure_future(fakes.hold(0))  # it may not keep the model there for good
        await asyncio.sleep(0.05)
        assert fakes.open == {0, 2} and not waiting.done() and not latecomer.done()
        first.close()
        (await waiting).close()
        await latecomer
        assert fakes.open == {0, 2} and fakes.most_open == 2

    asyncio.run(scenario())


def test_a_slow_or_failing_load_holds_up_no_other_model():
    async def scenario():
        fakes, go_on = Fakes(), threading.Event()

        def fail():
            go_on.wait()
            raise ValueError("damaged")

        fakes.gates[0] = fail
        slow = asyncio.ensure_future(fakes.hold(0))
        await asyncio.sleep(0.01)
        await fakes.hold(1)
        go_on.set()
        with pytest.raises(ModelError, match="damaged"):
            await slow
        fakes.gates.clear()
        await fakes.hold(0)
        assert fakes.open == {0, 1}

    asyncio.run(scenario())


def test_what_has_no_room_beside_sessions_is_refused_at_once():
    async def scenario():
        fakes = Fakes()
        session = await fakes.hold(0, 1, is_session=True)
        with pytest.raises(ApiError, match=r"needs 30\d\.\d+ GB with 0 and 1 and 2, and --max-memory-gb is 250") as no:
            await fakes.hold(2)
        assert no.value.status == 503
        session.close()
        await fakes.hold(2)

    asyncio.run(scenario())


@pytest.mark.parametrize("seed", range(5))
def test_clients_that_come_and_go_at_random_are_all_served_within_the_budget(seed):
    async def scenario():
        fakes, chance = Fakes(), random.Random(seed)

        async def use(numbers):
            with await fakes.hold(*numbers):
                for _ in range(chance.randrange(1, 4)):
                    assert fakes.open >= set(numbers)
                    await asyncio.sleep(chance.random() / 1000)

        async def client():
            for _ in range(12):
                request = asyncio.ensure_future(use(chance.sample(range(4), chance.choice([1, 1, 2]))))
                if leaves := chance.random() < 0.3:
                    asyncio.get_running_loop().call_later(chance.random() / 300, request.cancel)
                with contextlib.suppress(*[asyncio.CancelledError] * leaves):
                    await request

        await asyncio.gather(*(client() for _ in range(6)))
        await asyncio.sleep(0.05)
        assert fakes.most_open == 2 and not any(model.users for model in fakes.all)
        assert {int(model.name) for model in fakes.all if model.charge} == fakes.open

    asyncio.run(scenario())


def listed(server):
    return [(Path(each.id).name, each.kind, each.loaded) for each in server.client.models.list()]


def test_each_model_is_offered_once_and_loads_when_it_is_asked_for(babbler_folder, tts, voice_file, tmp_path):
    first, second = (shutil.copytree(babbler_folder, tmp_path / name) for name in ("first", "second"))
    arguments = ["--llm", first, "--llm", second, "--llm", first, "--voice", voice_file, "--voice", "en_US-john-medium"]
    with serving(*arguments, "--idle-timeout", 3) as server:

        def answerer(name):
            return server.client.completions.create(model=name, prompt="a", max_tokens=1).model

        assert [entry[1:] for entry in listed(server)] == [
            ("text", True),
            ("text", False),
            ("voice", True),
            ("voice", False),
        ]
        assert [answerer(name) for name in ("gpt-4o", "second", str(first))] == list(map(str, (first, second, first)))
        with pytest.raises(openai.NotFoundError, match=r"serves .*first', .*second'"):
            answerer("third")
        usual, other = (
            server.client.audio.speech.create(model="tts-1", voice=voice, input="Hello.", response_format="pcm").content
            for voice in ("alloy", "en_US-john-medium")
        )
        assert usual != other and listed(server)[3] == ("en_US-john-medium", "voice", True)

        with connect(f"{server.realtime_url}?model=second") as session:
            assert json.loads(session.recv())["session"]["model"] == "second"
            eventually(lambda: [loaded for *_, loaded in listed(server)] == [False, True, True, False])
        assert answerer("first") == str(first) and "Traceback" not in server.log()


def test_a_model_that_can_never_fit_is_refused_at_the_start(smollm_folder):
    command = [
        sys.executable,
        "-m",
        "vinostream",
        "serve",
        "--port",
        "0",
        "--llm",
        smollm_folder,
        "--max-memory-gb",
        "0.2",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "and --max-memory-gb is 0.2" in done.stderr


def test_four_models_in_a_budget_for_two_give_every_answer():
    script = Path(__file__).resolve().parents[3] / "benchmarks" / "server_models.py"
    done = subprocess.run([sys.executable, script, "--seconds", "5"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
