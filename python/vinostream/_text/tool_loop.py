"""The loop of a turn with tools: a reply, the results of its calls, the next reply, and so on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from .._streaming.results import ToolCall


class Turn(Protocol):
    async def reply(self, tool_choice: str | None) -> Sequence[ToolCall]:
        """Waits for the model's next reply, and gives those of its calls that are ours to run.

        `None` stands for the first, which has the caller's own options.
        """

    async def answer(self, calls: Sequence[ToolCall]) -> bool:
        """Runs the calls, adds their results to the history, and says whether the turn goes on."""


async def run_tool_loop(turn: Turn, max_rounds: int) -> None:
    """After `max_rounds` replies with calls, the model must use words."""
    calls = await turn.reply(None)
    for rounds in range(1, max_rounds + 1):
        if not calls or not await turn.answer(calls):
            return
        calls = await turn.reply("auto" if rounds < max_rounds else "none")
