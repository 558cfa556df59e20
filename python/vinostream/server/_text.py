"""Chat and plain completions."""

import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from .. import GenerationHandle, GenerationOutput, GenerationResult, GenerationStatus, VLMPipeline, _core
from .._streaming.slow_work import offload, paced
from .._text.llm import ChatPipeline
from ._errors import ApiError, checking_input, unsupported
from ._events import EventStream, Json
from ._served import Served
from ._service import Cleanup, Service, TheService
from ._text_formats import ChatFormat, CompletionFormat, Format
from ._text_requests import ChatRequest, CompletionRequest, Message, TextRequest
from ._truncation import truncated

router = APIRouter()

_REPLY_ROOM = 512  # tokens that truncation leaves


@router.post("/v1/chat/completions")
async def chat(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), ChatRequest.model_validate)
    reply = await submit_chat(service, asked, cleanup)
    return await reply.respond(ChatFormat(reply.model.pipeline.get_tokenizer(), asked.alternatives()))


async def submit_chat(
    service: Service, asked: ChatRequest, cleanup: AsyncExitStack, truncates: bool = False
) -> "Reply":
    """With `truncates`, the request loses the messages that the context has no room for."""
    model = service.text_model(asked.model)
    await service.models.hold(cleanup, model)
    reply = Reply(service, model, asked)
    if truncates:
        service.check_prompt_size(sum(await offload(paced, map(Message.characters, asked.messages))), "messages")
        with checking_input(asked.field_names()):
            asked.messages = await offload(truncated, asked.messages, reply.has_room_after)
    # Each message takes a token at least, and thousands take half a second to render.
    if (count := len(asked.messages)) > (context := model.pipeline.describe()["context_length"]):
        message = f"the request has {count} messages, and the model's context holds {context} tokens"
        raise ApiError(400, message, param="messages", code="context_length_exceeded")
    await reply.submit(lambda: _chat_prompt(service, model, asked), cleanup)
    return reply


def _chat_prompt(service: Service, model: Served[ChatPipeline], asked: ChatRequest) -> tuple[list[Any], dict[str, Any]]:
    service.check_prompt_size(sum(paced(map(Message.characters, asked.messages))), "messages")
    keywords: dict[str, Any] = {}
    if pictures := asked.pictures():
        if not isinstance(model.pipeline, VLMPipeline):
            raise unsupported("image_url", f"{model.name} reads no pictures")
        if len(pictures) > (limit := service.limits.max_pictures):
            message = f"the request has {len(pictures)} pictures, and the limit is {limit}"
            raise ApiError(400, message, param="messages")
        keywords["images"] = pictures
    return [paced(map(Message.for_template, asked.messages))], keywords


@router.post("/v1/completions")
async def complete(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), CompletionRequest.model_validate)
    model = service.text_model(asked.model)
    await service.models.hold(cleanup, model)
    prompts, tokenizer = asked.prompts(), model.pipeline.get_tokenizer()
    service.check_prompt_size(sum(map(len, prompts)), "prompt")
    reply = Reply(service, model, asked)
    keywords = {"apply_chat_template": bool((asked.model_extra or {}).get("apply_chat_template"))}
    await reply.submit(lambda: (prompts, keywords), cleanup)
    echoes = [(each if isinstance(each, str) else tokenizer.decode(each)) if asked.echo else "" for each in prompts]
    by_choice = [echo for echo in echoes for _ in range(asked.n or 1)]
    return await reply.respond(CompletionFormat(tokenizer, asked.alternatives(), by_choice))


