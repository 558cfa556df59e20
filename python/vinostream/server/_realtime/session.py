"""Does what a client's events ask."""

import asyncio
import contextlib
import dataclasses
import math

from ..._conversation.budget import USUAL_RETENTION
from ..._conversation.conversation import Response
from ..._conversation.history import Item
from ..._streaming.slow_work import offload
from .._errors import ApiError
from .._events import Json
from .._models import Model
from .._service import Service
from . import client_events as asks
from .announcer import Announcer, Details
from .items import ClientItem, find, from_base64, to_wire
from .listener import Listener
from .outbox import Outbox
from .reading_aloud import text_to_read
from .settings import Retention, Settings

_UNANSWERED = 60  # seconds after which a call that has no output no longer counts as running
_ITEM_CHARACTERS = 32  # what even an empty one counts for


class Session:
    def __init__(self, service: Service, outbox: Outbox) -> None:
        self._service, self._send = service, outbox.send
        self.failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Of the recogniser, without which the session cannot go on."""
        self._announcer = Announcer(outbox, service, Settings(id=""), self._response_ended)
        self._conversation = self._announcer.conversation
        self._listener = Listener(service, self._conversation, self._fail)
        self._announcer.input_seconds = lambda: self._listener.seconds
        self._llm: Model | None = None
        self._tts: Model | None = None
        self._held: set[Model] = set()
        """Every model that it has had, since a response may outlast a change."""
        self._holding = contextlib.ExitStack()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._has_ended_response = asyncio.Event()

    async def open(self, model: str | None, intent: str | None, preset: Json) -> None:
        """`preset` comes with a client secret."""
        intent = "transcription" if preset.get("type") == "transcription" else intent
        await self._apply(Settings.at_start(self._service, model, intent).updated(preset))
        self._send("session.created", session=self._settings.describe())

    async def handle(self, event: asks.ClientEvent) -> None:
        items = self._conversation.items
        match event:
            case asks.UpdateSession():
                await self._apply(self._settings.updated(event.session))
                self._send("session.updated", session=self._settings.describe())
            case asks.AppendAudio():
                await self._listener.append(from_base64(event.audio))
            case asks.CommitAudio():
                await self._listener.commit()
            case asks.ClearAudio():
                self._listener.clear()
                self._send("input_audio_buffer.cleared")
            case asks.CreateItem():
                await self._create(event)
            case asks.RetrieveItem():
                self._send("conversation.item.retrieved", item=to_wire(find(items, event.item_id)))
            case asks.DeleteItem():
                self._delete(find(items, event.item_id))
            case asks.TruncateItem():
                self._truncate(find(items, event.item_id), event.audio_end_ms)
            case asks.CreateResponse():
                await self._respond(event.response or asks.ResponseRequest())
            case asks.CancelResponse():
                self._cancel(event.response_id)

    async def finish(self) -> None:
        """Sends the last text and the responses in progress, and starts no other."""
        self._conversation.answers_turns = self._conversation.can_be_interrupted = False
        await self._listener.finish()
        while self._conversation.responses:
            self._has_ended_response.clear()
            await self._has_ended_response.wait()

    def close(self) -> None:
        self._listener.clear()
        self._conversation.close()
        self._stop_idle_timer()
        self._holding.close()

    @property
    def _settings(self) -> Settings:
        return self._announcer.settings

    async def _apply(self, settings: Settings) -> None:
        """All of it, or nothing."""
        conversation = self._conversation
        answers = settings.type == "realtime"
        llm, tts = settings.models(self._service)
        if new := {model for model in (llm, tts) if model} - self._held:
            await self._service.models.hold(self._holding, *new, is_session=True)
            self._held |= new
        options = await offload(settings.reply_options, self._service, llm, tts) if answers else conversation.options
        await self._listener.configure(settings.audio.input, only_transcribes=not answers)

        self._announcer.settings, conversation.options = settings, options
        if answers and (llm, tts) != (self._llm, self._tts):
            self._llm, self._tts = llm, tts
            conversation.use(llm.pipeline if llm else None, tts.pipeline if tts else None)
        detection, truncation, budget = settings.audio.input.turn_detection, settings.truncation, conversation.budget
        conversation.answers_turns = answers and bool(llm and detection and detection.create_response)
        conversation.can_be_interrupted = bool(detection and detection.interrupt_response)
        if isinstance(truncation, Retention):
            budget.retention = truncation.retention_ratio
            budget.max_tokens = truncation.token_limits.post_instructions if truncation.token_limits else None
        else:
            budget.retention, budget.max_tokens = USUAL_RETENTION if truncation == "auto" else None, None

    async def _to_item(self, asked: ClientItem, earlier: list[Item]) -> Item:
        asked.check()
        seconds = 0.0
        for part in asked.content or ():
            if part.audio:
                part.transcript, length = await self._listener.transcribe(from_base64(part.audio))
                seconds += length
        item = asked.to_item(earlier)
        item.seconds += seconds
        return item

    def _check_size(self, items: list[Item], param: str) -> None:
        size = sum(len(item.text) + len(repr(item.call or "")) + _ITEM_CHARACTERS for item in items)
        self._service.check_prompt_size(size, param)

    async def _create(self, event: asks.CreateItem) -> None:
        item = await self._to_item(event.item, self._conversation.items)
        items = self._conversation.items
        if any(each.id == item.id for each in items):
            raise ApiError(400, f"the conversation has an item {item.id!r} already", param="item.id")
        self._check_size([item], "item")
        is_kept = self._settings.truncation == "disabled"
        self._check_size([item, *(each for each in items if is_kept or each.role == "system")], "the conversation")
        if (previous := event.previous_item_id) is None:
            items.append(item)
        else:
            items.insert(0 if previous == "root" else items.index(find(items, previous, "previous_item_id")) + 1, item)
        if item.role == "tool" and item.call:
            self._conversation.calls.finish(item.call)
        elif item.role == "user":
            self._conversation.calls.hear_request(item.text)
        self._announcer.added(item)
        self._conversation.drop_old_turns()

    def _stop_making(self, item: Item) -> None:
        if (response := self._conversation.response) and item in response.items:
            self._conversation.cancel(response, "client_cancelled")

    def _delete(self, item: Item) -> None:
        self._stop_making(item)
        self._conversation.items.remove(item)
        if item.call:
            self._conversation.calls.forget(item.call)
        self._announcer.dropped(item)

    def _truncate(self, item: Item, milliseconds: int) -> None:
        if item.role != "assistant" or not item.is_spoken:
            raise ApiError(400, "only the assistant's audio can be truncated", param="item_id")
        if milliseconds > (length := math.ceil(item.seconds * 1000)):
            message = f"the item's audio lasts {length} ms, which is less than {milliseconds} ms"
            raise ApiError(400, message, param="audio_end_ms", code="invalid_value")
        self._stop_making(item)
        self._conversation.yield_floor()  # the client has made up its own mind
        item.seconds = milliseconds / 1000
        self._conversation.cut(item, item.seconds)
        self._send("conversation.item.truncated", item_id=item.id, content_index=0, audio_end_ms=milliseconds)

    async def _respond(self, asked: asks.ResponseRequest) -> None:
        if self._settings.type == "transcription":
            raise ApiError(400, "a transcription session makes no responses", param="type")
        settings = self._settings.updated(
            {name: each for name, each in (asked.model_extra or {}).items() if each is not None}
        )
        options = await offload(settings.reply_options, self._service, self._llm, self._tts)
        context: list[Item] | None = None
        if asked.input is not None:
            context, history = [], self._conversation.items
            for each in asked.input:
                context.append(await self._to_item(each, [*context, *history]))
            self._check_size(context, "input")
        items = self._conversation.items if context is None else context
        if script := text_to_read(settings.instructions, items, is_given=context is not None):
            self._service.check_spoken_size(len(script), "the text to read")
            options = dataclasses.replace(options, script=script)
        elif self._llm is None:
            raise ApiError(404, "without --llm, a session can only read a text aloud", code="model_not_found")
        is_aside = asked.conversation == "none"
        if not is_aside and (active := self._conversation.response):
            message = f"the response {active.id} is in progress: cancel it, or wait for its response.done"
            raise ApiError(400, message, code="conversation_already_has_active_response")
        if len(self._conversation.responses) >= (limit := self._service.limits.max_choices):
            raise ApiError(429, f"a session can have {limit} responses in progress", code="queue_full")
        self._conversation.respond(Response(options, is_aside, Details(settings, asked.metadata)), context)

    def _cancel(self, id: str | None) -> None:
        named = next((each for each in self._conversation.responses if each.id == id), None)
        if (response := named if id else self._conversation.response) is None:
            raise ApiError(400, "no such response is in progress", code="response_cancel_not_active")
        self._conversation.cancel(response, "client_cancelled")

    def _response_ended(self, response: Response) -> None:
        self._has_ended_response.set()
        if response.is_aside:
            return
        for call in filter(None, (item.call for item in response.items)):
            asyncio.get_running_loop().call_later(_UNANSWERED, self._conversation.calls.forget, call)
        self._stop_idle_timer()
        detection, items = self._settings.audio.input.turn_detection, response.items
        if detection and detection.idle_timeout_ms and response.status == "completed" and items and not items[-1].call:
            wait = items[-1].seconds + detection.idle_timeout_ms / 1000
            arguments = items[-1], self._listener.seconds + items[-1].seconds
            self._idle_timer = asyncio.get_running_loop().call_later(wait, self._prompt_silent_user, *arguments)

    def _prompt_silent_user(self, reply: Item, silent_since: float) -> None:
        conversation, detection = self._conversation, self._settings.audio.input.turn_detection
        is_idle = conversation.items[-1:] == [reply] and not (conversation.turn or conversation.response)
        if is_idle and conversation.answers_turns and detection and detection.idle_timeout_ms:
            silence, now = Item("user", "...", is_spoken=True), self._listener.seconds
            times = {"audio_start_ms": round(min(silent_since, now) * 1000), "audio_end_ms": round(now * 1000)}
            self._send("input_audio_buffer.timeout_triggered", item_id=silence.id, **times)
            conversation.commit(silence)
            conversation.answer()

    def _stop_idle_timer(self) -> None:
        if self._idle_timer is not None:
            self._idle_timer.cancel()

    def _fail(self, error: Exception) -> None:
        if not self.failure.done():
            self.failure.set_result(error)
