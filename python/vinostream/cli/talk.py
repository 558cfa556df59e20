import contextlib
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from .. import ASRPipeline, LLMPipeline, VoiceAgent, VoiceEvent
from .._hub.voices import DEFAULT_VOICE
from ._options import DEFAULT_TEXT_MODEL, RuntimeOptions, device_of, option_groups
from ._report import usage_errors
from .speak import VOICE_HELP, load_voice

_SYSTEM = "You are a voice assistant. Answer in one or two short sentences."


@option_groups
def talk(
    runtime: RuntimeOptions,
    asr: Annotated[str | None, typer.Option(metavar="MODEL", help="Default: the best for the language.")] = None,
    llm: Annotated[str, typer.Option(metavar="MODEL", help="The model that answers.")] = DEFAULT_TEXT_MODEL,
    voice: Annotated[str, typer.Option(help=VOICE_HELP)] = DEFAULT_VOICE,
    system: Annotated[str, typer.Option(help="The system prompt.")] = _SYSTEM,
    language: Annotated[str | None, typer.Option("--language", "-l", help="Yours. Default: detect it.")] = None,
    pause: Annotated[float, typer.Option(help="The silence that ends a finished turn.", min=0.1, max=20)] = 0.5,
    max_pause: Annotated[float, typer.Option(help="The seconds that end any turn.", min=0.1, max=20)] = 2.0,
    speed: Annotated[float, typer.Option(help="Of the voice.", min=0.25, max=4)] = 1.0,
    microphone: Annotated[str | None, typer.Option(help="A device's number, or part of its name.")] = None,
    speakers: Annotated[str | None, typer.Option(help="The same.")] = None,
    headphones: Annotated[bool, typer.Option("--headphones", help="There is no echo to cancel.")] = False,
) -> None:
    """Talk with an assistant. Speak to interrupt it: it remembers only what you heard."""
    from .._conversation.devices import SoundDevices

    if runtime.revision is not None:
        raise typer.BadParameter("it is for one model, and talk loads three", param_hint="--revision")
    devices = device_of(microphone), device_of(speakers)
    with SoundDevices(*devices, 16000, False):  # so that a missing device is reported before the models load
        pass
    with contextlib.ExitStack() as stack:
        with usage_errors():
            options = runtime.keywords()
            agent = VoiceAgent(
                stack.enter_context(ASRPipeline(asr, **options)),
                stack.enter_context(LLMPipeline(llm, **options)),
                stack.enter_context(load_voice(voice, runtime, runtime.revision)),
                system,
                end_of_turn_pause=pause,
                max_turn_pause=max_pause,
                language=language,
                voice_options={"speed": speed},
            )
        events = stack.enter_context(contextlib.closing(agent.talk(*devices, cancel_echo=not headphones)))
        print("Listening. Ctrl-C ends it.", file=sys.stderr)
        _show(events)


def _show(events: Iterable[VoiceEvent]) -> None:
    line = ""
    for event in events:
        if event.type == "turn":
            print(f"You: {event.text}")
        elif event.type == "audio" and event.text:
            print(event.text if line else f"Assistant: {event.text.lstrip()}", end="")
            line += event.text
        elif event.type in ("reply_ended", "interrupted"):
            print(end="\n" * bool(line))
            line = ""
            if event.type == "interrupted":
                heard = " ".join(event.text.split()[-4:])
                print(f'(interrupted after "{heard}")' if heard else "(interrupted before its first word)")
        elif event.type == "resumed":
            print("(resumed)")
        sys.stdout.flush()
