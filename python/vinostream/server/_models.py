"""The server's models, which come and go within one budget of memory."""

import asyncio
import contextlib
import ctypes
import gc
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from .._streaming.slow_work import offload
from ._errors import ApiError, log
from ._served import Kind, Served, hosted_kind

Model = Served[Any]

OPTIONS: dict[Kind, str] = {
    "text": "--llm",
    "speech": "--asr",
    "voice": "--voice",
    "embedding": "--embedding",
    "reranking": "--reranker",
}
_SERVER_BYTES = 70e6  # what the process gains beside its models: OpenVINO's plugin, late imports, and requests
_LEAST_CACHE = 16e6
_LONGEST_WAIT = 60


def give_back_memory() -> None:
    """glibc would keep the memory of the busiest moment for good."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


@dataclass(eq=False)
class _Claim:
    models: set[Model]
    is_session: bool
    answer: asyncio.Future[list[asyncio.Future[None]]] = field(default_factory=asyncio.Future)
    """The loads that it still has to wait for."""
    is_granted: bool = False


class Models:
    """Each model is charged the most that it can take, so the sum holds however the caches fill."""

    def __init__(self, models: Sequence[Model], budget: float | None, idle_timeout: float | None) -> None:
        """`budget` is in bytes. Without one it is the machine's memory, and what finds no room is tried anyway."""
        self._models, self._idle_timeout = models, idle_timeout
        self._is_strict, self._budget = budget is not None, budget or _core.memory_limit()
        self._room = self._budget - _core.resident_memory() - _SERVER_BYTES
        self._waiting: list[_Claim] = []
        self._unloading: set[asyncio.Future[None]] = set()

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models)

    def of(self, kind: Kind) -> list[Model]:
        return [model for model in self._models if model.kind == kind]

    def named(self, kind: Kind, name: str | None) -> Model | None:
        """A request's name is only ever compared. No name, or that of a hosted service, stands for the first."""
        models = self.of(kind)
        matches = [each for each in models if each.name == name] or [
            each for each in models if each.has_name(name or "")
        ]
        return next(iter(matches or (models if not name or hosted_kind(name) == kind else ())), None)

    def find(self, kind: Kind, name: str | None) -> Model:
        if model := self.named(kind, name):
            return model
        names = ", ".join(repr(model.name) for model in self.of(kind))
        reason = f"this route serves {names}" if names else f"the server was started without {OPTIONS[kind]}"
        missing = f"no model named {name[:200]!r}" if name else "no model for this route"
        raise ApiError(404, f"{missing} is loaded: {reason}", param="model", code="model_not_found")

    def preload(self) -> None:
        """Checks what is on disk, and loads the first of each kind as far as they fit together."""
        firsts = [models[0] for kind in OPTIONS if (models := self.of(kind))]
        for model in self._models:
            if model.is_on_disk or model in firsts:
                model.size = model.measure()
                if self._is_strict and self._needs([model]) > self._room:
                    raise _core.ModelError(self._too_large([model]))
        for model in firsts:
            if self._needs([model]) <= self._free() or not self._is_strict:
                model.charge = (model.size or 0) + model.load(self._cache_size(model))
                model.last_use = time.monotonic()

    async def hold(
        self, stack: contextlib.ExitStack | contextlib.AsyncExitStack, *models: Model, is_session: bool = False
    ) -> None:
        """Waits until they are loaded, which they stay until `stack` unwinds."""
        for model in models:
            async with model.measuring:
                if model.size is None:
                    model.size = await offload(model.measure)
        self._waiting.append(claim := _Claim(set(models), is_session))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._release, claim)
            self._grant()
            if not claim.answer.done():
                await asyncio.wait([claim.answer], timeout=_LONGEST_WAIT)
            if not claim.answer.done():
                raise _no_room(f"the models that are in use left no room for {_names(models)} in {_LONGEST_WAIT} s")
            for loading in claim.answer.result():
                await asyncio.shield(loading)
            stack.enter_context(on_failure.pop_all())

    def tidy(self) -> None:
        """Unloads what has idled for too long, and makes up for memory that no charge foresaw."""
        idle = sorted((each for each in self._models if each.charge and not each.users), key=lambda each: each.last_use)
        if not idle or self._unloading:
            return
        has_expired = self._idle_timeout is not None and time.monotonic() - idle[0].last_use > self._idle_timeout
        if has_expired or (self._is_strict and _core.resident_memory() > self._budget):
            self._unload(idle[0])

    def close(self) -> None:
        for model in self._models:
            if model.loaded is not None:
                model.loaded.close()

    def _free(self) -> float:
        return self._room - sum(model.charge for model in self._models)

    def _cache_size(self, model: Model) -> float:
        """The caches share what all the weights leave. Where that is little, a model gives way, and not the context."""
        if model.cache_size is not None:
            return model.cache_size
        sharers = sum(each.cache_size is None for each in self._models)
        spare = self._room - sum((each.size or 0) + (each.cache_size or 0) for each in self._models)
        share = max(spare / max(sharers, 3), self._room / 8)
        return max(min(share, self._room - (model.size or 0)), _LEAST_CACHE)

    def _needs(self, models: Iterable[Model]) -> float:
        return sum(model.charge or (model.size or 0) + self._cache_size(model) for model in models)

    def _too_large(self, models: Iterable[Model]) -> str:
        needed, budget = (self._budget - self._room + self._needs(models)) / 1e9, self._budget / 1e9
        return f"the server needs {needed:.2f} GB with {_names(models)}, and --max-memory-gb is {budget:g}"

    def _grant(self) -> None:
        """Claims get room in the order of their arrival. The models that must go for the first take no new users."""
        leaving: set[Model] = set()
        for claim in list(self._waiting):
            missing = [model for model in claim.models if not model.charge]
            if leaving and (missing or leaving & claim.models):
                continue
            victims, shortfall = self._victims(claim, self._needs(missing) - self._free()) if missing else ([], 0)
            if shortfall > 0 and self._is_strict:
                self._waiting.remove(claim)
                staying = [model for model in self._models if model.sessions or model in claim.models]
                claim.answer.set_exception(_no_room(self._too_large(staying)))
            elif any(model.users for model in victims):
                leaving = set(victims)
            else:
                self._waiting.remove(claim)
                self._start(claim, victims, missing)

    def _victims(self, claim: _Claim, shortfall: float) -> tuple[list[Model], float]:
        """The idle go first, and the least recently used of them. Also gives the bytes that are still lacking."""
        others = [each for each in self._models if each.charge and not each.sessions and each not in claim.models]
        victims = []
        for model in sorted(others, key=lambda each: (each.users > 0, each.last_use)):
            if shortfall > 0:
                victims.append(model)
                shortfall -= model.charge
        return victims, shortfall

    def _start(self, claim: _Claim, victims: list[Model], missing: list[Model]) -> None:
        for model in victims:
            self._unload(model)
        for model in missing:
            model.charge = self._needs([model])
            model.users += 1  # reading weights cannot be interrupted
            model.loading = asyncio.ensure_future(self._load(model))
            model.loading.add_done_callback(lambda done: done.cancelled() or done.exception())  # all may have left
        for model in claim.models:
            model.users += 1
            model.sessions += claim.is_session
            model.last_use = time.monotonic()
        claim.is_granted = True
        claim.answer.set_result([model.loading for model in claim.models if model.loading])

    def _release(self, claim: _Claim) -> None:
        if claim in self._waiting:
            self._waiting.remove(claim)
        for model in claim.models if claim.is_granted else ():
            model.users -= 1
            model.sessions -= claim.is_session
            model.last_use = time.monotonic()
        self._grant()

    async def _load(self, model: Model) -> None:
        start, size = time.monotonic(), model.size or 0
        try:
            if self._unloading:
                await asyncio.wait(self._unloading)
            model.charge = size + await offload(model.load, model.charge - size)
            log.info("loaded %s in %d ms", model.name, (time.monotonic() - start) * 1000)
        except (_core.Error, ValueError, OSError) as error:
            raise _core.ModelError(str(error)) from None
        finally:
            model.charge = 0 if model.loaded is None else model.charge
            model.users -= 1
            model.loading = None
            self._grant()

    def _unload(self, model: Model) -> None:
        pipelines, model.loaded, model.charge = [model.loaded], None, 0

        def close() -> None:
            pipelines.pop().close()
            give_back_memory()

        self._unloading.add(closing := asyncio.ensure_future(offload(close)))
        closing.add_done_callback(self._unloading.discard)
        log.info("unloaded %s", model.name)


def _names(models: Iterable[Model]) -> str:
    return " and ".join(model.name for model in models)


def _no_room(message: str) -> ApiError:
    error = ApiError(503, message, code="insufficient_memory")
    error.headers["Retry-After"] = "5"
    return error
