"""Throws speech, noises, slow tools, failures and a close at a voice agent, in an order that a seed chooses."""

import asyncio
import itertools
import random
import re
import time

import numpy as np
import pytest
import vinostream as vs
from actors import START, Ears, Recorded, Script, _Items, hear, pause, stop
from babbler import wait_until

WORD = 0.25  # seconds


class Feed(asyncio.Queue):
    write = asyncio.Queue.put_nowait

    def close(self):
        self.put_nowait(None)


class Voice(Recorded):
    """Says each word of a `Feed` in one item."""

    def stream(self, feed, **options):
        return _Words(feed, super().stream(feed).outcome)


class _Words(_Items):
    async def __aiter__(self):
        for number, word in enumerate(re.findall(r" ?\S+", await self.parts.get() or "")):
            timed = vs.SpokenWord(number * WORD, (number + 1) * WORD, word.strip(), len(word) - len(word.strip()))
            yield vs.Speech(np.zeros(100, np.float32), round(100 / WORD), word, [timed], number * WORD)
            await asyncio.sleep(0.001)


class Whimsical(Script):
    """No word of its replies comes twice. It would repeat any call, as small models do."""

    def __init__(self, folder, seed):
        super().__init__(folder)
        self._random, self._numbers = random.Random(seed), itertools.count()

    def stream(self, messages, **options):
        words = " ".join(f"w{next(self._numbers)}" for _ in range(self._random.randint(1, 4)))
        call = vs.ToolCall(f"call_{next(self._numbers)}", "book", {"table": self._random.randint(1, 2)})
        calls = [] if options.get("tool_choice") == "none" else [call, call, (words, call)]
        self.replies = [self._random.choice([words, words, RuntimeError("broken"), *calls])]
        return super().stream(messages, **options)


class Listener:
    """Plays a part of each reply, and keeps the words that it has played."""

    def __init__(self, agent, seed):
        self._agent, self._random = agent, random.Random(seed)
        self.calls, self.turns, self.replies, self.errors = [], [], [], []

    def listen(self, seconds):
        """On the agent's thread, so that no report is on its way when the voice is stopped."""
        for _ in range(1 + round(seconds / 0.002)):
            time.sleep(min(seconds, 0.002))
            self._agent._runner.call(self._read)

    def _read(self):
        while self._agent._runner.events._waiting:
            try:
                self._take(next(self._agent))
            except Exception as error:
                self.errors.append(str(error))

    def _take(self, event):
        if event.type == "reply_started":
            self.replies.append(([], self._random.randint(0, 6)))
        elif event.type == "audio":
            words, patience = self.replies[-1]
            if len(words) < patience:
                words.append(event.text.strip())
                self._agent.played(len(words) * WORD)
        elif event.type == "tool_call":
            self.calls.append(event.tool_call)
        elif event.type == "turn":
            self.turns.append(event.text)


@pytest.mark.parametrize("seed", range(40))
def test_no_call_runs_twice_no_result_is_lost_and_the_history_is_what_was_heard(babbler_folder, seed, monkeypatch):
    monkeypatch.setattr("vinostream._conversation.spoken_turn.HOLD_AFTER", 0.004)
    monkeypatch.setattr("vinostream._conversation.reply.TextFeed", Feed)
    seeded, running, results, overlaps, numbers = random.Random(seed), [], [], [], itertools.count()
    durations = [seeded.choice([0, 0.005, 0.03]) for _ in range(200)]

    def book(table: int) -> str:
        overlaps.extend(running)
        running.append(table)
        time.sleep(durations[number := next(numbers)])
        running.remove(table)
        results.append(f"result {number}.")
        if number % 3 == 2:
            raise OSError(f"result {number}.")
        return f"result {number}."

    options = {"tools": [book], "tool_timeout": 0.02, "holding_phrase": "Wait", "max_history_tokens": None}
    agent, typed = vs.VoiceAgent(Ears(), Whimsical(babbler_folder, seed), Voice([]), **options), []
    agent.played(0)
    listener = Listener(agent, seed)
    for step in range(30):
        action = seeded.choice(["speak", "speak", "type", "", "Okay.", "wait"])
        if action == "type":
            agent.send(f"u{step} typed.")
            typed.append(f"u{step} typed.")
        elif action != "wait":
            text = f"u{step} spoken." if action == "speak" else action
            for event in START, pause(text), stop(text):
                hear(agent, event)
                listener.listen(seeded.choice([0, 0.001, 0.004]))
        listener.listen(seeded.choice([0, 0.002, 0.02]))
    agent.close()
    listener.listen(0)

    def text_of(role):
        return " ".join(message["content"] for message in agent.history if message["role"] == role)

    wait_until(lambda: len(results) == len(listener.calls) and all(result in text_of("tool") for result in results))
    assert set(listener.errors) <= {"broken"} and not overlaps
    assert len({call.id for call in listener.calls}) == len(listener.calls)
    assert sorted(text_of("user").split()) == sorted(" ".join(typed + listener.turns).split())
    assert text_of("assistant").split() == [word for words, _ in listener.replies for word in words]
    answered = {message["tool_call_id"] for message in agent.history if message["role"] == "tool"}
    assert answered == {call.id for call in listener.calls} and "still running" not in text_of("tool")
