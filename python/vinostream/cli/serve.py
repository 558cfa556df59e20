import contextlib
import dataclasses
import ipaddress
from typing import Annotated, Any

import typer

from .. import ASRPipeline, LLMPipeline, SchedulerConfig, VLMPipeline
from .._extras import needs_extra
from .._speech.default_models import BASE, PARAKEET, SMALL
from .._text.llm import ChatPipeline
from .._text.vlm import sees_pictures
from ..server._settings import Access, Limits, to_origin
from ._options import DEFAULT_TEXT_MODEL, RuntimeOptions, option_groups
from ._report import report_warning
from ._speech_options import SpeakerModel
from .speak import VOICE_HELP, load_voice

AUTO = "auto"


def _limit(help: str, least: float = 1) -> Any:
    return typer.Option(help=help, min=least, rich_help_panel="Limits")


@dataclasses.dataclass
class LimitOptions:
    max_requests: Annotated[int, _limit("In progress for each model; more get a 429.")] = Limits.max_requests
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
    drain_timeout: Annotated[int, _limit("Seconds that requests get to end after SIGTERM.")] = Limits.drain_timeout


@option_groups
def serve(
    runtime: RuntimeOptions,
    limits: LimitOptions,
    llm: Annotated[str | None, typer.Option(metavar="MODEL", help="The model for chat and completions.")] = None,
    asr: Annotated[
        str | None, typer.Option(metavar="MODEL", help=f"The model for speech. {AUTO} chooses by language.")
    ] = None,
    voice: Annotated[str | None, typer.Option(help=VOICE_HELP)] = None,
    llm_revision: Annotated[str | None, typer.Option(metavar="REVISION", help="--revision for --llm alone.")] = None,
    asr_revision: Annotated[str | None, typer.Option(metavar="REVISION", help="The same for --asr.")] = None,
    draft_model: Annotated[str | None, typer.Option(metavar="MODEL", help="A small model that drafts.")] = None,
    speaker_model: SpeakerModel = None,
    cache_size: Annotated[float | None, typer.Option(metavar="GB", help="The text model's cache.", min=0)] = None,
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
    """Serve OpenAI's API, and a page to try it. With no model named, the defaults for text and speech load."""
    if api_key is not None and (not api_key or api_key != api_key.strip()):
        raise typer.BadParameter("it is empty, or has a space at one end", param_hint="--api-key")
    if llm is None and asr is None and voice is None:
        llm, asr = DEFAULT_TEXT_MODEL, AUTO
    if llm is None and (draft_model or cache_size or llm_revision):
        raise typer.BadParameter("--draft-model, --cache-size and --llm-revision need it", param_hint="--llm")
    if asr is None and (asr_revision or speaker_model):
        raise typer.BadParameter(
            f"--{'asr-revision' if asr_revision else 'speaker-model'} needs it", param_hint="--asr"
        )
    if wyoming_port is not None and asr is None and voice is None:
        raise typer.BadParameter("it needs a recogniser or a voice to serve", param_hint="--wyoming-port")
    if runtime.revision is not None and ((llm and asr) or llm_revision or asr_revision):
        raise typer.BadParameter("it is for one model: use --llm-revision and --asr-revision", param_hint="--revision")
    try:
        origins = frozenset(map(to_origin, allow_origin or ()))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--allow-origin") from None
    with needs_extra("server", "vinostream serve"):
        from ..server._run import bind, run, share_heaps
        from ..server._service import Loaded, ServedASRPipeline, Service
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

        text = speech = tts = None
        if llm is not None:
            options: dict[str, Any] = runtime.keywords() | {"scheduler_config": SchedulerConfig(cache_size=cache_size)}
            options["revision"] = llm_revision or runtime.revision
            text = Loaded(llm, stack.enter_context(_load_text_model(llm, draft_model, options)))
        if asr is not None:
            options = runtime.keywords() | {
                "revision": asr_revision or runtime.revision,
                "speaker_model": speaker_model,
            }
            recogniser = stack.enter_context(ServedASRPipeline(None if asr == AUTO else asr, **options))
            recogniser.preload()
            speech = Loaded[ASRPipeline](asr, recogniser, aliases=(PARAKEET, BASE, SMALL) if asr == AUTO else ())
        if voice is not None:
            revision = None if llm or asr else runtime.revision
            tts = Loaded(voice, stack.enter_context(load_voice(voice, runtime, revision)))
        service = Service(text, speech, Access(api_key, hosts, origins), Limits(**dataclasses.asdict(limits)), tts)
        run(service, listener, WyomingServer(service, wyoming_listener) if wyoming_listener else None)


def _load_text_model(model: str, draft_model: str | None, options: dict[str, Any]) -> ChatPipeline:
    if not sees_pictures(model, options["revision"]):
        return LLMPipeline(model, draft_model=draft_model, **options)
    if draft_model:
        raise typer.BadParameter("a model that sees pictures can't have one", param_hint="--draft-model")
    return VLMPipeline(model, **options)
