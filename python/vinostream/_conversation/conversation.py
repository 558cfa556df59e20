"""Turn-taking: when a reply starts, when it stops, and what the history keeps of it. All of it runs on one loop."""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._core import Error, GenerationFinishReason
from .._streaming.slow_work import offload
from .backchannel import Overlap
from .budget import Budget
from .calls import Calls
from .history import Item, Message, new_id, to_messages
from .judge import end_probability
from .reply import Reply, ReplyOptions

if TYPE_CHECKING:
    from .._speech.live import LiveEvent
    from .._streaming.results import GenerationResult, ToolCall
    from .._text.llm import ChatPipeline
    from .._voice.pipeline import Text2SpeechPipeline
    from .._voice.speech import Speech

_SHORT_PAUSE = 0.1  # the seconds of silence after which a reply is drafted
_QUESTION_ROOM = 64  # tokens


@dataclass(eq=False)
class Response:
    """A reply that has been let out."""

    options: ReplyOptions
    is_aside: bool = False
    """Whether its items stay out of the history."""
    details: Any = None
    """For the observer."""
    before: Item | None = None
    """Where its items go in the history, if not at the end."""
    news: list[ToolCall] = field(default_factory=list)
    """The calls whose results it is the first to have."""
    id: str = field(default_factory=lambda: new_id("resp"))
    items: list[Item] = field(default_factory=list)
    status: str = "in_progress"
    reason: str | None = None
    result: GenerationResult | None = None
    error: Exception | None = None


class Observer:
    """Hears of all that happens, in order."""

    stops_at_once = False
    """Whether it silences the voice at `overlap_started`. Otherwise that plays on until `speech_started`."""

    def positions(self, onset: LiveEvent) -> list[tuple[Item, float]]:
        """The spoken items of the last reply, each with the seconds of it that had been heard when a sound began."""
        return []

    def overlap_started(self) -> None: ...
    def overlap_passed(self) -> None: ...
    def speech_started(self, item: Item, event: LiveEvent) -> None: ...
    def transcribed(self, item: Item, new_text: str, tentative: str) -> None: ...
    def speech_stopped(self, item: Item, event: LiveEvent) -> None: ...
    def committed(self, item: Item) -> None: ...
    def response_started(self, response: Response) -> None: ...
    def item_started(self, response: Response, item: Item) -> None: ...
    def said(self, response: Response, item: Item, piece: str | Speech) -> None: ...
    def item_ended(self, response: Response, item: Item) -> None: ...
    def response_ended(self, response: Response) -> None: ...
    def dropped(self, item: Item) -> None: ...


