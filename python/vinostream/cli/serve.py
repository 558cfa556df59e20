import contextlib
import dataclasses
import ipaddress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._extras import needs_extra
from ..server._settings import Access, Limits, to_origin
from ._options import DEFAULT_TEXT_MODEL, RuntimeOptions, option_groups
from ._report import report_warning
from ._speech_options import SpeakerModel
from .speak import VOICE_HELP, load_voice

if TYPE_CHECKING:
    from ..server._served import Served


def _limit(help: str, least: float = 1) -> Any:
    return typer.Option(help=help, min=least, rich_help_panel="Limits")


@dataclasses.dataclass
class LimitOptions:
    max_requests: Annotated[int, _limit("In progress for text, for speech and for voices; more get a 429.")] = (
        Limits.max_requests
    )
    max_live_sessions: Annotated[int, _limit("WebSockets with audio, open at once.")] = Limits.max_live_sessions
    max_upload_mb: Annotated[float, _limit("Size of an audio upload.", 0.001)] = Limits.max_upload_mb
    max_json_mb: Annotated[float, _limit("Size of a JSON body, pictures included.", 0.001)] = Limits.max_json_mb
    max_prompt_chars: Annotated[int, _limit("Characters in a request's prompts.")] = Limits.max_prompt_chars
    max_spoken_chars: Annotated[int, _limit("Characters in a text to speak.")] = Limits.max_spoken_chars
    max_pictures: Annotated[int, _limit("Pictures in one request.")] = Limits.max_pictures
    max_choices: Annotated[int, _limit("Choices or beams in one request.")] = Limits.max_choices
    max_stored_mb: Annotated[float, _limit("Memory for stored responses. 0 keeps none.", 0)] = Limits.max_stored_mb
    store_timeout: Annotated[float, _limit("Seconds that a response is stored.", 0.1)] = Limits.store_timeout
    read_timeout: Annotated[float, _limit("Seconds that a client may stall.", 0.1)] = Limits.read_timeout
    drain_timeout: Annotated[int, _limit("Seconds that requests get to end after SIGTERM.", 0)] = Limits.drain_timeout


