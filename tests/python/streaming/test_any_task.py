"""`for` and `async for` are as exact for a task that makes no tokens as for a reply."""

import asyncio
import os
from pathlib import Path

import pytest
import vinostream as vs

MODULES = os.environ.get("VINOSTREAM_TEST_MODULES", Path(__file__).parents[3] / "build" / "tests" / "cpp")


@pytest.fixture(params=["reply", "count"])
def kind(request, monkeypatch):
    """Gives a function that starts a stream of 20 items, and one that gives a result's items, joined."""
    if request.param == "reply":
        with vs.LLMPipeline(request.getfixturevalue("babbler_folder")) as llm:
            yield lambda: llm.stream("x", max_new_tokens=20), lambda result: result.text
        return
    monkeypatch.syspath_prepend(MODULES)
    engine = pytest.importorskip("counting", reason="needs the C++ tests built: scripts/test does that").Engine()
    engine.start()

    def spell(number):
        return None if number is None else f"{number},"

    yield (
        lambda: vs.Stream(engine.stream(20), spell, lambda result: result),
        lambda result: "".join(map(spell, result.items)),
    )


@pytest.mark.parametrize("end", [None, "stop", "cancel"])
def test_async_for_ends_the_result_with_the_last_item(kind, end):
    start, joined = kind

    async def consume(stream):
        items = []
        async for item in stream:
            items.append(item)
            if end and len(items) == 5:
                getattr(stream, end)()
        return items

    whole, stream = list(start()), start()
    items = asyncio.run(consume(stream))
    assert len(whole) > 5 and items == whole[: 5 if end else None]
    assert (joined(stream.result()), stream.result().status.name) == ("".join(items), (end or "finished").upper())


def test_cancelling_a_task_ends_the_result_with_the_last_item(kind):
    start, joined = kind
    stream, items = start(), []

    async def consume():
        async for item in stream:
            items.append(item)
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    async def main():
        await asyncio.wait([asyncio.create_task(consume())])

    asyncio.run(main())
    assert (joined(stream.result()), stream.result().status) == (items[0], vs.GenerationStatus.CANCEL)