class Conversation:
    """A reply is drafted in the pause that may end a turn, and let out only if the turn does end with that text."""

    def __init__(self, llm: ChatPipeline | None, tts: Text2SpeechPipeline | None, observer: Observer) -> None:
        self._llm, self._tts, self._observer = llm, tts, observer
        self.items: list[Item] = []
        self.options = ReplyOptions()
        self.answers_turns = self.can_be_interrupted = True
        self.budget, self.calls = Budget(llm), Calls()
        self.responses: dict[Response, tuple[Reply, asyncio.Task[None]]] = {}
        self.turn: Item | None = None
        """What the user is saying."""
        self._draft: Reply | None = None
        self._owes_answer = self._is_interrupted = False
        self._overlap: Overlap | None = None
        """Set while it is not known whether `turn` is more than a noise or a listener's word."""
        self._has_floor = asyncio.Event()
        self._has_floor.set()
        self._prefilling: asyncio.Task[None] | None = None

    def use(self, llm: ChatPipeline | None, tts: Text2SpeechPipeline | None) -> None:
        """Changes the models for the responses to come."""
        self._llm, self._tts, self.budget = llm, tts, Budget(llm)
        self._drop_draft()

    @property
    def response(self) -> Response | None:
        """The one in progress that writes to the history."""
        return next((response for response in self.responses if not response.is_aside), None)

    def messages(self) -> list[Message]:
        return to_messages(self.options.system, self.items)

    def live_options(self, pause: float, max_pause: float) -> dict[str, Any]:
        """For the recogniser whose events it hears."""
        pauses = {"short_pause": _SHORT_PAUSE, "end_of_turn_pause": pause, "max_turn_pause": max_pause}
        return pauses | {"turn_judge": self._judge_turn, "one_speaker": True}

    def _judge_turn(self, text: str) -> float | None:
        """It only reads the conversation, since it runs on another thread."""
        if (overlap := self._overlap) and not overlap.takes_floor(text, is_whole=True):
            return 1  # the reply is waiting
        messages = to_messages(self.options.system, [*self.items, Item("user", text.lstrip())])
        return end_probability(self._llm, messages, self.options.text) if self._llm and text.strip() else None

    def hear(self, event: LiveEvent) -> None:
        """Lets the recogniser's events start and end the turns."""
        turn = self.turn or self._start_turn(event)
        if overlap := self._overlap:
            text = turn.said + event.stable + event.tentative
            if not overlap.takes_floor(text, is_whole=event.paused or event.speech_stopped):
                turn.said = (turn.said + event.stable).lstrip()
                if event.speech_stopped:
                    self._go_on(overlap)
                return
            self.yield_floor()
        self.note(event)
        if event.speech_stopped:
            self._observer.speech_stopped(turn, event)
            self._commit(turn)
            self._owes_answer |= bool(turn.said)
            self._answer_if_owed()
        self._draft_for((turn.said + event.tentative).lstrip() if event.paused else "")

    def yield_floor(self) -> None:
        """Takes an overlap for an interruption."""
        if (overlap := self._overlap) and (turn := self.turn):
            self._overlap, self._is_interrupted = None, True
            self._open_turn(turn, overlap.onset)
            if turn.said:
                self._observer.transcribed(turn, turn.said, "")

    def note(self, event: LiveEvent) -> None:
        """Adds an event's text to the turn, which stays open until `commit`."""
        turn = self.turn = self.turn or Item("user", is_spoken=True)
        new_text = event.stable if turn.said else event.stable.lstrip()
        turn.said += new_text
        self._observer.transcribed(turn, new_text, event.tentative if turn.said else event.tentative.lstrip())

    def commit(self, turn: Item | None = None) -> None:
        """Ends the turn, and leaves it to the caller to ask for a response."""
        self.yield_floor()
        self._commit(turn or self.turn or Item("user", is_spoken=True))
        self.forget_turn()

    def forget_turn(self) -> None:
        self.turn, self._overlap, self._owes_answer = None, None, False
        self._has_floor.set()
        self._drop_draft()

    def answer(self) -> None:
        """Responds as soon as nobody is speaking."""
        self._owes_answer = True
        self._answer_if_owed()

    def respond(self, response: Response, context: list[Item] | None = None) -> None:
        """`context` stands in for the history."""
        if context is None:
            self.drop_old_turns(response.options)
        messages = to_messages(response.options.system, self.items if context is None else context)
        if self._draft and (self._draft.messages, self._draft.options) == (messages, response.options):
            reply, self._draft = self._draft, None
        else:
            reply = Reply(self._llm, self._tts, messages or [{"role": "user", "content": ""}], response.options)
        if not response.is_aside and response.options.script is None:
            self._owes_answer, response.news = False, list(self.calls.untold)
        self.responses[response] = reply, asyncio.ensure_future(self._deliver(response, reply))
        self._observer.response_started(response)

    def cancel(self, response: Response, reason: str) -> None:
        self.responses[response][1].cancel()
        self._end(response, "cancelled", reason)

    def interrupt(self) -> None:
        if response := self.response:
            self._owes_answer = True  # if the sound turns out to have no words, the reply goes on
            self.cancel(response, "turn_detected")

    def cut(self, item: Item, seconds: float) -> bool:
        """Keeps what was heard of a spoken item, and says whether a word is lost."""
        if is_cut := item.cut(seconds):
            item.status = "incomplete"
            self._owes_answer |= self.turn is not None and self._overlap is None
        return is_cut

    def prefill(self) -> None:
        """Brings the history into the prefix cache while there is time, so that a reply computes only its question."""

        async def run(llm: ChatPipeline, messages: list[Message], options: Mapping[str, Any]) -> None:
            with contextlib.suppress(ValueError, Error):  # the reply will fail alike, and report it
                await (await offload(llm.submit, messages, **options))

        if self._llm is not None and self.answers_turns and (self._prefilling is None or self._prefilling.done()):
            messages = to_messages(self.options.system, [*self.items, Item("user", ".")])
            options = self.options.with_text(max_new_tokens=1, min_new_tokens=0).text
            self._prefilling = asyncio.ensure_future(run(self._llm, messages, options))

    def drop_old_turns(self, options: ReplyOptions | None = None, spare: int = 0) -> bool:
        if old := self.budget.excess(self.items, options or self.options, spare):
            gone = set(old)
            self.items = [item for item in self.items if item not in gone]
        for item in old:
            self._observer.dropped(item)
        return bool(old)

    def close(self) -> None:
        self.answers_turns = False
        self.forget_turn()
        for response in list(self.responses):
            self.cancel(response, "client_cancelled")
        if self._prefilling is not None:
            self._prefilling.cancel()

    def _start_turn(self, event: LiveEvent) -> Item:
        turn = self.turn = Item("user", is_spoken=True)
        heard = self._observer.positions(event)
        has_floor = self.response or self.calls.running or any(item.has_words_after(at) for item, at in heard)
        if self.can_be_interrupted and has_floor:
            self._overlap = Overlap(event, any(item.has_just_asked(at) for item, at in heard[-1:]))
            self._has_floor.clear()
            self._observer.overlap_started()
        else:
            self._open_turn(turn, event)
        return turn

    def _open_turn(self, turn: Item, onset: LiveEvent) -> None:
        self._observer.speech_started(turn, onset)
        if self.can_be_interrupted:
            self.interrupt()
        self._has_floor.set()
        self.prefill()

    def _go_on(self, overlap: Overlap) -> None:
        if self._observer.stops_at_once:
            for item, _ in self._observer.positions(overlap.onset):
                item.cut(math.inf)
                item.status = "in_progress" if self.response and item in self.response.items else "completed"
        self.turn = self._overlap = None
        self._observer.overlap_passed()
        self._has_floor.set()
        self._answer_if_owed()

    def _commit(self, turn: Item) -> None:
        if not self._is_interrupted:  # or the user may not have heard how a call went
            self.calls.hear_request(turn.said)
        self.turn, self._is_interrupted = None, False
        self.items.append(turn)
        self._observer.committed(turn)
        self.drop_old_turns()

    def _draft_for(self, question: str) -> None:
        if not question or self._llm is None or not self.answers_turns or self.response:
            self._drop_draft()
            return
        messages = to_messages(self.options.system, [*self.items, Item("user", question)])
        if self._draft is None or self._draft.messages != messages:
            self._drop_draft()
            self._draft = Reply(self._llm, self._tts, messages, self.options)

    def _drop_draft(self) -> None:
        if self._draft is not None:
            self._draft.cancel()
            self._draft = None

    def _answer_if_owed(self) -> None:
        if self.turn or self.response or not self._owes_answer:
            return
        self._owes_answer = False
        if self.answers_turns and (messages := self.messages()):
            options = self.options
            if messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]:
                last = next(item for item in reversed(self.items) if item.role == "assistant" and item.text.strip())
                if last.status != "incomplete":  # it began while the user spoke, and so has answered them
                    return
                options = options.with_text(continue_final_message=True)
            self.respond(Response(options))

    async def _deliver(self, response: Response, reply: Reply) -> None:
        try:
            calls = await self._read(response, reply)
            if response.result and response.result.tool_calls and not calls and not response.items:
                # All that it did was to repeat a call, so it is asked for words.
                reply = Reply(self._llm, self._tts, reply.messages, reply.options.with_text(tool_choice="none"))
                self.responses[response] = reply, self.responses[response][1]
                calls = await self._read(response, reply)
        except Exception as error:
            await self._has_floor.wait()
            response.error = error
            self._end(response, "failed")
            return
        for call in calls:
            self._start(response, Item("assistant", call=call))
        if response.result and response.result.finish_reason is GenerationFinishReason.LENGTH:
            self._end(response, "incomplete", "max_output_tokens")
        else:
            self._end(response, "completed")

    async def _read(self, response: Response, reply: Reply) -> list[ToolCall]:
        """Gives the calls to make. None is made while the user may be saying "no"."""
        continues = response.options.text.get("continue_final_message", False)
        async for piece in reply:
            while self._observer.stops_at_once and self._overlap:
                await self._has_floor.wait()
            if not response.items:
                self._start(response, Item("assistant", is_spoken=not isinstance(piece, str), continues=continues))
            item = response.items[0]
            if isinstance(piece, str):
                item.said += piece
            else:
                item.add_speech(piece)
            self._observer.said(response, item, piece)
        response.result = await reply.result()
        calls = response.result.tool_calls if response.result else []
        while (calls or self._observer.stops_at_once) and self._overlap:
            await self._has_floor.wait()
        return calls if response.is_aside or response.options.may_repeat_calls else self.calls.admit(calls)

    def _start(self, response: Response, item: Item) -> None:
        self._end_item(response, "completed")
        item.status = "in_progress"
        response.items.append(item)
        if not response.is_aside:
            self.items.insert(
                self.items.index(response.before) if response.before in self.items else len(self.items), item
            )
        self._observer.item_started(response, item)

    def _end_item(self, response: Response, status: str) -> None:
        if response.items:
            response.items[-1].status = status
            self._observer.item_ended(response, response.items[-1])

    def _end(self, response: Response, status: str, reason: str | None = None) -> None:
        self.responses.pop(response)[0].cancel()
        response.status, response.reason = status, reason
        self._end_item(response, "completed" if status == "completed" else "incomplete")
        if status != "cancelled":
            self.calls.tell(response.news)
        self._observer.response_ended(response)
        if status != "cancelled" and not response.is_aside:
            if self.drop_old_turns(spare=_QUESTION_ROOM):  # now, while the voice is playing and the cores are idle
                self.prefill()
            self._answer_if_owed()
