"""Chat and plain completions."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from .. import GenerationHandle, GenerationResult, GenerationStatus, VLMPipeline
from .._text.llm import ChatPipeline
from ._errors import ApiError, checking_input, unsupported
from ._events import EventStream, Json
from ._service import Cleanup, Loaded, Service, TheService
from ._text_formats import ChatFormat, CompletionFormat, Format
from ._text_requests import ChatRequest, CompletionRequest, TextRequest

router = APIRouter()


@router.post("/v1/chat/completions")
async def chat(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    async with service.json_bodies.parsed(await request.body()) as fields:
        asked = ChatRequest.model_validate(fields)
        reply = await submit_chat(service, asked, cleanup)
    return await reply.respond(ChatFormat(reply.model.pipeline.get_tokenizer(), asked.alternatives()))


async def submit_chat(service: Service, asked: ChatRequest, cleanup: AsyncExitStack) -> "Reply":
    model = service.text_model(asked.model)
    service.check_prompt_size(asked.characters(), "messages")
    # Each message takes a token at least, and thousands take half a second to render.
    if (count := len(asked.messages)) > (context := model.pipeline.describe()["context_length"]):
        message = f"the request has {count} messages, and the model's context holds {context} tokens"
        raise ApiError(400, message, param="messages", code="context_length_exceeded")
    messages = [message.for_template() for message in asked.messages]
    keywords: dict[str, Any] = {}
    if pictures := asked.pictures():
        if not isinstance(model.pipeline, VLMPipeline):
            raise unsupported("image_url", f"{model.name} reads no pictures")
        if len(pictures) > (limit := service.limits.max_pictures):
            message = f"the request has {len(pictures)} pictures, and the limit is {limit}"
            raise ApiError(400, message, param="messages")
        keywords["images"] = pictures
    reply = Reply(service, model, asked)
    await reply.submit([messages], cleanup, **keywords)
    return reply


@router.post("/v1/completions")
async def complete(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    async with service.json_bodies.parsed(await request.body()) as fields:
        asked = CompletionRequest.model_validate(fields)
        model = service.text_model(asked.model)
        prompts, tokenizer = asked.prompts(), model.pipeline.get_tokenizer()
        service.check_prompt_size(sum(map(len, prompts)), "prompt")
        reply = Reply(service, model, asked)
        await reply.submit(prompts, cleanup, apply_chat_template=bool(fields.get("apply_chat_template")))
    echoes = [(each if isinstance(each, str) else tokenizer.decode(each)) if asked.echo else "" for each in prompts]
    by_choice = [echo for echo in echoes for _ in range(asked.n or 1)]
    return await reply.respond(CompletionFormat(tokenizer, asked.alternatives(), by_choice))


class Reply:
    """The choices of one HTTP request. They are numbered prompt by prompt, across its requests to the engine."""

    def __init__(self, service: Service, model: Loaded[ChatPipeline], asked: TextRequest) -> None:
        self._service, self.model, self._asked = service, model, asked
        self.handles: list[GenerationHandle[GenerationResult]] = []
        self._field_names = asked.field_names()
        with checking_input(self._field_names):
            template = model.pipeline.get_tokenizer().chat_template or ""
            config = asked.generation_config(model.pipeline.get_generation_config(), template)
            # The library refuses several greedy sequences, which would be alike. OpenAI gives them.
            n, can_differ = asked.n or 1, config.do_sample or config.num_beams > 1
            self._copies, self._sequences = (1, n) if can_differ else (n, 1)
            self._config = config.replace(num_return_sequences=self._sequences)

    async def submit(self, prompts: list[Any], cleanup: AsyncExitStack, **keywords: Any) -> None:
        self._service.check_choices(len(prompts) * max(self._asked.n or 1, self._config.num_beams), "n")
        keywords["do_sample"] = self._config.do_sample  # or an unused top_p would put a warning in the log
        for prompt in prompts:
            for _ in range(self._copies):
                with checking_input(self._field_names):  # on a thread, because tokenising takes a while
                    handle = await asyncio.to_thread(self.model.pipeline.submit, prompt, self._config, **keywords)
                cleanup.callback(handle.cancel)
                self.handles.append(handle)
                if handle.get_status() == GenerationStatus.IGNORED:
                    await self.result(handle)

    async def respond(self, form: Format) -> Response:
        head = {"id": f"{form.id_prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": self.model.name}
        if self._asked.stream:
            return EventStream(self._chunks(form, head | {"object": form.chunk_object}), last_line="[DONE]")
        results = [await self.result(handle) for handle in self.handles]
        outputs = [output for result in results for output in result.sequences]
        choices = await asyncio.to_thread(lambda: [form.whole(*each) for each in enumerate(outputs)])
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
            async for outputs in handle:
                for output in outputs:
                    if piece := form.piece(first + output.index, output):
                        yield head | {"choices": [piece]}
            results.append(await self.result(handle))
            for index, output in enumerate(results[-1].sequences, first):
                yield head | {"choices": [form.closing(index, output)]}
        usage = self.account(results)
        if wants_usage:
            yield head | {"choices": [], "usage": usage}

    @staticmethod
    async def result(handle: GenerationHandle[GenerationResult]) -> GenerationResult:
        try:
            return await handle
        except ValueError as error:
            if handle.get_status() != GenerationStatus.IGNORED:
                raise
            raise ApiError(400, str(error), code="context_length_exceeded") from None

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