class Reply:
    """The choices of one HTTP request. They are numbered prompt by prompt, across its requests to the engine."""

    def __init__(self, service: Service, model: Served[ChatPipeline], asked: TextRequest) -> None:
        self._service, self.model, self._asked = service, model, asked
        self.handles: list[GenerationHandle[GenerationResult]] = []
        self._field_names = asked.field_names()
        with checking_input(self._field_names):
            config = asked.generation_config(model.pipeline.get_generation_config(), model.hints)
            # The library refuses several greedy sequences, which would be alike. OpenAI gives them.
            n, can_differ = asked.n or 1, config.do_sample or config.num_beams > 1
            self._copies, self._sequences = (1, n) if can_differ else (n, 1)
            self._config = config.replace(num_return_sequences=self._sequences)

    def has_room_after(self, messages: list[Message]) -> bool:
        pipeline, texts = self.model.pipeline, [each.for_template() | {"content": each.text()} for each in messages]
        room = min(self._config.max_new_tokens or _REPLY_ROOM, pipeline._context_size() // 4)
        return len(pipeline._prompts.encode(texts, self._config)) + room <= pipeline._context_size()

    async def submit(self, prepare: Callable[[], tuple[list[Any], dict[str, Any]]], cleanup: AsyncExitStack) -> None:
        """`prepare` gives the prompts and their keywords. Like rendering and tokenising, it runs off the event loop."""

        def submit_all() -> list[GenerationHandle[GenerationResult]]:
            prompts, keywords = prepare()
            self._service.check_choices(len(prompts) * max(self._asked.n or 1, self._config.num_beams), "n")
            keywords["do_sample"] = self._config.do_sample  # or an unused top_p would put a warning in the log
            handles = []
            for prompt in (prompt for prompt in prompts for _ in range(self._copies)):
                _core.check_interrupt()
                handles.append(self.model.pipeline.submit(prompt, self._config, **keywords))
                if handles[-1].get_status() == GenerationStatus.IGNORED:
                    break
            return handles

        with checking_input(self._field_names):
            self.handles = await offload(submit_all)
        for handle in self.handles:
            cleanup.callback(handle.cancel)
        if self.handles[-1].get_status() == GenerationStatus.IGNORED:
            await self.result(self.handles[-1])

    async def respond(self, form: Format) -> Response:
        head = {"id": f"{form.id_prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": self.model.name}
        if self._asked.stream:
            return EventStream(self._chunks(form, head | {"object": form.chunk_object}), last_line="[DONE]")
        results = [await self.result(handle) for handle in self.handles]
        outputs = [output for result in results for output in result.sequences]
        making = (form.whole(*each) for each in enumerate(outputs))
        choices = list(making) if self._asked.alternatives() is None else await offload(paced, making)
        return JSONResponse(head | {"object": form.whole_object, "choices": choices, "usage": self.account(results)})

    async def _chunks(self, form: Format, head: Json) -> AsyncIterator[Json]:
        wants_usage = self._asked.stream_options and self._asked.stream_options.include_usage
        head = head | {"usage": None} if wants_usage else head
        results = []
        # One handle after the other: the later ones run meanwhile, and keep what they make until it is read.
        for number, handle in enumerate(self.handles):
            first = number * self._sequences
            for index in range(first, first + self._sequences):
                if opening := form.opening(index):
                    yield head | {"choices": [opening]}
            async for output in self.outputs(handle):
                if piece := form.piece(first + output.index, output):
                    yield head | {"choices": [piece]}
            results.append(await self.result(handle))
            for index, output in enumerate(results[-1].sequences, first):
                yield head | {"choices": [form.closing(index, output)]}
        usage = self.account(results)
        if wants_usage:
            yield head | {"choices": [], "usage": usage}

    @staticmethod
    async def outputs(handle: GenerationHandle[GenerationResult]) -> AsyncIterator[GenerationOutput]:
        with checking_input({}):
            async for outputs in handle:
                for output in outputs:
                    yield output

    @staticmethod
    async def result(handle: GenerationHandle[GenerationResult]) -> GenerationResult:
        try:
            return await handle
        except ValueError as error:  # or the request's grammar is too complex to follow
            is_too_long = handle.get_status() == GenerationStatus.IGNORED
            raise ApiError(400, str(error), code="context_length_exceeded" if is_too_long else None) from None

    def account(self, results: list[GenerationResult]) -> Json:
        """Adds the finished request to the metrics, and gives its usage."""
        prompts = [result.perf_metrics for result in results[:: self._copies]]
        read = sum(prompt.num_input_tokens for prompt in prompts)
        outputs = [output for result in results for output in result.sequences]
        made = sum(len(output.tokens) for output in outputs)
        metrics = self._service.metrics
        metrics.prompt_tokens.inc(read)
        metrics.generated_tokens.inc(made)
        metrics.first_token.observe(prompts[0].ttft / 1000)
        return {
            "prompt_tokens": read,
            "completion_tokens": made,
            "total_tokens": read + made,
            "prompt_tokens_details": {"cached_tokens": sum(prompt.num_cached_tokens for prompt in prompts)},
            "completion_tokens_details": {"reasoning_tokens": sum(output.num_reasoning_tokens for output in outputs)},
        }