def _model(help: str, metavar: str = "MODEL", **settings: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Models", **settings)


@dataclasses.dataclass
class ModelOptions:
    llm: Annotated[list[str] | None, _model("A model for chat and completions.")] = None
    asr: Annotated[list[str] | None, _model("A model for speech. auto chooses by language.")] = None
    voice: Annotated[list[str] | None, _model(VOICE_HELP, "VOICE")] = None
    embedding: Annotated[list[str] | None, _model("A model for embeddings.")] = None
    reranker: Annotated[list[str] | None, _model("A cross-encoder for reranking.")] = None
    llm_revision: Annotated[str | None, _model("--revision for the first --llm.", "REVISION")] = None
    asr_revision: Annotated[str | None, _model("The same for the first --asr.", "REVISION")] = None
    llm_adapter: Annotated[str | None, _model("A LoRA to merge into the first --llm.", "LORA")] = None
    asr_adapter: Annotated[str | None, _model("The same for the first --asr.", "LORA")] = None
    draft_model: Annotated[str | None, _model("A small model that drafts for the first --llm.")] = None
    speaker_model: SpeakerModel = None
    cache_size: Annotated[float | None, _model("The cache of each text model.", "GB", min=0)] = None
    max_memory_gb: Annotated[
        float | None, _model("For the whole process. Default: the machine's.", "GB", min=0.001)
    ] = None
    idle_timeout: Annotated[float | None, _model("Unload a model that is unused for this long.", "S", min=0)] = None

    def check(self, revision: str | None) -> None:
        if not (self.llm or self.asr or self.voice or self.embedding or self.reranker):
            self.llm, self.asr = [DEFAULT_TEXT_MODEL], ["auto"]
        for kind, dependents in [
            ("llm", ("draft_model", "cache_size", "llm_revision", "llm_adapter")),
            ("asr", ("asr_revision", "asr_adapter", "speaker_model")),
        ]:
            for name in dependents:
                if getattr(self, name) and not getattr(self, kind):
                    raise typer.BadParameter(f"--{name.replace('_', '-')} needs it", param_hint=f"--{kind}")
        if revision is not None and (len(self._revisable()) > 1 or self.llm_revision or self.asr_revision):
            raise typer.BadParameter(
                "it is for one model: use --llm-revision and --asr-revision", param_hint="--revision"
            )

    def _revisable(self) -> list[str]:
        """Those that --revision may mean. A voice counts only by itself."""
        kinds = self.llm, self.asr, self.embedding, self.reranker
        return [name for names in kinds for name in names or ()] or self.voice or []

    def served(self, runtime: RuntimeOptions) -> "list[Served[Any]]":
        from .. import TextEmbeddingPipeline, TextRerankPipeline
        from ..server import _catalog

        usual, models = runtime.keywords(), list["Served[Any]"]()
        for number, name in enumerate(dict.fromkeys(self.llm or ())):
            own = {} if number else {"revision": self.llm_revision or runtime.revision, "adapter": self.llm_adapter}
            models.append(_catalog.text_model(name, usual | own, None if number else self.draft_model, self.cache_size))
        for number, name in enumerate(dict.fromkeys(self.asr or ())):
            own = {} if number else {"revision": self.asr_revision or runtime.revision, "adapter": self.asr_adapter}
            models.append(_catalog.speech_model(name, usual | own | {"speaker_model": self.speaker_model}))
        for name in dict.fromkeys(self.voice or ()):
            revision = runtime.revision if name in self._revisable() else None
            models.append(_catalog.voice(name, revision, partial(load_voice, name, runtime, revision)))
        for name in dict.fromkeys(self.embedding or ()):
            models.append(_catalog.encoder(name, "embedding", TextEmbeddingPipeline, usual))
        for name in dict.fromkeys(self.reranker or ()):
            models.append(_catalog.encoder(name, "reranking", TextRerankPipeline, usual))
        return models


@option_groups
def serve(
    offered: ModelOptions,
    runtime: RuntimeOptions,
    limits: LimitOptions,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free one.", min=0, max=65535)] = 8000,
    wyoming_port: Annotated[
        int | None, typer.Option(help="Also serve Home Assistant, with no key. 10300 is usual.", min=0, max=65535)
    ] = None,
    api_key: Annotated[
        str | None, typer.Option(metavar="KEY", envvar="VINOSTREAM_API_KEY", help="Require this key.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which a proxy reaches a server with no key.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="A site whose pages may call, as https://app.example.")
    ] = None,
) -> None:
    """Serve OpenAI's API, and a page to try it. Name any number of models of each kind, or none for the defaults."""
    if api_key is not None and (not api_key or api_key != api_key.strip()):
        raise typer.BadParameter("it is empty, or has a space at one end", param_hint="--api-key")
    offered.check(runtime.revision)
    if wyoming_port is not None and not offered.asr and not offered.voice:
        raise typer.BadParameter("it needs a recogniser or a voice to serve", param_hint="--wyoming-port")
    try:
        origins = frozenset(map(to_origin, allow_origin or ()))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--allow-origin") from None
    with needs_extra("server", "vinostream serve"):
        from ..server._models import Models
        from ..server._run import bind, run, share_heaps
        from ..server._service import Service
    if wyoming_port is not None:
        with needs_extra("wyoming", "--wyoming-port"):
            from ..server._wyoming import WyomingServer

    share_heaps()
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(bind(host, port))
        is_public = not ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        if is_public and api_key is None:
            report_warning(f"listening on {host} without --api-key: anyone who can reach this machine can use it")
        wyoming_listener = None if wyoming_port is None else stack.enter_context(bind(host, wyoming_port))
        if is_public and wyoming_listener:
            report_warning(f"Wyoming has no key: anyone who can reach {host} can use --wyoming-port")
        hosts = None if is_public or api_key else frozenset(name.lower() for name in [host, *(allow_host or ())])

        budget = offered.max_memory_gb and offered.max_memory_gb * 1e9
        models = stack.enter_context(contextlib.closing(Models(offered.served(runtime), budget, offered.idle_timeout)))
        models.preload()
        service = Service(models, Access(api_key, hosts, origins), Limits(**dataclasses.asdict(limits)))
        run(service, listener, WyomingServer(service, wyoming_listener) if wyoming_listener else None)
