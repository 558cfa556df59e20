"""Tells the client what happens in the conversation."""

import base64
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from ... import LiveEvent, Speech
from ..._conversation.conversation import Conversation, Observer, Response
from ..._conversation.history import Item, new_id
from ..._voice.encoding import Encoder
from .._errors import ApiError
from .._events import Json
from .._service import Service
from .items import arguments_of, to_wire
from .outbox import Outbox
from .settings import Settings, TurnDetection


@dataclasses.dataclass
class Details:
    """Of one response."""

    settings: Settings
    metadata: dict[str, str] | None = None
    encoder: Encoder | None = None


class Announcer(Observer):
    def __init__(
        self, outbox: Outbox, service: Service, settings: Settings, on_end: Callable[[Response], None]
    ) -> None:
        self.settings = settings
        self.conversation = Conversation(None, None, self)
        self._send, self._service, self._on_end = outbox.send, service, on_end
        self._conversation_id = new_id("conv")
        self._onset = 0.0
        self.input_seconds: Callable[[], float] = float
        self._playing: tuple[Item, float, float] | None = None
        """The last spoken item, and when its sound began to leave: by our clock, and in the client's audio."""

    def positions(self, onset: LiveEvent) -> list[tuple[Item, float]]:
        """A client is taken to play sound as soon as it has it."""
        if self._playing is None or self._playing[0] not in self.conversation.items:
            return []
        item, sent, sent_in_audio = self._playing
        return [(item, max(time.monotonic() - sent, onset.start - sent_in_audio))]

    def speech_started(self, item: Item, event: LiveEvent) -> None:
        detection = self.settings.audio.input.turn_detection or TurnDetection()
        self._onset = event.start
        start = max(0, round(event.start * 1000) - detection.prefix_padding_ms)
        self._send("input_audio_buffer.speech_started", audio_start_ms=start, item_id=item.id)

    def transcribed(self, item: Item, new_text: str, tentative: str) -> None:
        if new_text and self.settings.audio.input.transcription:
            self._transcription("delta", item, delta=new_text)

    def speech_stopped(self, item: Item, event: LiveEvent) -> None:
        detection = self.settings.audio.input.turn_detection or TurnDetection()
        end = max(event.end, self._onset) + detection.pauses[0]
        item.seconds = end - self._onset
        self._send("input_audio_buffer.speech_stopped", audio_end_ms=round(end * 1000), item_id=item.id)

    def committed(self, item: Item) -> None:
        self._send("input_audio_buffer.committed", item_id=item.id, previous_item_id=self._previous(item))
        self.added(item)

    def added(self, item: Item) -> None:
        """For an item that is whole from the start."""
        self._in_history("added", item)
        self._in_history("done", item)
        if item.role == "user" and item.is_spoken and self.settings.audio.input.transcription:
            usage = {"type": "duration", "seconds": round(item.seconds, 3)}
            self._transcription("completed", item, transcript=item.text, usage=usage)

    def dropped(self, item: Item) -> None:
        self._send("conversation.item.deleted", item_id=item.id)

    def response_started(self, response: Response) -> None:
        response.details = response.details or Details(self.settings)
        self._send("response.created", response=self._describe(response))

    def item_started(self, response: Response, item: Item) -> None:
        self._in_output("added", response, item)
        if not response.is_aside:
            self._in_history("added", item)
            if item.is_spoken:
                self._playing = item, time.monotonic(), self.input_seconds()
        if not item.call:
            self._in_part("content_part.added", response, item, part=_part(item))

    def said(self, response: Response, item: Item, piece: str | Speech) -> None:
        if isinstance(piece, str):
            self._in_part("output_text.delta", response, item, delta=piece)
            return
        details: Details = response.details
        details.encoder = details.encoder or Encoder(details.settings.audio.output.format.name, piece.sample_rate)
        self._sound(response, item, details.encoder.encode(piece.samples))
        if piece.text:
            self._in_part("output_audio_transcript.delta", response, item, delta=piece.text)

    def item_ended(self, response: Response, item: Item) -> None:
        if call := item.call:
            place = {"response_id": response.id, "item_id": item.id, "output_index": response.items.index(item)}
            arguments, kind = arguments_of(call), "response.function_call_arguments"
            self._send(f"{kind}.delta", **place, call_id=call.id, delta=arguments)
            self._send(f"{kind}.done", **place, call_id=call.id, name=call.name, arguments=arguments)
        else:
            if item.is_spoken:
                rest = response.details.encoder.finish()
                self._sound(response, item, b"" if response.status == "cancelled" else rest)
                self._in_part("output_audio.done", response, item)
                self._in_part("output_audio_transcript.done", response, item, transcript=item.text)
            else:
                self._in_part("output_text.done", response, item, text=item.text)
            self._in_part("content_part.done", response, item, part=_part(item))
        if not response.is_aside:
            self._in_history("done", item)
        self._in_output("done", response, item)

    def response_ended(self, response: Response) -> None:
        details: Json | None = None
        if error := response.error:
            failure = ApiError(400, str(error)) if isinstance(error, ValueError) else ApiError.of(error)
            details = {"type": "failed", "error": failure.body()["error"]}
        elif response.reason:
            details = {"type": response.status, "reason": response.reason}
        ending = {"status_details": details, "usage": self._account(response)}
        self._send("response.done", response=self._describe(response) | ending)
        self._on_end(response)

    def _describe(self, response: Response) -> Json:
        settings: Settings = response.details.settings
        return {
            "id": response.id,
            "object": "realtime.response",
            "status": response.status,
            "status_details": None,
            "output": [to_wire(item) for item in response.items],
            "conversation_id": None if response.is_aside else self._conversation_id,
            "output_modalities": settings.output_modalities,
            "max_output_tokens": settings.max_output_tokens,
            "audio": {"output": settings.audio.output.model_dump(exclude={"speed"}, exclude_none=True)},
            "metadata": response.details.metadata,
            "usage": None,
        }

    def _account(self, response: Response) -> Json:
        """Adds the response to the metrics, and gives its usage. One that did not end by itself counts as nothing."""
        read = made = cached = 0
        if response.result is not None:
            counts = response.result.perf_metrics
            read, made, cached = counts.num_input_tokens, len(response.result.tokens), counts.num_cached_tokens
        self._service.metrics.prompt_tokens.inc(read)
        self._service.metrics.generated_tokens.inc(made)
        return {
            "input_tokens": read,
            "output_tokens": made,
            "total_tokens": read + made,
            "input_token_details": {"text_tokens": read, "audio_tokens": 0, "cached_tokens": cached},
            "output_token_details": {"text_tokens": made, "audio_tokens": 0},
        }

    def _previous(self, item: Item) -> str | None:
        items = self.conversation.items
        return items[at - 1].id if item in items and (at := items.index(item)) else None

    def _sound(self, response: Response, item: Item, data: bytes) -> None:
        if data:
            self._in_part("output_audio.delta", response, item, delta=base64.b64encode(data).decode())

    def _transcription(self, step: str, item: Item, **fields: Any) -> None:
        self._send(f"conversation.item.input_audio_transcription.{step}", item_id=item.id, content_index=0, **fields)

    def _in_history(self, step: str, item: Item) -> None:
        self._send(f"conversation.item.{step}", previous_item_id=self._previous(item), item=to_wire(item))

    def _in_output(self, step: str, response: Response, item: Item) -> None:
        index = response.items.index(item)
        self._send(f"response.output_item.{step}", response_id=response.id, output_index=index, item=to_wire(item))

    def _in_part(self, kind: str, response: Response, item: Item, **fields: Any) -> None:
        """A response's message is its first item, and has one part."""
        place = {"response_id": response.id, "item_id": item.id, "output_index": 0, "content_index": 0}
        self._send(f"response.{kind}", **place, **fields)


def _part(item: Item) -> Json:
    return {"type": "audio", "transcript": item.text} if item.is_spoken else {"type": "text", "text": item.text}
